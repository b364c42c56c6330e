"""What a method has to beat: a trivial guess, and plain BP given as much work."""

import dataclasses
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


def equal_budget_restarts(estimator: Any, runs: list[Run], task: Task, split: Split) -> Any:
    """`estimator` with its method replaced by restarts of BP that cost what its `runs` did.

    A pilot fit on the training rows prices one restart. All runs then make the same number of
    restarts, and so share one compilation.
    """
    piloted = _with_restarts(estimator, PILOT_RESTARTS)
    pilot = run_once(piloted, task, split, runs[0].seed, is_timed=False)
    restarts = round(PILOT_RESTARTS * budget_of(runs) / pilot.evaluations)
    return _with_restarts(estimator, max(1, restarts))


def _with_restarts(estimator: Any, restarts: int) -> Any:
    control = clone(estimator)
    for own in own_estimators(control):
        own.set_params(method="bp-restarts", restarts=restarts, steps=own.steps or None)
        if own.network is not None:  # a recipe would bring its own network
            own.set_params(method=Restarts(bp(own.steps or BP_STEPS), restarts))
    return control
