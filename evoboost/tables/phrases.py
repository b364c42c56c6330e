"""Cells, names and counts as they are compared and as they appear in messages."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

LISTED = 12
QUOTED_LENGTH = 40


def fold(name: str) -> str:
    """A name without the differences of case, width and spacing that people overlook."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def quote(text: str) -> str:
    """A cell or a name in quotation marks, shortened to fit in a message."""
    return repr(text if len(text) <= QUOTED_LENGTH else text[:QUOTED_LENGTH] + "...")


def listing(texts: Iterable[str]) -> str:
    """The first few texts, quoted, and how many more there are."""
    return first_few(list(map(quote, texts)))


def rows_named(numbers: Sequence[object] | np.ndarray) -> str:
    """`row 4`, `rows 4, 9`, and how many more there are after the first few."""
    return f"row{'s' * (len(numbers) > 1)} {first_few(numbers)}"


def counted(count: int, noun: str) -> str:
    """`1 row`, `2 rows`."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def default_names(noun: str, count: int, *, alone: str) -> list[str]:
    """Names for outputs that have none: `target 1`, `target 2`, or `alone` if there is one."""
    return [f"{noun} {number + 1}" for number in range(count)] if count > 1 else [alone]


def first_few(items: Sequence[object] | np.ndarray, most: int = LISTED, between: str = ", ") -> str:
    """The first items, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return between.join(map(str, items[:most])) + more
