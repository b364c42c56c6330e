"""Find the table in a file: its header, its rows, and what is only written around them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool

from evoboost.tables.arrow import are_filled, as_text
from evoboost.tables.files import Source
from evoboost.tables.formats.sheet import Sheet
from evoboost.tables.headers import Header, counts_up, find_header
from evoboost.tables.numbers import looks_like_number
from evoboost.tables.options import HEADER_SEARCH_ROWS
from evoboost.tables.phrases import counted, fold, listing, quote, rows_named
from evoboost.tables.summaries import find_summaries
from evoboost.tables.table import UNNAMED, Table

Filled = Bool[np.ndarray, "columns rows"]


def find_table(
    source: Source,
    names: Sequence[str] = (),
    categories: Collection[str] = (),
    *,
    every_row: bool = False,
) -> Table:
    """The table whose header holds the column `names`, or else the likeliest one.

    A last row that starts with one of `categories`, folded, is not taken for a summary or a note.
    Rows of empty cells are kept in a table of one column, where they are missing values, and with
    `every_row`, so that results line up with the file.
    """
    # A number may be a column's position, and then says nothing about the sheet or the separator.
    path, sheet = source.path, _read_sheet(source, [n for n in names if not looks_like_number(n)])
    filled = np.array([are_filled(as_text(cells)) for _, cells in sheet.cells.items()], bool)
    if not filled.any():
        raise ValueError(f"{path}: the file is empty")
    rows = np.arange(1, filled.shape[1] + 1, dtype=np.int32)[filled.any(axis=0)]
    header = _header(source, sheet, rows, names)
    rows = rows[np.searchsorted(rows, header.first_data_row) :]
    if not len(rows):
        raise ValueError(f"{path}, row {header.main_row}: there are no rows under the header")
    width = len(header.names) if sheet.lengths is None else sheet.lengths[header.main_row - 1]
    rows, footnotes = (
        _without_footnotes(sheet, filled, rows, categories) if width > 1 else (rows, [])
    )
    _check_lengths(path, sheet, filled, header, rows)
    cells = _named_columns(path, sheet, header, _columns_with_values(filled, rows))
    above, is_named = header.first_data_row - 1, bool(header.rows or sheet.names)
    table = Table(path, _take(cells, rows), above, sheet.separator, source.options, is_named)
    summaries, doubts = _summaries(table, categories)
    rows = np.setdiff1d(rows, summaries) if summaries else rows
    if every_row or width == 1:
        is_closed = bool(footnotes or (summaries and summaries[-1] > rows[-1])) or not every_row
        rows = np.setdiff1d(_with_empty_rows(sheet, header, width, rows, is_closed), summaries)
    return replace(
        table,
        cells=_take(cells, rows),
        reading=f"Read {path}: {_how_it_was_read(sheet, header, len(rows))}.",
        doubts=(*sheet.doubts, *_header_doubts(sheet, header), *footnotes, *doubts),
    )


def _read_sheet(source: Source, names: Sequence[str]) -> Sheet:
    """Each format's libraries are imported only when they are needed."""
    if source.format == "text":
        from evoboost.tables.formats.text import read_text as read
    elif source.format == "mat":
        from evoboost.tables.formats.matlab import read_matlab as read
    else:
        from evoboost.tables.formats.workbook import read_workbook as read
    return read(source, names)


def _header(source: Source, sheet: Sheet, rows: np.ndarray, names: Sequence[str]) -> Header:
    if sheet.names:
        return Header(sheet.names, [], first_data_row=1, main_row=1)
    stated = source.options.header
    if stated and stated not in rows:
        raise ValueError(f"{source.path}, row {stated}: --header names an empty row")
    numbers = rows[np.searchsorted(rows, stated or 0) :][:HEADER_SEARCH_ROWS]
    cells = _take(sheet.cells, numbers).to_numpy(object).tolist()
    opening = dict(zip(numbers.tolist(), cells, strict=True))
    return find_header(opening, names, stated, source.options.missing)


def _header_doubts(sheet: Sheet, header: Header) -> list[str]:
    if header.rows or sheet.names or len(sheet.cells) <= header.main_row:
        return []
    first, second = sheet.cells.loc[header.main_row : header.main_row + 1].to_numpy(object).tolist()
    if counts_up(first) and not counts_up(second):
        row = header.main_row
        return [
            f"Row {row} counts up, and is read as data; if it holds names, pass --header {row}."
        ]
    return []


def _how_it_was_read(sheet: Sheet, header: Header, rows: int) -> str:
    size = f"{sheet.description}, {counted(rows, 'row')}"
    if header.rows:
        return f"{size} under the header in {rows_named(header.rows)}"
    return size if sheet.names else f"{size} without a header, so columns are named 1, 2 and so on"


