"""A global search along each gene by itself, for losses that are a sum over their genes."""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from evoboost.compiler.keys import cheap_key
from evoboost.core.checks import check_count, check_kind, check_rate, size_field
from evoboost.search.base import Genes, Losses, Population, Search, Space, fittest

ENDS = 3  # each line starts with its origin and the two ends of the starting box
TOLERANCE = 0.01  # gains add up if their sum is within this share of the gain of all moves together


class Lines(NamedTuple):
    """The points tried on the lines through `origin`, one line along each gene.

    Attributes:
        origin: the best member of the first population.
        places: each point's value of the line's gene. The origin's comes first.
        losses: each point's loss. The box's ends are not scored, and carry the origin's.
        following: the index of the next point to the right; its own for the last or an unused one.
        tried: the number of points scored so far, on all lines.
    """

    origin: Float[Array, " genes"]
    places: Float[Array, "genes points"]
    losses: Float[Array, "genes points"]
    following: Int[Array, "genes points"]
    tried: Int[Array, ""]


class Scan(NamedTuple):
    """AxisScan's state: its lines, whether it is still scanning, and the state of `then`."""

    lines: Lines
    scanning: Bool[Array, ""]
    then: PyTree


class AxisScan(Search):
    """Searches each gene alone for as long as their gains add up, and then runs another search.

    On the line along each gene it halves the interval most likely to hide a lower loss (STEP;
    Swarzberg, Seront and Bersini, 1994). Every step also scores the lines' best places together.
    If that does not gain the sum of their gains, the genes interact and the scan ends, mostly
    within a few steps. Otherwise it finds the global minimum, however many local ones there are.

    Args:
        then: the search that has the rest of the budget. It starts from the first population.
        points: the most points on each line.
        share: the most of the budget that the scan may use.

    Returns:
        A search for `minimize` or `Evolve`. Its state is the `Scan`.

    Example:
        >>> def rastrigin(x):
        ...     return jnp.sum((x - 2) ** 2 + 10 - 10 * jnp.cos(2 * jnp.pi * x))
        >>> options = {"key": key, "evaluations": 8000, "bounds": (-5, 5)}
        >>> found = eb.minimize(rastrigin, jnp.zeros(8), eb.AxisScan(eb.CMAES()), **options)
        >>> bool(found.loss < 0.01)
        True
    """

    then: Search
    points: int = size_field(default=400)
    share: float = 0.4
    population: int = eqx.field(static=True, init=False)

    def __post_init__(self) -> None:
        check_kind("then", self.then, Search, "CMAES()")
        self.population = self.then.population

    def __check_init__(self) -> None:
        if self.then.finds_front or self.then.sized(1, self.points).offspring < 2:
            raise ValueError("AxisScan needs a search of one loss, with two or more offspring.")
        check_count("points", self.points, ENDS + 1)
        check_rate("share", self.share, high=1)

    @property
    def offspring(self) -> int:
        return self.then.offspring

    def sized(self, genes: int, evaluations: int) -> "AxisScan":
        return dataclasses.replace(self, then=self.then.sized(genes, evaluations))

    def init(self, key: PRNGKeyArray, first: Population, space: Space) -> Scan:
        (origin,), (loss,) = fittest(first, 1)
        shape = len(origin), self.points
        places = jnp.broadcast_to(origin[:, None], shape)
        places = places.at[:, 1].set(jnp.minimum(space.init_lower, origin))
        places = places.at[:, 2].set(jnp.maximum(space.init_upper, origin))
        following = jnp.arange(self.points, dtype=jnp.int32).at[:2].set(jnp.int32([2, 0]))
        following = jnp.broadcast_to(following[None], shape)
        lines = Lines(origin, places, jnp.full(shape, loss), following, jnp.int32(0))
        return Scan(lines, jnp.isfinite(loss), self.then.init(key, first, space))

    def ask(
        self, key: PRNGKeyArray, state: Scan, space: Space, spent: Float[Array, ""]
    ) -> tuple[Genes, Scan]:
        room = (self.points - ENDS) * len(space.lower) - state.lines.tried
        scanning = state.scanning & (spent < self.share) & (room >= self.offspring - 1)

        def scan() -> tuple[Genes, Lines, PyTree]:
            return *_propose(key, state.lines, self.offspring - 1), state.then

        def hand_over() -> tuple[Genes, Lines, PyTree]:
            genes, then = self.then.ask(key, state.then, space, spent)
            return genes.astype(space.lower.dtype), state.lines, then

        genes, lines, then = jax.lax.cond(scanning, scan, hand_over)
        return genes, Scan(lines, scanning, then)

    def tell(self, key: PRNGKeyArray, state: Scan, scored: Population) -> Scan:
        return jax.lax.cond(
            state.scanning,
            lambda: Scan(*_record(state.lines, scored.losses), state.then),
            lambda: state._replace(then=self.then.tell(key, state.then, scored)),
        )

    def summary(self, state: Scan) -> PyTree:
        return self.then.summary(state.then)


