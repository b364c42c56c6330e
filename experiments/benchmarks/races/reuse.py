"""What follows a fit: prediction, loading, and the studies that fit many times."""

import argparse
import functools
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import catboost
import numpy as np
from accuracy import mlp_adaboost
from sklearn.model_selection import ShuffleSplit, cross_val_score
from tables import splits
from timing import timed

import evoboost as eb
from races.race import Lap, Race, laps

BATCHES = (1, 100, 45_000)


def race(case: str, peer: str, ours: Callable, theirs: Callable, seeds: int) -> Race:
    """A race between two jobs that have no error to report."""
    jobs = {"ours": ours, "theirs": theirs}
    lap = laps({name: lambda _, job=job: (job(), np.nan)[1] for name, job in jobs.items()}, seeds)
    return Race(case, peer, lap["ours"], lap["theirs"])


def busy_cores(case: str, job: Callable[[], Any]) -> Race:
    """A warm job's processor time over its wall time: the number of cores that it keeps busy."""
    first, before = timed(job)[1], time.process_time()
    seconds = timed(job)[1]
    return Race(case, "its own CPU time", Lap(seconds, first), Lap(time.process_time() - before))


def after_a_fit(method: str, peer: Any, X: Any, y: np.ndarray, folder: Path) -> Iterator[Race]:
    model, name = eb.EvoBoostRegressor(method).fit(X, y), "scikit-learn AdaBoost"
    for rows in BATCHES:
        batch = X.sample(rows, replace=True, random_state=0)
        jobs = (lambda m=m, batch=batch: m.predict(batch) for m in (model, peer))
        case, repeats = f"predict {rows:,} rows, {method}", 101 if rows < 1000 else 3
        yield race(case.replace(" 1 rows", " 1 row"), name, *jobs, repeats)
    eb.save(model, folder / method)
    pickled = pickle.dumps(peer)
    jobs = lambda: eb.load(folder / method), lambda: pickle.loads(pickled)
    yield race(f"load, {method}", f"{name}, pickled", *jobs, 11)


def run(args: argparse.Namespace) -> Iterator[Race]:
    X, y, *_ = next(splits(args.data, "concrete", 1))
    peer = mlp_adaboost().fit(X, y)
    with tempfile.TemporaryDirectory() as folder:
        for method in ("auto", "mea-bp-adaboost"):
            yield from after_a_fit(method, peer, X, y, Path(folder))
    yield race(
        "compare, bp-adaboost, 5 seeds",
        "scikit-learn AdaBoost, 5 splits",
        lambda: eb.compare(["bp-adaboost"], X, y, 5, equal_budget=False),
        lambda: cross_val_score(peer, X, y, cv=ShuffleSplit(5, test_size=0.2), n_jobs=-1),
        1,
    )
    committee = eb.EvoBoostRegressor("mea-bp-adaboost", members=6)
    yield busy_cores("a committee of 6", lambda: committee.fit(X, y))
    for method in ("ga-bp", "evoboost"):
        study = functools.partial(eb.compare, [method], X, y, 30)
        yield busy_cores(f"compare, {method}, 30 seeds", study)
    series = np.sin(np.arange(2000) / 7) + np.random.default_rng(0).normal(0, 0.1, 2000)
    windows = np.lib.stride_tricks.sliding_window_view(series, 13)

    def catboost_forecast() -> None:
        model = catboost.CatBoostRegressor(verbose=0, allow_writing_files=False)
        model, values = model.fit(windows[:, :-1], windows[:, -1]), list(series[-12:])
        for _ in range(24):
            values.append(model.predict(values[-12:]))

    ours = eb.Forecaster(lags=12)
    case = "Forecaster, 2,000 values, 24 steps"
    yield race(case, "CatBoost on lags", lambda: ours.fit(series).predict(24), catboost_forecast, 1)
