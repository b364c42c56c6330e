"""How a batch axis is cut into chunks, so that working memory stays bounded."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.core import ShapedArray
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from evoboost.compiler.context import on_cpu

Result = TypeVar("Result")

# The largest array that one chunk may make. A CPU is fastest when it stays in the cache.
CPU_CHUNK_BYTES = 6 * 2**20
ACCELERATOR_CHUNK_BYTES = 2**28


def chunk_length(count: int, bytes_per_item: int) -> int:
    """The length of equal chunks that cover `count` items and fit the device's budget."""
    budget = CPU_CHUNK_BYTES if on_cpu() else ACCELERATOR_CHUNK_BYTES
    longest = max(1, budget // max(1, bytes_per_item))
    return math.ceil(count / math.ceil(count / longest))


def largest_array_bytes(function: Callable[..., Any], *args: Any) -> int:
    """The size of the largest array that `function` makes, found without running it."""
    equations = _equations(jax.make_jaxpr(function)(*args).jaxpr)
    made = [var.aval for equation in equations for var in equation.outvars]
    return max((a.size * a.dtype.itemsize for a in made if isinstance(a, ShapedArray)), default=0)


def waits_for_host(function: Callable[..., Any], *args: Any) -> bool:
    """Whether `function` calls Python, or has a loop of unknown length, which the host ends."""
    names = {own.primitive.name for own in _equations(jax.make_jaxpr(function)(*args).jaxpr)}
    return any(name == "while" or "callback" in name for name in names)


def _equations(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in jaxprs_in_params(equation.params):
            yield from _equations(inner)


def map_batch(function: Callable[[Any], Result], items: Any, chunk: int | None = None) -> Result:
    """`jax.vmap(function)(items)`, computed `chunk` items at a time; by default, as many as fit."""
    count = len(jax.tree.leaves(items)[0])
    if chunk is None:
        function = _traced_once(function)
        first = jax.tree.map(lambda leaf: leaf[0], items)
        chunk = chunk_length(count, largest_array_bytes(function, first))
    if chunk == 1:
        return jax.lax.map(function, items)
    if chunk >= count:
        return jax.vmap(function)(items)
    # A short last chunk would compile the function twice, so it is filled with repeats.
    order = jnp.minimum(jnp.arange(math.ceil(count / chunk) * chunk), count - 1).reshape(-1, chunk)
    results = jax.lax.map(jax.vmap(function), jax.tree.map(lambda leaf: leaf[order], items))
    return jax.tree.map(lambda leaf: jax.lax.collapse(leaf, 0, 2)[:count], results)


def split_rows(columns: Any, length: int) -> Any:
    """Cut the last axis into blocks on a new first axis. Zeros fill the last block."""

    def split(leaf: jax.Array) -> jax.Array:
        padded = jnp.pad(leaf, [(0, 0)] * (leaf.ndim - 1) + [(0, -leaf.shape[-1] % length)])
        return jnp.moveaxis(padded.reshape(*leaf.shape[:-1], -1, length), -2, 0)

    return jax.tree.map(split, columns)


def map_rows(function: Callable[[Any], Result], columns: Any, bytes_per_row: int) -> Result:
    """`function(columns)` for a function that treats each row (last axis) by itself."""
    rows = jax.tree.leaves(columns)[0].shape[-1]
    length = chunk_length(rows, bytes_per_row)
    if length >= rows:
        return function(columns)

    def join(blocks: jax.Array) -> jax.Array:
        return jnp.moveaxis(blocks, 0, -2).reshape(*blocks.shape[1:-1], -1)[..., :rows]

    return jax.tree.map(join, jax.lax.map(function, split_rows(columns, length)))


def sum_rows(function: Callable[[Any], Result], columns: Any, bytes_per_row: int) -> Result:
    """`function(columns)` for a function that sums over rows, to which zero rows add nothing."""
    rows = jax.tree.leaves(columns)[0].shape[-1]
    length = max(chunk_length(rows, bytes_per_row), 256)  # products over fewer rows are slow
    if length >= rows:
        return function(columns)
    blocks = split_rows(columns, length)
    function = _traced_once(function)
    shapes = jax.eval_shape(function, jax.tree.map(lambda leaf: leaf[0], blocks))

    def add(total: Result, block: Any) -> tuple[Result, None]:
        return jax.tree.map(jnp.add, total, function(block)), None

    return jax.lax.scan(add, jax.tree.map(jnp.zeros_like, shapes), blocks)[0]


def _traced_once(function: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """Jitted, so that sizing and running share a trace. The lambda makes any function hashable."""
    return jax.jit(lambda item: function(item))


def stack(trees: Sequence[Result]) -> Result:
    """Finished results on one leading axis. NumPy does it, so that nothing compiles."""

    def stack_leaves(*leaves: jax.Array) -> jax.Array:
        is_key = isinstance(leaves[0], jax.Array) and jnp.issubdtype(
            leaves[0].dtype, jax.dtypes.prng_key
        )
        return jnp.stack(leaves) if is_key else jax.device_put(np.stack(leaves))

    return jax.tree.map(stack_leaves, *trees)
