"""Rows, their weights, the validation mask and the loss."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import ArrayLike

from evoboost.compiler import compiled
from evoboost.compiler.context import is_traced
from evoboost.core.checks import check_kind
from evoboost.core.losses import CrossEntropy, Loss, SquaredError
from evoboost.core.model import Predictor, predict_columns
from evoboost.core.trees import take


class Data(eqx.Module):
    """A table to train on.

    Args:
        x: inputs, `[rows, inputs]`.
        y: targets, `[rows, outputs]` or `[rows]`; one-hot rows under `CrossEntropy`.
        weight: how many times each row counts. A row of weight 0 has no effect at all.
        validation: a mask of the rows that judge models and are never trained on.
        loss: `SquaredError()` by default.
        groups: a whole number for each row. Folds and leave-one-out keep rows with the same number
            together. By default they do so with equal and nearly equal rows.

    Returns:
        A pytree of those, checked unless they are traced.

    Example:
        >>> table = eb.Data(X, y, validation=np.arange(200) >= 170)
        >>> table.y.shape, float(table.training_weight.sum())
        ((200, 1), 170.0)
    """

    x: Float[Array, "rows inputs"]
    y: Float[Array, "rows outputs"]
    weight: Float[Array, " rows"]
    validation: Bool[Array, " rows"] | None
    loss: Loss
    groups: Int[Array, " rows"] | None = None

    def __init__(
        self,
        x: ArrayLike,
        y: ArrayLike,
        weight: ArrayLike | None = None,
        validation: ArrayLike | None = None,
        loss: Loss | None = None,
        groups: ArrayLike | None = None,
    ) -> None:
        self.x, targets = _as_floats("x", x), _as_floats("y", y)
        self.y = targets[:, None] if targets.ndim == 1 else targets
        ones = np.ones(self.x.shape[:1], self.x.dtype)
        self.weight = _as_floats("weight", ones if weight is None else weight)
        self.validation = None if validation is None else _as_array(validation)
        self.loss = SquaredError() if loss is None else loss
        self.groups = None if groups is None else _as_array(groups)

    def __check_init__(self) -> None:
        check_kind("loss", self.loss, Loss, "CrossEntropy()")
        _check_shapes(self)
        if not is_traced(self):
            _check_values(jax.device_get(self))

    @property
    def training_weight(self) -> Float[Array, " rows"]:
        """The weights, with 0 for validation rows."""
        if self.validation is None:
            return self.weight
        return jnp.where(self.validation, 0, self.weight)

    def replace(self, **fields: Any) -> "Data":
        """Change some fields, unchecked: for use inside trainers and rules.

        Args:
            fields: new values by name, such as `y=` or `weight=`.

        Returns:
            A copy with those.

        Example:
            >>> float(data.replace(weight=2 * data.weight).weight.sum())
            400.0
        """
        return eqx.tree_at(
            lambda data: [getattr(data, name) for name in fields],
            self,
            list(fields.values()),
            is_leaf=lambda leaf: leaf is None,
        )

    def take(self, rows: Int[np.ndarray | Array, " chosen"] | slice) -> "Data":
        """Choose rows, unchecked.

        Args:
            rows: their numbers, or a slice.

        Returns:
            The data of those rows.

        Example:
            >>> data.take(slice(50)).x.shape
            (50, 2)
        """
        arrays = {
            name: getattr(self, name) for name in ("x", "y", "weight", "validation", "groups")
        }
        return self.replace(**take(arrays, rows))

    @compiled
    def columns(self) -> "Columns":
        """Give the layout that trainers compute in.

        Returns:
            `x` and `y` with rows on the last axis, and the weights, 0 for validation rows.

        Example:
            >>> rows = data.columns()
            >>> rows.x.shape, rows.training_loss(net).shape
            ((2, 200), ())
        """
        # Zeroing ignored rows keeps an overflow there from turning 0 × inf into NaN.
        x, y = (jnp.where(self.weight > 0, table.T, 0) for table in (self.x, self.y))
        held_out = None if self.validation is None else self.weight - self.training_weight
        return Columns(x, y, self.training_weight, held_out, self.loss)


class Columns(eqx.Module):
    """`Data` with rows on the last axis, and separate training and validation weights."""

    x: Float[Array, "inputs rows"]
    y: Float[Array, "outputs rows"]
    weight: Float[Array, " rows"]
    validation_weight: Float[Array, " rows"] | None
    loss: Loss

    def training_loss(self, model: Predictor) -> Float[Array, ""]:
        """The model's weighted mean loss on the training rows."""
        return self.losses(model)[0]

    def losses(self, model: Predictor) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """`score` of the model's predictions."""
        return self.score(predict_columns(model, self.x))

    def score(
        self, prediction: Float[Array, "outputs rows"]
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The training loss, and the validation loss or, without such rows, that loss again."""
        per_row = self.loss(prediction, self.y)
        training = weighted_mean(per_row, self.weight)
        if self.validation_weight is None:
            return training, training
        return training, weighted_mean(per_row, self.validation_weight)


def weighted_mean(values: Float[Array, "*n rows"], weight: Float[Array, " rows"]) -> Array:
    """The mean over the last axis."""
    return jnp.sum(values * jnp.broadcast_to(weight, values.shape), axis=-1) / jnp.sum(weight)


def mean_and_spread(
    values: Float[Array, "n rows"], weight: Float[Array, " rows"]
) -> tuple[Float[Array, " n"], Float[Array, " n"]]:
    """The weighted mean and standard deviation of each column; a constant column has spread 1."""
    mean = weighted_mean(values, weight)
    mean += weighted_mean(values - mean[:, None], weight)  # or rounding would pass for spread
    spread = jnp.sqrt(weighted_mean((values - mean[:, None]) ** 2, weight))
    return mean, jnp.where(spread > 8 * jnp.finfo(values.dtype).eps * jnp.abs(mean), spread, 1)


def weighted_quantiles(
    values: Float[Array, " n"], weight: Float[Array, " n"], levels: Float[Array, "*levels"] | float
) -> Float[Array, "*levels"]:
    """For each level, the least value that has that share of the weight at or below it."""
    values, weight = jax.lax.sort((values, weight), num_keys=1)
    return values[rows_at(running_total(weight), jnp.asarray(levels))]


def running_total(weight: Float[Array, " rows"]) -> Float[Array, " rows"]:
    """The cumulative sum, which even with rounding never rises at a row of weight 0."""
    return jax.lax.cummax(jnp.where(weight > 0, jnp.cumsum(weight), 0))


def rows_at(total: Float[Array, " rows"], shares: Float[Array, "*n"]) -> Int[Array, "*n"]:
    """The first rows at which a `running_total` reaches these shares. None has weight 0."""
    points = jnp.maximum(shares * total[-1], jnp.finfo(total.dtype).tiny)
    return jnp.searchsorted(total, points, method="scan_unrolled")


def _as_array(values: Any) -> Any:
    # NumPy input stays NumPy, so that float64 survives until `fit` picks the precision.
    return values if isinstance(values, jax.Array) else np.asarray(values)


def _as_floats(name: str, values: Any) -> Any:
    array = _as_array(values)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold real numbers, got {array.dtype}.")
    return array if array.dtype.kind == "f" else array.astype(float)


def _check_shapes(data: Data) -> None:
    for name, table in (("x", data.x), ("y", data.y)):
        if table.ndim != 2 or table.shape[1] == 0:
            raise ValueError(f"{name} must have shape [rows, columns], got {table.shape}.")
    rows = len(data.x)
    if rows == 0:
        raise ValueError("The data has no rows.")
    if len(data.y) != rows:
        raise ValueError(f"x has {rows} rows but y has {len(data.y)}.")
    for name, column in (
        ("weight", data.weight),
        ("validation", data.validation),
        ("groups", data.groups),
    ):
        if column is not None and column.shape != (rows,):
            raise ValueError(f"{name} must have shape ({rows},), one per row, got {column.shape}.")
    if data.validation is not None and data.validation.dtype != bool:
        raise ValueError(f"validation must be a mask of booleans, got {data.validation.dtype}.")
    if data.groups is not None and data.groups.dtype.kind not in "iu":
        raise ValueError(f"groups must be whole numbers, got {data.groups.dtype}.")
    if isinstance(data.loss, CrossEntropy) and data.y.shape[1] < 2:
        raise ValueError("CrossEntropy needs one-hot targets, with a column for each class.")


def _check_values(data: Data) -> None:
    for name, values in (("x", data.x), ("y", data.y), ("weight", data.weight)):
        bad = np.argwhere(~np.isfinite(np.asarray(values)))
        if len(bad):
            raise ValueError(f"{name} is NaN or infinite in row {bad[0, 0]}.")
    if np.any(data.weight < 0):
        raise ValueError(f"weight is negative in row {np.argmax(data.weight < 0)}.")
    counted = data.weight > 0
    held_out = np.zeros_like(counted) if data.validation is None else data.validation
    if not np.any(counted & ~held_out):
        raise ValueError("No training rows are left: each has weight zero or is for validation.")
    if data.validation is not None and not np.any(counted & held_out):
        raise ValueError("validation marks no row of positive weight; pass None for no mask.")
    if isinstance(data.loss, CrossEntropy):
        y = np.asarray(data.y)[counted]
        if np.any(y < 0) or not np.allclose(y.sum(axis=1), 1, atol=1e-3):
            raise ValueError("CrossEntropy needs targets that are one-hot rows or probabilities.")
