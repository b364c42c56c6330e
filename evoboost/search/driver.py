"""The one loop behind every search: the best so far, the counts and the history."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from evoboost.compiler import compiled
from evoboost.compiler.capacity import check_memory
from evoboost.compiler.keys import cheap_key, fold_key, from_words, split_key
from evoboost.core.checks import check_count, check_kind, size_field
from evoboost.core.history import History
from evoboost.core.trees import choose, flatten, take
from evoboost.loops import iterate
from evoboost.search.base import Genes, Population, Search, join
from evoboost.search.checkpoint import Checkpoint
from evoboost.search.feasibility import violation_of
from evoboost.search.operators import check_genes
from evoboost.search.pareto import front_of
from evoboost.search.problem import Problem

LARGEST_BUDGET = 2**31 - 1  # evaluations are counted in int32
# A step holds about this many arrays of the population's size: parents, children, noise and bests.
COPIES = 6


class Result(eqx.Module):
    """What a search found.

    Args:
        best: the best candidate ever scored, shaped like the template. With several objectives its
            arrays have a leading axis: the front, in order of the first loss.
        loss: its loss, or `[front, objectives]`; +inf if no feasible candidate had a finite one.
        evaluations: the number of candidates scored.
        history: the best loss so far, of each objective, at up to 501 points.
        history_evaluations: the evaluations spent at each of those points.
        state: the search's own last state, such as MEA's groups.
        trace: the search's `summary` at each point of the history, or None. For MEA it is the
            groups' losses, `[points, groups]`, ranked so that the superior groups come first.
        checkpoint: what a paused search resumes from; None without `pause_at` and `resume`.
        violation: the sum of `best`'s constraints above 0; None without constraints. If nothing
            was feasible, `best` is the candidate for which it was least.

    Returns:
        A pytree of those, as `minimize` gives it. Check `found` or `feasible` before using it.

    Example:
        >>> result = eb.minimize(jnp.linalg.norm, jnp.zeros(2), eb.PSO(), key=key, evaluations=500)
        >>> bool(result.found), int(result.evaluations), result.best.shape
        (True, 500, (2,))
    """

    best: PyTree
    loss: Float[Array, "*front_and_objectives"]
    evaluations: Int[Array, ""]
    history: Float[Array, "points *objectives"]
    history_evaluations: Int[Array, " points"]
    state: PyTree
    trace: PyTree = None
    checkpoint: Checkpoint | None = None
    violation: Float[Array, ""] | None = None

    @property
    def found(self) -> Bool[Array, ""]:
        """Whether any feasible candidate had a finite loss."""
        # Under `vmap`, each run has its own answer. `evaluations` has just the axes of the runs.
        own_axes = tuple(range(jnp.ndim(self.evaluations), jnp.ndim(self.loss)))
        return jnp.all(jnp.isfinite(self.loss), axis=own_axes)

    @property
    def feasible(self) -> Bool[Array, ""]:
        """Whether `best` meets every constraint. Without constraints, the same as `found`."""
        return self.found if self.violation is None else self.violation == 0


class Run(eqx.Module):
    """All that a search carries from one step to the next."""

    seed: Array
    state: PyTree
    best: Population
    step: Int[Array, ""]
    history: History
    done: Bool[Array, ""]


class Driver(eqx.Module):
    """Runs `search` on a problem for as many whole steps as fit in `evaluations`."""

    search: Search
    evaluations: int = size_field()

    def __check_init__(self) -> None:
        check_kind("search", self.search, Search, "GA()")
        check_count("evaluations", self.evaluations)
        check_count(
            "evaluations (which include the first population)",
            self.evaluations,
            self.search.sized(1, self.evaluations).population,
        )
        if self.evaluations > LARGEST_BUDGET:
            raise ValueError(f"evaluations must be at most {LARGEST_BUDGET:,}.")

    @property
    def steps(self) -> int:
        """The number of `ask` and `tell` rounds after the first population."""
        return self.steps_within(self.evaluations)

    def sized(self, problem: Problem) -> "Driver":
        """The driver whose search has chosen its sizes. `start` and the steps need that one."""
        genes = len(problem.space.lower)
        return Driver(self.search.sized(genes, self.evaluations), self.evaluations)

    def __call__(self, key: PRNGKeyArray, problem: Problem, planted: PyTree = None) -> Result:
        driver = self.sized(problem)
        run = driver.advance(driver.start(key, problem, planted), problem, driver.steps)
        return driver.finish(run, problem)

    def advance(self, run: Run, problem: Problem, steps: int) -> Run:
        """Go on for at most `steps` steps."""
        return iterate(self.step, run, problem, steps=steps)

    def steps_within(self, evaluations: int) -> int:
        """The steps after the first population that fit in `evaluations` and in the budget."""
        return (
            min(evaluations, self.evaluations) - self.search.population
        ) // self.search.offspring

    @compiled
    def start(self, key: PRNGKeyArray, problem: Problem, planted: PyTree) -> Run:
        """Score the first population, with `planted` as its first member."""
        return self.begin(key, problem.evaluate(self.first_genes(key, problem, planted)), problem)

    def first_genes(self, key: PRNGKeyArray, problem: Problem, planted: PyTree) -> Genes:
        """Draw the first population."""
        count, lower = max(self.search.population, self.search.offspring), problem.space.lower
        what = f"A population of {count:,} with {len(lower):,} genes"
        check_memory(COPIES * count * lower.nbytes, what, "Lower population, or use fewer genes.")
        genes = problem.space.sample(_keys(_seed(key), 0)[0], self.search.population)
        if planted is None:
            return genes
        return genes.at[0].set(flatten(planted)[0].astype(genes.dtype))

    def begin(self, key: PRNGKeyArray, first: Population, problem: Problem) -> Run:
        """The run that starts from a scored first population."""
        seed, step, best = _seed(key), jnp.zeros((), jnp.int32), _leaders(first)
        state = self.search.init(_keys(seed, step)[1], first, problem.space)
        loss, summary = _least_loss(best, problem), self.search.summary(state)
        history = History.start(self.steps, loss, self.search.population, summary)
        return Run(seed, state, best, step, history, jnp.all(loss <= problem.target))

    def step(self, run: Run, problem: Problem) -> Run:
        """Ask, score and tell once."""
        genes, run = self.ask(run, problem)
        return self.tell(run, problem.evaluate(genes), problem)

    def ask(self, run: Run, problem: Problem) -> tuple[Genes, Run]:
        """The next step's candidates."""
        key = _keys(run.seed, run.step + 1)[0]
        spent = run.step.astype(run.best.losses.dtype) / max(self.steps, 1)
        genes, state = self.search.ask(key, run.state, problem.space, spent)
        shape = self.search.offspring, len(problem.space.lower)
        check_genes(f"{type(self.search).__name__}.ask", genes, shape)
        return genes, dataclasses.replace(run, state=state)

    def tell(self, run: Run, scored: Population, problem: Problem) -> Run:
        """End the step that `ask` began."""
        step, best = run.step + 1, _improved(run.best, _leaders(scored))
        state = self.search.tell(_keys(run.seed, step)[1], run.state, scored)
        loss, summary = _least_loss(best, problem), self.search.summary(state)
        history = run.history.record(step, loss, self._spent(step), summary)
        return Run(run.seed, state, best, step, history, jnp.all(loss <= problem.target))

    @compiled
    def finish(self, run: Run, problem: Problem) -> Result:
        """The result so far."""
        if run.best.losses.ndim == 1:
            best, scores = problem.candidate(run.best.genes[0]), run.best.losses[0]
        else:
            genes, scores = front_of(run.state)
            best = eqx.filter_vmap(problem.candidate)(genes)
        violation = None if problem.constraints is None else violation_of(jnp.min(scores))
        curve, trace = run.history.curve(run.step), run.history.trace(run.step)
        loss, spent = problem.loss_of(scores), self._spent(run.step)
        return Result(best, loss, spent, *curve, run.state, trace, violation=violation)

    def _spent(self, step: Int[Array, ""]) -> Int[Array, ""]:
        return self.search.population + step * self.search.offspring


def _leaders(population: Population) -> Population:
    """The best member by each objective; of equals, the earlier."""
    return take(population, jnp.atleast_1d(jnp.argmin(population.losses, axis=0)))


def _improved(old: Population, new: Population) -> Population:
    """The leaders among two sets of leaders. With one loss, a comparison is faster than a join."""
    if old.losses.ndim == 1:
        return choose(new.losses[0] < old.losses[0], new, old)
    return _leaders(join(old, new))


def _least_loss(leaders: Population, problem: Problem) -> Float[Array, "*objectives"]:
    return problem.loss_of(jnp.min(leaders.losses, axis=0))


def _seed(key: PRNGKeyArray) -> Array:
    return jax.random.key_data(cheap_key(key))


def _keys(seed: Array, step: Int[Array, ""] | int) -> PRNGKeyArray:
    return split_key(fold_key(from_words(seed), step))
