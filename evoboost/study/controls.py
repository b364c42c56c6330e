"""What a method has to beat: a trivial guess, and plain BP given as much work."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.dummy import DummyClassifier, DummyRegressor

from evoboost.recipes.papers import BP_STEPS, bp
from evoboost.study.methods import own_estimators
from evoboost.study.runs import Run, run_once
from evoboost.study.splits import Split
from evoboost.study.task import Task
from evoboost.training.restarts import Restarts

PILOT_RESTARTS = 10
BUDGET_TOLERANCE = 0.1
MOST_TRIES = 3
MEAN_BASELINE = "baseline (mean)"


class _PreviousRow(RegressorMixin, BaseEstimator):
    """Predicts its input, which `baselines` sets to the target of the row before."""

    def fit(self, X: Any, y: Any) -> "_PreviousRow":
        return self

    def predict(self, X: Any) -> Any:
        return X


def baselines(task: Task, oldest_first: np.ndarray | None) -> dict[str, tuple[Any, Task]]:
    """The trivial methods by name, each with the task as it sees it. Time splits give an order."""
    if task.has_classes:
        return {"baseline (commonest class)": (DummyClassifier(strategy="prior"), task)}
    found: dict[str, tuple[Any, Task]] = {MEAN_BASELINE: (DummyRegressor(), task)}
    if oldest_first is not None:
        earlier = task.y.copy()
        earlier[oldest_first[1:]] = task.y[oldest_first[:-1]]
        found["baseline (previous row)"] = (_PreviousRow(), dataclasses.replace(task, X=earlier))
    return found


def budget_of(runs: list[Run]) -> float:
    """A method's mean evaluations; NaN if it does not count them."""
    return float(np.mean([run.evaluations for run in runs]))


def equal_budget_restarts(
    estimator: Any, runs: list[Run], task: Task, split: Split, run_all: Callable[[Any], list[Run]]
) -> tuple[Any, list[Run]]:
    """A control that costs what `runs` did, and its own runs. It is `estimator` with BP restarts.

    All runs make the same number of restarts, and so share one compilation. A pilot fit on the
    training rows gives the first price of a restart. Early stopping makes that price vary from run
    to run, so a control that misses the budget is run again at the price that it found.
    """
    piloted = _with_restarts(estimator, PILOT_RESTARTS)
    pilot = run_once(piloted, task, split, runs[0].seed, is_timed=False)
    budget, price = budget_of(runs), pilot.evaluations / PILOT_RESTARTS
    tried: dict[int, list[Run]] = {}

    def miss(restarts: int) -> float:
        return abs(budget_of(tried[restarts]) / budget - 1)

    while len(tried) < MOST_TRIES and (restarts := max(1, round(budget / price))) not in tried:
        tried[restarts] = run_all(_with_restarts(estimator, restarts))
        if miss(restarts) <= BUDGET_TOLERANCE:
            break
        price = budget_of(tried[restarts]) / restarts
    closest = min(tried, key=miss)
    return _with_restarts(estimator, closest), tried[closest]


def _with_restarts(estimator: Any, restarts: int) -> Any:
    control = clone(estimator)
    for own in own_estimators(control):
        own.set_params(method="bp-restarts", restarts=restarts, steps=own.steps or None)
        if own.network is not None:  # a recipe would bring its own network
            own.set_params(method=Restarts(bp(own.steps or BP_STEPS), restarts))
    return control
