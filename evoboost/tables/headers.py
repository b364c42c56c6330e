"""Find the column names among a sheet's first rows: in one row, in several, or nowhere."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

from evoboost.tables.dates import looks_like_date
from evoboost.tables.missing import MISSING_WORDS
from evoboost.tables.numbers import looks_like_number
from evoboost.tables.phrases import fold
from evoboost.tables.separators import Row

PROFILED_ROWS = 20
MAX_HEADER_ROWS = 4
# So many full rows of values above a row of words show that it lies inside the table.
DATA_ROWS = 5
LIKE_NUMBER_BUT_UNIT = re.compile(r"\(?1/[^\W\d]+\)?|\(10+ ?[^\W\d]+\)")  # 1/s, (10 kPa)
DASHES = re.compile("[-–—=]+")
UNIT = re.compile(
    r"[(\[（].*|.*[/%°℃‰²³^].*|-|[kMGmcµμn]?(m[23]?|g|s|l|L|Pa|N|Wh?|V|A|J|Hz|mol|bar)"
    r"|d|h|t|K|min|days?|years?|deg ?[CF]?|ppm|rpm|psi|dB|[万千毫厘]?[元吨米克天年]"
)


@dataclass(frozen=True)
class Header:
    """The names of the columns, and the numbers of the rows that hold them."""

    names: Row
    """Empty for a column without a name."""
    rows: list[int]
    """Empty where there is no header, so that columns are named by position."""
    first_data_row: int
    main_row: int
    """The row whose length every other should have."""


def find_header(
    rows: dict[int, Row], names: Sequence[str], stated: int | None, missing: Collection[str]
) -> Header:
    """The header among the filled `rows`, by their numbers. A `stated` row of 0 means none."""
    opening = _Opening(rows, {fold(name) for name in names if not looks_like_number(name)}, missing)
    if stated is None and _holds_numeric_names(rows[min(rows)], names):
        stated = min(rows)
    main = opening.best_header() if stated is None else stated
    if not main:
        first = opening.first_data_row() if stated is None else min(rows)
        return Header([str(n + 1) for n in range(len(rows[first]))], [], first, first)
    numbers = [main]
    if stated is None and opening.is_group_row(main - 1, main):
        numbers.insert(0, main - 1)
    while len(numbers) < MAX_HEADER_ROWS and opening.continues_header(numbers[-1] + 1):
        numbers.append(numbers[-1] + 1)
    merged = rows[numbers[0]]
    for number in numbers[1:]:
        merged = _combine(merged, rows[number], opening.wanted)
    return Header(merged, numbers, numbers[-1] + 1, main)


def counts_up(row: Row) -> bool:
    """Whether a row's numbers rise in even steps, as years or wavelengths in a header do."""
    numbers = [float(cell) for cell in row if re.fullmatch(r"\d+(\.\d+)?", cell)]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    are_years = steps == {1} and 1900 <= numbers[0] <= 2100
    return len(steps) == 1 and min(steps) > 0 and (len(numbers) > 2 or are_years)


def _holds_numeric_names(row: Row, names: Sequence[str]) -> bool:
    """Whether the user asks for this row's years or wavelengths, which cannot be positions."""
    positions = {str(position) for position in range(1, len(row) + 1)}
    are_names = all(map(looks_like_number, names)) and not positions.issuperset(names)
    return are_names and set(row).issuperset(names) and (len(names) > 2 or counts_up(row))


