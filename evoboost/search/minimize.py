"""`minimize`: any search on any loss over any pytree."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import PRNGKeyArray, PyTree

from evoboost.compiler.context import in_transformation, is_traced
from evoboost.core.checks import check_count
from evoboost.core.trees import count_floats, enable_precision, float_shapes, precision_of
from evoboost.loops import launch
from evoboost.loops.devices import Devices, on_devices
from evoboost.loops.progress import Progress, watch
from evoboost.search.base import Search
from evoboost.search.boxes import Box, PerGene
from evoboost.search.checkpoint import Checkpoint
from evoboost.search.driver import Driver, Result
from evoboost.search.host import HostDriver, HostProblem, plain
from evoboost.search.preparation import prepare
from evoboost.search.problem import Constraints, Objective, Problem


def minimize(
    loss: Objective,
    template: PyTree,
    search: Search | None = None,
    *,
    key: PRNGKeyArray,
    evaluations: int,
    init: Box | None = None,
    bounds: Box | None = None,
    constraints: Constraints | None = None,
    args: PyTree = (),
    start: PyTree = None,
    target: float = -np.inf,
    improves: bool = False,
    jit: bool = True,
    dtype: DTypeLike | None = None,
    devices: Devices = None,
    chunked: bool | None = None,
    progress: Progress | None = None,
    pause_at: int | None = None,
    resume: Result | None = None,
) -> Result:
    """Search for the pytree of least `loss(candidate, *args)`, as one compiled program.

    Args:
        loss: a JAX function that returns one number or, for `NSGA2`, one for each objective. NaN
            and infinite values rank last.
        template: gives the candidates' structure and shapes. Searched are its floats, each
            `Choice`, and each integer leaf that has bounds of its own; their values are not used.
            Other leaves reach the loss unchanged.
        search: such as `CMAES()`, `DE()`, `GA()` or `NSGA2()`; by default it suits the problem.
        key: the source of all randomness.
        evaluations: the most candidates to score.
        init: `(lower, upper)` of the first population, each a number or shaped like the
            template. By default the bounds where they are finite, else about (-1, 1).
        bounds: `(lower, upper)` that every scored candidate lies within, in the same form;
            not a pair for each gene. An end without a bound is infinite.
        constraints: `constraints(candidate, *args)` returns numbers that are all at most 0 for a
            feasible candidate. It beats any other; of the others, the lesser violation wins.
        args: further arguments of both. New values of the same shapes reuse the program.
        start: a candidate to plant in the first population.
        target: stop as soon as the best loss is at most this.
        improves: the loss returns `(value, improved candidate)`, for memetic search.
        jit: if false, the loss and the constraints may be any Python functions. They are called on
            one candidate at a time, made of NumPy arrays and Python values, and so is `best`.
        dtype: "float32" or "float64"; by default the template's, and float64 without `jit`.
        devices: the devices that share each population's evaluation: a count, "all" or a list.
        chunked: run in short chunks, which stop on Ctrl-C, instead of as one program. The result
            is the same. By default only a search that `progress` watches or that pauses does.
        progress: called with each finished fraction.
        pause_at: return after at most this many evaluations in all, with a result that `save`
            can keep and `resume` continues.
        resume: a paused result. The other arguments must be those of the call that gave it.

    Returns:
        A `Result`, with the `best` candidate, its `loss` and the `history`. If no candidate was
        feasible, `feasible` is false and `loss` is +inf.

    Example:
        >>> def loss(point):
        ...     return jnp.sum((point - 12) ** 2)
        >>> box = ([0, 20], [10, 30])  # the lower ends, then the upper ends
        >>> eb.minimize(loss, jnp.zeros(2), eb.PSO(), key=key, evaluations=2000, bounds=box).best
        Array([10., 20.], dtype=float32)
    """
    if devices is not None and not jit:
        raise ValueError("devices share a compiled loss, so they cannot be used with jit=False.")
    if dtype is None:
        dtype = precision_of(template if count_floats(template) else 0.0) if jit else "float64"
    with enable_precision(dtype), on_devices(devices):
        driver, problem, planted = prepare(
            loss,
            template,
            search,
            evaluations=evaluations,
            dtype=dtype,
            init=init,
            bounds=bounds,
            constraints=constraints,
            args=args,
            start=start,
            target=target,
            improves=improves,
            jit=jit,
        )
        if jit and pause_at is None and resume is None:
            result = launch(driver, key, problem, planted, chunked=chunked, progress=progress)
        else:
            host = None if jit else HostProblem.of(problem, template)
            with watch(progress):
                result = _run_part(driver, key, problem, host, planted, pause_at, resume)
        result = _without_repeats(result)
        return result if jit else dataclasses.replace(result, best=plain(result.best, template))


def _run_part(
    driver: Driver,
    key: PRNGKeyArray,
    problem: Problem,
    host: HostProblem | None,
    planted: PerGene | None,
    pause_at: int | None,
    resume: Result | None,
) -> Result:
    """One stretch of a search, driven from Python under the whole search's budget."""
    if is_traced((driver, key, problem, resume)) or (host and in_transformation()):
        raise ValueError(
            "pause_at, resume and jit=False run from Python, so not under jit or vmap."
        )
    runner: Any = driver if host is None else HostDriver(driver)
    scorer, checkpoint = host or problem, None
    if pause_at is not None or resume is not None:
        settings = driver, planted, float_shapes(problem.template)
        checkpoint = Checkpoint.of(settings, key, problem, scorer.probe)
    pause_at = driver.evaluations if pause_at is None else pause_at
    check_count(
        "pause_at (which includes the first population)", pause_at, driver.search.population
    )
    if resume is None or checkpoint is None:
        run = runner.start(key, scorer, planted)
    elif not isinstance(resume, Result) or resume.checkpoint is None:
        raise ValueError("resume takes the result of a search that was given pause_at.")
    else:
        resume.checkpoint.check_matches(checkpoint, problem, scorer.probe)
        run = resume.checkpoint.run
    run = runner.advance(run, scorer, max(0, driver.steps_within(pause_at) - int(run.step)))
    checkpoint = checkpoint and dataclasses.replace(checkpoint, run=run)
    return dataclasses.replace(runner.finish(run, scorer), checkpoint=checkpoint)


def _without_repeats(result: Result) -> Result:
    """A front at its true length. Under `jit` or `vmap` its last row repeats instead."""
    if result.loss.ndim == 0 or is_traced(result):
        return result
    losses = np.asarray(result.loss)
    count = 1 + np.sum(np.any(losses != losses[-1:], axis=1))
    best, loss = jax.tree.map(
        lambda leaf: jax.device_put(np.asarray(leaf)[:count]) if eqx.is_array(leaf) else leaf,
        (result.best, result.loss),
    )
    return dataclasses.replace(result, best=best, loss=loss)
