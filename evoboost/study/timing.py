"""The time that a fit takes once JAX has compiled it."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax.monitoring

from evoboost.compiler.memory import NEW_PROGRAM

Result = TypeVar("Result")

COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"
NEGLIGIBLE_SHARE = 0.02  # of the time; less compilation than this is simply subtracted


class Timing(NamedTuple):
    """Wall and CPU seconds without compilation, and the wall seconds of compilation."""

    seconds: float
    cpu_seconds: float
    compile_seconds: float


def timed(work: Callable[[], Result]) -> tuple[Result, Timing]:
    """The result of repeatable `work`, and its timing.

    Tracing and compiling overlap with running and with each other, so they cannot be added up
    and subtracted. Where they matter, the work is done and timed once more.
    """
    result, first = _measure(work)
    if first.compile_seconds <= NEGLIGIBLE_SHARE * first.seconds:
        return result, first._replace(seconds=first.seconds - first.compile_seconds)
    second = _measure(work)[1]
    return result, second._replace(compile_seconds=max(0.0, first.seconds - second.seconds))


def _measure(work: Callable[[], Result]) -> tuple[Result, Timing]:
    compilations = {COMPILE_EVENT: 0.0, NEW_PROGRAM: 0.0}

    def listen(event: str, duration_secs: float, **_: object) -> None:
        if event in compilations:
            compilations[event] += duration_secs

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        wall, cpu = time.perf_counter(), time.process_time()
        result = work()
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    # A program that evoboost keeps and has to compile is in both counts.
    return result, Timing(wall, cpu, max(compilations.values()))
