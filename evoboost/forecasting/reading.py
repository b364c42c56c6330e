"""A user's series, its later values and its exogenous rows, checked and put in order."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from evoboost.core.checks import warn_about_data
from evoboost.estimators.inputs import as_frame
from evoboost.forecasting.calendar import holidays_in
from evoboost.forecasting.covariates import (
    HOLIDAY,
    PastOnly,
    Table,
    find_categories,
    source_of,
    with_indicators,
)
from evoboost.forecasting.history import MIN_VALUES, History
from evoboost.forecasting.timeline import as_dates, at_pace_of_values, place, place_after


def read_history(
    series: ArrayLike,
    exogenous: ArrayLike | None = None,
    past_only: Sequence[str] = (),
    holidays: str | None = None,
) -> History:
    """Check a list, array or pandas Series, and exogenous rows that go with its rows."""
    index, label, table = _read_series(series)
    if (known := np.isfinite(table).sum()) < MIN_VALUES:
        raise ValueError(f"The series has {known} values; at least {MIN_VALUES} are needed.")
    kept = _kept_rows(index, table)
    if isinstance(series, pd.Series | pd.DataFrame) and not kept.all():
        warn_about_data("The values come at a slower pace than the dates; a step is at their pace.")
        if exogenous is not None:
            exogenous = _row_for_row(_as_frame(exogenous)[0], index).loc[kept]
        return read_history(series.loc[kept], exogenous, past_only, holidays)
    timeline, positions = place(index)
    names, categories, not_known = (), None, []
    if exogenous is not None:
        frame, is_named = _as_frame(exogenous)
        is_named |= bool(past_only)  # the name of a Series counts only here
        frame = _row_for_row(frame, index)
        categories = find_categories(frame) or None
        frame = with_indicators(frame, categories) if categories else frame
        table = np.hstack([table, _as_numbers("exogenous", frame)])
        if (empty := np.isnan(table).all(axis=0)).any():
            name = frame.columns[int(np.argmax(empty)) - 1]
            raise ValueError(
                f"The exogenous column {name!r} has no value at any time of the series."
            )
        names = tuple(map(str, frame.columns)) if is_named or categories else None
    for name in map(str, past_only):
        own = [i for i, column in enumerate(names or ()) if name == source_of(column, categories)]
        if not own:
            raise ValueError(f"past_only names {name!r}, which is not a column of exogenous.")
        not_known += own
    grid = _on_grid(table, positions)
    if holidays:
        grid = np.column_stack([grid, holidays_in(timeline, holidays, len(grid))])
        names = None if names is None else (*names, HOLIDAY)
    history = History(grid[:, 0].copy(), grid[:, 1:].copy(), names or None, timeline, label)
    fading = PastOnly.fit(history.exogenous, not_known) if not_known else None
    return dataclasses.replace(history, categories=categories, holidays=holidays, past_only=fading)


def with_later_values(
    history: History, series: ArrayLike, exogenous: ArrayLike | None, *, has_times: bool
) -> History:
    """The history, followed by new values. An index from 0 is times only if it `has_times`."""
    index, _, values = _read_series(np.atleast_1d(series) if np.ndim(series) == 0 else series)
    if len(index) == 0:
        raise ValueError("There are no new values.")
    if has_times or not index.equals(pd.RangeIndex(len(index))):
        positions = place_after(history.timeline, history.end, index)
    else:
        positions = np.arange(len(index))
    columns = _given_columns(history, with_past_only=True)
    rows = np.full((len(index), history.exogenous.shape[1]), np.nan)
    if _check_given(history, exogenous, columns, "their rows for the new values"):
        frame = _row_for_row(_chosen(history, exogenous, columns), index)
        rows[:, columns] = _as_numbers("exogenous", frame)
    return _followed_by(history, _on_grid(np.hstack([values, rows]), positions))


def with_future(history: History, steps: int, exogenous: ArrayLike | None) -> History:
    """The history with `steps` unknown values more, and the exogenous rows given for them."""
    columns = _given_columns(history, with_past_only=False)
    table = np.full((steps, history.table.shape[1]), np.nan)
    if _check_given(history, exogenous, columns, f"their next {steps} rows"):
        future = history.times(steps)[-steps:]
        frame = _aligned(_chosen(history, exogenous, columns), future)
        rows = _as_numbers("exogenous", frame)
        if len(rows) != steps:
            raise ValueError(f"exogenous must have shape {steps, len(columns)}, got {rows.shape}.")
        for name, gaps in zip(frame, np.isnan(rows).T, strict=True):
            if gaps.all():
                span = f"from {future[0]} to {future[-1]}"
                raise ValueError(f"The exogenous column {name!r} has no value {span}.")
            if gaps.any():
                warn_about_data(f"{name!r} is missing at {future[gaps][0]}, and is interpolated.")
        table[:, 1 + np.array(columns)] = rows
    return _followed_by(history, table)


def _followed_by(history: History, table: Table) -> History:
    if history.holidays:
        count = history.end + len(table)
        table[:, -1] = holidays_in(history.timeline, history.holidays, count)[history.end :]
    return history.followed_by(table)


def _read_series(series: ArrayLike) -> tuple[pd.Index, str | None, Table]:
    """The index, the name, and the values as one column."""
    if isinstance(series, pd.Series):
        index, name, values = series.index, series.name, series
    else:
        frame = _as_frame(series)[0]
        if frame.shape[1] != 1:
            raise ValueError(f"The series must be one column of numbers, got shape {frame.shape}.")
        index, name, values = frame.index, frame.columns[0], frame
    return index, name if isinstance(name, str) else None, _as_numbers("The series", values)


def _kept_rows(index: pd.Index, values: Table) -> np.ndarray:
    kept = np.ones(len(index), bool)
    if np.isnan(values).any() and (dates := as_dates(index)) is not None:
        order = dates.argsort()
        kept[order] = at_pace_of_values(dates[order], ~np.isnan(values[order, 0]))
    return kept


def _on_grid(table: Table, positions: np.ndarray) -> Table:
    grid = np.full((positions.max() + 1, table.shape[1]), np.nan)
    grid[positions] = table
    return grid


def _given_columns(history: History, *, with_past_only: bool) -> list[int]:
    """The exogenous columns that the user supplies."""
    not_known = () if with_past_only or not history.past_only else history.past_only.columns
    count = history.exogenous.shape[1] - bool(history.holidays)
    return [i for i in range(count) if i not in not_known]


def _check_given(
    history: History, exogenous: ArrayLike | None, columns: list[int], wanted: str
) -> bool:
    """Whether rows are needed. Rows of past-only columns, or of a constant label, are ignored."""
    if columns and exogenous is None:
        raise ValueError(
            f"The forecaster needs {len(columns)} exogenous columns: pass {wanted} as exogenous."
        )
    if exogenous is not None and not (columns or history.categories or history.past_only):
        raise ValueError("The forecaster was fitted without exogenous columns: pass none.")
    return bool(columns)


def _chosen(history: History, exogenous: ArrayLike | None, columns: list[int]) -> pd.DataFrame:
    """The user's columns as `columns` of the history, matched by name where both have names."""
    frame, is_named = _as_frame(exogenous)
    if history.categories:
        frame, is_named = with_indicators(frame, history.categories), True
    if history.names and is_named:
        given, wanted = [*map(str, frame.columns)], [history.names[i] for i in columns]
        if absent := [source_of(name, history.categories) for name in wanted if name not in given]:
            raise ValueError(f"exogenous lacks the column {absent[0]!r}.")
        return frame.iloc[:, [given.index(name) for name in wanted]]
    if frame.shape[1] != len(columns):
        raise ValueError(f"exogenous must have {len(columns)} columns, got shape {frame.shape}.")
    return frame


