"""The loops of every search and trainer.

`launch` starts a run in one of two ways, which take the same steps and give the same result. As
one program, each loop is a JAX loop. In chunks, Python calls the same compiled loop again and
again on a carried state, which lets a run report progress, stop on Ctrl-C and use every core.
"""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Int, PRNGKeyArray, PyTree

from evoboost.compiler import compiled
from evoboost.compiler.context import current_mesh, in_transformation, on_cpu
from evoboost.loops.batches import stack, waits_for_host
from evoboost.loops.devices import exchange, spread
from evoboost.loops.jobs import run_in_turn, run_together
from evoboost.loops.progress import Progress, current_meter, watch

CHUNK_SECONDS = 0.3
MOST_CHUNK_GROWTH = 200  # caps the next chunk's length, since a short chunk's time is noisy
BLOCK_STEPS = 16


class Finishable(Protocol):
    """A loop's state: any pytree of arrays that says when it is done."""

    @property
    def done(self) -> Bool[Array, ""]: ...


State = TypeVar("State", bound=Finishable)
Carry = TypeVar("Carry")
Result = TypeVar("Result")


def launch(
    function: Callable[..., Result],
    *args: PyTree,
    chunked: bool | None = None,
    progress: Progress | None = None,
) -> Result:
    """Run `function(*args)` as one compiled program or, if `chunked`, in chunks.

    One program can report only its end, so a run that `progress` watches is chunked unless the
    caller says otherwise. Inside a JAX transformation a run is always part of that program.
    """
    if not (progress is None or callable(progress)):
        raise TypeError(f"progress must be a function of one fraction, got {progress!r}.")
    if chunked is None:
        chunked = progress is not None
    if in_transformation() or not (chunked or progress):
        return _call(function, *args)
    with watch(progress):
        return function(*args) if chunked else jax.block_until_ready(_call(function, *args))


@compiled
def _call(function: Callable[..., Result], *args: PyTree) -> Result:
    return function(*args)


def iterate(step: Callable[..., State], state: State, *args: PyTree, steps: int) -> State:
    """Repeat `state = step(state, *args)` until `state.done`.

    Args:
        step: a module-level function or a module's method, so that its program is reused.
        state: a pytree of arrays with a boolean `done`.
        args: passed to every step.
        steps: the most steps.

    Returns:
        The last state.

    Example:
        >>> from typing import NamedTuple
        >>> from evoboost.loops import iterate
        >>> class Halving(NamedTuple):
        ...     value: jax.Array
        ...     done: jax.Array
        >>> def halve(state, least):
        ...     return Halving(state.value / 2, state.value / 2 <= least)
        >>> float(iterate(halve, Halving(jnp.float32(8), jnp.bool_(False)), 1.0, steps=99).value)
        1.0
    """
    if in_transformation():
        return _advance(step, state, args, np.int32(steps))
    meter, count, left = current_meter(), 1, steps
    while left and not state.done:
        count, started = min(count, left), time.perf_counter()
        state = jax.block_until_ready(_advance(step, state, args, np.int32(count)))
        meter.advance(count / steps)
        left -= count
        growth = min(MOST_CHUNK_GROWTH, CHUNK_SECONDS / (time.perf_counter() - started))
        count = min(exchange(max(1, int(count * growth))))  # the same in every process
    return state


@compiled
def _advance(step: Callable[..., State], state: State, args: tuple, count: ArrayLike) -> State:
    def unfinished(carry: tuple[Array, State]) -> Array:
        return (carry[0] < count) & ~carry[1].done

    def body(carry: tuple[Array, State]) -> tuple[Array, State]:
        return carry[0] + 1, step(carry[1], *args)

    carry = jnp.zeros((), jnp.int32), state
    if not on_cpu() and not waits_for_host(body, carry):
        carry = _in_blocks(unfinished, body, carry, count)
    return jax.lax.while_loop(unfinished, body, carry)[1]


def _in_blocks(
    unfinished: Callable[[tuple], Array],
    body: Callable[[tuple], tuple],
    carry: tuple,
    count: ArrayLike,
) -> tuple:
    """The whole blocks of steps that fit in `count`. Steps after the last one change nothing.

    An accelerator waits for the host to test a loop's condition, unless it knows the loop's length.
    """

    def step(_: Array, old: tuple) -> tuple:
        return jax.tree.map(functools.partial(jnp.where, unfinished(old)), body(old), old)

    return jax.lax.while_loop(
        lambda carry: unfinished(carry) & (carry[0] + BLOCK_STEPS <= count),
        lambda carry: jax.lax.fori_loop(0, BLOCK_STEPS, step, carry),
        carry,
    )


class _Scan(NamedTuple):
    """A scan under way: its state, the stacked results so far, and the number of steps taken."""

    state: Any
    results: PyTree
    taken: Int[Array, ""]

    @property
    def done(self) -> Bool[Array, ""]:
        return self.state.done


