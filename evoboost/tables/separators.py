"""Split a text file's lines into cells, and find the separator that does so."""

import csv
import io
import mmap
import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from evoboost.tables.options import HEADER_SEARCH_ROWS, MAX_CELLS, check_cells
from evoboost.tables.phrases import fold

# In the order in which they win a tie. The comma comes late, since it may be a decimal mark.
SEPARATORS = {
    "\t": "tabs",
    ";": "semicolons",
    "|": "bars",
    "  ": "runs of spaces",
    " ": "spaces",
    ",": "commas",
}
OPENING_BYTES = 500_000
DIGITS_AND_MARKS = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?")
ONE_NUMBER = re.compile(r"[-+]?\d+(?:[., ]\d{3})*(?:[.,]\d+)?(?:[eE][-+]?\d+)?(?: ?[^\d\s,;|]+)?")
ALIGNED_NUMBERS = re.compile(r"\d  +[-+.]?\d")
RUN_OF_SPACES = re.compile(r"\s{2,}|\t")

Content = bytes | mmap.mmap
Row = list[str]


def split(text: str, separator: str, *, strict: bool = False) -> Iterator[Row]:
    """The cells of each line. With `strict`, a stray quotation mark raises a `csv.Error`."""
    lines = io.StringIO(text, newline=None)  # Any line ending reads as "\n", in a quoted cell too.
    if separator == "  ":
        return (RUN_OF_SPACES.split(line.strip()) for line in lines)
    if separator == " ":
        # NumPy's savetxt puts "# " before the names.
        lines = (line.replace("\t", " ").removeprefix("# ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(content: Content, names: Sequence[str] = ()) -> str:
    """The separator that reveals the column `names`, and then the most rows of equal length."""
    lines, wanted = _opening(content), set(map(fold, names))
    if len(lines) > 1 and _is_column_of_numbers(lines):
        return "\t"

    def score(separator: str) -> tuple[int, int]:
        rows = _rows(lines, separator)
        named = (len(wanted.intersection(map(fold, row))) for row in rows if wanted)
        run = _longest_run(rows)
        return max(named, default=0), len(run) if _separates_columns(separator, rows, run) else 0

    text = "".join(lines)
    return max((s for s in SEPARATORS if s in text or s == "\t"), key=score)


def check_text_cells(path: Path, content: Content) -> None:
    """Refuse a file whose opening and number of lines show that it has too many cells."""
    lines = _opening(content)
    run = _longest_run(_rows(lines, find_separator(content)))
    width = len(run[0]) if run else 1
    # Lines are counted only if the file would come near the limit with lines as long as these.
    if width * len(lines) * len(content) > 0.8 * MAX_CELLS * sum(map(len, lines)):
        check_cells(path, width * count_lines(content))


def count_lines(content: Content | memoryview) -> int:
    """The number of line feeds. NumPy counts several times faster than `bytes.count`."""
    codes, step = np.frombuffer(content, np.uint8), 2**18
    return sum(int(np.count_nonzero(codes[i : i + step] == 10)) for i in range(0, len(codes), step))


def _opening(content: Content) -> list[str]:
    lines = io.StringIO(content[:OPENING_BYTES].decode(errors="ignore"), newline=None)
    return list(islice(filter(str.strip, lines), HEADER_SEARCH_ROWS))


def _rows(lines: list[str], separator: str) -> list[Row]:
    try:
        return list(split("".join(lines), separator))
    except csv.Error:  # A cell is longer than the csv module allows, so this is no separator.
        return []


def _longest_run(rows: list[Row]) -> list[Row]:
    """The most consecutive rows that have the same number of cells, and more than one."""
    runs = (list(run) for length, run in groupby(rows, len) if length > 1)
    return max(runs, key=len, default=[])


def _is_column_of_numbers(lines: list[str]) -> bool:
    """One name over numbers such as "1,5" or "1 234", which only seem to be two cells."""
    name, *cells = (line.strip() for line in lines)
    is_name = not re.search(r"[\t,;|]", name) and not DIGITS_AND_MARKS.match(name)
    if len(name.split()) > 1 and all(len(cell.split()) == len(name.split()) for cell in cells):
        return False
    return is_name and all(map(ONE_NUMBER.fullmatch, cells))


def _separates_columns(separator: str, rows: list[Row], run: list[Row]) -> bool:
    """Whether the character separates columns, and does not only occur inside cells."""
    if not run or 3 * sum(len(row) > 1 for row in rows) <= len(rows):
        return False
    last = run[-1]
    if separator == "\t":
        return not any(map(ALIGNED_NUMBERS.search, last))
    if separator == "  " and any(_are_numbers(cell.split()) for row in run for cell in row):
        return False  # Some numbers are only one space apart.
    if separator.isspace():
        words = [cell for cell in last if not DIGITS_AND_MARKS.fullmatch(cell)]
        return len(words) < len(last) and not re.search("[,;|]", "".join(words))
    return True


def _are_numbers(words: list[str]) -> bool:
    return len(words) > 1 and all(map(DIGITS_AND_MARKS.fullmatch, words))
