"""The covariance matrix adaptation evolution strategy, with restarts."""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from evoboost.compiler.keys import cheap_key, fold_key
from evoboost.core.checks import check_count, check_rate, size_field
from evoboost.core.trees import choose
from evoboost.search.base import Genes, Losses, Population, Search, Space, fittest
from evoboost.search.covariance import Gaussian, Noise, adapt, rates_for

FEWEST = 4
RUN_LENGTH = 150  # about the fewest generations in which a run converges
MARGIN = 0.03  # the share of the starting box, next to a bound, in which candidates are slowed
# A run has chosen its basin once its losses differ by a small share of their distance from the
# earlier runs' best. If that basin is worse, the run ends. If it is better, small generations
# finish the run, since they converge in fewer evaluations.
HOPELESS, SETTLED = 1e-2, 1e-4


class Generation(NamedTuple):
    """A generation that is scored `population` candidates at a time.

    The arrays have room for the largest generation. Of its `size` candidates, `scored` have a loss.
    """

    noise: Noise
    losses: Losses
    ranks: Int[Array, " candidates"]
    scored: Int[Array, ""]
    size: Int[Array, ""]


class Record(NamedTuple):
    """What decides when a run ends.

    Attributes:
        earlier: the least loss of the earlier runs.
        least: that of this run.
        median: the least median loss of this run's generations.
        stalled: the generations since that one.
    """

    earlier: Float[Array, ""]
    least: Float[Array, ""]
    median: Float[Array, ""]
    stalled: Int[Array, ""]


class Strategy(NamedTuple):
    """CMAES's state.

    Attributes:
        ended: whether the next step begins a new run.
        size: the number of candidates in this run's first generation.
    """

    gaussian: Gaussian
    generation: Generation
    record: Record
    ended: Bool[Array, ""]
    restarts: Int[Array, ""]
    size: Int[Array, ""]


