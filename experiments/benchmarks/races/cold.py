"""First calls, each in a new process with no compilation cache unless the case says so."""

import argparse
import functools
import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from timing import timed

from races.race import Lap, Race

REPEATS = 3
FIRST_CALL = """
from races import evosax_peers, numpy_peers, searches, task
from timing import timed
import evoboost as eb
eb.fit, eb.Evolve, eb.GA, eb.MLP
print(timed(lambda: {})[1])
"""
GA_RUNS = {
    "ours": "searches.evoboost_run(eb.GA(population=300), task.SLIDES)(0)",
    "evosax, flax MLP": "evosax_peers.evosax_run('GA', task.SLIDES)(0, (0.03, 0.5))",
    "pymoo": "numpy_peers.pymoo_run('GA', task.SLIDES, 0)",
}
FIT = """
import sys, pandas, {}
table, rows, columns = pandas.read_csv(sys.argv[1]), *map(int, sys.argv[2:])
X, y = table.iloc[:, :-1], table.iloc[:, -1]
X = X.assign(extra=X.iloc[:, 0] / X.iloc[:, 3]).iloc[:, :columns]
{}.fit(X[:rows], y[:rows]).predict(X[rows:])
"""
SHAPE, OTHER_SHAPE = (900, 8), (840, 9)
AUTO = FIT.format("evoboost", "evoboost.EvoBoostRegressor()")
CATBOOST = FIT.format(
    "catboost", "catboost.CatBoostRegressor(verbose=0, allow_writing_files=False)"
)


def python(*arguments: object, **environment: str) -> str:
    """The output of a new interpreter that can import the benchmarks' modules."""
    kept = {k: v for k, v in os.environ.items() if k != "JAX_COMPILATION_CACHE_DIR"}
    kept |= {"PYTHONPATH": str(Path(__file__).parents[1])} | environment
    kept["JAX_ENABLE_COMPILATION_CACHE"] = str("EVOBOOST_CACHE_DIR" in environment)
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=kept, check=True, capture_output=True, text=True).stdout


def in_turns(contestants: dict[str, Callable[[], float]]) -> dict[str, Lap]:
    """The median of each one's seconds. They take turns, so that a slow spell hits all."""
    rounds = [[seconds() for seconds in contestants.values()] for _ in range(REPEATS)]
    return dict(zip(contestants, map(Lap, np.median(rounds, axis=0)), strict=True))


def first_call(call: str) -> Callable[[], float]:
    return lambda: float(python("-c", FIRST_CALL.format(call)))


def whole_process(*arguments: object, **environment: str) -> Callable[[], float]:
    return lambda: timed(functools.partial(python, **environment), *arguments)[1]


def commands(table: Path, series: Path, folder: Path) -> dict[str, list[object]]:
    target = table.read_text().split("\n", 1)[0].split(",")[-1]
    model = folder / "model.safetensors"
    return {
        "--help": [],
        "fit": [table, "--target", target, "--out", model],
        "predict": [model, table],
        "compare": [table, "--target", target, "--out", folder / "study", "--seeds", 3],
        "forecast": [series, "--target", "value", "--steps", 12, "--file-order"],
    }


def against_catboost(table: Path, folder: Path) -> Iterator[Race]:
    """Each round starts with an empty cache, which only its first process fills."""
    caches = (str(folder / f"cache {number}") for number in itertools.count())
    environment = {}

    def first_ever() -> float:
        environment["EVOBOOST_CACHE_DIR"] = next(caches)
        return later(SHAPE)

    def later(shape: tuple[int, int]) -> float:
        return whole_process("-c", AUTO, table, *shape, **environment)()

    fit = ["-m", "evoboost.cli", "fit", *commands(table, table, folder)["fit"]]
    python(*fit, EVOBOOST_CACHE_DIR=str(folder / "shell"))
    lap = in_turns(
        {
            "the first ever": first_ever,
            "one on {} × {}".format(*OTHER_SHAPE): lambda: later(OTHER_SHAPE),
            "a later one": lambda: later(SHAPE),
            "evoboost fit": whole_process(*fit, EVOBOOST_CACHE_DIR=str(folder / "shell")),
            "CatBoost": whole_process("-c", CATBOOST, table, *SHAPE),
        }
    )
    theirs = lap.pop("CatBoost")
    yield from (Race(f"process: {case}", "CatBoost", own, theirs) for case, own in lap.items())


def run(args: argparse.Namespace) -> Iterator[Race]:
    first = in_turns({name: first_call(call) for name, call in GA_RUNS.items()})
    for peer in ("pymoo", "evosax, flax MLP"):
        yield Race("first GA run, 300 × 550, 14-9-5", peer, first["ours"], first[peer])
    table = args.data / "regression" / "concrete.csv"
    with tempfile.TemporaryDirectory() as folder:
        yield from against_catboost(table, Path(folder))
        series, months = Path(folder, "series.csv"), np.arange(400)
        values = months / 50 + np.sin(months / 1.91) + np.random.default_rng(0).normal(0, 0.1, 400)
        np.savetxt(series, values, header="value", comments="")
        for name, options in commands(table, series, Path(folder)).items():
            cache = str(Path(folder, f"cache of {name}"))
            command = functools.partial(
                python, "-m", "evoboost.cli", name, EVOBOOST_CACHE_DIR=cache
            )
            cold, cached = (timed(command, *options)[1] for _ in range(2))
            yield Race(f"evoboost {name}, cached", "", Lap(cached, cold), Lap(np.nan))
