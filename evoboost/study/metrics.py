"""The metrics of a comparison, and which way a user's own metric ranks."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from sklearn import metrics

from evoboost.core.checks import check_choice

Metric = Callable[[np.ndarray, np.ndarray], float]
"""A score of `(actual, predicted)`, for one target or for labels."""
Metrics = str | Metric | Sequence[str | Metric] | Mapping[str, str | Metric]


def _mape(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(predicted / actual - 1))) if actual.all() else math.nan


def _smape(actual: np.ndarray, predicted: np.ndarray) -> float:
    sizes = (np.abs(actual) + np.abs(predicted)) / 2
    return float(np.mean(np.abs(predicted - actual) / np.where(sizes > 0, sizes, 1)))


def _r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    """Rounded, or a paper's table would show -7e-17 for the training mean."""
    return round(metrics.r2_score(actual, predicted), 14) + 0.0 if np.ptp(actual) else math.nan


def _correlation(actual: np.ndarray, predicted: np.ndarray) -> float:
    both_vary = np.ptp(actual) and np.ptp(predicted)
    return float(np.corrcoef(actual, predicted)[0, 1]) if both_vary else math.nan


def _bias(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(predicted - actual))


def _a20(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(actual - predicted) <= 0.2 * np.abs(predicted)))


def _balanced_accuracy(actual: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean([np.mean(predicted[actual == c] == c) for c in np.unique(actual)]))


def _auc(one_hot: np.ndarray, probabilities: np.ndarray) -> float:
    present = one_hot.any(axis=0)
    if present.sum() < 2:
        return math.nan
    return np.asarray(metrics.roc_auc_score(one_hot[:, present], probabilities[:, present])).item()


BUILT_IN: dict[str, dict[str, Callable]] = {
    "regression": {
        "rmse": metrics.root_mean_squared_error,
        "mae": metrics.mean_absolute_error,
        "mape": _mape,
        "r2": _r2,
        "nrmse": metrics.root_mean_squared_error,
        "mse": metrics.mean_squared_error,
        "median_error": metrics.median_absolute_error,
        "max_error": metrics.max_error,
        "smape": _smape,
        "r": _correlation,
        "nse": _r2,
        "vaf": metrics.explained_variance_score,
        "a20": _a20,
        "bias": _bias,
    },
    "classification": {
        "accuracy": metrics.accuracy_score,
        "macro_f1": partial(metrics.f1_score, average="macro"),
        "log_loss": metrics.log_loss,
        "balanced_accuracy": _balanced_accuracy,
        "macro_precision": partial(metrics.precision_score, average="macro", zero_division=0),  # pyright: ignore[reportArgumentType]
        "kappa": metrics.cohen_kappa_score,
        "mcc": metrics.matthews_corrcoef,
        "auc": _auc,
    },
}
USUAL = {
    "regression": ("rmse", "mae", "mape", "r2"),
    "classification": ("accuracy", "macro_f1", "log_loss"),
}
OF_PROBABILITIES = ("log_loss", "auc")  # these get one-hot labels and probabilities
OF_SCALED_TARGETS = ("nrmse",)  # these get values over the target's standard deviation
WITH_UNITS = ("rmse", "mae", "mse", "median_error", "max_error", "bias")
HIGHER_IS_BETTER = {"r2", "r", "nse", "vaf", "a20", *BUILT_IN["classification"]} - {"log_loss"}
# The least and the greatest value that each can have.
RANGES = (
    dict.fromkeys([*BUILT_IN["regression"], "log_loss"], (0, math.inf))
    | dict.fromkeys(HIGHER_IS_BETTER, (0, 1))
    | dict.fromkeys(["r2", "nse", "vaf"], (-math.inf, 1))
    | dict.fromkeys(["r", "kappa", "mcc"], (-1, 1))
    | {"bias": (-math.inf, math.inf)}
)
# A user's metric may not take the name of another column in the tables.
OTHER_COLUMNS = re.compile(
    r"method|target|run|split|seed|evaluations|(cpu_|compile_)?seconds|p_vs_best|train_.*"
)


def choose_metrics(kind: str, *wanted: Metrics) -> dict[str, Metric]:
    """The usual metrics of this kind of task by name, and after them those that are `wanted`."""
    known, chosen = BUILT_IN[kind], {}
    for name, metric in (pair for group in (USUAL[kind], *wanted) for pair in _named(group)):
        if isinstance(metric, str):
            check_choice("metric", metric, known)
            chosen[metric] = known[metric]
        elif not callable(metric):
            raise TypeError(
                f"A metric is a name or a function (actual, predicted); got {metric!r}."
            )
        elif metric is known.get(name):  # such as scikit-learn's max_error
            chosen[name] = metric
        elif name in (*known, *chosen, "<lambda>") or OTHER_COLUMNS.fullmatch(name):
            raise ValueError(
                f"A metric of your own cannot be called {name!r}; "
                'give it another name, as in metrics={"my_error": function}.'
            )
        else:
            chosen[name] = metric
    return chosen


def _named(given: Metrics) -> list[tuple[str, str | Metric]]:
    if isinstance(given, Mapping):
        return [(str(name), metric) for name, metric in given.items()]
    listed = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    return [(getattr(metric, "__name__", "<lambda>"), metric) for metric in listed]


def rewards_accuracy(metric: Metric, y: np.ndarray, has_classes: bool) -> bool | None:
    """Whether good predictions of `y` score higher than poor ones; None if neither side wins.

    Numbers are spoilt once upward and once downward, so that a signed error has no better side.
    """
    shuffled = np.random.default_rng(0).permutation(y)
    good = y if has_classes else y + (shuffled - y) / 100
    poor = [shuffled] if has_classes else [np.maximum(y, shuffled), np.minimum(y, shuffled)]
    gains = np.array([metric(y, good) - metric(y, predicted) for predicted in poor])
    rises, falls = bool(np.any(gains > 0)), bool(np.any(gains < 0))
    return None if rises == falls else rises
