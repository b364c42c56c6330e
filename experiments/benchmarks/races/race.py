"""One line of the speed table, and the way that contestants are timed."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from timing import timed

from evoboost.compiler import forget_programs


class Lap(NamedTuple):
    """A contestant's median seconds, its first call with compilation, and its median error."""

    seconds: float
    first: float = math.nan
    error: float = math.nan


class Race(NamedTuple):
    """evoboost against a peer. The speed-ups of a `series` are also given as a geometric mean."""

    case: str
    peer: str
    ours: Lap
    theirs: Lap
    series: str = ""


def laps(contestants: dict[str, Callable[[int], Any]], seeds: int) -> dict[str, Lap]:
    """Time functions from a seed to an error. They take turns, so that a slow spell hits all."""
    forget_programs()
    first = {name: timed(run, 0)[1] for name, run in contestants.items()}
    rounds = [[timed(run, seed) for run in contestants.values()] for seed in range(seeds)]
    medians = np.median(np.array(rounds, float), axis=0)
    return {
        name: Lap(seconds, first[name], error)
        for name, (error, seconds) in zip(contestants, medians, strict=True)
    }
