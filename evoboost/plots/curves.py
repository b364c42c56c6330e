"""Finds training curves in estimators, reports and results, and sums them up over seeds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from jaxtyping import ArrayLike, Float
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from evoboost.search.driver import Result
from evoboost.study.curves import Curve, training_curve
from evoboost.study.runs import Run
from evoboost.training.base import Report

MOST_POINTS = 600

Record = Report | Result | Run
"""Anything with a `history` and its `history_evaluations`."""
Runs = BaseEstimator | Record | Sequence["Runs"]
"""Records, or fitted estimators and pipelines that hold one."""


def _records(source: Runs) -> Iterator[Record]:
    """Whatever has a `history` in an estimator, a pipeline, a report, a result or a list."""
    if isinstance(source, list | tuple):
        for item in source:
            yield from _records(item)
    elif isinstance(source, Pipeline):
        yield from _records(source.steps[-1][1])
    elif (report := getattr(source, "report_", None)) is not None:
        yield from _records(report)
    elif isinstance(source, Record):
        yield source
    else:
        raise TypeError(
            f"Expected a fitted estimator, a Report or a Result, got {type(source).__name__}."
        )


def named_records(given: Mapping[str, Runs] | Runs) -> dict[str, list[Record]]:
    """The records of each method. Runs without a name get the empty one."""
    sources = given if isinstance(given, Mapping) else {"": given}
    return {str(name): list(_records(runs)) for name, runs in sources.items()}


def nested_records(source: Runs) -> Iterator[Record]:
    """The records, each followed by those of the trainers inside it."""
    for record in _records(source):
        yield record
        parts = getattr(record, "parts", None)
        if parts is not None:
            yield from nested_records(list(parts.values()) if isinstance(parts, dict) else parts)


def curves(spent: ArrayLike, loss: ArrayLike) -> list[Curve]:
    """A curve for each run, however many axes the runs are stacked on."""
    if np.size(loss) == 0:
        return []
    tables = (np.asarray(a, float).reshape(-1, np.shape(loss)[-1]) for a in (spent, loss))
    return [Curve(*pair) for pair in zip(*tables, strict=True)]


def curves_of(record: Record) -> list[Curve]:
    """A curve for each run in a record. A report's follow the model that the run would return."""
    if np.shape(record.history) != np.shape(record.history_evaluations):
        raise ValueError("A search of several objectives has no one curve; plot its front.")
    if isinstance(record, Report):
        return [training_curve(record, run) for run in np.ndindex(np.shape(record.loss))]
    return curves(record.history_evaluations, record.history)


def quartiles(runs: list[Curve]) -> tuple[np.ndarray, Float[np.ndarray, "3 points"]]:
    """The costs that all runs have reached, and the quartiles of the loss at each.

    A run that ended early keeps its last loss, so the band never loses its best or worst runs.
    """
    grid = np.unique(np.concatenate([run.spent for run in runs]))
    grid = grid[grid >= max(run.spent[0] for run in runs)]
    if len(grid) > MOST_POINTS:
        grid = grid[np.linspace(0, len(grid) - 1, MOST_POINTS).astype(int)]
    losses = np.array([run.at(grid) for run in runs])
    # A failed run ranks last instead of being left out.
    huge = 1e300
    levels = np.quantile(np.nan_to_num(losses, nan=huge, posinf=huge), [0.25, 0.5, 0.75], axis=0)
    return grid, np.where(levels < huge / 10, levels, np.nan)