@lru_cache(maxsize=4096)
def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a time of day."""
    if LIKE_NUMBER_BUT_UNIT.fullmatch(cell):
        return False
    return looks_like_number(cell) or looks_like_date(cell)


class _Opening:
    """The first rows of a sheet, and which of its columns hold values further down."""

    def __init__(self, rows: dict[int, Row], wanted: set[str], missing: Collection[str]) -> None:
        self.rows, self.wanted, self.missing = rows, wanted, missing
        lower = list(rows.values())[len(rows) // 2 :][-PROFILED_ROWS:]
        columns = [[c for c in column if self._is_filled(c)] for column in zip(*lower, strict=True)]
        self.width = sum(map(bool, columns))
        self.value_columns = [
            n for n, cells in enumerate(columns) if cells and 2 * _count_values(cells) >= len(cells)
        ]

    def best_header(self) -> int | None:
        """The row with the most wanted names, then the most different cells, then the lowest."""
        best, best_score, data_rows = None, (0, 0), 0
        for number, row in self.rows.items():
            score = (self._named(row), len(set(row) - {""}))
            if score > best_score and (
                score[0] or (data_rows < DATA_ROWS and self._may_name(number))
            ):
                best, best_score = number, score
            elif score == best_score and best == number - 1 and self._are_names(number):
                best = number
            elif data_rows < DATA_ROWS and self._is_data(row):
                data_rows += 1
        return best

    def first_data_row(self) -> int:
        """Where a table without a header starts, below any titles."""
        return next((n for n, row in self.rows.items() if self._tally(row)[0]), min(self.rows))

    def is_group_row(self, number: int, below: int) -> bool:
        """Whether a row supplies names that the row `below` it lacks or repeats."""
        row, lower = self.rows.get(number, []), self.rows[below]
        if not any(row) or self._tally(row)[0]:
            return False
        is_title = not any(row[1:])
        has_groups = _repeated(row) or any(not left and right for left, right in pairwise(row))
        unnamed = (
            not name or (has_groups and len(name) > 1 and UNIT.fullmatch(name)) for name in lower
        )
        lacking = any(upper and lacks for upper, lacks in zip(row, unnamed, strict=True))
        return not is_title and (lacking or bool(_repeated(lower)))

    def continues_header(self, number: int) -> bool:
        """Whether a row holds more names or units, and is not the first row of data."""
        row, later = self.rows.get(number), [r for n, r in self.rows.items() if n > number]
        if row is None or not later:
            return False
        if all(DASHES.fullmatch(cell) for cell in row if cell):  # no units, or a ruled line
            return True
        values, words = self._tally(row)
        own = [n for n, cell in enumerate(row) if cell and cell != self.rows[number - 1][n]]
        recurs = any(row[n] == other[n] for other in later[MAX_HEADER_ROWS:] for n in own)
        has_label = any(n not in self.value_columns and not UNIT.fullmatch(row[n]) for n in own)
        return not values and not recurs and words > has_label

    def _may_name(self, number: int) -> bool:
        """Whether a row could name the columns. A row of numbers alone never does."""
        row = self.rows[number]
        if not self.value_columns:
            return True
        values, words = self._tally(row)
        filled = [cell for cell in row if self._is_filled(cell)]
        if 2 * len(filled) <= self.width and (len(filled) < 2 or values):
            return False
        if words and words >= values:
            return True
        if _count_values(filled) == len(filled):
            return False
        return counts_up(row) and not counts_up(self.rows.get(number + 1, []))

    def _are_names(self, number: int) -> bool:
        """Whether a further row of the header holds names alone, without a unit among them."""
        return self.continues_header(number) and not any(map(UNIT.fullmatch, self.rows[number]))

    def _is_data(self, row: Row) -> bool:
        values, words = self._tally(row)
        return values == len(self.value_columns) > 1 and not words

    def _named(self, row: Row) -> int:
        return len(self.wanted.intersection(map(fold, row))) if self.wanted else 0

    def _is_filled(self, cell: str) -> bool:
        return cell.lower() not in MISSING_WORDS and cell not in self.missing

    def _tally(self, row: Row) -> tuple[int, int]:
        """How many values and how many words a row has in the columns of values."""
        cells = [row[n] for n in self.value_columns if self._is_filled(row[n])]
        values = _count_values(cells)
        return values, len(cells) - values


def _count_values(cells: Row) -> int:
    return sum(map(is_value, cells))


def _repeated(names: Row) -> set[str]:
    return {name for name, count in Counter(names).items() if name and count > 1}


def _combine(upper: Row, lower: Row, wanted: set[str]) -> Row:
    """One name for each column from two rows, of which the lower has names or only units."""
    repeated = _repeated(upper)
    grouped = [
        bool(below) and (not above or above in repeated)
        for above, below in zip(upper, lower, strict=True)
    ]
    if not any(grouped[1:]):  # The upper row is complete, but perhaps for a column of row labels.
        return [upper[0] or lower[0], *upper[1:]]
    names = []
    for n, (above, below) in enumerate(zip(upper, lower, strict=True)):
        starts_group = n + 1 < len(upper) and grouped[n + 1] and not upper[n + 1]
        stands_alone = not grouped[n] and not starts_group
        keeps_name = stands_alone and (fold(above) in wanted or UNIT.fullmatch(below))
        names.append(above if not below or (keeps_name and fold(below) not in wanted) else below)
    groups, repeated = accumulate(upper, lambda left, cell: cell or left), _repeated(names)
    pairs = zip(groups, names, strict=True)
    return [f"{group} {name}".strip() if name in repeated else name for group, name in pairs]
