"""Command-line options that are passed on together. Each field is the option of its name."""

from dataclasses import dataclass
from typing import Literal

TaskKind = Literal["regression", "classification"]


@dataclass(frozen=True)
class Roles:
    """What each column is for, where that is not left to be detected."""

    target: tuple[str, ...]
    task: TaskKind | None = None
    ignore: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    number: tuple[str, ...] = ()
    group: str | None = None


@dataclass(frozen=True)
class ForecastOptions:
    """The columns of a series, and the forecast that is asked for."""

    target: str
    steps: int
    exogenous: tuple[str, ...] = ()
    past_only: tuple[str, ...] = ()
    id: str | None = None
    date: str | None = None
    file_order: bool = False
    coverage: float | None = None
    backtest: bool = True