def _take(cells: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """The rows with these rising numbers. A slice copies nothing."""
    is_slice = rows[-1] - rows[0] + 1 == len(rows)
    return cells.iloc[rows[0] - 1 : rows[-1]] if is_slice else cells.iloc[rows - 1]


def _columns_with_values(filled: Filled, rows: np.ndarray) -> Bool[np.ndarray, " columns"]:
    return np.asarray(filled[:, rows[0] - 1 : rows[-1]].any(axis=1))


def _with_empty_rows(
    sheet: Sheet, header: Header, width: int, filled: np.ndarray, is_closed: bool
) -> np.ndarray:
    """The numbers of the filled rows and of the empty ones that stand for missing values.

    In a text file of several columns, ",," is such a row and a blank line is only layout. Unless
    the table `is_closed`, such rows may also follow the last filled one.
    """
    start = header.first_data_row
    if sheet.lengths is None:
        return np.arange(start, (len(sheet.cells) if sheet.names else filled[-1]) + 1)
    lengths = sheet.lengths[start - 1 : filled[-1] if is_closed else None]
    written = start + np.flatnonzero(lengths >= min(width, 2))
    return written if width > 1 else np.arange(start, written[-1] + 1)


def _without_footnotes(
    sheet: Sheet,
    filled: Filled,
    rows: np.ndarray,
    categories: Collection[str],
) -> tuple[np.ndarray, list[str]]:
    """Leave out last rows such as "Source: ...": lone phrases, set off by a blank row."""
    first_column = int(np.argmax(_columns_with_values(filled, rows)))
    labels = sheet.cells.iloc[:, first_column]
    end = kept = len(rows)
    while end > 1 and not filled[first_column + 1 :, rows[end - 1] - 1].any():
        label = labels.loc[rows[end - 1]]
        if label[0].isdigit() or looks_like_number(label) or fold(label) in categories:
            break
        end -= 1
        if rows[end] - rows[end - 1] > 1:
            kept = end
    if kept == len(rows):
        return rows, []
    first = f"{quote(labels.loc[rows[kept]])} in row {rows[kept]}"
    note = f"Left out {counted(len(rows) - kept, 'row')} of notes under the table, from {first}."
    return rows[:kept], [note]


def _check_lengths(
    path: Path,
    sheet: Sheet,
    filled: Filled,
    header: Header,
    rows: np.ndarray,
) -> None:
    """A separator too many or too few would move values into their neighbours' columns."""
    if sheet.lengths is None:
        return
    width = sheet.lengths[header.main_row - 1]
    if (sheet.lengths[rows[0] - 1 : rows[-1]] == width).all():
        return
    lengths = sheet.lengths[rows - 1]
    last_name = max(position for position, name in enumerate(header.names, start=1) if name)
    named = last_name if header.rows else width
    # Empty cells at the end are padding only if the other rows have them too.
    longest = max(width, np.bincount(lengths).argmax())
    faulty = (lengths < named) | (lengths > longest) | filled[max(width, named) :, rows - 1].any(0)
    if faulty.any():
        row, length = rows[faulty][0], lengths[faulty][0]
        found = f"{counted(length, 'cell')} starting with {quote(sheet.cells.iloc[row - 1, 0])}"
        model = "the header" if header.rows else f"row {header.main_row}"
        raise ValueError(f"{path}, row {row}: {found}, but {model} has {named}")


def _named_columns(
    path: Path, sheet: Sheet, header: Header, has_values: Bool[np.ndarray, " columns"]
) -> pd.DataFrame:
    """The sheet's columns that have a name or a value, under their names."""
    if repeated := [name for name, count in Counter(header.names).items() if name and count > 1]:
        problem = f"more than one column is named {listing(repeated)}"
        raise ValueError(f"{path}, row {header.main_row}: {problem}")
    names = [name or f"{UNNAMED} {n}" for n, name in enumerate(header.names, start=1)]
    is_named = np.array([bool(name) and bool(header.rows or sheet.names) for name in header.names])
    return sheet.cells.set_axis(names, axis=1).loc[:, is_named | has_values]


def _summaries(table: Table, categories: Collection[str]) -> tuple[list[int], list[str]]:
    """The numbers of the summary rows, and what to tell the user."""
    cells = table.cells
    found, kept = (cells.index[rows].tolist() for rows in find_summaries(table, categories))
    notes = []
    if found:
        label = quote(next(filter(None, cells.loc[found[0]])))
        notes.append(f"Left out as summing up other rows: {rows_named(found)}, from {label}.")
    if kept:
        notes.append(f"Read as data, though labelled as totals: {rows_named(kept)}.")
    return found, notes
