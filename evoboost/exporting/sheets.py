"""The two sheets of an exported workbook, as columns of formulas and blocks of constants."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from openpyxl.cell import Cell, WriteOnlyCell
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet._write_only import WriteOnlyWorksheet

MAX_COLUMNS, MAX_ROWS = 16_384, 1_048_576
ROW = "#"  # in a formula, stands for the number of the formula's own row
# XML has no place for most control characters, so the format spells them _x0001_ and so on.
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


@dataclass(frozen=True)
class Span:
    """Neighbouring columns of the sheet of predictions. `first` counts from 1."""

    first: int
    width: int

    def __getitem__(self, place: int) -> str:
        """One cell in a formula's own row. A span of width 1 gives its cell for any place."""
        return f"{_letters(self.first + min(place, self.width - 1))}{ROW}"

    def __str__(self) -> str:
        return f"{self[0]}:{self[self.width - 1]}"


@dataclass(frozen=True)
class Block:
    """A table on the sheet of weights, which starts in column B of the row `top`."""

    top: int
    height: int
    width: int

    def cell(self, place: int) -> str:
        """A cell of the first row. A block of width 1 gives its cell for any place."""
        return f"Weights!${_letters(2 + min(place, self.width - 1))}${self.top}"

    def row(self, place: int) -> str:
        """The range of one row."""
        return f"Weights!$B${self.top + place}:${_letters(1 + self.width)}${self.top + place}"

    def column(self, place: int) -> str:
        """The range of one column."""
        letters = _letters(2 + place)
        return f"Weights!${letters}${self.top}:${letters}${self.top + self.height - 1}"


class Weights:
    """The sheet of constants, filled from the top down."""

    def __init__(self) -> None:
        self.rows: list[Sequence[str | float | None]] = []

    def add(self, title: str, table: np.ndarray | Sequence[Sequence[str | float]]) -> Block:
        """Add a table, with its title to the left of its first row."""
        rows = np.atleast_2d(table).tolist() if isinstance(table, np.ndarray) else table
        block = Block(len(self.rows) + 1, len(rows), len(rows[0]))
        self.rows += [[None if i else title, *row] for i, row in enumerate(rows)] + [[]]
        if len(self.rows) > MAX_ROWS:
            raise ValueError(f"This model needs more than a sheet's {MAX_ROWS:,} rows. Try .m.")
        return block


class Columns:
    """The sheet of predictions, filled from left to right. An input column has no formula."""

    def __init__(self) -> None:
        self.titles: list[str] = []
        self.formulas: list[str | None] = []

    def add(self, title: str, formulas: Iterable[str | None]) -> Span:
        """Add a column for each formula. Several are numbered after their title."""
        formulas = list(formulas)
        span = Span(len(self.titles) + 1, len(formulas))
        numbered = [f"{title} ({number + 1})" for number in range(span.width)]
        self.titles += numbered if span.width > 1 else [title]
        self.formulas += formulas
        _letters(len(self.titles))  # raises if the sheet has too few columns
        return span


def text_cell(sheet: WriteOnlyWorksheet, text: str, colour: str | None = None) -> Cell:
    """A cell that stays text, even if it starts with = and even after someone edits it."""
    cell = WriteOnlyCell(sheet, NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
    cell.data_type, cell.quotePrefix = "s", True
    if colour:
        cell.font, cell.fill = Font(bold=True), PatternFill("solid", fgColor=colour)
    return cell


def _letters(column: int) -> str:
    if column > MAX_COLUMNS:
        raise ValueError(f"This model needs more than a sheet's {MAX_COLUMNS:,} columns. Try .m.")
    return get_column_letter(column)
