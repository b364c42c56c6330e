"""Refuses a request whose arrays cannot fit, before anything is compiled."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from evoboost.compiler.context import current_device

# Linux limits the memory of a container or a cluster's job through its control groups.
OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller: v2 and v1


def capacity() -> int:
    """The bytes of memory that this process may use on the current device."""
    statistics = current_device().memory_stats() or {}
    return statistics.get("bytes_limit") or min([psutil.virtual_memory().total, *_group_limits()])


def check_memory(needed: int, what: str, advice: str) -> None:
    """Raise with the estimate and the setting to change if `needed` bytes are too many."""
    if needed > capacity():
        raise MemoryError(
            f"{what} needs about {needed / 1e9:,.1f} GB, but this process may use "
            f"{capacity() / 1e9:,.1f} GB. {advice}"
        )


def _group_limits() -> Iterator[int]:
    """The limits of this process's control group and of every group above it."""
    for line in _read(OWN_GROUPS).splitlines():
        _, controller, path = line.split(":", 2)
        if controller in LIMIT_FILES:
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                limit = _read(GROUPS / controller / group / LIMIT_FILES[controller]).strip()
                if limit.isdigit():  # a group without a limit says "max"
                    yield int(limit)


def _read(path: Path) -> str:
    """The file's text, or none on a system that lacks it."""
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
