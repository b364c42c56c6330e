"""A table's columns as things to choose: their bounds, labels and whole numbers."""

import dataclasses
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from evoboost.core.checks import warn_about_data
from evoboost.designing.expressions import LabelNames
from evoboost.estimators.categories import CategoryCode
from evoboost.estimators.columns import ColumnCode, ConstantCode, DateCode, NumberCode
from evoboost.estimators.encoding import Encoder
from evoboost.tables.cells import read_dates, read_levels, read_numbers
from evoboost.tables.phrases import listing

Values = Float[np.ndarray, " rows"]
Bounds = Mapping[Any, Sequence[Any]]
"""For a column of numbers `(lower, upper)`, of which one may be None; for another, its labels."""

FEW_LEVELS = 5  # as many as a central composite design gives a factor


@dataclasses.dataclass(frozen=True)
class Variable:
    """One column. A label counts as its place in `labels`, where the allowed ones come first.

    Attributes:
        name: what goals and constraints call it.
        values: the table's cells as numbers, with NaN for a gap.
        low, high: the range to search; equal for a fixed column.
        labels: None for a column of numbers.
    """

    name: str
    values: Values
    low: float
    high: float
    whole: bool
    labels: pd.Series | None = None

    @property
    def label_names(self) -> LabelNames | None:
        """The labels as text."""
        return None if self.labels is None else tuple(_as_text(self.labels))

    @property
    def levels(self) -> Values:
        """The table's distinct values, in order."""
        return np.unique(self.values[~np.isnan(self.values)])

    @property
    def is_narrowed(self) -> bool:
        """Whether the user's bounds or fixed value leave out some of the table's rows."""
        return bool(np.any((self.values < self.low) | (self.values > self.high)))

    def cells(self, values: Values) -> pd.Series:
        """Numbers as the user would write them."""
        if self.labels is not None:
            return self.labels.iloc[values.astype(int)].reset_index(drop=True)
        return pd.Series(values.astype(np.int64) if self.whole else values)

    def describe(self) -> str:
        """Its range, for a message."""
        if self.labels is not None:
            return f"{self.name} among {listing(map(str, self.labels.iloc[: int(self.high) + 1]))}"
        if not self.low < self.high:
            return f"{self.name} = {self.low:g}"
        kind = "a whole number " if self.whole else ""
        return f"{self.name} {kind}from {self.low:g} to {self.high:g}"


def read_variables(
    encoder: Encoder,
    frame: pd.DataFrame,
    bounds: Bounds,
    fixed: Mapping[Any, object],
    whole: Collection[Hashable] | None,
) -> list[Variable]:
    """The variables of a table whose columns are those that `encoder` was fitted to."""
    names = [*map(name_of, frame.columns)]
    whole = [whole] if isinstance(whole, str) else whole
    for option, given in {"bounds": bounds, "fixed": fixed, "whole": whole or ()}.items():
        if option != "whole" and not isinstance(given, Mapping):
            raise TypeError(f"{option} must be a dict by column name, got {given!r}.")
        if unknown := [name for name in map(name_of, given) if name not in names]:
            raise ValueError(f"{option} names {listing(unknown)}; the inputs are {listing(names)}.")
    bounds = {name_of(column): ends for column, ends in bounds.items()}
    fixed = {name_of(column): value for column, value in fixed.items()}
    if both := [name for name in fixed if name in bounds]:
        raise ValueError(f"{listing(both)} cannot both be fixed and have bounds.")
    variables = []
    for name, code, (_, cells) in zip(names, encoder.codes, frame.items(), strict=True):
        if not _holds_numbers(code, cells):
            allowed = [fixed[name]] if name in fixed else bounds.get(name)
            variables.append(_choice(name, code, cells, allowed))
        elif name in fixed:
            variables.append(_fixed_number(name, _numbers(code, cells), fixed[name]))
        else:
            is_whole = None if whole is None else name in map(name_of, whole)
            variables.append(_number(name, _numbers(code, cells), bounds.get(name), is_whole))
        _warn_if_unlearnt(variables[-1], code)
    return variables


def name_of(column: Hashable) -> str:
    """A column's name in text. Those of an array are x0, x1 and so on."""
    return f"x{column}" if isinstance(column, int | np.integer) else str(column)


def _holds_numbers(code: ColumnCode, cells: pd.Series) -> bool:
    if isinstance(code, ConstantCode):
        return cells.infer_objects().dtype.kind in "fiub"
    return isinstance(code, NumberCode)


def _numbers(code: ColumnCode, cells: pd.Series) -> Values:
    column = code.column(str(cells.name))
    return np.where(code.gaps(cells), np.nan, read_numbers(cells, column.unit, column.decimal))