def _next_slots(lines: Lines, count: int) -> tuple[Int[Array, " count"], Int[Array, " count"]]:
    """The line and the index on it of each next point. The lines take turns."""
    index, gene = jnp.divmod(lines.tried + jnp.arange(count, dtype=jnp.int32), len(lines.origin))
    return gene, ENDS + index


def _propose(key: PRNGKeyArray, lines: Lines, count: int) -> tuple[Genes, Lines]:
    """All the best places together, followed by `count` new points on the lines."""
    best = jnp.argmin(lines.losses, axis=1)
    together = jnp.take_along_axis(lines.places, best[:, None], axis=1).T
    # Aiming at a large gain explores the line, and aiming at a tiny one refines its best place.
    gains = 10 ** jax.random.uniform(cheap_key(key), (count,), lines.origin.dtype, -14, -1)
    lines, genes = jax.lax.scan(_halve, lines, (*_next_slots(lines, count), gains))
    return jnp.concatenate([together, genes]), lines


def _halve(lines: Lines, task: tuple[Array, Array, Array]) -> tuple[Lines, Array]:
    """Add the middle of the interval in which the flattest parabola reaches the gain aimed at."""
    gene, slot, gain = task
    places, losses, following = lines.places[gene], lines.losses[gene], lines.following[gene]
    excess = losses - jnp.min(losses)
    highest = jnp.max(jnp.where(jnp.isfinite(excess), excess, 0))
    heights = jnp.sqrt(jnp.minimum(excess / jnp.where(highest > 0, highest, 1), 1) + gain)
    left = jnp.argmax((places[following] - places) / (heights + heights[following]))
    right = following[left]
    middle = (places[left] + places[right]) / 2
    lines = lines._replace(
        places=lines.places.at[gene, slot].set(middle),
        # Until it is scored, the new point carries the higher loss of its neighbours.
        losses=lines.losses.at[gene, slot].set(jnp.maximum(losses[left], losses[right])),
        following=lines.following.at[gene, slot].set(right).at[gene, left].set(slot),
    )
    return lines, lines.origin.at[gene].set(middle)


def _record(lines: Lines, losses: Losses) -> tuple[Lines, Bool[Array, ""]]:
    """The lines with the new points' losses, and whether the earlier points' gains added up."""
    start = lines.losses[0, 0]
    promised = jnp.sum(start - jnp.min(lines.losses, axis=1))
    rounding = 4 * len(lines.origin) * jnp.finfo(start.dtype).eps * jnp.abs(start)
    adds_up = jnp.abs(start - losses[0] - promised) <= TOLERANCE * promised + rounding
    scored = lines.losses.at[_next_slots(lines, len(losses) - 1)].set(losses[1:])
    return lines._replace(losses=scored, tried=lines.tried + len(losses) - 1), adds_up