class CMAES(Search):
    """CMA-ES (Hansen and Ostermeier, 2001): it learns a normal distribution's mean, size and shape.

    The first run starts at the best member of the first population. When a run has converged or
    stalled, the next starts at a random point with larger generations (IPOP; Auger and Hansen,
    2005). Beyond 200 genes it learns each gene's scale, but no correlations.

    Args:
        population: the candidates of each step, and of each generation of the first run; by default
            4 + 3 ln(genes).
        sigma: each run's first deviation, as a share of the starting box's width.
        growth: each restart multiplies the size of a generation by this.
        largest: the most steps that a generation may take. A small budget lowers it.

    Returns:
        A search for `minimize` or `Evolve`. Its state is the `Strategy`, which counts `restarts`.

    Example:
        >>> def valley(x):
        ...     return 100 * (x[1] - x[0] ** 2) ** 2 + (x[0] - 1) ** 2
        >>> eb.minimize(valley, jnp.zeros(2), eb.CMAES(), key=key, evaluations=2000).best.round(2)
        Array([1., 1.], dtype=float32)
    """

    population: int | None = size_field(default=None)  # pyright: ignore[reportIncompatibleVariableOverride]
    sigma: float = 0.2
    growth: int = size_field(default=2)
    largest: int = size_field(default=32)

    def __check_init__(self) -> None:
        if self.population is not None:
            check_count("population", self.population, FEWEST)
        check_rate("sigma", self.sigma, above=True)
        check_count("growth", self.growth)
        check_count("largest", self.largest)

    @property
    def offspring(self) -> int:
        return self.population or FEWEST

    def sized(self, genes: int, evaluations: int) -> "CMAES":
        usual = FEWEST + int(3 * math.log(genes))
        population = self.population or max(FEWEST, min(usual, evaluations))
        # Room for generations that the budget cannot afford would slow every step down.
        largest = max(1, min(self.largest, evaluations // (RUN_LENGTH * population)))
        return dataclasses.replace(self, population=population, largest=largest)

    def init(self, key: PRNGKeyArray, first: Population, space: Space) -> Strategy:
        mean = fittest(first, 1).genes[0]
        room, zero = self.largest * self.offspring, jnp.int32(0)
        arrays = jnp.zeros((room, len(mean)), mean.dtype), jnp.zeros(room, mean.dtype)
        generation = Generation(*arrays, jnp.zeros(room, jnp.int32), zero, zero + self.offspring)
        gaussian = Gaussian.around(mean, space.width[0], self.sigma)
        return Strategy(
            gaussian,
            generation,
            _new_record(jnp.full((), jnp.finfo(mean.dtype).max, mean.dtype)),
            jnp.bool_(False),
            zero,
            generation.size,
        )

    def ask(
        self, key: PRNGKeyArray, state: Strategy, space: Space, spent: Float[Array, ""]
    ) -> tuple[Genes, Strategy]:
        state = jax.lax.cond(state.ended, lambda: self._restart(key, state, space), lambda: state)
        generation, shape = state.generation, (self.offspring, len(space.lower))
        noise = jax.random.normal(cheap_key(key), shape, space.lower.dtype)
        generation = generation._replace(noise=_write(generation.noise, noise, generation.scored))
        return _fold(state.gaussian.points(noise), space), state._replace(generation=generation)

    def tell(self, key: PRNGKeyArray, state: Strategy, scored: Population) -> Strategy:
        generation = _rank_in(state.generation, scored.losses)
        state = state._replace(generation=generation)
        return jax.lax.cond(
            generation.scored == generation.size, lambda: self._learn(state), lambda: state
        )

    def _learn(self, state: Strategy) -> Strategy:
        """Update the distribution from a whole generation, and see whether the run is over."""
        noise, _, ranks, _, count = state.generation
        gaussian = adapt(state.gaussian, noise, rates_for(ranks, count, state.gaussian))
        record, spread = _update_record(state.record, state.generation)
        healthy, patience = _is_healthy(gaussian), 40 + 200 * len(gaussian.mean) // count
        gain = record.earlier - record.least
        count = jnp.where(spread < SETTLED * gain, self.offspring, count)
        return state._replace(
            gaussian=choose(healthy, gaussian, state.gaussian),
            generation=state.generation._replace(scored=jnp.int32(0), size=count),
            record=record,
            ended=~healthy | _has_ended(record, spread, patience),
        )

    def _restart(self, key: PRNGKeyArray, state: Strategy, space: Space) -> Strategy:
        # A mean on the box's edge would waste half of the first candidates.
        mean = (space.middle + 0.8 * (space.sample(fold_key(key, 1), 1) - space.middle))[0]
        size = jnp.minimum(self.growth * state.size, self.largest * self.offspring)
        return Strategy(
            Gaussian.around(mean, space.width[0], self.sigma),
            state.generation._replace(size=size),
            _new_record(jnp.minimum(state.record.earlier, state.record.least)),
            jnp.bool_(False),
            state.restarts + 1,
            size,
        )


def _new_record(earlier: Float[Array, ""]) -> Record:
    none = jnp.full_like(earlier, jnp.finfo(earlier.dtype).max)
    return Record(earlier, none, none, jnp.int32(0))


def _write(rows: Array, new: Array, start: Int[Array, ""]) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(rows, new, start, axis=0)


def _rank_in(generation: Generation, new: Losses) -> Generation:
    """Add a step's losses. Counting who beats whom is faster than sorting all of them again."""
    start, end = generation.scored, generation.scored + len(new)
    losses, index = _write(generation.losses, new, start), jnp.arange(len(generation.losses))
    earlier = index[None] < start + jnp.arange(len(new))[:, None]
    ahead = (losses[None] < new[:, None]) | ((losses[None] == new[:, None]) & earlier)
    ranks = generation.ranks + jnp.sum(~ahead, axis=0, dtype=jnp.int32) * (index < start)
    ranks = _write(ranks, jnp.sum(ahead & (index < end)[None], axis=1, dtype=jnp.int32), start)
    return generation._replace(losses=losses, ranks=ranks, scored=end)


def _update_record(old: Record, generation: Generation) -> tuple[Record, Float[Array, ""]]:
    """The record after a whole generation, and how far its median loss is above its least."""
    _, losses, ranks, _, count = generation
    better_half = (jnp.arange(len(losses)) < count) & (ranks <= count // 2)
    least = jnp.min(jnp.where(better_half, losses, jnp.inf))
    median = jnp.max(jnp.where(better_half, losses, -jnp.inf))
    stalled = jnp.where(median < old.median, 0, old.stalled + 1)
    lowest = jnp.minimum(old.least, least), jnp.minimum(old.median, median)
    return Record(old.earlier, *lowest, stalled), median - least


def _has_ended(record: Record, spread: Float[Array, ""], patience: Array) -> Bool[Array, ""]:
    """Whether the losses are flat, or are bound to stay above an earlier run's, or have stalled."""
    flat = spread <= 4 * jnp.finfo(spread.dtype).eps * jnp.abs(record.least)
    hopeless = spread < HOPELESS * (record.least - record.earlier)
    return (flat & (record.stalled > 0)) | hopeless | (record.stalled > patience)


def _is_healthy(gaussian: Gaussian) -> Bool[Array, ""]:
    """Whether the distribution is finite, and wide enough to give more than its mean."""
    deviations, eps = gaussian.deviations, jnp.finfo(gaussian.mean.dtype).eps
    resolution = eps * jnp.maximum(jnp.abs(gaussian.mean), eps * gaussian.unit)
    moves = deviations * gaussian.unit
    return jnp.all(jnp.isfinite(moves + gaussian.mean)) & jnp.any(moves > resolution / 2)


def _fold(points: Genes, space: Space) -> Genes:
    """Mirror points into the bounds, along a parabola near each bound.

    Clipping would make the loss flat outside. This keeps it smooth, with a minimum on a bound too.
    """
    margin = MARGIN * space.width
    lower, upper = space.lower[None] - margin, space.upper[None] + margin
    beyond, span = jnp.maximum(lower - points, points - upper), upper - lower
    depth = jnp.where(jnp.isfinite(2 * span), beyond % (2 * span), beyond)
    depth = jnp.minimum(depth, 2 * span - depth)
    points = jnp.where(beyond <= 0, points, jnp.where(points < lower, lower + depth, upper - depth))
    above, below = points - lower, upper - points
    points = jnp.where(above < 2 * margin, space.lower[None] + above**2 / (4 * margin), points)
    points = jnp.where(below < 2 * margin, space.upper[None] - below**2 / (4 * margin), points)
    return space.repair(points)
