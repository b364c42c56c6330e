"""What a design aims at, and the order of designs under several aims."""

import numbers
from collections.abc import Collection, Mapping, Sequence
from types import ModuleType
from typing import Any, Literal

import equinox as eqx
import numpy as np
from jaxtyping import ArrayLike, Float, Int

from evoboost.designing.expressions import Constant, Expression, Name, Operation, Row
from evoboost.designing.parsing import parse_formula
from evoboost.designing.variables import name_of

Goals = Mapping[Any, Literal["max", "min"] | str | float]
Losses = Float[np.ndarray, "designs goals"]


class Goal(eqx.Module):
    """A `quantity`, which is a column or a formula, and the `loss` that is least at its best."""

    name: str = eqx.field(static=True)
    quantity: Expression
    loss: Expression

    def __call__(self, row: Row, xp: ModuleType) -> ArrayLike:
        return self.loss(row, xp)


def read_goals(goals: Goals, names: Collection[str], categories: Collection[str]) -> list[Goal]:
    """`names` are all the inputs and targets."""
    if not isinstance(goals, Mapping) or not goals:
        raise ValueError(f'goals must be a dict such as {{"strength": "max"}}, got {goals!r}.')
    quantities, read = [name for name in names if name not in categories], []
    for name, aim in zip(map(name_of, goals), goals.values(), strict=True):
        quantity = Name(name) if name in quantities else parse_formula(name, quantities, categories)
        if not quantity.names:
            raise ValueError(f"The goal {name!r} names no input or target.")
        read.append(Goal(name, quantity, _loss(name, quantity, aim)))
    return read


def _loss(name: str, quantity: Expression, aim: object) -> Expression:
    if isinstance(aim, str) and aim in ("min", "max"):
        return quantity if aim == "min" else Operation("negative", (quantity,))
    if isinstance(aim, numbers.Real) and not isinstance(aim, bool) and np.isfinite(float(aim)):
        return Operation("abs", (Operation("subtract", (quantity, Constant(float(aim)))),))
    raise ValueError(f'The goal for {name!r} must be "max", "min" or a number, got {aim!r}.')


def losses_of(goals: Sequence[Goal], table: Row) -> Losses:
    """Each row's loss under each goal, which is infinite where it is undefined."""
    with np.errstate(all="ignore"):
        losses = np.column_stack([goal(table, np) for goal in goals])
    return np.where(np.isfinite(losses), losses, np.inf)


def ideal_and_span(losses: Losses) -> Float[np.ndarray, "2 goals"]:
    """Each goal's least finite loss and the range of those; 0 and 1 where there are none."""
    finite = np.ma.masked_invalid(losses)
    best, worst = finite.min(axis=0).filled(0), finite.max(axis=0).filled(0)
    return np.array([best, np.where(worst > best, worst - best, 1)])


def from_ideal(losses: Losses) -> Losses:
    """Each goal's losses rescaled, so that the best is 0 and the worst finite one is 1."""
    best, span = ideal_and_span(losses)
    return (losses - best) / span


def nearest_ideal_first(losses: Losses) -> Int[np.ndarray, " designs"]:
    """The designs in order of their distance from the best of every goal at once."""
    return np.argsort(np.linalg.norm(from_ideal(losses), axis=1), kind="stable")
