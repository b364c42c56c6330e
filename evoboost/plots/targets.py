"""Actual and predicted values, checked and taken apart by target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.utils.validation import check_array

from evoboost.estimators.inputs import check_same_rows
from evoboost.plots.style import plain
from evoboost.tables.phrases import default_names

Names = str | Sequence[str] | None
Pair = tuple[ArrayLike, ArrayLike]
"""Actual values and their predictions."""


class Target(NamedTuple):
    """One target's label, ready to draw, and its values."""

    name: str
    actual: np.ndarray
    predicted: np.ndarray

    @property
    def scores(self) -> list[str]:
        """The RMSE and, unless the actual values are all the same, R²."""
        rmse = f"RMSE = {metrics.root_mean_squared_error(self.actual, self.predicted):.4g}"
        if np.ptp(self.actual) == 0:
            return [rmse]
        return [rmse, f"R² = {metrics.r2_score(self.actual, self.predicted):.4f}"]


def split_targets(actual: ArrayLike, predicted: ArrayLike, name: Names) -> list[Target]:
    """A `Target` for each column. Without a `name`, pandas objects give theirs."""
    check_same_rows(actual, "actual", predicted=predicted)
    x, y = (
        check_array(values, ensure_2d=False, input_name=label).astype(float)
        for label, values in (("actual", actual), ("predicted", predicted))
    )
    x, y = x.reshape(len(x), -1).T, y.reshape(len(y), -1).T
    if x.shape != y.shape:
        raise ValueError(f"actual has shape {x.T.shape}, but predicted has {y.T.shape}.")
    if name is None:
        name = getattr(actual, "columns", getattr(actual, "name", None))
    if name is None:
        name = default_names("target", len(x), alone="")
    names = list(name) if np.ndim(name) else [name]
    if len(names) != len(x):
        raise ValueError(f"There are {len(x)} targets but {len(names)} names.")
    return [Target(plain(label), *pair) for label, *pair in zip(names, x, y, strict=True)]


def training_targets(train: Pair | None, tested: list[Target]) -> Sequence[Target | None]:
    """The training rows' values for each of the `tested` targets, if they are given."""
    if train is None:
        return [None] * len(tested)
    if not (isinstance(train, tuple | list) and len(train) == 2 and np.ndim(train[0])):
        raise TypeError("train must be a pair: (actual, predicted) for the training rows.")
    return split_targets(*train, [target.name for target in tested])
