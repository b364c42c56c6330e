"""The rows that every method of a comparison works on, and how predictions are scored."""

import dataclasses
import functools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from evoboost.core.checks import check_choice
from evoboost.core.neighbours import Groups
from evoboost.estimators.inputs import Inputs, check_groups, check_same_rows, check_target
from evoboost.estimators.regressor import target_names
from evoboost.estimators.wild import rows_with_coded_targets
from evoboost.recipes.registry import numbered
from evoboost.study.metrics import (
    BUILT_IN,
    HIGHER_IS_BETTER,
    OF_PROBABILITIES,
    OF_SCALED_TARGETS,
    RANGES,
    WITH_UNITS,
    Metric,
    rewards_accuracy,
)
from evoboost.tables.phrases import default_names

MOST_INTEGER_CLASSES = 20


class Prediction(NamedTuple):
    """Targets or labels and, where a classifier gives them, a probability for every class."""

    values: np.ndarray
    probabilities: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Prediction":
        """The prediction for some of its rows."""
        return Prediction(*(None if part is None else part[rows] for part in self))  # type: ignore

    def of_target(self, number: int) -> "Prediction":
        """The prediction of one target."""
        return Prediction(self.values.reshape(len(self.values), -1)[:, number])


@dataclasses.dataclass(frozen=True)
class Task:
    """Inputs as the user gave them, checked targets, their kind, and any groups, numbered.

    `names` are those that the targets came with, and `metrics` are what predictions are scored by.
    """

    X: Any
    y: np.ndarray
    kind: str
    groups: Groups | None = None
    names: tuple[str, ...] | None = None
    metrics: dict[str, Metric] = dataclasses.field(default_factory=dict)

    @property
    def has_classes(self) -> bool:
        """Whether the targets are labels."""
        return self.kind == "classification"

    @property
    def targets(self) -> list[str]:
        """A distinct name for each target."""
        count = self.y.size // len(self.y)
        return numbered(self.names or default_names("target", count, alone="target"))

    def of_target(self, number: int) -> "Task":
        """The task with only one of its targets."""
        y = self.y.reshape(len(self.y), -1)[:, number]
        return dataclasses.replace(self, y=y, names=(self.targets[number],))

    def score(self, rows: np.ndarray, prediction: Prediction) -> dict[str, float]:
        """Every metric of a prediction for `rows`."""
        return {name: self.measure(name, rows, prediction) for name in self.metrics}

    def measure(self, name: str, rows: np.ndarray, prediction: Prediction) -> float:
        """One metric, in the mean over the targets; NaN where it is not defined."""
        metric, actual, (predicted, probabilities) = self.metrics[name], self.y[rows], prediction
        if self.has_classes and name in OF_PROBABILITIES:
            one_hot = (actual[:, None] == self._classes).astype(int)
            return math.nan if probabilities is None else float(metric(one_hot, probabilities))
        if self.has_classes:
            return float(metric(actual, predicted))
        scale = self._deviations if name in OF_SCALED_TARGETS else 1
        columns = ((table.reshape(len(rows), -1) / scale).T for table in (actual, predicted))
        return float(np.mean([metric(*pair) for pair in zip(*columns, strict=True)]))

    def agree(self, first: Prediction, second: Prediction) -> bool:
        """Whether two predictions for the same rows are equal but for rounding."""
        if self.has_classes:
            return np.array_equal(first.values, second.values)
        return bool(np.all(np.abs(first.values - second.values) <= 1e-3 * self._deviations))

    def higher_is_better(self, name: str) -> bool:
        """Which way a metric ranks. One of the user's own is tried on good and poor predictions."""
        if name in BUILT_IN[self.kind] and name != "bias":
            return name in HIGHER_IS_BETTER
        higher = rewards_accuracy(self.metrics[name], self.of_target(0).y, self.has_classes)
        if higher is None:
            raise ValueError(f"Methods cannot be ranked by {name!r}: neither end of it is better.")
        return higher

    def range_of(self, name: str) -> tuple[float, float]:
        """The least and the greatest value of a metric. One of the user's own has no limits."""
        return RANGES[name] if name in BUILT_IN[self.kind] else (-math.inf, math.inf)

    def is_unit_free(self, name: str) -> bool:
        """Whether a metric is known to be comparable between targets of unlike units."""
        return name in BUILT_IN[self.kind] and name not in WITH_UNITS

    @functools.cached_property
    def _classes(self) -> np.ndarray:
        return np.unique(self.y)

    @functools.cached_property
    def _deviations(self) -> np.ndarray:
        y = self.y.reshape(len(self.y), -1)
        coded = [*rows_with_coded_targets(y).values()]
        deviations = np.delete(y, coded, axis=0).std(axis=0)
        return np.where(deviations > 0, deviations, 1)


def make_task(
    X: Inputs,
    y: ArrayLike,
    kind: str | None,
    methods: Iterable[object],
    groups: ArrayLike | None = None,
) -> Task:
    """Check the rows. Without a `kind`, the estimators among `methods` or the targets tell it."""
    check_consistent_length(X, y)
    check_same_rows(X, y=y, groups=groups)
    kind = kind or _declared_kind(methods) or _kind_of(y)
    check_choice("task", kind, BUILT_IN)
    check_target(y, np.shape(y)[0])  # which also sees the nulls of an Arrow column
    dtype: Any = None if kind == "classification" else np.float64
    targets = check_array(y, dtype=dtype, ensure_2d=False, input_name="y")
    targets = column_or_1d(targets) if kind == "classification" else targets
    return Task(X, targets, kind, check_groups(groups, len(targets)), target_names(y))


def _declared_kind(methods: Iterable[object]) -> str | None:
    estimators = [method for method in methods if isinstance(method, BaseEstimator)]
    classifies, regresses = any(map(is_classifier, estimators)), any(map(is_regressor, estimators))
    if classifies and regresses:
        raise ValueError("The methods mix classifiers and regressors; compare one kind at a time.")
    return "classification" if classifies else "regression" if regresses else None


def _kind_of(y: ArrayLike) -> str:
    values = np.asarray(y)
    if values.dtype.kind not in "fiu" or str(getattr(y, "dtype", "")) == "category":
        return "classification"
    few = values.dtype.kind != "f" and len(np.unique(values)) <= MOST_INTEGER_CLASSES
    is_labels = values.size == len(values) and (few or np.isin(values, (0, 1)).all())
    return "classification" if is_labels else "regression"
