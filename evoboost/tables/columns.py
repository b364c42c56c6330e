"""Reads a file's column as numbers, dates, times of day or text."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from evoboost.tables.arrow import Text, holds, plain_dates, plain_numbers, without
from evoboost.tables.dates import lacks_century, order_of, parse_times, readings
from evoboost.tables.kinds import (
    Column,
    Kind,
    are_padded_codes,
    kind_of_text,
    unit_of_text,
    without_missing_words,
)
from evoboost.tables.numbers import MARKS, decimal_marks, parse_numbers
from evoboost.tables.table import Table

REMEDY = "correct it, or pass --missing with that text to read it as empty"
SAMPLED_CELLS = 250


def read_column(table: Table, name: str, kind: Kind | None = None) -> tuple[pd.Series, Column]:
    """Read a column as `kind`, or as whatever most of its cells are."""
    if kind is None and not are_padded_codes(set(table.text(name)[:50].to_pylist()) - {""}):
        plain = _read_plain_numbers(table, Column(name, "number"))
        if plain and not np.isnan(plain[0].to_numpy()).all():
            return plain
    kind = kind or kind_of(table, name)
    unit = unit_of_text(_sample(table, name)) if kind == "number" else None
    return read_like(table, Column(name, kind, unit))


def read_like(table: Table, column: Column) -> tuple[pd.Series, Column]:
    """Read a column of known kind. Its earlier spelling settles what its cells leave open."""
    name = table.find(column.name)
    if column.kind == "text":
        return _series(table, column, _text_with_nulls(table, name, "").to_pandas().array), column
    if plain := _read_plain_numbers(table, column) or _read_plain_dates(table, column):
        return plain
    cells = filled_cells(table, name)
    match column.kind:
        case "number":
            values, mark = _read_numbers(table, cells, column)
            column = Column(column.name, "number", column.unit, decimal=mark)
        case "date":
            values, order = _read_dates(table, cells, column)
            column = Column(column.name, "date", date_order=order)
        case "time":
            if len(stray := cells.loc[parse_times(cells).isna()]):
                raise table.cell_error(stray, f"is not a time like the rest; {REMEDY}")
            values = cells
    return values.reindex(table.cells.index).rename(column.name), column


def filled_cells(table: Table, name: str) -> pd.Series:
    """The cells of a column that hold a value."""
    cells = table.column(name)
    return without_missing_words(cells.loc[~cells.isin(table.options.missing)])


def kind_of(table: Table, name: str) -> Kind:
    """What most of a column's cells are."""
    return kind_of_text(_sample(table, name))


def _sample(table: Table, name: str) -> pd.Series:
    """Filled cells from all over a long column, or all of a short or sparse one."""
    step = len(table.cells) // SAMPLED_CELLS
    if step > 10:
        spread = table.cells.loc[:, [name]].iloc[::step]
        if len(cells := filled_cells(replace(table, cells=spread), name)) > SAMPLED_CELLS / 2:
            return cells
    return filled_cells(table, name)


def _text_with_nulls(table: Table, name: str, *words: str) -> Text:
    """A column with nulls for `words` and for the text that the user has called missing."""
    words = (*words, *table.options.missing)
    return without(table.text(name), words) if words else table.text(name)


def _series(table: Table, column: Column, values: np.ndarray | ExtensionArray) -> pd.Series:
    return pd.Series(values, table.cells.index, name=column.name, copy=False)


def _read_plain_numbers(table: Table, column: Column) -> tuple[pd.Series, Column] | None:
    """A column such as 1.5, -2, 3e4 at once; None if its cells need a closer look."""
    if column.kind != "number" or column.unit:
        return None
    text, mark = _text_with_nulls(table, table.find(column.name)), table.usual_mark
    is_marked = holds(text, mark or ".")
    if (is_marked and mark is None) or (values := plain_numbers(text, mark or ".")) is None:
        return None
    numbers = _without_stated_numbers(table, _series(table, column, values), mark)
    is_settled = is_marked or table.options.decimal or table.separator is None
    return numbers, replace(column, decimal=mark if is_settled else None)


