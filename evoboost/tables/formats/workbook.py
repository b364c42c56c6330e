"""Workbooks in xlsx, xls and ods."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import partial
from itertools import takewhile
from typing import Any

import pyarrow as pa
from openpyxl.utils import get_column_letter
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from evoboost.tables.arrow import Text
from evoboost.tables.files import Source
from evoboost.tables.formats.markup import Cell, Markup
from evoboost.tables.formats.ods import inspect_ods
from evoboost.tables.formats.sheet import Sheet, as_cells, reporting_damage, spell_numbers
from evoboost.tables.formats.xls import inspect_xls
from evoboost.tables.formats.xlsx import inspect_xlsx
from evoboost.tables.options import HEADER_SEARCH_ROWS, check_cells
from evoboost.tables.phrases import fold, listing, quote

Rows = list[list[Any]]


@dataclass(frozen=True)
class Worksheet:
    """The stored values of a worksheet, with None for empty cells."""

    title: str
    rows: Rows
    markup: Markup

    def score(self, names: set[str]) -> tuple[int, bool, bool]:
        """How many of the folded `names` it holds, and whether it has rows of numbers or any."""
        opening = self.rows[:HEADER_SEARCH_ROWS]
        words = {fold(cell) for row in opening for cell in row if isinstance(cell, str)}
        numeric = sum(any(isinstance(cell, int | float) for cell in row) for row in opening)
        return len(names & words), numeric > 2, bool(opening)


def read_workbook(source: Source, names: Sequence[str]) -> Sheet:
    """The sheet that the options name, or else the first visible one with the column `names`."""
    with reporting_damage(source.path, f"{source.format} workbook"):
        inspect = _inspector(source)
        book = CalamineWorkbook.from_filelike(io.BytesIO(source.content))
        titles = _candidates(source, book)
        chosen = _first_best(
            (_load(source, book, title, inspect(title)) for title in titles), names
        )
    if chosen.markup.unsaved:
        row, column = chosen.markup.unsaved[0]
        place = f"{source.path}, cell {get_column_letter(column + 1)}{row + 1}"
        remedy = "open the workbook in a spreadsheet program and save it"
        raise ValueError(f"{place}: the formula has no saved value; {remedy}")
    _show_percent(chosen.rows, chosen.markup.percent_rows, source.options.decimal)
    _fill_merged(chosen.rows, chosen.markup.merged)
    columns = [_spell_column(c, source.options.decimal) for c in zip(*chosen.rows, strict=True)]
    others = f" of {len(titles)} (--sheet picks another)" if len(titles) > 1 else ""
    return Sheet(as_cells(columns), f"sheet {quote(chosen.title)}{others}")


def _inspector(source: Source) -> Callable[[str], Markup]:
    if source.format == "ods":
        return inspect_ods(source).__getitem__
    return partial(inspect_xlsx if source.format == "xlsx" else inspect_xls, source)


def _candidates(source: Source, book: CalamineWorkbook) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles, wanted = [sheet.name for sheet in sheets], source.options.sheet
    if wanted in titles:
        return [wanted]
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if wanted is None and visible:
        return visible
    problem = "no visible worksheet for --sheet" if wanted is None else f"no sheet {quote(wanted)}"
    raise ValueError(f"{source.path}: {problem}; the sheets are {listing(titles) or 'charts'}")


def _load(source: Source, book: CalamineWorkbook, title: str, markup: Markup) -> Worksheet:
    has_merged = source.format != "ods"
    sheet = book.get_sheet_by_name(title, load_merged_cells=has_merged)
    check_cells(source.path, (sheet.total_height + 1) * (sheet.total_width + 1))
    markup.merged += sheet.merged_cell_ranges if has_merged else []
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    return Worksheet(title, rows, markup)


def _first_best(sheets: Iterator[Worksheet], names: Sequence[str]) -> Worksheet:
    """The first sheet with the highest score. Those after a perfect one are never loaded."""
    wanted, best = set(map(fold, names)), next(sheets)
    while best.score(wanted) < (len(wanted), not wanted, True) and (sheet := next(sheets, None)):
        best = max(best, sheet, key=lambda candidate: candidate.score(wanted))
    return best


def _show_percent(rows: Rows, percent_rows: dict[int, list[int]], decimal: str | None) -> None:
    """Write 0.12 as 12%, as the spreadsheet shows it and saves it in a CSV file."""
    for column, numbers in percent_rows.items():
        for row in (rows[number] for number in numbers if number < len(rows)):
            if column < len(row) and type(row[column]) in (int, float):
                row[column] = f"{100 * row[column]:.15g}%".replace(".", decimal or ".")


def _fill_merged(rows: Rows, merged: list[tuple[Cell, Cell]]) -> None:
    """Give a merged range's value to all its rows, and a number to all its columns too.

    Text that spans columns is a title, a label or the name of a group, and stays in the first.
    """
    for (top, left), (bottom, right) in merged:
        if top < len(rows) and left < len(rows[top]):
            value = rows[top][left]
            end = min(right + 1, len(rows[top])) if isinstance(value, int | float) else left + 1
            # Some writers get the ranges wrong, so a cell's own value is never replaced.
            below = takewhile(lambda row, left=left: row[left] is None, rows[top + 1 : bottom + 1])
            for row in (rows[top], *below):
                row[left:end] = [value if cell is None else cell for cell in row[left:end]]


def _spell_column(values: tuple[Any, ...], decimal: str | None) -> Text:
    """A column as a CSV file would hold it. Arrow spells the numbers, which is faster."""
    opening, rest = values[:HEADER_SEARCH_ROWS], values[HEADER_SEARCH_ROWS:]
    if set(map(type, rest)) <= {float, int, type(None)}:
        numbers = spell_numbers(pa.array(rest, pa.float64()), decimal)
        # Arrow writes 12345678901 with an exponent, which would change a code.
        if max(map(abs, filter(None, rest)), default=0) < 1e10:
            spelled = pa.array([_spell(value, decimal) for value in opening], pa.string())
            return pa.chunked_array([spelled, *numbers.chunks])
    return pa.chunked_array([[_spell(value, decimal) for value in values]], pa.string())


def _spell(value: object, decimal: str | None) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float():
            return repr(value).removesuffix(".0").replace(".", decimal or ".")
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case timedelta():  # A duration such as 24:00:00, which Python would call "1 day".
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return value.value
        case _:
            return str(value)
