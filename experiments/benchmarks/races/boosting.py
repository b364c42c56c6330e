"""bp-adaboost, timed to the test error of scikit-learn's AdaBoost over MLPs.

Both have 16 tanh units a network and train on all rows.
The time counted is that of the first setting in `LADDER`
whose mean test RMSE is no worse than the peer's; if there is none, that of the most accurate.
"""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from accuracy import mlp_adaboost
from tables import REGRESSION, Split, splits
from timing import timed

import evoboost as eb
from evoboost.compiler import forget_programs
from races.race import Lap, Race

LADDER = [(2, 10), (2, 25), (3, 50), (5, 50), (5, 100), (10, 200)]  # rounds, and steps in each
SPLITS = 3
OURS = functools.partial(eb.EvoBoostRegressor, "bp-adaboost", 16, validation_fraction=0)


def lap(make: Callable[[], Any], parts: list[Split]) -> Lap:
    forget_programs()
    errors, seconds = [], []
    for X, y, test_X, test_y in parts:
        model, spent = timed(make().fit, X, y)
        errors.append(np.sqrt(np.mean((model.predict(test_X) - test_y) ** 2)))
        seconds.append(spent)
    return Lap(np.median(seconds[1:]), seconds[0], np.mean(errors))


def run(args: argparse.Namespace) -> Iterator[Race]:
    for name in REGRESSION:
        parts = list(splits(args.data, name, SPLITS))
        theirs, tried = lap(mlp_adaboost, parts), {}
        for rounds, steps in LADDER:
            tried[rounds, steps] = lap(functools.partial(OURS, rounds=rounds, steps=steps), parts)
            if tried[rounds, steps].error <= theirs.error:
                break
        rounds, steps = best = min(tried, key=lambda setting: tried[setting].error)
        case = f"boosting, {name} ({rounds} rounds of {steps} steps)"
        yield Race(case, "scikit-learn AdaBoost", tried[best], theirs, "boosting")
