"""What a design must meet: comparisons from text, a user's functions, and the table's own sums."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, TypeGuard

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from evoboost.designing.expressions import Constant, Expression, Name, Operation, Row
from evoboost.designing.parsing import Relation, parse_relations
from evoboost.designing.sums import Sum, find_sums
from evoboost.designing.variables import Variable

Function = Callable[[Row], ArrayLike]
Constraints = str | Function | Sequence[str | Function]

# Tolerances, as shares of the size of a comparison's two sides.
TOLERANCES = {"<": -1e-12, "<=": 1e-15, "==": 1e-11}
TABLE_TOLERANCE = 1e-5  # of a sum that the table keeps, which may have been stored as float32
# An equation on a prediction can only be searched for. It holds to this share of its spread.
TARGET_TOLERANCE = 0.01


class Comparison(eqx.Module):
    """Holds where `gap` is at most `tolerance` or, for an equation, within it of 0."""

    difference: Expression
    size: float
    tolerance: float
    is_equation: bool = eqx.field(static=True)

    def gap(self, row: Row) -> Float[Array, ""]:
        """The left side less the right, relative to their usual size."""
        return jnp.asarray(self.difference(row, jnp)) / self.size

    def __call__(self, row: Row) -> Float[Array, ""]:
        gap = self.gap(row)
        return (jnp.abs(gap) if self.is_equation else gap) - self.tolerance


class Custom(eqx.Module):
    """A user's function, which holds where it is True, or where all its numbers are at most 0."""

    function: Function

    def __call__(self, row: Row) -> Float[Array, ""]:
        try:
            value = jnp.asarray(self.function(row))
        except (TypeError, KeyError) as error:
            error.add_note(
                f"A constraint gets a dict of {', '.join(row)}. It is compiled, so it must use "
                "jax.numpy, and & or | in place of `and`, `or` and `if`."
            )
            raise
        return jnp.sum(~value, dtype=float) if value.dtype == bool else jnp.max(value).astype(float)


def is_equation(rule: Comparison | Custom) -> TypeGuard[Comparison]:
    """Whether a constraint is a comparison by ==."""
    return isinstance(rule, Comparison) and rule.is_equation


class Stated(NamedTuple):
    """A constraint, and what a message calls it."""

    text: str
    rule: Comparison | Custom


def read_constraints(
    constraints: Constraints, table: Row, categories: Collection[str], targets: Collection[str]
) -> list[Stated]:
    """`table` has the rows of X and their predictions, which give each comparison its scale."""
    numbers, stated = [name for name in table if name not in categories], []
    for given in [constraints] if isinstance(constraints, str | Callable) else constraints:
        if isinstance(given, str):
            relations = parse_relations(given, numbers, categories)
            stated += [Stated(repr(given), _comparison(r, table, targets)) for r in relations]
        elif callable(given):
            name = getattr(given, "__name__", type(given).__name__)
            stated.append(Stated(f"the function {name}", Custom(given)))
        else:
            raise TypeError(f"A constraint is a text or a function of one row, got {given!r}.")
    return stated


def table_sums(variables: Sequence[Variable], stated: Sequence[Stated], table: Row) -> list[Stated]:
    """The linear equations that every row keeps, but for those that stated ones settle."""
    numbers = [v for v in variables if v.labels is None and np.isfinite(v.low)]
    varying = [v for v in numbers if len(v.levels) > 1]
    if len(varying) < 2:
        return []
    weights = [_linear_weights(rule, varying) for _, rule in stated]
    x = np.transpose([v.values for v in varying])
    return [_sum(varying, s, table) for s in find_sums(x, np.reshape(weights, (-1, len(varying))))]


def _comparison(relation: Relation, table: Row, targets: Collection[str]) -> Comparison:
    left, sign, right = relation
    difference, size = Operation("subtract", (left, right)), _usual_size([left, right], table)
    tolerance = TOLERANCES[sign]
    if sign == "==" and not difference.names.isdisjoint(targets):
        with np.errstate(all="ignore"):
            spread = np.ma.masked_invalid(difference(table, np)).std()
        tolerance += TARGET_TOLERANCE * float(np.ma.filled(spread, 0)) / size
    return Comparison(difference, size, tolerance, sign == "==")


def _usual_size(terms: Sequence[Expression], table: Row) -> float:
    """The median over the rows of the terms' summed magnitudes; 1 if they are never above 0."""
    with np.errstate(all="ignore"):
        sizes = np.atleast_1d(sum(np.abs(term(table, np)) for term in terms))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.median(sizes)) if len(sizes) else 1.0


def _linear_weights(rule: Comparison | Custom, columns: Sequence[Variable]) -> np.ndarray:
    """Each column's weight in a linear equation among them; all 0 for any other rule."""
    names, none = [v.name for v in columns], np.zeros(len(columns))
    if not (is_equation(rule) and rule.difference.names <= set(names)):
        return none
    x = np.transpose([np.where(np.isnan(v.values), v.levels[0], v.values) for v in columns])
    scale = x.std(axis=0)
    # The rows may keep the equation, so its slopes show only at points moved off them.
    points = np.resize(x, (2 * len(names) + 8, len(names)))
    points += np.random.default_rng(0).random(points.shape) * scale
    with np.errstate(all="ignore"):
        gaps = np.asarray(rule.difference(dict(zip(names, points.T, strict=True)), np))
    if gaps.ndim == 0 or not np.isfinite(gaps).all():
        return none
    z, gaps = (points - points.mean(axis=0)) / scale, gaps - gaps.mean()
    slopes = np.linalg.lstsq(z, gaps, rcond=None)[0]
    return slopes / scale if np.std(z @ slopes - gaps) <= TABLE_TOLERANCE * gaps.std() else none


def _sum(columns: Sequence[Variable], found: Sum, table: Row) -> Stated:
    pairs = [(v, float(w)) for v, w in zip(columns, found.weights, strict=True) if w]
    terms: list[Expression] = [Operation("multiply", (Constant(w), Name(v.name))) for v, w in pairs]
    terms.append(Constant(-float(found.total)))
    difference = functools.reduce(lambda *two: Operation("add", two), terms)
    size, tolerance = _usual_size(terms, table), TABLE_TOLERANCE
    if all(v.low == v.high for v, _ in pairs):  # fixed values may be as rounded as a row's
        tolerance += found.slack / size
    text = f"the sum of {', '.join(v.name for v, _ in pairs)} that every row of X keeps"
    return Stated(text, Comparison(difference, size, tolerance, True))
