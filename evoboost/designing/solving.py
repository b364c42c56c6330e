"""Searches a problem from good starting points, and says why if nothing is feasible."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from evoboost.compiler import compiled
from evoboost.core.checks import size_field
from evoboost.core.trees import enable_precision
from evoboost.designing.box import Design, Starts
from evoboost.designing.brief import Brief, Designs
from evoboost.designing.constraints import Comparison
from evoboost.designing.goals import from_ideal
from evoboost.designing.problem import Problem, Verdict
from evoboost.search.base import Genes, Population, Search, Space
from evoboost.search.de import DE
from evoboost.search.driver import Driver, Result
from evoboost.search.minimize import minimize
from evoboost.search.nsga2 import NSGA2

POPULATION = 100


class Seeded(Search):
    """`search`, whose first offspring are `seeds`, for a run of so many `steps`.

    The designs near a table's rows fill little of their box, so random ones would seldom find them.
    """

    search: Search
    seeds: Genes
    population: int = size_field()
    steps: int = size_field()

    @property
    def offspring(self) -> int:
        return self.search.offspring

    @property
    def finds_front(self) -> bool:
        return self.search.finds_front

    def init(self, key: PRNGKeyArray, first: Population, space: Space) -> PyTree:
        return self.search.init(key, first, space)

    def ask(
        self, key: PRNGKeyArray, state: PyTree, space: Space, spent: Float[Array, ""]
    ) -> tuple[Genes, PyTree]:
        genes, state = self.search.ask(key, state, space, spent)
        step = jnp.round(spent * self.steps).astype(int)
        places = step * self.offspring + jnp.arange(self.offspring)
        return jnp.where(places[:, None] < len(self.seeds), self.seeds[places], genes), state

    def tell(self, key: PRNGKeyArray, state: PyTree, scored: Population) -> PyTree:
        return self.search.tell(key, state, scored)


def solve(problem: Problem, starts: Starts, evaluations: int, seed: int) -> Designs:
    """The best design, or a front under several objectives; none if nothing was feasible."""
    # In float64, sums hold to rounding and large offsets survive. The model keeps its precision.
    with enable_precision(np.float64):
        first = _judge(problem, starts)
        seeds = starts[_most_promising(first, np.random.default_rng(seed))]
        result = _search(problem, seeds, first.objectives.shape[1], evaluations, seed)
        # A design on a limit could fall on its other side if scored again, so the search decides.
        found = _judge(problem, np.reshape(result.best, (-1, starts.shape[1]))).x
        return np.asarray(found if result.found else found[:0])


def _search(
    problem: Problem, seeds: Starts, objectives: int, evaluations: int, seed: int
) -> Result:
    search = NSGA2(POPULATION) if objectives > 1 else DE(POPULATION)
    steps = Driver(search, evaluations).steps
    return minimize(
        _objectives,
        np.zeros(seeds.shape[1]),
        Seeded(search=search, seeds=jnp.asarray(seeds), population=POPULATION, steps=steps),
        key=jax.random.key(seed),
        evaluations=evaluations,
        bounds=(0, 1),
        constraints=_violations,
        args=(problem,),
        dtype="float64",
    )


def impossible(brief: Brief, problem: Problem, starts: Starts, evaluations: int) -> ValueError:
    """An error that names constraints which cannot hold together, none of which can be spared."""
    active = problem.active.copy()
    for number in np.flatnonzero(active)[::-1]:
        active[number] = False
        relaxed = dataclasses.replace(problem, active=active.copy())
        active[number] = len(solve(relaxed, starts, evaluations, 0)) > 0
    needed = [stated for stated, kept in zip(brief.constraints, active, strict=False) if kept]
    texts = " together with ".join(dict.fromkeys(stated.text for stated in needed))
    if active[-1]:
        ranges = [v.describe() for v in brief.variables if v.is_narrowed]
        meets = [f"meets {texts}"] * bool(texts) + [f"has {' and '.join(ranges)}"] * bool(ranges)
        return ValueError(
            f"No design near the rows of X {' and '.join(meets) or 'is possible'}. Loosen that, "
            "or allow extrapolation, where the model may be far off."
        )
    if not needed:
        return ValueError("The goals are not finite numbers for any design within the bounds.")
    rules = [stated.rule for stated in needed if isinstance(stated.rule, Comparison)]
    named = {name for rule in rules for name in rule.difference.names}
    ranges = [v.describe() for v in brief.variables if v.name in named or v.is_narrowed]
    given = f", with {', '.join(ranges)}" if ranges else " within the bounds"
    return ValueError(f"No design meets {texts}{given}.")


def _objectives(genes: Design, problem: Problem) -> Array:
    return jnp.squeeze(problem(genes).objectives)


def _violations(genes: Design, problem: Problem) -> Array:
    return problem(genes).violations


@compiled
def _judge_block(problem: Problem, genes: Starts) -> Verdict:
    return jax.vmap(problem)(jnp.asarray(genes))


def _judge(problem: Problem, genes: Starts) -> Verdict:
    """The verdicts on any number of genes, from one compiled program."""
    blocks = np.resize(genes, (-(-len(genes) // POPULATION), POPULATION, genes.shape[1]))
    verdicts = [_judge_block(problem, block) for block in blocks]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(genes)], *verdicts)


def _violation(verdicts: Verdict) -> Float[np.ndarray, " designs"]:
    """Each design's total; infinite if a goal is undefined there."""
    total = np.clip(verdicts.violations, 0, 1e300).sum(axis=1)
    return np.where(np.isfinite(np.asarray(verdicts.objectives)).all(axis=1), total, np.inf)


def _most_promising(verdicts: Verdict, rng: np.random.Generator) -> list[int]:
    """A population: for each of many random trade-offs, the best start that is not yet taken."""
    violation = _violation(verdicts)
    losses = from_ideal(np.where(violation[:, None] == 0, verdicts.objectives, np.inf))
    taken, chosen = np.zeros(len(losses), int), []
    for weights in rng.dirichlet(np.ones(losses.shape[1]), POPULATION):
        chosen.append(np.lexsort((np.max(losses * weights, axis=1), violation, taken))[0])
        taken[chosen[-1]] += 1
    return chosen
