"""Tables in a few fixed sizes, so that others of about their size reuse compiled programs."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from evoboost.core.data import Data
from evoboost.core.model import predict_rows

# On a longer table, the work on the padding could take longer than compiling.
MOST_PADDED_ROWS = 4096


def pad_rows(data: Data, least: int = 0) -> Data:
    """Add rows of weight 0, up to `least` and on to one of eight sizes in each doubling."""
    rows = max(len(data.x), least)
    extra = rows - len(data.x) + -rows % max(32, 2 ** (rows.bit_length() - 4))

    def pad(values: Any) -> Any:
        return np.pad(values, [(0, extra)] + [(0, 0)] * (values.ndim - 1))

    *arrays, groups = jax.tree.map(pad, (data.x, data.y, data.weight, data.validation, data.groups))
    return Data(*arrays, loss=data.loss, groups=groups)


def pad_table(data: Data, least: int = 0) -> Data:
    """Pad a short table more coarsely than `pad_rows` does, and with columns of zeros too."""
    rows, inputs = max(len(data.x), least), data.x.shape[1]
    if rows > MOST_PADDED_ROWS:
        return pad_rows(data, least)
    # Two sizes in each doubling of the rows, and four for the columns, within bounds on the waste.
    rows += -rows % int(np.clip(2 ** (rows.bit_length() - 2), 32, 256))
    extra = -inputs % (6 if inputs <= 24 else max(8, 2 ** (inputs.bit_length() - 3)))
    return pad_rows(data.replace(x=np.pad(data.x, [(0, 0), (0, extra)])), rows)


def predict_finite(
    model: Any, x: Float[np.ndarray, "rows inputs"]
) -> Float[np.ndarray, "rows outputs"]:
    """`predict_rows`, which raises where it would give NaN or infinity."""
    outputs = predict_rows(model, x)
    finite = np.isfinite(outputs).all(axis=1)
    if not finite.all():
        raise FloatingPointError(
            f"The prediction for row {np.argmin(finite)} is not finite: "
            "its inputs lie too far outside the training data."
        )
    return outputs
