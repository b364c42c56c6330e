"""A file's cells as text, whatever its format."""

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from jaxtyping import Int

from evoboost.tables.arrow import Text, as_series, bytes_of, compute, map_columns


@dataclass(frozen=True)
class Sheet:
    """Every row of a file, blank ones too, under the row numbers that a spreadsheet shows."""

    cells: pd.DataFrame
    description: str
    separator: str | None = None
    """Of a text file."""
    lengths: Int[np.ndarray, " rows"] | None = None
    """How many cells each line of a text file has."""
    names: list[str] | None = None
    """The column names, where the format keeps them apart from the cells."""
    doubts: tuple[str, ...] = ()


def as_cells(columns: Sequence[Text]) -> pd.DataFrame:
    """Columns side by side, with rows and columns counted from 1."""
    tidied = map_columns(_tidy, columns)
    cells = {position: as_series(text) for position, text in enumerate(tidied, start=1)}
    frame = pd.DataFrame(cells, copy=False)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def spell_numbers(numbers: pa.Array, decimal: str | None) -> Text:
    """Numbers as the shortest text that reads back the same. Nulls become empty cells."""
    text = numbers.cast(pa.string()).fill_null("")
    return pa.chunked_array(
        [compute("replace_substring", text, ".", ",") if decimal == "," else text]
    )


@contextmanager
def reporting_damage(path: Path, kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file as one plain error."""
    try:
        yield
    except BaseException as fault:
        is_ours = isinstance(fault, ValueError) and str(fault).startswith(str(path))
        # A panic in calamine's Rust code is no Exception, and its class cannot be imported.
        if is_ours or not (isinstance(fault, Exception) or "Panic" in type(fault).__name__):
            raise
        raise ValueError(f"{path}: not a readable {kind} ({fault})") from fault


def _tidy(text: Text) -> Text:
    """Without the spaces around cells, and with one spelling of each accented letter."""
    lowest = min((codes.min(initial=127) for codes in bytes_of(text)), default=127)
    if lowest > ord(" "):
        return text
    if lowest >= 0:
        return compute("ascii_trim_whitespace", text)
    encoded = text.combine_chunks().dictionary_encode()
    distinct = (cell.replace("\xa0", " ").strip() for cell in encoded.dictionary.to_pylist())
    tidied = pa.array([unicodedata.normalize("NFC", cell) for cell in distinct], pa.string())
    return pa.chunked_array([tidied.take(encoded.indices)])
