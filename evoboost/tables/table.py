"""A file's table as text, with what is needed to read its columns and to point at its cells."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from evoboost.tables.arrow import Text, as_text, holds
from evoboost.tables.numbers import decimal_marks, mostly_numbers
from evoboost.tables.options import ReadOptions
from evoboost.tables.phrases import fold, listing, quote

UNNAMED = "unnamed column"
SAMPLED_ROWS = 50
SAMPLED_COLUMNS = 20


@dataclass(frozen=True)
class Table:
    """Cells as text, indexed by the row numbers that a spreadsheet shows."""

    path: Path
    cells: pd.DataFrame
    header_row: int
    """The last row above the data."""
    separator: str | None
    """`None` unless the file is text."""
    options: ReadOptions
    has_header: bool
    reading: str = ""
    """For the user: how the file was read."""
    doubts: tuple[str, ...] = ()
    """For the user: which rows were left out, and what might have been read wrongly."""

    @property
    def notes(self) -> tuple[str, ...]:
        """All that the user should be told."""
        return (*self.doubts, self.reading)

    @property
    def names(self) -> list[str]:
        """The column names, left to right."""
        return list(self.cells.columns)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that some column of numbers is sure to use."""
        return _sure_marks(self.cells)

    @cached_property
    def usual_mark(self) -> str | None:
        """The decimal mark of plain numbers, if the options, the format or a sample settle it."""
        if self.options.decimal or self.separator is None:
            return self.options.decimal or "."
        opening = (self.text(name)[:SAMPLED_ROWS] for name in self.names)
        if self.separator == "," and not any(holds(text, ",") for text in opening):
            return "."
        marks = _sure_marks(self.cells.iloc[:SAMPLED_ROWS, :SAMPLED_COLUMNS])
        return marks.pop() if len(marks) == 1 else None

    def column(self, name: str) -> pd.Series:
        """The cells under a name as the table spells it, as Python's strings."""
        return self.cells[name].astype(object)  # pyright: ignore[reportReturnType]

    def text(self, name: str) -> Text:
        """The same cells in Arrow, without a copy."""
        return as_text(self.cells[name])  # pyright: ignore[reportArgumentType]

    def find(self, name: str) -> str:
        """The table's own spelling of a column name."""
        if name in self.names:
            return name
        matches = [own for own in self.names if fold(own) == fold(name)]
        if len(matches) == 1:
            return matches[0]
        is_ascii = "".join(self.names).isascii()
        hint = "" if is_ascii or not self.separator else " (if garbled, pass --encoding)"
        raise self.error(f"no column {quote(name)}; the columns are {listing(self.names)}{hint}")

    def error(self, problem: str, *, row: object = None, column: str | None = None) -> ValueError:
        """An error that says where in the file the problem is."""
        place = str(self.path)
        place += "" if row is None else f", row {row}"
        place += "" if column is None else f", column {quote(column)}"
        return ValueError(f"{place}: {problem}")

    def cell_error(self, faulty: pd.Series, problem: str) -> ValueError:
        """An error about the first of some cells of one column."""
        others = f" ({len(faulty)} such cells)" if len(faulty) > 1 else ""
        problem = f"{quote(faulty.iloc[0])} {problem}{others}"
        return self.error(problem, row=faulty.index[0], column=str(faulty.name))


def _sure_marks(cells: pd.DataFrame) -> set[str]:
    columns = (column.astype(object) for _, column in cells.items())
    marks = (decimal_marks(column) for column in columns if mostly_numbers(column))
    return {mark[0] for mark in marks if len(mark) == 1}
