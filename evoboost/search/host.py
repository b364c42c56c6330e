"""Searches of plain Python losses. The search's steps are compiled, and Python calls the loss."""

import dataclasses
from typing import Any, cast

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, PyTree

from evoboost.compiler import compiled
from evoboost.loops.progress import current_meter, watch
from evoboost.search import feasibility
from evoboost.search.base import Genes, Losses, Population
from evoboost.search.driver import Driver, Result, Run
from evoboost.search.problem import Problem, check_loss, numbers_of
from evoboost.search.variables import Choice


class HostProblem(eqx.Module):
    """A problem whose functions are called from Python, on one NumPy candidate at a time.

    Attributes:
        whole: the problem as the user gave it.
        arrays: the same without the functions and their arguments, which compiled steps can take.
        template: the user's template, whose leaves say what kind of value the functions get.
    """

    whole: Problem
    arrays: Problem
    template: PyTree

    @staticmethod
    def of(problem: Problem, template: PyTree) -> "HostProblem":
        # The steps never call these two functions; they only ask whether there are constraints.
        constraints = None if problem.constraints is None else jnp.zeros
        arrays = dataclasses.replace(problem, loss=jnp.zeros, args=(), constraints=constraints)
        return HostProblem(problem, arrays, template)

    def call(self, candidates: PyTree, count: int) -> tuple[Array, Array | None]:
        """The losses and the constraints' values of stacked candidates."""
        candidates, dtype = jax.device_get(candidates), self.whole.space.lower.dtype
        with watch(None):  # a fit inside the loss must not count as progress of the search
            losses, limits = zip(
                *(self._call(candidates, row) for row in range(count)), strict=True
            )
        with np.errstate(over="ignore"):
            values = np.array(losses, dtype), None if limits[0] is None else np.array(limits, dtype)
        return cast(tuple[Array, Array | None], values)

    def _call(self, candidates: PyTree, row: int) -> tuple[np.ndarray, np.ndarray | None]:
        problem = self.whole
        value = problem.loss(plain(candidates, self.template, row), *problem.args)
        check_loss(value, problem.several)
        loss = np.array(value, float) if problem.several else np.array(value, float).reshape(())
        if problem.constraints is None:
            return loss, None
        values = problem.constraints(plain(candidates, self.template, row), *problem.args)
        return loss, np.concatenate([[0.0], *map(np.ravel, numbers_of(values))])

    def probe(self, genes: Genes) -> Losses:
        """The scores of a few candidates, outside a search."""
        genes, candidates = _decode(self.arrays, genes)
        return _scored(self.arrays, genes, *self.call(candidates, len(genes))).losses


class HostDriver(eqx.Module):
    """A `Driver` for a `HostProblem`. It takes the same steps."""

    driver: Driver

    def start(self, key: PRNGKeyArray, problem: HostProblem, planted: PyTree) -> Run:
        """Score the first population, with `planted` as its first member."""
        genes = _first_genes(self.driver, key, problem.arrays, planted)
        genes, candidates = _decode(problem.arrays, genes)
        first = _scored(problem.arrays, genes, *problem.call(candidates, len(genes)))
        return _begin(self.driver, key, first, problem.arrays)

    def advance(self, run: Run, problem: HostProblem, steps: int) -> Run:
        """Go on for at most `steps` steps."""
        meter = current_meter()
        for _ in range(steps):
            if run.done:
                break
            run, genes, candidates = _ask(self.driver, run, problem.arrays)
            values = problem.call(candidates, len(genes))
            run = _tell(self.driver, run, problem.arrays, genes, *values)
            meter.advance(1 / steps)
        return run

    def finish(self, run: Run, problem: HostProblem) -> Result:
        """The result so far."""
        return self.driver.finish(run, problem.arrays)


def plain(candidate: PyTree, template: PyTree, row: int | tuple[()] = ()) -> PyTree:
    """A candidate, or one `row` of a stack, as NumPy arrays, Python numbers and options."""

    def convert(like: Any, leaf: Any) -> Any:
        if not eqx.is_array(leaf):
            return leaf
        values = np.array(np.asarray(leaf)[row])  # a copy, which the loss may overwrite
        if isinstance(like, Choice):
            options = np.fromiter(like.options, object)
            return options[values]
        return values[()] if values.ndim or eqx.is_array(like) else values.item()

    return jax.tree.map(convert, template, candidate)


@compiled
def _decode(problem: Problem, genes: Genes) -> tuple[Genes, PyTree]:
    genes = problem.space.repair(genes)
    return genes, eqx.filter_vmap(problem.candidate)(genes)


@compiled
def _scored(problem: Problem, genes: Genes, losses: Array, limits: Array | None) -> Population:
    violations = None if limits is None else jax.vmap(feasibility.total_violation)(limits)
    return Population(genes, problem.scores(losses, violations))


@compiled
def _ask(driver: Driver, run: Run, problem: Problem) -> tuple[Run, Genes, PyTree]:
    genes, run = driver.ask(run, problem)
    return run, *_decode(problem, genes)


@compiled
def _tell(
    driver: Driver, run: Run, problem: Problem, genes: Genes, losses: Array, limits: Array | None
) -> Run:
    return driver.tell(run, _scored(problem, genes, losses, limits), problem)


_begin = compiled(Driver.begin)
_first_genes = compiled(Driver.first_genes)
