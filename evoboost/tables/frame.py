"""`read_table`: a file as a typed data frame."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from evoboost.tables.arrow import map_columns
from evoboost.tables.columns import read_column
from evoboost.tables.files import open_source
from evoboost.tables.kinds import Kind
from evoboost.tables.layout import find_table
from evoboost.tables.options import ReadOptions
from evoboost.tables.stamps import find_time_column, ordered_times
from evoboost.tables.table import Table

OPTION = re.compile(r"--(encoding|sheet|decimal|date-order|missing|header|text|date)\b( (?=\d))?")
LARGEST_EXACT = 2**53
WIDE = 50


def read_table(
    path: str | os.PathLike[str],
    *,
    columns: Iterable[str] | None = None,
    sheet: str | None = None,
    header: int | None = None,
    encoding: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    missing: Iterable[str | float] = (),
    text: Iterable[str] = (),
    date: str | bool = False,
) -> pd.DataFrame:
    """Read a CSV or other text file, an xlsx, xls or ods workbook, or a MAT file.

    This is the command line's reader. It finds the separator, the header and each column's type,
    fills merged cells, and skips titles and units. Subtotals and notes are left out with a
    `DataWarning`. What could be read in two ways raises a `ValueError` that names the cell.

    Args:
        path: the file, of up to 100 MB and 10 million cells.
        columns: the only columns to read. They also help to find the sheet and the header.
        sheet: a worksheet, or a MAT file's variable. By default, the first visible sheet with data.
        header: the row of column names, counted from 1 as in a spreadsheet, or 0 if there is none.
        encoding: of a text file. UTF-8, UTF-16, Windows-1252 and GBK are recognised without it.
        decimal: the decimal mark, where nothing in the table settles `1.234`.
        date_order: the order of day, month and year, where no cell settles `01/02/2024`.
        missing: further cells that mean no value, such as `"n.d."` or `-999`.
        text: columns to read as categories, whatever they hold.
        date: a column to index the rows by, oldest first, or `True` to find it. Times in further
            columns, such as the month or the hour, are joined to it.

    Returns:
        A frame of numbers, dates and text, with gaps as NaN or NaT. Without a header, the columns
        are named `"1"`, `"2"` and so on.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("mixes.csv").write_text("site;water\\n;kg/m3\\nA;146,9\\nB;1.158,5\\n")
        >>> eb.read_table("mixes.csv").to_dict("list")
        {'site': ['A', 'B'], 'water': [146.9, 1158.5]}
    """
    options = ReadOptions(encoding, sheet, decimal, date_order, tuple(_listed(missing)), header)
    names, categories = _listed(columns or ()), _listed(text)
    try:
        table = find_table(open_source(Path(path), options), names)
        frame, doubts = _as_frame(table, names, categories), list(table.doubts)
        if date:
            times, notes = _times(table, date)
            frame = frame.loc[times.index].set_axis(pd.Index(times))
            frame, doubts = frame.drop(columns=times.name, errors="ignore"), doubts + notes[:-1]
    except ValueError as fault:
        raise ValueError(_in_python(str(fault))) from None
    if doubts:
        from evoboost.core.checks import warn_about_data  # Only a warning has to wait for JAX.

        warn_about_data(_in_python(f"{path}: {' '.join(doubts)}"))
    return frame if date else frame.reset_index(drop=True)


def _listed(values: Iterable[str | float] | float) -> list[str]:
    """Several cells or names as text; one alone need not be in a list."""
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return [str(value) for value in values] if is_several else [str(values)]  # pyright: ignore[reportGeneralTypeIssues]


def _in_python(message: str) -> str:
    """A message with the arguments of `read_table` in the place of the command's options."""
    message = re.sub(r", or --file-order .*", "", message)
    return OPTION.sub(lambda option: option[1].replace("-", "_") + "=", message)


def _as_frame(table: Table, names: list[str], categories: list[str]) -> pd.DataFrame:
    kinds: dict[str, Kind] = {table.find(name): "text" for name in categories}
    names = [table.find(name) for name in names] or table.names
    _ = table.usual_mark  # Found once, before the threads would each look for it.
    columns = map_columns(lambda name: _typed(table, name, kinds.get(name)), names)
    # A copy joins the columns into blocks, without which pandas warns about a wide frame.
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=len(names) > WIDE)


def _typed(table: Table, name: str, kind: Kind | None) -> pd.Series:
    try:
        values, column = read_column(table, name, kind)
    except ValueError as fault:
        raise ValueError(f"{fault}; or name the column in --text") from fault
    if kind == "text":  # As plain text, an estimator would take codes such as 120 for numbers.
        return values.astype("category")
    if column.kind != "number" or not _are_whole(values.to_numpy()):
        return values
    if values.abs().max() < LARGEST_EXACT:
        return values.astype(np.int64)
    # A float would lose the last digits of a long identifier.
    return read_column(table, name, "text")[0] if table.column(name).str.isdigit().all() else values


def _are_whole(values: np.ndarray) -> bool:
    return all(np.array_equal(part, np.rint(part)) for part in (values[:100], values))


def _times(table: Table, date: str | bool) -> tuple[pd.Series, list[str]]:
    name = table.find(date) if isinstance(date, str) else find_time_column(table)
    if name is None:
        raise table.error("no column looks like dates; name one in --date")
    return ordered_times(table, name, table.cells.index)
