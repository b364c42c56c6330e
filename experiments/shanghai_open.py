"""Zhu et al.'s second experiment: yesterday's trading predicts the Shanghai Composite's open.

The networks learn raw levels, as in the paper, and then returns, log(open / previous close).
Errors are in index points either way. Last, a signal planted in the returns has to be found.
"""

from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from harness import Column, Experiment, options
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import evoboost as eb

RECIPES = ("bp", "wnn", "ga-bp", "mea-bp", "bp-adaboost", "mea-bp-adaboost")
QUICK_RECIPES = ("wnn", "mea-bp-adaboost")
PARTS = ("returns", "levels", "planted")
HIDDEN = 5
# The close comes last in every table of inputs.
COLUMNS = ["open", "high", "low", "volume", "amount", "close"]


class OnReturns(RegressorMixin, BaseEstimator):
    """Has `estimator` learn log(y / close) from the other columns, and predicts y."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.estimator_ = clone(self.estimator).fit(X[:, :-1], np.log(y / X[:, -1]))
        self.report_ = getattr(self.estimator_, "report_", None)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, -1] * np.exp(self.estimator_.predict(X[:, :-1]))


class Oracle(Column):
    """Knows the planted signal, and nothing else."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, -1] * planted_factor(X)


def read_days(path: Path) -> pd.DataFrame:
    """The trading days from 1997 on, oldest first."""
    days = pd.read_csv(path, usecols=["date", *COLUMNS], index_col="date")[COLUMNS].astype(float)
    days.index = pd.to_datetime(days.index, format="ISO8601")
    days = days.sort_index().loc["1997":]
    faulty = ~(days > 0).all(axis=1) | days.index.duplicated()
    if faulty.any():
        raise ValueError(f"{faulty.idxmax():%Y-%m-%d} is repeated or lacks a positive value")
    if len(days) < 100:
        raise ValueError(f"there are only {len(days)} days from 1997 on")
    return days


def random_walk(length: int) -> pd.DataFrame:
    """Trading days of an index that cannot be predicted."""
    rng = np.random.default_rng(0)
    night, day, up, down, volume, price = rng.normal(size=(6, length))
    close = 3000 * np.exp(np.cumsum(0.005 * night + 0.01 * day))
    open_ = close * np.exp(-0.01 * day)
    high = np.maximum(open_, close) * np.exp(0.004 * abs(up))
    low = np.minimum(open_, close) * np.exp(-0.004 * abs(down))
    volume = 1e10 * np.exp(0.15 * volume)
    values = (open_, high, low, volume, volume * np.exp(2 + 0.02 * price), close)
    return pd.DataFrame(
        dict(zip(COLUMNS, values, strict=True)), pd.bdate_range("2000", None, length)
    )


def tables(days: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Yesterday's levels, the same as log ratios followed by the close, and today's open."""
    values = days[COLUMNS].to_numpy()
    before, yesterday = values[:-2], values[1:-1]
    close = yesterday[:, -1:]
    ratios = np.hstack([yesterday[:, :3] / close, yesterday[:, 3:] / before[:, 3:]])
    return yesterday, np.hstack([np.log(ratios), close]), values[2:, 0]


def planted_factor(returns: np.ndarray) -> np.ndarray:
    """Up to ±1%, from the product of yesterday's changes in volume and in the close."""
    return np.exp(0.01 * np.tanh(returns[:, 3] / 0.15) * np.tanh(returns[:, 5] / 0.01))


def run_part(experiment: Experiment, part: str, days: pd.DataFrame) -> None:
    """One comparison, with the last fifth of the days as test rows."""
    levels, returns, y = tables(days)
    names = QUICK_RECIPES if experiment.quick else RECIPES
    names = ("mea-bp-adaboost",) if part == "planted" else names
    methods: dict[str, Any] = {
        name: eb.EvoBoostRegressor(name, HIDDEN, **experiment.settings) for name in names
    }
    methods |= experiment.own_methods()
    # Unscaled, volumes of 1e11 would make the solver drop the prices as rounding noise.
    methods["linear"] = make_pipeline(StandardScaler(), LinearRegression())
    if part != "levels":
        methods = {name: OnReturns(method) for name, method in methods.items()}
    methods["yesterday's close"] = Column(-1)
    if part == "planted":
        methods["the planted signal"], y = Oracle(-1), y * planted_factor(returns)
    # By time, `compare` adds the previous row's target, which is yesterday's open.
    x = levels if part == "levels" else returns
    matched = [] if part == "planted" else ["mea-bp-adaboost"]
    result = experiment.compare(part, methods, x, y, splits="time", equal_budget=matched)
    experiment.figure(f"{part}_errors", plot_errors(result, days.index[2:]))


def plot_errors(result: eb.Comparison, dates: pd.Index) -> Figure:
    """The open on the test days, and where the first run gains or loses on yesterday's close."""
    test = result.splits[0].test
    actual, figure = result.task.y[test], Figure((7, 5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    top.plot(dates[test], actual, color="black", linewidth=0.8)
    top.set_ylabel("Open (points)")
    errors = {name: runs[0].prediction.values - actual for name, runs in result.records.items()}
    for name in ("mea-bp-adaboost", "linear"):
        excess = np.cumsum(errors[name] ** 2 - errors["yesterday's close"] ** 2)
        bottom.plot(dates[test], excess, label=name, linewidth=1)
    bottom.axhline(0, color="grey", linestyle="--", linewidth=0.8)
    bottom.set_ylabel("Summed squared error, less\nthat of yesterday's close")
    bottom.legend()
    return figure


def main() -> None:
    parser = options("shanghai_open", __doc__)
    parser.add_argument("--csv", type=Path, help=f"with the columns date, {', '.join(COLUMNS)}")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="by default all")
    arguments = parser.parse_args()
    if not (arguments.csv or arguments.quick):
        parser.error("give the index with --csv, or --quick to try a generated series")
    try:
        days = read_days(arguments.csv) if arguments.csv else random_walk(600)
    except (OSError, ValueError) as error:
        parser.error(f"{arguments.csv}: {error}")
    experiment = Experiment(arguments)
    for part in arguments.parts:
        run_part(experiment, part, days)


if __name__ == "__main__":
    main()
