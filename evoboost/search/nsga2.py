"""The non-dominated sorting genetic algorithm, for several objectives."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from evoboost.compiler.keys import cheap_key, split_key
from evoboost.core.checks import check_count, check_rate, size_field
from evoboost.core.trees import take
from evoboost.search import crossover, mutation, pareto
from evoboost.search.base import Genes, Population, Search, Space, join
from evoboost.search.selection import random_indices


class NSGA2(Search):
    """NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002), for a loss that returns several numbers.

    Parents win binary tournaments, and their children come from simulated binary crossover and
    polynomial mutation. Of parents and children together the best fronts survive, and of the last
    front that fits, the least crowded members.

    Args:
        population: the number of members, which is also the most points of the front.
        crossover_rate: the chance that a pair is crossed. Half of its genes then are.
        mutation_rate: the chance that a gene is mutated; by default one over the number of genes,
            and at most a half.
        crossover_eta: the crossover's distribution index. A larger one makes smaller moves.
        mutation_eta: the same for the mutation.
        tilt: a gain in one loss does not count if it is below this share of the rise in the others,
            each in units of the front's extent. The paper's dominance is that of 0.

    Returns:
        A search for `minimize`, whose `best` and `loss` then have a leading axis: the front. Its
        state is the last `Population`, best first.

    Example:
        >>> def losses(x):
        ...     return jnp.stack([x**2, (x - 2) ** 2])
        >>> front = eb.minimize(losses, 0.0, eb.NSGA2(20), key=key, evaluations=999, bounds=(-9, 9))
        >>> front.loss.shape, round(float(front.best.max()))
        ((20, 2), 2)
    """

    population: int = size_field(default=100)
    crossover_rate: float = 0.9
    mutation_rate: float | None = None
    crossover_eta: float = 15.0
    mutation_eta: float = 10.0
    tilt: float = 0.001

    def __check_init__(self) -> None:
        check_count("population", self.population, 2)
        check_rate("crossover_rate", self.crossover_rate, high=1)
        if self.mutation_rate is not None:
            check_rate("mutation_rate", self.mutation_rate, high=1)
        for name in ("crossover_eta", "mutation_eta", "tilt"):
            check_rate(name, getattr(self, name))

    @property
    def offspring(self) -> int:
        return self.population

    @property
    def finds_front(self) -> bool:
        return True

    def init(self, key: PRNGKeyArray, first: Population, space: Space) -> Population:
        return self._survivors(first)

    def ask(
        self, key: PRNGKeyArray, state: Population, space: Space, spent: Float[Array, ""]
    ) -> tuple[Genes, Population]:
        select_key, cross_key, mutate_key, chance_key = split_key(key, 4)
        # The members are in order of merit, so the lower index wins a tournament.
        entrants = random_indices(select_key, (2, 2, (self.population + 1) // 2), self.population)
        children = self._cross(cross_key, *state.genes[jnp.min(entrants, axis=0)])
        rate = min(0.5, 1 / children.shape[1]) if self.mutation_rate is None else self.mutation_rate
        chance = jax.random.uniform(cheap_key(chance_key), children.shape, children.dtype)
        mutants = mutation.polynomial(mutate_key, children, space, self.mutation_eta)
        return jnp.where(chance < rate, mutants, children), state

    def tell(self, key: PRNGKeyArray, state: Population, scored: Population) -> Population:
        return self._survivors(join(state, scored))

    def _cross(self, key: PRNGKeyArray, u: Genes, v: Genes) -> Genes:
        sbx_key, chance_key = split_key(key)
        chance = jax.random.uniform(cheap_key(chance_key), (len(u), 1 + u.shape[1]), u.dtype)
        crossed = (chance[:, :1] < self.crossover_rate) & (chance[:, 1:] < 0.5)
        a, b = crossover.sbx(sbx_key, u, v, self.crossover_eta)
        children = jnp.concatenate([jnp.where(crossed, a, u), jnp.where(crossed, b, v)])
        return children[: self.population]

    def _survivors(self, members: Population) -> Population:
        losses = members.losses.reshape(len(members.losses), -1)
        fronts = pareto.front_numbers(pareto.tilted(losses, self.tilt), self.population)
        order = pareto.order_by(fronts, -pareto.crowding(losses, fronts))
        return take(members, order[: self.population])