def scan_until_done(
    step: Callable[..., tuple[State, Result]],
    state: State,
    keys: PRNGKeyArray,
    *args: PyTree,
    on_host: bool = False,
) -> tuple[State, Result]:
    """`iterate` with a key and a result for each step, as in the rounds of `Boost`.

    Args:
        step: `(state, key, *args) -> (state, result)`.
        state: a pytree of arrays with a boolean `done`.
        keys: one for each step.
        args: passed to every step.
        on_host: call `step` from Python, because it runs a trainer that `needs_host`.

    Returns:
        The last state, and the stacked results with zeros for the steps after `state.done`.

    Example:
        >>> from typing import NamedTuple
        >>> from evoboost.loops import scan_until_done
        >>> class Count(NamedTuple):
        ...     total: jax.Array
        ...     done: jax.Array
        >>> def count(state, key):
        ...     return Count(state.total + 1, state.total == 1), state.total + 1
        >>> start = Count(jnp.int32(0), jnp.bool_(False))
        >>> scan_until_done(count, start, jax.random.split(key, 4))[1].tolist()
        [1, 2, 0, 0]
    """
    if on_host and not in_transformation():  # under jit, the trainer raises its own error
        return _scan_on_host(step, state, keys, args)
    scan = _Scan(state, *_no_results(step, state, keys, args))
    return iterate(_scan_step, scan, step, keys, args, steps=len(keys))[:2]


@compiled
def _no_results(
    step: Callable, state: PyTree, keys: PRNGKeyArray, args: tuple
) -> tuple[PyTree, Int[Array, ""]]:
    shapes = eqx.filter_eval_shape(_call, step, state, keys[0], *args)[1]
    zeros = jax.tree.map(lambda leaf: jnp.zeros((len(keys), *leaf.shape), leaf.dtype), shapes)
    return zeros, jnp.zeros((), jnp.int32)


def _scan_step(scan: _Scan, step: Callable, keys: PRNGKeyArray, args: tuple) -> _Scan:
    state, result = _call(step, scan.state, keys[scan.taken], *args)
    results = jax.tree.map(lambda old, new: old.at[scan.taken].set(new), scan.results, result)
    return _Scan(state, results, scan.taken + 1)


def _scan_on_host(
    step: Callable[..., tuple[State, Result]], state: State, keys: PRNGKeyArray, args: tuple
) -> tuple[State, Result]:
    def stage(key: PRNGKeyArray, state: State) -> tuple[State, Result | None]:
        return (state, None) if state.done else step(state, key, *args)

    state, results = in_stages([functools.partial(stage, key) for key in keys], state)
    zeros = jax.tree.map(np.zeros_like, results[0])
    return state, stack([zeros if result is None else result for result in results])


def in_stages(
    stages: Sequence[Callable[[Carry], tuple[Carry, Result]]], carry: Carry
) -> tuple[Carry, list[Result]]:
    """Run different stages one after another, as in `Chain`.

    Args:
        stages: each maps what the one before it carried to `(carry, result)`.
        carry: what the first stage is given.

    Returns:
        The last carry, and each stage's result.

    Example:
        >>> from evoboost.loops import in_stages
        >>> in_stages([lambda n: (n + 1, "added"), lambda n: (2 * n, "doubled")], 3)
        (8, ['added', 'doubled'])
    """

    def run(stage: Callable[[Carry], tuple[Carry, Result]]) -> Result:
        nonlocal carry
        carry, result = stage(carry)
        return result

    results = run_in_turn([functools.partial(run, stage) for stage in stages])
    return carry, results


def map_runs(
    run: Callable[..., Result], items: tuple, *args: PyTree, on_host: bool = True
) -> Result:
    """Independent training runs, as in `Restarts`. In chunks, they share the cores.

    Args:
        run: called as `run(*item, *args)`.
        items: arrays or pytrees with a leading axis, which has an entry for each run.
        args: passed to every run.
        on_host: whether `run` may need Python, as a trainer that `needs_host` does. If not, the
            runs are always one program on a single accelerator, where they go side by side.

    Returns:
        The runs' results, stacked on a leading axis.

    Example:
        >>> from evoboost.loops import map_runs
        >>> keys = jax.random.split(key, 3)
        >>> models, reports = map_runs(eb.LevenbergMarquardt(5), (keys,), net, data)
        >>> reports.loss.shape
        (3,)
    """
    if in_transformation():
        # On a CPU, vmap would make every run wait for the slowest one's early exit.
        return spread(lambda item: run(*item, *args), items, chunk=1 if on_cpu() else None)
    if not (on_host or on_cpu() or current_mesh()):
        return _call(map_runs, run, items, *args)
    leaves, structure = jax.tree.flatten(items)
    each = [jax.tree.unflatten(structure, item) for item in zip(*leaves, strict=True)]
    return stack(run_together([functools.partial(run, *item, *args) for item in each]))