def _row_for_row(frame: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """The exogenous row of each row of a series."""
    frame = _aligned(frame, index)
    if len(frame) != len(index):
        raise ValueError(f"The series has {len(index)} rows but exogenous has {len(frame)}.")
    by_position = any(map(pd.RangeIndex(len(index)).equals, (index, frame.index)))
    if not (by_position or as_dates(index) is not None or index.equals(frame.index)):
        raise ValueError("The series and exogenous have different indexes; give them the same.")
    return frame


def _as_frame(table: Any) -> tuple[pd.DataFrame, bool]:
    """The table, and whether its columns have names."""
    is_named = hasattr(table, "columns")
    if isinstance(table, pd.Series | pd.DataFrame):
        return pd.DataFrame(table), is_named
    if is_named:
        return as_frame(table), True
    if np.ndim(table) not in (1, 2):
        raise ValueError(f"Expected a column or a table, got shape {np.shape(table)}.")
    return pd.DataFrame(table if np.ma.isMaskedArray(table) else np.asarray(table)), False


def _aligned(frame: pd.DataFrame, index: pd.Index) -> pd.DataFrame:
    """The rows in the order of `index` where both have dates or the same labels."""
    dates, wanted = as_dates(frame.index), as_dates(index)
    if dates is not None and wanted is not None:
        return frame.set_axis(dates).reindex(wanted)
    same_labels = len(frame) == len(index) and index.isin(frame.index).all()
    return frame.loc[index] if same_labels else frame


def _as_numbers(name: str, cells: pd.DataFrame | pd.Series) -> Float[np.ndarray, "rows columns"]:
    types = [cells.dtype] if isinstance(cells, pd.Series) else list(cells.dtypes)
    if any(dtype.kind in "cmM" for dtype in types):
        raise ValueError(f"{name} must hold real numbers; dates belong in the index.")
    try:
        numbers = cells if all(dtype == np.float64 for dtype in types) else cells.astype("Float64")
        table = numbers.to_numpy(float, na_value=np.nan).reshape(len(cells), len(types))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from error
    if np.isinf(table).any():
        row = int(np.isinf(table).any(axis=1).argmax())
        raise ValueError(f"{name} is infinite at {cells.index[row]}.")
    return table
