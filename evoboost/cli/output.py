"""Print results."""

import csv
import io
import sys
from collections.abc import Sequence

import click
import pandas as pd

from evoboost.study.tables import to_csv, to_text
from evoboost.tables.numbers import GRAMMARS


def print_table(scores: pd.DataFrame, *, err: bool = False) -> None:
    """Print scores for people to read, without those that are undefined on these rows."""
    defined = scores.dropna(axis=1, how="all").rename_axis([None] * scores.index.nlevels)
    text = to_text(defined)
    if err:
        click.echo(text, err=True)
    else:
        _write_all(f"{text}\n".encode(sys.stdout.encoding, "replace"))


def print_csv(frame: pd.DataFrame, lines: Sequence[int] = ()) -> None:
    """Write a table to standard output as UTF-8, whatever the locale.

    `lines` says how far below the header each row belongs; blank lines fill the rest.
    """
    text = to_csv(frame, _is_value)
    if lines and lines[-1] > len(frame):
        rows = dict(zip([0, *lines], csv.reader(io.StringIO(text)), strict=True))
        spaced = io.StringIO()
        writer = csv.writer(spaced, lineterminator="\n")
        writer.writerows(rows.get(line, []) for line in range(lines[-1] + 1))
        text = spaced.getvalue()
    _write_all(text.encode())


def _write_all(content: bytes) -> None:
    """Unbuffered, a write to a full disk stops short in silence, and only the next one fails."""
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def _is_value(cell: str) -> bool:
    """Whether a kept cell or a class is a number, a percentage or only a sign."""
    if " " in cell:  # To a spreadsheet, "+1 234 567" is a faulty formula.
        return False
    number = cell.removesuffix("%")
    return cell in ("+", "-") or any(grammar.fullmatch(number) for grammar in GRAMMARS.values())
