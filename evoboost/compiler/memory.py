"""The compiled programs of this process, of which only the latest are kept.

Each program holds megabytes and dozens of memory mappings. `jit` would keep them all, until a
feature selection over hundreds of widths ran out of either.
"""

import functools
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import equinox as eqx
import jax
from jax.stages import Traced
from jaxtyping import PyTree

from evoboost.compiler.context import thread_settings
from evoboost.compiler.options import Options
from evoboost.compiler.shelf import compile_or_load

MOST_PROGRAMS = 256
NEW_PROGRAM = "/evoboost/new_program"  # a `jax.monitoring` event: the time to compile or load one

Function = Callable[[list], PyTree]


def run_program(function: Function, name: Hashable, leaves: list, options: Options) -> PyTree:
    """`function(leaves)`, compiled. Functions of one `name` must do the same."""
    signature = tuple(
        _type_of(leaf) if eqx.is_array(leaf) else (type(leaf), leaf) for leaf in leaves
    )
    call = name, signature, *thread_settings().values()
    with _lock:
        slot = _slot(call, options)
    return slot.run(call, function, leaves, options)


def forget_programs() -> None:
    """Drop evoboost's compiled programs, and JAX's own, from memory. Those on disk stay.

    Returns:
        Nothing. The next call of each compiles or loads it again.

    Example:
        >>> from evoboost.compiler import forget_programs
        >>> forget_programs()
    """
    _slot.cache_clear()
    jax.clear_caches()


class _Slot:
    """Its program is compiled by the first thread that runs it, while any others wait."""

    def __init__(self) -> None:
        self._lock, self._executable = threading.Lock(), None

    def run(self, call: Hashable, function: Function, leaves: list, options: Options) -> PyTree:
        with self._lock:
            if self._executable is None:
                started, trace = time.perf_counter(), functools.partial(_trace, function, leaves)
                executable, outline = compile_or_load(call, trace, options)
                jax.monitoring.record_event_duration_secs(
                    NEW_PROGRAM, time.perf_counter() - started
                )
                self._outline, self._structure = jax.tree.flatten(outline)
                self._executable = executable
        return self._structure.unflatten(_filled(self._outline, self._executable(*_arrays(leaves))))


def _trace(function: Function, leaves: list) -> tuple[Traced, PyTree]:
    """The function from arrays to arrays, and the outline of its result."""
    given, outlines = _outline(leaves), []

    def program(*arrays: jax.Array) -> list:
        results, structure = jax.tree.flatten(function(_filled(given, arrays)))
        outlines.append(structure.unflatten(_outline(results)))
        return _arrays(results)

    program.__name__ = function.__name__
    return jax.jit(program).trace(*_arrays(leaves)), outlines[0]


_lock = threading.Lock()


@functools.lru_cache(MOST_PROGRAMS)
def _slot(*_: Hashable) -> _Slot:
    return _Slot()


def _type_of(array: Any) -> Hashable:
    return array.shape, array.dtype, getattr(array, "weak_type", False)


def _arrays(leaves: list) -> list:
    return [leaf for leaf in leaves if eqx.is_array(leaf)]


def _outline(leaves: list) -> list:
    return [... if eqx.is_array(leaf) else leaf for leaf in leaves]


def _filled(outline: list, arrays: Any) -> list:
    arrays = iter(arrays)
    return [next(arrays) if leaf is ... else leaf for leaf in outline]
