"""Pareto dominance among candidates with several losses."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evoboost.core.trees import take
from evoboost.search.base import Population

Objectives = Float[Array, "candidates objectives"]
Chosen = Bool[Array, " candidates"]


def dominance(losses: Objectives) -> Bool[Array, "candidates candidates"]:
    """Whether the row's candidate dominates the column's. Of two equals, the earlier does."""
    no_worse = jnp.all(losses.T[:, :, None] <= losses.T[:, None, :], axis=0)
    order = jnp.arange(len(losses))
    return no_worse & (~no_worse.T | (order[:, None] < order[None]))


def dominated_by(losses: Objectives) -> Callable[[Chosen], Chosen]:
    """A function from some of the candidates to all those that one of them dominates."""
    if losses.shape[1] != 2:
        dominates = dominance(losses)
        return lambda chosen: jnp.any(dominates & chosen[:, None], axis=0)
    order = order_by(*losses.T)
    second = losses[order, 1]

    # In this order, a candidate is dominated by each earlier one whose second loss is no greater.
    def sweep(chosen: Chosen) -> Chosen:
        counts = chosen[order]
        least = jax.lax.cummin(jnp.where(counts, second, jnp.inf))
        follows_one = jnp.any(counts) & (jnp.arange(len(order)) > jnp.argmax(counts))
        return jnp.zeros_like(chosen).at[order].set(follows_one & (jnp.roll(least, 1) <= second))

    return sweep


def is_dominated(losses: Objectives) -> Chosen:
    """Whether any other candidate dominates each."""
    return dominated_by(losses)(jnp.ones(len(losses), bool))


def tilted(losses: Objectives, share: float) -> Objectives:
    """Each loss plus `share` of the others, in units of the front's extent (α-dominance).

    Otherwise a point that is best by a rounding error in one loss is never dominated, however bad
    its other losses are, and such points crowd out the true front.
    """
    leading = ~is_dominated(losses)[:, None]
    lowest = jnp.min(losses, axis=0, keepdims=True)
    extent = jnp.max(jnp.where(leading, losses, lowest), axis=0, keepdims=True) - lowest
    places = jnp.where(extent > 0, (losses - lowest) / extent, 0)
    shifted = losses + share * extent * (jnp.sum(places, axis=1, keepdims=True) - places)
    return jnp.where(jnp.isfinite(shifted), shifted, jnp.inf)


def front_numbers(losses: Objectives, needed: int) -> Int[Array, " candidates"]:
    """0 for candidates that nothing dominates, 1 for those that only they dominate, and so on.

    Once `needed` candidates have a number, all the others share the next one.
    """
    behind = dominated_by(losses)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        numbers, left = carry
        left = behind(left)
        return numbers + left, left

    start = jnp.zeros(len(losses), jnp.int32), jnp.ones(len(losses), bool)
    return jax.lax.while_loop(lambda carry: jnp.sum(~carry[1]) < needed, peel, start)[0]


def order_by(first: Array, second: Array) -> Int[Array, " candidates"]:
    """The candidates by their first key and, where that is equal, by their second."""
    # XLA sorts by one key twice in half of the time that it takes for two keys at once.
    by_second = jnp.argsort(second).astype(jnp.int32)
    return by_second[jnp.argsort(first[by_second])]


def crowding(losses: Objectives, fronts: Int[Array, " candidates"]) -> Float[Array, " candidates"]:
    """The gap between a candidate's two neighbours in its front, summed over the objectives.

    A gap counts as a share of the front's extent. It is infinite at the front's ends.
    """

    # Sorted by front and then by value, a candidate's neighbours are beside it.
    def gaps(values: Float[Array, " candidates"]) -> Float[Array, " candidates"]:
        order = order_by(fronts, values)
        numbers, values = fronts[order], values[order]
        lowest = jax.ops.segment_min(values, numbers, len(fronts))[numbers]
        highest = jax.ops.segment_max(values, numbers, len(fronts))[numbers]
        gap = (jnp.roll(values, -1) - jnp.roll(values, 1)) / (highest - lowest)
        padded = jnp.pad(numbers, 1, constant_values=-1)
        gap = jnp.where((padded[:-2] == numbers) & (padded[2:] == numbers), gap, jnp.inf)
        gap = jnp.where((highest > lowest) & ~jnp.isnan(gap), gap, 0)
        return jnp.zeros_like(values).at[order].set(gap)

    return sum(map(gaps, losses.T), jnp.zeros(len(losses), losses.dtype))


def front_of(population: Population) -> Population:
    """The members that none dominates, by their first loss. The last repeats to keep the shape."""
    dominated = is_dominated(population.losses)
    order = order_by(dominated.astype(jnp.int32), population.losses[:, 0])
    return take(population, order[jnp.minimum(jnp.arange(len(order)), jnp.sum(~dominated) - 1)])
