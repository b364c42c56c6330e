"""Find the time of each row, in one column or spread over several, and put the rows in order."""

import re
from dataclasses import replace
from itertools import chain

import pandas as pd

from evoboost.tables.clocks import on_local_clock, repeated_by_clock_change, with_closing_midnights
from evoboost.tables.columns import filled_cells, kind_of, read_column
from evoboost.tables.dates import readings, zone_offsets
from evoboost.tables.fields import assemble, calendar_columns, expand_compact, time_of_day
from evoboost.tables.phrases import fold, quote, rows_named
from evoboost.tables.table import Table

TIME_NAME = re.compile(
    r"((.*[ _])?(date|datetime|timestamp|datum)|time|ds|year|quarter|month|week|day|period|t|jahr"
    r"|zeit|fecha|.*日期|时间|年份?|月份)( ?[(\[].*)?"
)
YEAR = re.compile(r"(?<![\d.,])(19|20)\d\d(?!\d)")
REMEDY = "pass --date with the right column, or --file-order if the rows are oldest first"


def find_time_column(table: Table, target: str | None = None) -> str | None:
    """The column that dates the rows: one of dates, else one that is named or looks like it."""
    others = [name for name in table.names if name != target]
    dated = [name for name in others if kind_of(table, name) == "date"]
    years = (name for name in others if len(calendar_columns(table, name)) > 1)
    named = [name for name in others if TIME_NAME.fullmatch(fold(name))]
    alike = (name for name in others if _looks_like_times(table, name))
    return next(chain((name for name in dated if name in named), dated, years, named, alike), None)


def ordered_times(table: Table, name: str, rows: pd.Index) -> tuple[pd.Series, list[str]]:
    """The dates or period numbers of `rows`, oldest first, and what to tell the user.

    The last note says how the rows were ordered. Any before it name rows that were left out.
    """
    table = replace(table, cells=table.cells.loc[rows])
    times, used = read_stamps(table, name)
    if times.hasnans:
        raise table.error("the date is missing", row=times.isna().idxmax(), column=name)
    times, notes = with_closing_midnights(times), []
    if len(again := repeated_by_clock_change(times)):
        notes.append(f"Left out {rows_named(list(again))}, repeated as the clocks went back.")
        times = times.drop(again)
    if not times.is_unique:
        cells = table.column(name).loc[times.loc[times.duplicated()].index]
        raise table.cell_error(cells, f"repeats an earlier row; {REMEDY}")
    if times.is_monotonic_increasing:
        change = "they were already"
    elif times.is_monotonic_decreasing:
        change = "the file has the newest first"
    elif times.dtype.kind == "M":
        change = "the file has them out of order"
    else:  # Numbers that go up and down are more likely a duration than a time.
        raise table.error(f"the numbers neither rise nor fall throughout; {REMEDY}", column=name)
    notes.append(f"Rows put oldest first by {', '.join(map(quote, used))}: {change}.")
    return times.sort_values(), notes


def _looks_like_times(table: Table, name: str) -> bool:
    """Years or dates under any name or in an unknown spelling, which may well be newest first."""
    cells = filled_cells(table, name)
    if len(cells) < 2:
        return False
    if expand_compact(cells) is not None:
        return True
    if not cells.is_unique:
        return False
    if kind_of(table, name) in ("text", "time"):
        return all(map(YEAR.search, cells))
    return all(map(YEAR.fullmatch, cells)) and set(cells.astype(int).diff().dropna()) in ({1}, {-1})


def read_stamps(table: Table, name: str) -> tuple[pd.Series, list[str]]:
    """Each row's time, and the columns that it was put together from."""
    if len(fields := calendar_columns(table, name)) > 1:
        times, used = assemble(table, fields).rename("date"), list(fields.values())
    else:
        times, used = _read_one_column(table, name), [name]
    if times.dtype.kind != "M" or times.dropna().is_unique:
        return times, used
    if (times.dropna() == times.dropna().dt.normalize()).all():
        seconds, columns = time_of_day(table, used)
        times, used = (times + pd.to_timedelta(seconds, "s")).rename(times.name), used + columns
    return times, used


def _read_one_column(table: Table, name: str) -> pd.Series:
    cells = filled_cells(table, name)
    if (expanded := expand_compact(cells)) is not None:
        return next(iter(readings(expanded).values())).reindex(table.cells.index).rename(name)
    kind = kind_of(table, name)
    if kind == "text" and all(map(str.isdigit, cells)):  # Periods such as 01, 02 are no codes.
        kind = "number"
    if kind in ("text", "time"):
        raise table.cell_error(cells, f"is not a date in a known spelling; {REMEDY}")
    times, _ = read_column(table, name, kind)
    if isinstance(times.dtype, pd.DatetimeTZDtype) and not times.hasnans:
        return on_local_clock(times, zone_offsets(cells))
    return times
