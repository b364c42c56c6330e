"""Every recipe, and each part that no recipe uses, on tiny, usual, wide and large tables.

The peer is scikit-learn's MLP of ten tanh units with L-BFGS. The methods do unlike amounts of
work, so the test errors stand beside the times.
"""

import argparse
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.neural_network import MLPRegressor

import evoboost as eb
from evoboost.recipes.registry import BUILT_IN
from races.race import Race, laps
from races.task import Task

TEST_ROWS = 500
TABLES = {"tiny": (60, 5), "usual": (1000, 8), "wide": (200, 400), "large": (45_000, 9)}
LARGE_BUDGETS = {"evaluations": 300, "steps": 10, "rounds": 3}  # the defaults take minutes
OTHER_PARTS = {
    "Backprop": eb.Backprop(),
    "RandomSearch": eb.Evolve(eb.RandomSearch()),
    "LeastSquares": eb.LeastSquares(1e-3),
}


def error_of(model: Any, x: np.ndarray, y: np.ndarray, seed: int) -> float:
    model.set_params(random_state=seed).fit(x[TEST_ROWS:], y[TEST_ROWS:, 0])
    return np.sqrt(np.mean((model.predict(x[:TEST_ROWS]) - y[:TEST_ROWS, 0]) ** 2))


def run(args: argparse.Namespace) -> Iterator[Race]:
    for size in args.sizes:
        rows, inputs = TABLES[size]
        x, y = Task(1, TEST_ROWS + rows, inputs, 1, 1).table()
        mlp = MLPRegressor(hidden_layer_sizes=(10,), activation="tanh", solver="lbfgs")
        theirs = laps({"peer": functools.partial(error_of, mlp, x, y)}, 1)["peer"]
        for name, method in ({name: name for name in BUILT_IN} | OTHER_PARTS).items():
            cut = size == "large" and name != "memetic-bp"  # which is quick at its defaults
            model = eb.EvoBoostRegressor(method, **LARGE_BUDGETS if cut else {})
            fit = functools.partial(error_of, model, x, y)
            case = f"{name}, {rows:,} × {inputs}" + " (budgets cut)" * (size == "large")
            yield Race(case, "scikit-learn MLP", laps({name: fit}, 1)[name], theirs)
