"""What an exported model takes and gives: its columns, their encoding, and its targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from jaxtyping import Float

from evoboost.estimators.base import EvoBoostEstimator
from evoboost.estimators.categories import CategoryCode
from evoboost.estimators.classifier import EvoBoostClassifier
from evoboost.estimators.columns import (
    DAY,
    ColumnCode,
    ConstantCode,
    DateCode,
    NumberCode,
    TimeCode,
)
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.estimators.scaling import Scaler, Table
from evoboost.tables.missing import code_limits
from evoboost.tables.phrases import default_names


@dataclass(frozen=True)
class Quantity:
    """A column of numbers, or of dates or times, which count in seconds.

    Attributes:
        fill: takes the place of a gap.
        marks_gaps: whether a second feature is 1 in a gap.
        periods: each adds a sine and a cosine.
        codes: numbers that stand for a gap.
        limits: below the first or above the second, a customary code such as -999 is a gap too.
        unit: such as "kg" or "%"; "UTC" for dates with a time zone.
    """

    name: str
    kind: Literal["number", "date", "time"]
    fill: float
    marks_gaps: bool
    periods: tuple[float, ...] = ()
    codes: tuple[float, ...] = ()
    limits: tuple[float, float] | None = None
    unit: str | None = None

    @property
    def features(self) -> list[tuple[str, float]]:
        """For each feature, its formula of the value u, and what it is in a gap."""
        angles = [f"2 * pi() * mod({{u}}, {period!r}) / {period!r}" for period in self.periods]
        phases = [(f"{wave}({angle})", 0.0) for wave in ("sin", "cos") for angle in angles]
        return [("{u}", self.fill), *[("0 * {u}", 1.0)] * self.marks_gaps, *phases]


@dataclass(frozen=True)
class Category:
    """A column of labels. Row 0 of `table` has an unseen label's features, and row i label i's.

    The labels count from 1, and the first is the empty text, which is a gap.
    """

    name: str
    labels: tuple[str, ...]
    table: Table


@dataclass(frozen=True)
class Unused:
    """A column that never varied in training. Its feature is 0."""

    name: str


Input = Quantity | Category | Unused


@dataclass(frozen=True)
class Interface:
    """The columns of a fitted estimator, and how they are scaled for its core model.

    Attributes:
        mean, factor: a feature is standardised as (feature − mean)·factor.
        targets: their names. A classifier has one.
        target_scaler: a regressor's.
        classes: a classifier's labels, as numbers or as text.
    """

    inputs: tuple[Input, ...]
    mean: Float[np.ndarray, " features"]
    factor: Float[np.ndarray, " features"]
    targets: tuple[str, ...]
    target_scaler: Scaler | None = None
    classes: tuple[float, ...] | tuple[str, ...] = ()

    @staticmethod
    def of(model: object) -> "Interface":
        """Refuses anything but a fitted regressor or classifier."""
        model = _fitted_estimator(model)
        encoder, scale = model.encoder_, model.encoder_.scaler.scale
        inputs = tuple(map(_input, _column_names(model), encoder.codes))
        factor = np.divide(1, scale, out=np.zeros_like(scale), where=scale > 0)
        common = inputs, encoder.scaler.mean, factor
        if isinstance(model, EvoBoostClassifier):
            labels, are_numbers = model.classes_.tolist(), model.classes_.dtype.kind in "iuf"
            return Interface(
                *common, ("class",), None, tuple(labels if are_numbers else map(str, labels))
            )
        return Interface(*common, _target_names(model), model.target_scaler_)

    def distinct(self, outputs: Sequence[str]) -> list[str]:
        """Names for some outputs, changed where an input or another output has the same."""
        taken, names = {column.name for column in self.inputs}, []
        for name in outputs:
            while name in taken:
                name += " predicted"
            taken.add(name)
            names.append(name)
        return names


def _fitted_estimator(model: object) -> EvoBoostRegressor | EvoBoostClassifier:
    kind = type(model).__name__
    if kind == "Forecaster":  # by name, since forecasting is slow to import
        raise ValueError(
            "A Forecaster cannot be exported: it also cleans a series and feeds its own forecasts "
            "back. Fit an EvoBoostRegressor to columns of lagged values, and export that."
        )
    if not isinstance(model, EvoBoostRegressor | EvoBoostClassifier):
        raise ValueError(
            f"Only an EvoBoostRegressor or an EvoBoostClassifier can be exported, got {kind}. "
            "They know the columns' names and units, and take any trainer as their method."
        )
    if not hasattr(model, "model_"):
        raise ValueError(f"This {kind} is not fitted yet, so there is nothing to export.")
    return model


def _column_names(model: EvoBoostEstimator) -> tuple[str, ...]:
    """The columns of an array are x0, x1 and so on, as in figures, formulas and designs."""
    names = model.encoder_.names
    if not hasattr(model, "feature_names_in_") and names == tuple(map(str, range(len(names)))):
        return tuple(f"x{name}" for name in names)
    return names


def _target_names(model: EvoBoostRegressor) -> tuple[str, ...]:
    count = len(model.target_scaler_.mean)
    return model.target_names_ or tuple(default_names("prediction", count, alone="prediction"))


def _input(name: str, code: ColumnCode) -> Input:
    match code:
        case ConstantCode():
            return Unused(name)
        case CategoryCode(levels=levels):
            labels = [level for level in levels if level]
            gap = "" if "" in levels and None not in levels else None
            unseen = "?" + max(labels, key=len, default="")
            return Category(
                name, ("", *labels), code(pd.Series([unseen, gap, *labels], dtype=object))
            )
        case NumberCode():
            below, above = map(float, code_limits(code.low, code.high))
            limits = (below, above) if np.isfinite([below, above]).all() else None
            return Quantity(
                name, "number", code.fill, code.marks_gaps, (), code.missing, limits, code.unit
            )
        case DateCode(time=time):
            zone = "UTC" if code.zoned else None
            return Quantity(name, "date", time.fill, time.marks_gaps, code.periods, unit=zone)
        case TimeCode(time=time):
            return Quantity(name, "time", time.fill, time.marks_gaps, (DAY,))
    raise ValueError(f"Column {name!r} is encoded by {type(code).__name__}, which has no export.")