def _read_plain_dates(table: Table, column: Column) -> tuple[pd.Series, Column] | None:
    """A column such as 2024-01-31 08:30 at once; None if its cells need a closer look."""
    if column.kind != "date":
        return None
    dates = plain_dates(_text_with_nulls(table, table.find(column.name)))
    return None if dates is None else (_series(table, column, dates), Column(column.name, "date"))


def _without_stated_numbers(table: Table, values: pd.Series, mark: str | None) -> pd.Series:
    """So that --missing -999 covers -999.0 too."""
    if not table.options.missing:
        return values
    stated = pd.Series(table.options.missing, dtype=object)
    return values.mask(values.isin(parse_numbers(stated, mark or ".")))


def _read_numbers(table: Table, cells: pd.Series, column: Column) -> tuple[pd.Series, str | None]:
    mark = table.options.decimal or _decimal_mark(table, cells, column)
    values = parse_numbers(cells, mark or ".", column.unit)
    if values.hasnans:
        stray = cells.loc[values.isna()]
        if parse_numbers(stray, "." if mark == "," else ",", column.unit).notna().iloc[0]:
            problem = f"does not fit the decimal mark {mark!r}; correct it or pass --decimal"
            raise table.cell_error(stray, problem)
        expected = f"a number in {column.unit}" if column.unit else "a number"
        advice = f" like the rest; {REMEDY}" if values.count() else ""
        raise table.cell_error(stray, f"is not {expected}{advice}")
    return _without_stated_numbers(table, values, mark), mark


def _decimal_mark(table: Table, cells: pd.Series, column: Column) -> str | None:
    """The mark that the column settles, or else the rest of the table, or else an earlier table."""
    has_commas = any("," in cell for cell in cells)
    if table.separator is None and not has_commas:
        return "."
    marks = decimal_marks(cells, column.unit)
    own = marks[0] if len(marks) == 1 else None
    point, comma = (parse_numbers(cells, mark, column.unit) for mark in MARKS)
    doubtful = cells.loc[(point - comma).abs() > 0]
    if table.separator is None:
        # A workbook's true numbers say nothing about those that it stores as text.
        if own or doubtful.empty:
            return "."
    elif doubtful.empty:
        return own
    elif mark := _mark_in_text_file(table, own, len(doubtful) / len(cells), has_commas):
        return mark
    if not own and column.decimal:
        return column.decimal
    meanings = " or ".join(f"{values[doubtful.index[0]]:g}" for values in (point, comma))
    raise table.cell_error(doubtful, f"may be {meanings}; pass --decimal . or --decimal ,")


def _mark_in_text_file(
    table: Table, own: str | None, doubtful_share: float, has_commas: bool
) -> str | None:
    """The mark of a column in which a share of the cells, such as 1.234, can be read in two ways.

    `own` is the mark that its other cells show. If they are few and contradict the rest of the
    table, they may be typing errors, and settle nothing.
    """
    if own and (doubtful_share < 0.5 or table.decimal_marks <= {own}):
        return own
    if table.separator == "," and not has_commas:
        return "." if own or "," not in table.decimal_marks else None
    return next(iter(table.decimal_marks)) if not own and len(table.decimal_marks) == 1 else None


def _read_dates(table: Table, cells: pd.Series, column: Column) -> tuple[pd.Series, str | None]:
    if cells.empty:
        return pd.to_datetime(cells), None
    found = readings(cells, table.options.date_order)
    found = {s: dates for s, dates in found.items() if order_of(s) == column.date_order} or found
    if not found:
        raise table.cell_error(cells, "is not a date in a known spelling, such as 2024-01-31")
    (spelling, dates), *rivals = found.items()
    if dates.hasnans:
        raise table.cell_error(cells.loc[dates.isna()], f"is not a date like the rest; {REMEDY}")
    for _, rival in rivals:
        if len(doubtful := cells.loc[dates != rival]):
            meanings = " or ".join(f"{d[doubtful.index[0]]:%Y-%m-%d}" for d in (dates, rival))
            orders = " or ".join(str(order_of(s)) for s in found)
            raise table.cell_error(doubtful, f"may be {meanings}; pass --date-order {orders}")
    if lacks_century(spelling, dates):
        raise table.cell_error(cells.loc[[dates.idxmax()]], "needs its century written out")
    return dates, order_of(spelling)
