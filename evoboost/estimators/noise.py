"""How the size of a model's errors varies from row to row, learnt from those errors."""

import dataclasses
import itertools
from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from evoboost.core.neighbours import Groups
from evoboost.estimators.scaling import Table
from evoboost.estimators.support import Nearby
from evoboost.training.ridge import fit_ridge

Values = Float[np.ndarray, " rows"]

LEAST_ROWS = 30  # fewer errors give one size for all rows
SMALL_ERROR = 0.2  # as a share of the median; added to each error, so that its logarithm is tame
MOST_INPUTS = 40  # the inputs of a wider table are not read

# For each clue, its number of ramps and their height. The ridge holds low ramps back the most.
PREDICTION = ((5, 1.0), (1, 4.0))
DISTANCE = ((3, 1.0),)
NEIGHBOURS_ERRORS = ((1, 2.0),)
INPUT = ((2, 0.4),)
# A held-out prediction moves a little against its own row's target, and a narrow ramp would read
# the error off that. Ramps over predictions are at least this share of the typical error wide.
LEAST_WIDTH = 0.5
PENALTIES = np.logspace(-3, 1, 9)  # of the ridge, for each row


class Trend(eqx.Module):
    """A sum of ramps, each over one column of clues. It is flat outside the clues' ranges."""

    columns: Int[np.ndarray, " ramps"]
    starts: Float[np.ndarray, " ramps"]
    ends: Float[np.ndarray, " ramps"]
    heights: Float[np.ndarray, " ramps"]
    bias: float

    def ramps(self, clues: Table) -> Table:
        """Each ramp's value, from 0 to its height."""
        risen = np.clip(clues[:, self.columns], self.starts, self.ends) - self.starts
        return risen / (self.ends - self.starts) * self.heights

    def __call__(self, clues: Table) -> Values:
        return self.ramps(clues).sum(axis=1) + self.bias


class Noise(eqx.Module):
    """The typical size of one target's error. Its logarithm is a trend over four kinds of clue.

    They are the prediction, the distance to the training rows, the errors of the training rows
    nearby, and the inputs. `local` has the mean log error of each stand-in's parents.
    """

    trend: Trend
    local: Float[np.ndarray, " points"]

    def __call__(self, prediction: Values, nearby: Nearby, x: Table) -> Values:
        return np.exp(self.trend(_clues(prediction, nearby, self.local, x)))


def fit_noise(
    errors: Values,
    prediction: Values,
    nearby: Nearby,
    parents: Int[np.ndarray, "points parents"],
    x: Table,
    groups: Groups,
) -> tuple[Noise, Values]:
    """The model, and the size that it expects for each row when that row's group is left out."""
    logs = _log_sizes(errors)
    local = logs[parents].mean(axis=1).astype(np.float32)
    clues = _clues(prediction, nearby, local, x)
    shapes = [PREDICTION, DISTANCE, NEIGHBOURS_ERRORS, *[INPUT] * (clues.shape[1] - 3)]
    trend, held_out = _fit_trend(logs, clues, shapes, groups)
    return Noise(trend, local), np.exp(held_out)


def relative_errors(errors: Values, prediction: Values, groups: Groups) -> Values:
    """Each error over the size that is usual among the other rows with such a prediction."""
    return errors / np.exp(
        _fit_trend(_log_sizes(errors), prediction[:, None], [PREDICTION], groups)[1]
    )


def _log_sizes(errors: Values) -> Values:
    sizes = np.abs(errors)
    return np.log(sizes + max(SMALL_ERROR * np.median(sizes), 1e-9 * sizes.max(), 1e-300))


def _clues(
    prediction: Values, nearby: Nearby, local: Float[np.ndarray, " points"], x: Table
) -> Table:
    inputs = x if x.shape[1] <= MOST_INPUTS else x[:, :0]
    return np.column_stack(
        [prediction, np.log(nearby.partial), local[nearby.points].mean(1), inputs]
    )


def _fit_trend(
    logs: Values, clues: Table, shapes: Sequence[Sequence[tuple[int, float]]], groups: Groups
) -> tuple[Trend, Values]:
    """Ridge regression on ramps, and its held-out predictions. The first clue is the prediction."""
    width = LEAST_WIDTH * np.exp(np.median(logs))
    ramps = [
        (column, start, end, height)
        for column, shape in enumerate(shapes)
        for count, height in shape
        for start, end in itertools.pairwise(_knots(clues[:, column], count, width * (column == 0)))
    ]
    if not ramps or len(np.unique(groups)) < 2 or len(logs) < LEAST_ROWS:
        flat = Trend(np.zeros(0, int), np.zeros(0), np.zeros(0), np.zeros(0), float(logs.mean()))
        return flat, flat(clues)
    shape = Trend(*map(np.array, zip(*ramps, strict=True)), bias=0.0)
    ridge = fit_ridge(shape.ramps(clues), logs[:, None], np.ones(len(logs)), groups, PENALTIES)
    trend = dataclasses.replace(
        shape, heights=shape.heights * ridge.slopes[0], bias=float(ridge.bias[0])
    )
    return trend, ridge.held_out[:, 0]


def _knots(clue: Values, ramps: int, least_width: float) -> list[np.float64]:
    """Quantiles of the clue, without those that follow the one before within `least_width`."""
    first, *others = np.quantile(clue, np.linspace(0.01, 0.99, ramps + 1))
    knots = [first]
    for knot in others:
        if knot - knots[-1] > least_width:
            knots.append(knot)
    return knots
