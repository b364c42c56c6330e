"""Pareto dominance among candidates with several losses."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evoboost.core.trees import take
from evoboost.search.base import Population

Objectives = Float[Array, "candidates objectives"]


def dominance(losses: Objectives) -> Bool[Array, "candidates candidates"]:
    """Whether the row's candidate dominates the column's. Of two equals, the earlier does."""
    no_worse = jnp.all(losses.T[:, :, None] <= losses.T[:, None, :], axis=0)
    order = jnp.arange(len(losses))
    return no_worse & (~no_worse.T | (order[:, None] < order[None]))


def tilted(losses: Objectives, share: float) -> Objectives:
    """Each loss plus `share` of the others, in units of the front's extent (α-dominance).

    Otherwise a point that is best by a rounding error in one loss is never dominated, however bad
    its other losses are, and such points crowd out the true front.
    """
    leading = ~jnp.any(dominance(losses), axis=0)[:, None]
    lowest = jnp.min(losses, axis=0, keepdims=True)
    extent = jnp.max(jnp.where(leading, losses, lowest), axis=0, keepdims=True) - lowest
    places = jnp.where(extent > 0, (losses - lowest) / extent, 0)
    shifted = losses + share * extent * (jnp.sum(places, axis=1, keepdims=True) - places)
    return jnp.where(jnp.isfinite(shifted), shifted, jnp.inf)


def front_numbers(losses: Objectives, needed: int) -> Int[Array, " candidates"]:
    """0 for candidates that nothing dominates, 1 for those that only they dominate, and so on.

    Once `needed` candidates have a number, all the others share the next one.
    """
    dominates = dominance(losses)

    def peel(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        numbers, left = carry
        left = jnp.any(dominates & left[:, None], axis=0)
        return numbers + left, left

    start = jnp.zeros(len(losses), jnp.int32), jnp.ones(len(losses), bool)
    return jax.lax.while_loop(lambda carry: jnp.sum(~carry[1]) < needed, peel, start)[0]


def order_within(fronts: Array, values: Float[Array, " candidates"]) -> Int[Array, " candidates"]:
    """The candidates by front and then by value. On a CPU, counting is faster than XLA's sort."""
    index = jnp.arange(len(values), dtype=jnp.int32)
    before = index[:, None] < index[None]
    for key in (values, fronts):
        before = jnp.where(key[:, None] == key[None], before, key[:, None] < key[None])
    return jnp.zeros_like(index).at[jnp.sum(before, axis=0)].set(index)


def crowding(losses: Objectives, fronts: Int[Array, " candidates"]) -> Float[Array, " candidates"]:
    """The gap between a candidate's two neighbours in its front, summed over the objectives.

    A gap counts as a share of the front's extent. It is infinite at the front's ends.
    """

    # Sorted by front and then by value, a candidate's neighbours are beside it.
    def gaps(values: Float[Array, " candidates"]) -> Float[Array, " candidates"]:
        order = order_within(fronts, values)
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
    dominated = jnp.any(dominance(population.losses), axis=0)
    order = order_within(dominated.astype(jnp.int32), population.losses[:, 0])
    return take(population, order[jnp.minimum(jnp.arange(len(order)), jnp.sum(~dominated) - 1)])
