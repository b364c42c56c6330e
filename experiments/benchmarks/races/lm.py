"""Levenberg-Marquardt from the same weights, timed to the same training error.

The goal of a start is the worst of the errors that the solvers have after `STEPS` steps. Each
solver is then timed for just as many steps as it needs to reach that goal.
"""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import lineax
import numpy as np
import optimistix as optx
import scipy.optimize
from jaxtyping import Array
from threadpoolctl import threadpool_limits
from timing import timed

import evoboost as eb
from evoboost.core.trees import flatten
from races.race import Lap, Race
from races.task import Task

STEPS = 100
TASKS = [Task(1, 1000, 8, 16, 1), Task(1, 550, 14, 9, 5), Task(1, 1900, 2, 5, 1)]
UNTUNED = [Task(1, 60, 5, 4, 1), Task(1, 6000, 12, 10, 1)]

# Each solver maps a network and a table to a function from a number of steps to the error.
Solver = Callable[[int], Any]


def evoboost_solver(net: eb.MLP, x: np.ndarray, y: np.ndarray) -> Solver:
    data, key = eb.Data(x, y), jax.random.key(0)
    return lambda steps: eb.fit(eb.LevenbergMarquardt(steps), net, data, key=key)[1].loss


@eqx.filter_jit
def _optimistix(net: eb.MLP, x: Array, y: Array, steps: Array, linear: Any) -> Array:
    weights, rebuild = flatten(net)

    def residuals(weights: Array, _: None) -> Array:
        return rebuild(weights).columns(x.T) - y.T

    # Its own loop takes the number of steps as a constant, and would compile for each.
    solver, tags = optx.LevenbergMarquardt(0, 0, linear_solver=linear), frozenset()
    fn = eqx.filter_closure_convert(lambda *args: (residuals(*args), None), weights, None)
    state = solver.init(fn, weights, None, {}, jax.ShapeDtypeStruct(y.T.shape, y.dtype), None, tags)
    moving, fixed = eqx.partition(state, eqx.is_array)

    def step(_: int, carry: tuple) -> tuple:
        weights, state, _ = solver.step(fn, carry[0], None, {}, eqx.combine(carry[1], fixed), tags)
        return weights, eqx.filter(state, eqx.is_array)

    return jnp.mean(residuals(jax.lax.fori_loop(0, steps, step, (weights, moving))[0], None) ** 2)


def optimistix_solver(net: eb.MLP, x: np.ndarray, y: np.ndarray) -> Solver:
    linear, (x, y) = lineax.Normal(lineax.Cholesky()), jax.device_put((x, y))  # faster than QR
    return lambda steps: _optimistix(net, x, y, np.int32(steps), linear)


def scipy_solver(net: eb.MLP, x: np.ndarray, y: np.ndarray) -> Solver:
    layers = (net.layers[0], net.readout)
    first, second = (np.column_stack([layer.weight, layer.bias]) for layer in layers)
    x = np.column_stack([x, np.ones(len(x))])

    def forward(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = np.tanh(x @ weights[: first.size].reshape(first.shape).T)
        return np.column_stack([hidden, x[:, -1]]), weights[first.size :].reshape(second.shape)

    def residuals(weights: np.ndarray) -> np.ndarray:
        hidden, readout = forward(weights)
        return (hidden @ readout.T - y).ravel()

    def jacobian(weights: np.ndarray) -> np.ndarray:
        hidden, readout = forward(weights)
        slopes = readout[None, :, :-1] * (1 - hidden[:, None, :-1] ** 2)
        inner = slopes[..., None] * x[:, None, None]
        outer = np.eye(len(readout))[None, :, :, None] * hidden[:, None, None]
        return np.hstack([inner.reshape(y.size, -1), outer.reshape(y.size, -1)])

    def solve(steps: int) -> float:
        start = np.concatenate([first.ravel(), second.ravel()], dtype=float)
        options = {"method": "lm", "x_scale": 1.0, "max_nfev": steps + 1}
        return 2 * scipy.optimize.least_squares(residuals, start, jacobian, **options).cost / y.size

    return solve


SOLVERS = {"optimistix": optimistix_solver, "SciPy": scipy_solver}


def steps_to(goal: float, solve: Solver) -> int:
    """The fewest steps that reach `goal`, by bisection."""
    low, high = 0, STEPS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if solve(middle) <= goal else (middle, high)
    return high


def least_seconds(solve: Solver, steps: int) -> float:
    return min(timed(solve, steps)[1] for _ in range(3))


def one_start(task: Task, seed: int) -> dict[str, Lap]:
    net = eb.MLP(task.inputs, task.hidden, task.outputs, key=jax.random.key(seed))
    x, y = task.table()
    solvers = {name: make(net, x, y) for name, make in SOLVERS.items()}
    ours, trainer = evoboost_solver(net, x, y), eb.LevenbergMarquardt(STEPS)
    curve, first = timed(lambda: eb.fit(trainer, net, eb.Data(x, y), key=jax.random.key(0))[1])
    with threadpool_limits(1, "blas"):  # the peers are faster so; `fit` runs as a user finds it
        ends = {name: timed(solve, STEPS) for name, solve in solvers.items()}
        goal = max(float(curve.loss), *(float(error) for error, _ in ends.values()))
        result = {
            name: Lap(least_seconds(solve, steps_to(goal, solve)), ends[name][1], goal)
            for name, solve in solvers.items()
        }
    needed = int(np.argmax(np.asarray(curve.history) <= goal))
    return result | {"ours": Lap(least_seconds(ours, needed), first, goal)}


def run(args: argparse.Namespace) -> Iterator[Race]:
    for task in TASKS + UNTUNED:
        starts = [one_start(task, seed) for seed in range(min(args.seeds, 3))]
        # Starts differ in their goals, so the times are geometric means and not medians.
        mean = {n: Lap(*np.exp(np.log([s[n] for s in starts]).mean(axis=0))) for n in starts[0]}
        lap = {name: mean[name]._replace(first=starts[0][name].first) for name in mean}
        case = "LM, {1} rows, {2}-{3}-{4}".format(*task)
        yield from (Race(case, peer, lap["ours"], lap[peer]) for peer in SOLVERS)
