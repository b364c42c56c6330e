"""`compiled`: the `jit` that all of evoboost's programs go through."""

import contextvars
import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.sharding import Mesh

from evoboost.compiler.context import (
    check_not_forked,
    current_mesh,
    in_transformation,
    is_jit_disabled,
    on_cpu,
    to_host,
)
from evoboost.compiler.lapack import without_lapack_batches
from evoboost.compiler.memory import run_program
from evoboost.compiler.options import Options, cpu_options

Result = TypeVar("Result")
Params = ParamSpec("Params")

_options: contextvars.ContextVar[Options] = contextvars.ContextVar("options", default=())


def has_cpu_options() -> bool:
    """Whether the program being traced gets the CPU options. One inside a user's `jit` cannot."""
    return bool(_options.get())


def compiled(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """`jit` that also traces Python floats, so that another rate never compiles again.

    Args:
        function: takes pytrees. Leaves other than arrays and floats are part of the program.

    Returns:
        The compiled function. On a CPU it gets XLA options that suit small networks.

    Example:
        >>> from evoboost.compiler import compiled
        >>> scale = compiled(lambda x, rate: rate * x)
        >>> float(scale(jnp.ones(()), 2.0)), float(scale(jnp.ones(()), 3.0))  # one program
        (2.0, 3.0)
    """
    run: Callable[..., Result] = function
    jit: Any = eqx.filter_jit

    # The mesh and the options are arguments so that JAX keeps a trace for each.
    def program(mesh: Mesh | None, options: Options, structure: Any, leaves: list) -> Result:
        args, kwargs = structure.unflatten(leaves)
        token = _options.set(options)
        try:
            return run(*args, **kwargs)
        finally:
            _options.reset(token)

    def cpu_program(*args: Any) -> Result:
        if not in_transformation():  # `disable_jit` and `debug_nans` run it on concrete values
            return program(*args)
        return without_lapack_batches(lambda: program(*args))

    program.__name__ = cpu_program.__name__ = function.__name__
    plain = jit(program)

    @functools.cache
    def for_cpu(options: Options) -> Callable[..., Result]:
        return jit(cpu_program, compiler_options=dict(options) or None)

    @functools.wraps(function)
    def call(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        check_not_forked()
        leaves, structure = jax.tree.flatten((args, kwargs))  # only here, since it is slow
        leaves = [jnp.asarray(leaf) if type(leaf) is float else leaf for leaf in leaves]
        mesh = current_mesh()
        if in_transformation() or not on_cpu():  # JAX allows options on the outermost program only
            result = plain(mesh, _options.get(), structure, leaves)
        else:
            options = cpu_options(_longest_axis(leaves))
            if mesh is None and _is_plain_run():
                bound = functools.partial(cpu_program, None, options, structure)
                bound.__name__ = function.__name__  # pyright: ignore[reportAttributeAccessIssue]
                return run_program(bound, (call, structure), leaves, options)
            result = for_cpu(options)(mesh, options, structure, leaves)
        return result if mesh is None else to_host(result)

    return call


def _is_plain_run() -> bool:
    """Whether there is one device and no debugging, so that nothing needs `jit`'s own dispatch."""
    is_debugged = is_jit_disabled() or jax.debug_nans.value or jax.debug_infs.value
    return not is_debugged and jax.device_count() == 1


def _longest_axis(leaves: list) -> int:
    return max((size for leaf in leaves if eqx.is_array(leaf) for size in leaf.shape), default=0)
