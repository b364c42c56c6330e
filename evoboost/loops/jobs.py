"""Independent jobs driven from Python, on a thread for each core or device."""

import contextvars
import queue
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

import jax

from evoboost.compiler.context import (
    Device,
    current_mesh,
    in_transformation,
    is_jit_disabled,
    on_mesh,
    thread_settings,
    with_settings,
)
from evoboost.loops.devices import in_worker, spans_processes
from evoboost.loops.progress import cancellable, portion
from evoboost.loops.sharing import Jobs, share_jobs

Result = TypeVar("Result")


def run_together(jobs: Jobs[Result]) -> list[Result]:
    """Each job's result, in order. Several processes deal the jobs out and share the results."""
    if spans_processes() and not in_transformation():
        return share_jobs(jobs, _run_on_threads)
    if in_transformation() or in_worker.get() or len(jobs) == 1:
        return run_in_turn(jobs)
    return _run_on_threads(jobs)


def run_here(jobs: Jobs[Result]) -> list[Result]:
    """`run_together` on this process's own cores, for work that does not count as progress."""
    with on_mesh(None), portion(0):
        return run_together(jobs)


def run_in_turn(jobs: Jobs[Result]) -> list[Result]:
    """Each job's result, one job at a time."""
    if in_transformation():  # tracing a job is not running it, so there is no progress to count
        return [job() for job in jobs]
    return [_run_portion(job, len(jobs)) for job in jobs]


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    import joblib  # here, because importing it sets an environment variable

    return joblib.cpu_count()


def _run_on_threads(jobs: Jobs[Result]) -> list[Result]:
    """Compiled code releases Python's global lock, so threads keep the cores busy."""
    devices, settings = _worker_devices(), thread_settings()
    free: queue.SimpleQueue[Device | None] = queue.SimpleQueue()
    for device in devices:
        free.put(device)

    def work(job: Callable[[], Result]) -> Result:
        in_worker.set(True)
        device = free.get()
        try:
            with with_settings(settings), jax.default_device(device), on_mesh(None):
                return _run_portion(job, len(jobs))
        finally:
            free.put(device)

    with cancellable() as cancelled, ThreadPoolExecutor(len(devices)) as pool:
        futures = [pool.submit(contextvars.copy_context().run, work, job) for job in jobs]
        try:
            for future in as_completed(futures):
                future.result()  # the first failure stops the rest, whichever job it is in
        except BaseException:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
            raise
    return [future.result() for future in futures]


def _worker_devices() -> list[Device | None]:
    """A device for each worker thread: those of the mesh, or the default one for each core."""
    mesh = current_mesh()
    devices = mesh.local_devices if mesh else [jax.default_device.value] * usable_cores()
    # Uncompiled code keeps its LAPACK batches, which can deadlock side by side.
    return devices[:1] if is_jit_disabled() else devices


def _run_portion(job: Callable[[], Result], jobs: int) -> Result:
    with portion(1 / jobs):
        return job()
