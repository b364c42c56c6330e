"""How the formulas that a booster reads are evolved."""

from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from evoboost.compiler.keys import cheap_key, split_key
from evoboost.core.checks import check_count, check_rate, size_field
from evoboost.networks.formulas import COLUMNS, FIRST, LEFT, OUTER, OVER, PLUS, RIGHT, Genomes
from evoboost.search.operators import Selection, pick
from evoboost.search.selection import tournament

Odds = Float[Array, " inputs"]
FormulaCrossover = Callable[[PRNGKeyArray, Genomes, Genomes], Genomes]
FormulaMutation = Callable[[PRNGKeyArray, Genomes, Odds], Genomes]


def draw_by(odds: Odds, shares: Float[Array, "*shape"]) -> Int[Array, "*shape"]:
    """An index for each uniform share, in proportion to the odds."""
    passed = jnp.cumsum(odds)[:-1].reshape(-1, *[1] * shares.ndim) < shares[None] * jnp.sum(odds)
    # Rounding must not carry a draw on to the padding, which has no odds and comes last.
    last = jnp.max(jnp.where(odds > 0, jnp.arange(len(odds), dtype=jnp.int32), 0), initial=0)
    return jnp.minimum(jnp.sum(passed, axis=0, dtype=jnp.int32), last)


def random_pairs(key: PRNGKeyArray, count: int, odds: Odds) -> Genomes:
    """Formulas of two columns, drawn by their odds. The unused genes are ready for a mutation."""
    genes = _random_genes(key, count, odds)
    return genes.at[:, RIGHT:].set(FIRST)


def _random_genes(key: PRNGKeyArray, count: int, odds: Odds) -> Genomes:
    shares = jax.random.uniform(cheap_key(key), (count, OUTER + 1), odds.dtype)
    columns = draw_by(odds, shares[:, :COLUMNS])
    operators = jnp.minimum(PLUS + 5 * shares[:, COLUMNS:], OVER)  # ratios twice as often
    return jnp.concatenate([columns.astype(jnp.int32), operators.astype(jnp.int32)], axis=1)


def join_halves(key: PRNGKeyArray, u: Genomes, v: Genomes) -> Genomes:
    """Crossover: the first halves of two parents, under a random operator."""
    outer = jax.random.randint(cheap_key(key), (len(u), 1), PLUS, OVER + 1, jnp.int32)
    return jnp.concatenate([u[:, :2], v[:, :2], u[:, LEFT, None], v[:, LEFT, None], outer], axis=1)


def change_one_gene(key: PRNGKeyArray, genomes: Genomes, odds: Odds) -> Genomes:
    """Mutation: another column or operator. A new operator in place of `FIRST` adds a column."""
    gene_key, place_key = split_key(key)
    is_long, has_right = genomes[:, OUTER] != FIRST, genomes[:, RIGHT] != FIRST
    always = jnp.ones_like(is_long)
    matters = jnp.stack([always, always, is_long, is_long & has_right, always, is_long, always], 1)
    place = jnp.argmax(matters * jax.random.uniform(cheap_key(place_key), genomes.shape), axis=1)
    fresh = _random_genes(gene_key, len(genomes), odds)
    return jnp.where(jnp.arange(OUTER + 1)[None] == place[:, None], fresh, genomes)


class Formulas(eqx.Module):
    """A population of formulas of the columns, whose worst members give way in each round.

    A formula's fitness is the gain that it has lately brought, on rows that did not choose it.

    Args:
        population: the number of formulas.
        children: how many are replaced in each round.
        immigration: the share of children that are new random pairs. With 1, nothing is inherited.
        crossover_rate: the share of the others that come from crossover and not from mutation.
        memory: the share of its fitness that a formula keeps from one round to the next.
        selection: `(key, losses, count) -> indices` of parents, as in `GA`.
        crossover: `(key, genomes, genomes) -> genomes`.
        mutation: `(key, genomes, odds) -> genomes`, where `odds` favours the useful columns.

    Returns:
        Settings for `EvoBoost`.

    Example:
        >>> never_evolved = eb.Formulas(children=32, immigration=1.0)
        >>> model, report = eb.fit(eb.EvoBoost(50, formulas=never_evolved), None, data, key=key)
    """

    population: int = size_field(default=32)
    children: int = size_field(default=12)
    immigration: float = 0.4
    crossover_rate: float = 0.15
    memory: float = 0.985
    selection: Selection = tournament
    crossover: FormulaCrossover = join_halves
    mutation: FormulaMutation = change_one_gene

    def __check_init__(self) -> None:
        check_count("children", self.children)
        check_count("population", self.population, self.children)
        for name in ("immigration", "crossover_rate", "memory"):
            check_rate(name, getattr(self, name), high=1)


def breed(
    key: PRNGKeyArray,
    settings: Formulas,
    genomes: Genomes,
    fitness: Float[Array, " formulas"],
    odds: Odds,
) -> tuple[Int[Array, " children"], Genomes]:
    """The places of the least fit formulas, and the children that take them."""
    select_key, cross_key, mutate_key, new_key, chance_key = split_key(key, 5)
    count = settings.children
    parents = pick("selection", settings.selection, select_key, -fitness, 2 * count)
    u, v = genomes[parents.reshape(2, count)]
    chance = jax.random.uniform(cheap_key(chance_key), (2, count, 1), odds.dtype)
    crossed, mutated = settings.crossover(cross_key, u, v), settings.mutation(mutate_key, u, odds)
    children = jnp.where(chance[0] < settings.crossover_rate, crossed, mutated)
    children = jnp.where(
        chance[1] < settings.immigration, random_pairs(new_key, count, odds), children
    )
    return jax.lax.top_k(-fitness, count)[1], children.astype(genomes.dtype)