def _fixed_number(name: str, values: Values, value: Any) -> Variable:
    """NaN fixes the column as a gap."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.inf
    if np.isinf(number):
        raise ValueError(f"{name!r} must be fixed at a finite number, got {value!r}.")
    return Variable(name, values, number, number, _are_whole(np.append(values, number), number))


def _number(name: str, values: Values, ends: Sequence[Any] | None, whole: bool | None) -> Variable:
    """By default it is whole if the table's values and the bounds all are, unless a factor."""
    known = values[~np.isnan(values)]
    if ends is None and len(known) == 0:
        return Variable(name, values, np.nan, np.nan, False)
    low, high = _ends(name, known, (None, None) if ends is None else ends)
    if whole is None:
        whole = _are_whole(known, low, high) and not _is_factor(known)
    if whole and np.ceil(low) > np.floor(high):
        raise ValueError(f"{name!r} has no whole number from {low:g} to {high:g}.")
    low, high = (np.ceil(low), np.floor(high)) if whole else (low, high)
    return Variable(name, values, float(low), float(high), whole)


def _is_factor(known: Values) -> bool:
    """A few levels such as -1, 0, 1 are settings of a continuous factor; 0 and 1 are a flag."""
    levels = np.unique(known).tolist()
    return 1 < len(levels) <= FEW_LEVELS and levels != [0, 1]


def _are_whole(values: Values, *ends: float) -> bool:
    numbers = np.append(values[~np.isnan(values)], ends)
    return bool(np.all((numbers % 1 == 0) & (np.abs(numbers) < 2**53)))


def _ends(name: str, known: Values, ends: Sequence[Any]) -> tuple[float, float]:
    """An end that is None or infinite is the table's own."""
    try:
        low, high = [ends] if isinstance(ends, str) else ends
        low = float(known.min() if low in (None, -np.inf) else low)
        high = float(known.max() if high in (None, np.inf) else high)
    except (TypeError, ValueError):
        raise ValueError(f"The bounds of {name!r} must be (lower, upper), got {ends!r}.") from None
    if not (low <= high and np.isfinite(high - low)):
        raise ValueError(f"The bounds of {name!r} leave no room: from {low:g} to {high:g}.")
    return low, high


def _choice(
    name: str, code: ColumnCode, cells: pd.Series, allowed: Sequence[Any] | None
) -> Variable:
    """Any column but one of numbers. Its labels are those in `allowed`, then the usual ones."""
    chosen = usual = _usual_labels(code, cells)
    if allowed is not None:
        chosen = _given_labels(name, code, cells, allowed)
    pool = pd.concat([part.astype(object) for part in (chosen, usual, cells)], ignore_index=True)
    places, count = read_levels(pool)[0], len(chosen) + len(usual)
    labels = pool.iloc[np.unique(places[:count], return_index=True)[1]].reset_index(drop=True)
    values = np.where(places[count:] < len(labels), places[count:], np.nan)
    return Variable(name, values, 0, places[: len(chosen)].max(), True, labels.infer_objects())


def _usual_labels(code: ColumnCode, cells: pd.Series) -> pd.Series:
    """Nobody chooses a date or an ID, so those stay at the latest date and the last ID."""
    filled = cells.loc[~code.gaps(cells)]
    if len(filled) == 0 or (isinstance(code, CategoryCode) and not any(code.levels)):
        return cells.iloc[-1:]
    if isinstance(code, DateCode):
        return filled.iloc[[read_dates(filled, code.order).argmax()]]
    return filled.iloc[-1:] if isinstance(code, ConstantCode) else filled


def _given_labels(
    name: str, code: ColumnCode, cells: pd.Series, allowed: Sequence[Any]
) -> pd.Series:
    if isinstance(allowed, str) or not np.iterable(allowed) or len(allowed) == 0:
        raise ValueError(f"The bounds of {name!r} must be a list of its labels, got {allowed!r}.")
    given = pd.Series(list(allowed), name=cells.name)
    if isinstance(code, DateCode):
        return given if code.order or given.dtype.kind == "M" else read_dates(given)
    if isinstance(code, CategoryCode) and (unknown := given.loc[code.gaps(given)].tolist()):
        known = listing(sorted(level for level in code.levels if level is not None))
        raise ValueError(f"The model knows no {unknown[0]!r} in {name!r}; it knows {known}.")
    # As the table spells them: the label 3 may have been given as "3".
    own = dict(zip(_as_text(cells), cells, strict=True))
    spelt = [own.get(text, label) for text, label in zip(_as_text(given), given, strict=True)]
    return pd.Series(spelt, name=cells.name)


def _as_text(cells: pd.Series) -> list[str | None]:
    places, names = read_levels(cells)
    return [names[place] for place in places]


def _warn_if_unlearnt(variable: Variable, code: ColumnCode) -> None:
    known = variable.values[~np.isnan(variable.values)]
    if isinstance(code, ConstantCode) and np.any(known[:, None] != [variable.low, variable.high]):
        warn_about_data(
            f"Column {variable.name!r} never varied in training, so the model cannot tell what "
            "another value would do."
        )
