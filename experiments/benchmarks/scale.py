"""Peak memory on large problems, and how time grows with ten times the work."""

import argparse
import multiprocessing
import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import psutil
from tables import splits
from timing import machine, timed

import evoboost as eb


def generated(rows: int, inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A smooth function of the first five inputs, plus noise of deviation 0.1."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (rows, inputs))
    signal = np.sin(3 * x[:, 0] * x[:, 1]) + x[:, 2] ** 2 + x[:, 3] / 2 + np.abs(x[:, 4])
    return x, signal + 0.1 * rng.normal(size=rows)


def core_fit(trainer: eb.Trainer, rows: int, hidden: int = 16) -> Callable[[], Any]:
    key = jax.random.key(0)
    net, data = eb.MLP(8, hidden, 1, key=key), eb.Data(*generated(rows, 8))
    return lambda: eb.fit(trainer, net, data, key=key)


def estimator_fit(method: str, rows: int) -> Callable[[], Any]:
    x, y = generated(rows, 8)
    return lambda: eb.EvoBoostRegressor(method).fit(x, y)


def search(kind: Any, population: int) -> Callable[[], Any]:
    def loss(genes: jax.Array) -> jax.Array:
        distances = jnp.stack([jnp.sum(genes**2), jnp.sum((genes - 1) ** 2)])
        return distances if kind is eb.NSGA2 else distances[0]

    options = {"key": jax.random.key(0), "evaluations": 50 * population, "bounds": (-2, 2)}
    return lambda: eb.minimize(loss, jnp.zeros(20), kind(population=population), **options)


def forecast(series: int) -> Callable[[], Any]:
    rng, months = np.random.default_rng(0), pd.date_range("2015", periods=60, freq="MS")
    y = 100 + rng.normal(size=(series, 60)).cumsum(axis=1) + 5 * np.sin(np.arange(60) * np.pi / 6)
    index = pd.MultiIndex.from_product([range(series), months], names=["unique_id", "ds"])
    table = pd.Series(y.ravel(), index).reset_index(name="y")
    return lambda: eb.Forecaster().fit(table).predict(12)


def large_population(_: Path) -> str:
    trainer = eb.Evolve(eb.GA(population=10_000), evaluations=30_000)
    return f"training loss {core_fit(trainer, 100_000, hidden=32)()[1].loss:.3g}"


def auto_on(X: Any, y: np.ndarray, test_X: Any, test_y: np.ndarray) -> str:
    predicted = eb.EvoBoostRegressor().fit(X, y).predict(test_X)
    return f"test RMSE {np.sqrt(np.mean((predicted - test_y) ** 2)):.4g}"


def auto_on_protein(data: Path) -> str:
    return auto_on(*next(splits(data, "protein", 1)))


def auto_on_fifty_columns(_: Path) -> str:
    x, y = generated(55_000, 50)
    return auto_on(x[5000:], y[5000:], x[:5000], y[:5000])


def forty_widths(_: Path) -> str:
    x, y = generated(120, 41)
    for width in range(2, 42):
        eb.EvoBoostRegressor().fit(x[:, :width], y).predict(x[:20, :width])
    return "40 default fits"


def three_hundred_shapes(_: Path) -> str:
    """`elm` pads no columns, so each width has programs of its own."""
    x, y = generated(60, 305)
    for width in range(5, 305):
        eb.EvoBoostRegressor("elm").fit(x[:, :width], y)
    return f"{len(psutil.Process().memory_maps(grouped=False)):,} memory mappings at the end"


JOBS = (
    large_population,
    auto_on_protein,
    auto_on_fifty_columns,
    forty_widths,
    three_hundred_shapes,
)


def peak_memory(job: Callable[[Path], str], data: Path) -> str:
    outcome, seconds = timed(job, data)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts KiB
    return f"{job.__name__}: peak {peak:.2f} GB, {seconds:.0f} s with compilation, {outcome}"


# Each makes the work for a scale of 1 or 10.
GROWTH: dict[str, Callable[[int], Callable[[], Any]]] = {
    "rows, GA": lambda n: core_fit(eb.Evolve(eb.GA(), 1000), 5000 * n),
    "rows, LM": lambda n: core_fit(eb.LevenbergMarquardt(20), 5000 * n),
    "rows, auto": lambda n: estimator_fit("auto", 4000 * n),
    "rows, evoboost": lambda n: estimator_fit("evoboost", 4000 * n),
    "series": lambda n: forecast(100 * n),
    **{
        f"population, {kind.__name__}": lambda n, kind=kind: search(kind, 100 * n)
        for kind in (eb.DE, eb.CMAES, eb.GWO, eb.WOA, eb.SSA, eb.NSGA2)
    },
    "rounds, EvoBoost": lambda n: core_fit(eb.EvoBoost(300 * n, patience=None), 1000),
    "population": lambda n: core_fit(eb.Evolve(eb.GA(500 * n), 10_000 * n), 1000),
    "evaluations": lambda n: core_fit(eb.Evolve(eb.GA(), 10_000 * n), 1000),
    "rounds": lambda n: core_fit(eb.Boost(eb.LevenbergMarquardt(20), 10 * n), 1000),
    "rounds, to 4,000": lambda n: core_fit(
        eb.Boost(eb.LeastSquares(1e-3), 400 * n, eb.Residual(0.1)), 1000
    ),
}


def warm_seconds(work: Callable[[], Any]) -> float:
    first = timed(work)[1]
    return min(timed(work)[1] for _ in range(3 if first < 5 else 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds regression/protein.csv")
    parser.add_argument("--only", choices=("memory", "growth"))
    args = parser.parse_args()
    print(machine())
    if args.only != "growth":
        for job in JOBS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
                print(fresh_process.submit(peak_memory, job, args.data).result(), flush=True)
    if args.only != "memory":
        for name, make in GROWTH.items():
            small, large = (warm_seconds(make(scale)) for scale in (1, 10))
            print(f"10 × {name}: {small:.3g} s to {large:.3g} s, {large / small:.1f} ×", flush=True)


if __name__ == "__main__":
    main()
