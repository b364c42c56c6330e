"""The goals and limits that `design` and `suggest` are given, from text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import click


@dataclass(frozen=True)
class DesignOptions:
    """The command-line options of the same names, as they were typed."""

    max: tuple[str, ...] = ()
    min: tuple[str, ...] = ()
    aim: tuple[str, ...] = ()
    fix: tuple[str, ...] = ()
    bound: tuple[str, ...] = ()
    whole: tuple[str, ...] = ()
    constraint: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.goals():
            raise click.UsageError("Give a goal with --max, --min or --aim.")

    def goals(self) -> dict[str, str | float]:
        """As `design` takes them."""
        aims = [(name, _number(name, text)) for name, text in _pairs("--aim", self.aim)]
        ends = [(name, "max") for name in self.max] + [(name, "min") for name in self.min]
        return _once_each("a goal", [*ends, *aims])

    def limits(self, numbers: Collection[str]) -> dict[str, Any]:
        """The keyword arguments of `design`, given the columns that hold numbers."""
        bounds = [
            (name, _range(name, text) if name in numbers else [*map(str.strip, text.split(","))])
            for name, text in _pairs("--bound", self.bound)
        ]
        return {
            "bounds": _once_each("--bound", bounds),
            "fixed": _once_each("--fix", _pairs("--fix", self.fix)),
            "whole": self.whole or None,
            "constraints": self.constraint,
        }


def _pairs(option: str, texts: Sequence[str]) -> list[tuple[str, str]]:
    """Split at the last =, since a column's name may hold one."""
    pairs = [text.rpartition("=")[::2] for text in texts]
    for text, (name, value) in zip(texts, pairs, strict=True):
        if not (name.strip() and value.strip()):
            raise click.UsageError(f"{option} takes a column, = and a value, got {text!r}.")
    return [(name.strip(), value.strip()) for name, value in pairs]


def _once_each(what: str, pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    for name in names:
        if names.count(name) > 1:
            raise click.UsageError(f"{name!r} is given {what} twice.")
    return dict(pairs)


def _range(name: str, text: str) -> list[float | None]:
    if text.count(":") != 1:
        raise click.UsageError(f"--bound takes {name}=LOW:HIGH, got {text!r}.")
    return [_number(name, end) if end.strip() else None for end in text.split(":")]


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise click.UsageError(f"{name!r} needs a number such as 2.5, got {text!r}.") from None
