"""A folder of a command's tables and figures, in which it replaces only its own files."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evoboost.cli.destinations import check_destination

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ("png", "pdf")
Figures = Iterable[tuple[str, "Figure"]]
"""Figures with the names of their files, which are drawn one at a time."""


@dataclasses.dataclass(frozen=True)
class Folder:
    """`names` are all files that the command may write; `{target}` stands for a target's number.

    The file `marker` is written first, and so shows that the others are the command's own.
    """

    path: Path
    marker: str
    names: Sequence[str]

    def check(self, source: Path, writer: str, option: str) -> None:
        """Refuse, before any slow work, to replace the input or files that are not `writer`'s."""
        for path in (self.path / self.marker, *self._files()):
            check_destination(path, source)
            if path.exists() and not (self.path / self.marker).exists():
                raise ValueError(f"{path}: exists, not from {writer}; choose another {option}")

    def start(self, text: str) -> None:
        """Remove the earlier run's files, which this one may not replace, and write the marker."""
        self.path.mkdir(parents=True, exist_ok=True)
        for path in self._files():
            if path.name != self.marker:
                path.unlink()
        self.write(self.marker, text)

    def write(self, name: str, text: str) -> None:
        """Write one table."""
        (self.path / name).write_text(text, encoding="utf-8")

    def draw(self, figures: Figures) -> None:
        """Write each figure in every format."""
        for name, figure in figures:
            for suffix in FORMATS:
                figure.savefig(self.path / f"{name}.{suffix}")

    def _files(self) -> list[Path]:
        names = (re.escape(name).replace(r"\{target\}", r"(-target\d+)?") for name in self.names)
        own = re.compile("|".join(names))
        return sorted(path for path in self.path.glob("*") if own.fullmatch(path.name))


def figure_files(*names: str) -> list[str]:
    """The files of these figures."""
    return [f"{name}.{suffix}" for name in names for suffix in FORMATS]
