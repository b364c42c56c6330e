"""Converts a forecaster of format 1 into a combination of one member, with the same intervals."""

import numpy as np
import scipy  # loads each of its packages on first use
from jaxtyping import Float

from evoboost.estimators.storage.nodes import Arrays, Node

COVERAGES = np.unique(np.r_[1:200, 199.6, 199.8, 199.98] / 200)


def convert(arrays: Arrays, node: Node) -> None:
    """Change one object's JSON data in place."""
    if node["name"] != "Forecaster" or "model_" not in node["fitted"]:
        return

    def array(values: np.ndarray) -> Node:
        name = f"converted {len(arrays)}"
        arrays[name] = values
        return {"is": "numpy", "array": name}

    fitted = node["fitted"]
    linear = fitted["model_"]["fields"]["linear"]["fields"]
    errors, past = (arrays[n["array"]] for n in (fitted.pop("held_out_errors_"), linear["past"]))
    season = fitted.pop("season_")
    model = {"members": _tuple(fitted["model_"]), "weights": array(np.ones((1, 1)))}
    spread = {
        "power": _record("power", "Power", {"power": 1.0, "knee": 1.0}),
        "sizes": array(_sizes(errors, past, linear["rows"])),
        "shape": array(np.ones((2, len(COVERAGES), 1))),
        "coverages": _tuple(*COVERAGES.tolist()),
    }
    fitted.update(
        model_=_record("combination", "Combination", model | {"rows": linear["rows"]}),
        spread_=_record("intervals", "Spread", spread),
        seasons_=_tuple(season) if season else _tuple(),
        _usual=None,
        _doubted=_tuple(),
        _wild_positions=_tuple(),
    )


def _sizes(
    errors: Float[np.ndarray, "origins steps"], past: Float[np.ndarray, " memory"], rows: int
) -> Float[np.ndarray, "coverages steps"]:
    """Format 1 scaled the growth of the linear part's error to cover all errors up to a step."""
    response = scipy.signal.lfilter(
        [1], np.r_[1, -past], scipy.signal.unit_impulse(errors.shape[1])
    )
    drift = np.maximum.accumulate(np.cumsum(response) ** 2) / rows
    bounds = np.transpose([_bounds(np.abs(step[~np.isnan(step)])) for step in errors.T])
    return np.maximum.accumulate(bounds / np.sqrt(np.cumsum(np.square(response)) + drift), axis=1)


def _bounds(sizes: Float[np.ndarray, " errors"]) -> Float[np.ndarray, " coverages"]:
    """The conformal bounds or, from too few errors for one, the bound for normal errors."""
    if (count := len(sizes)) == 0:
        return np.zeros(len(COVERAGES))
    levels = np.minimum(COVERAGES * (count + 1) / count - 1e-12, 1)
    conformal = np.quantile(sizes, levels, method="inverted_cdf")
    normal = scipy.special.stdtrit(count, (1 + COVERAGES) / 2) * np.sqrt(np.mean(sizes**2))
    return np.where(count / (count + 1) >= COVERAGES, conformal, np.maximum(normal, sizes.max()))


def _tuple(*items: object) -> Node:
    return {"is": "tuple", "items": list(items)}


def _record(module: str, name: str, fields: Node) -> Node:
    return {
        "is": "record",
        "name": name,
        "from": f"evoboost.forecasting.{module}",
        "fields": fields,
    }
