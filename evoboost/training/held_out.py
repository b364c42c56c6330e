"""Predictions for rows that a model did not train on: folds, and the one way to get them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from evoboost.compiler import compiled
from evoboost.compiler.keys import numpy_generator
from evoboost.core.data import Data
from evoboost.core.model import Predictor, predict_rows
from evoboost.core.neighbours import Groups, find_twins, renumber, rows_by_group
from evoboost.training.base import MOST_EVALUATIONS, Report

HeldOut = Float[np.ndarray, "rows outputs"]
"""A prediction for each row, made without that row's target; NaN where there is none."""
Folds = Bool[np.ndarray, "folds rows"]

FOLDS = 5
REFERENCE_UNITS = 10


def held_out_predictions(model: Predictor, report: Report, data: Data) -> HeldOut:
    """A model's predictions for the rows that it did not train on, whatever trained it.

    Those are the validation rows and, if the trainer `cross_validates`, the training rows too.

    Args:
        model: what `fit` returned.
        report: its report.
        data: the rows that it was given.

    Returns:
        A NumPy array shaped like `data.y`, with NaN for the rows that have no such prediction.

    Example:
        >>> model, report = eb.fit(eb.CrossFit(eb.LevenbergMarquardt(20)), net, data, key=key)
        >>> errors = eb.held_out_predictions(model, report, data) - data.y
        >>> bool(np.abs(errors).mean() < 0.1)
        True
    """
    held_out = np.full(data.y.shape, np.nan)
    if report.held_out is not None:
        held_out[:] = report.held_out
    if data.validation is not None:
        rows = np.asarray(data.validation) & (np.asarray(data.weight) > 0)
        held_out[rows] = predict_rows(model, np.asarray(data.x)[rows])
    return held_out


def without_held_out(report: Report) -> Report:
    """The report without held-out predictions, its parts' too: they nearly repeat the targets."""
    parts = jax.tree.map(
        lambda part: without_held_out(part) if isinstance(part, Report) else part,
        report.parts,
        is_leaf=lambda part: isinstance(part, Report),
    )
    return dataclasses.replace(report, parts=parts, held_out=None)


def training_rows(data: Data) -> Data:
    """The data as NumPy arrays with groups. Validation rows get weight 0, and such rows zeros."""
    data = jax.device_get(data)
    weight = data.weight if data.validation is None else data.weight * ~data.validation
    # An overflow in a row of weight 0 would turn 0 × inf into NaN.
    x, y = (np.where(weight[:, None] > 0, table, 0) for table in (data.x, data.y))
    rows = data.replace(x=x, y=y, weight=weight, validation=None)
    return rows.replace(
        groups=twins_of(rows) if data.groups is None else renumber(np.asarray(data.groups))
    )


def counted_groups(weight: Any, groups: Any) -> list[np.ndarray]:
    """The `rows_by_group` of the rows that have weight; the others are each left alone."""
    return rows_by_group(np.where(weight > 0, groups, -1 - np.arange(len(weight))))


def twins_of(data: Data) -> Groups:
    """Groups of equal and nearly equal rows, among those of positive weight."""
    counted = np.asarray(data.weight) > 0
    x, twins = np.asarray(data.x, np.float64)[counted], np.full(len(counted), -1, np.int32)
    spread = x.std(axis=0)
    twins[counted] = find_twins(x / np.where(spread > 0, spread, 1))
    return twins


def deal_folds(key: PRNGKeyArray, data: Data, count: int = FOLDS) -> Folds:
    """Disjoint folds of whole groups, none empty, from `training_rows`.

    Groups are dealt in the order of their mean targets, so that all folds are alike.
    """
    rng, counted = numpy_generator(key), np.asarray(data.weight) > 0
    groups = renumber(np.asarray(data.groups)[counted])
    sizes = np.bincount(groups)
    means = np.array([np.bincount(groups, target) / sizes for target in data.y[counted].T])
    shuffled = rng.permutation(len(sizes))
    order, count = shuffled[np.lexsort(means[:, shuffled])], min(count, len(sizes))
    hands = rng.permuted(np.tile(np.arange(count), (len(order) // count + 1, 1)), axis=1)
    fold = np.full(len(counted), -1)
    fold[counted] = hands.ravel()[np.argsort(order)][groups]
    return fold == np.arange(count)[:, None]


def report_on_held_out(
    model: Predictor, held_out: HeldOut, data: Data, evaluations: float, **details: object
) -> Report:
    """The report of a trainer that `cross_validates`. Its `loss` is that of `held_out`."""
    spent = np.array([min(evaluations, MOST_EVALUATIONS)], np.int32)
    loss = _known_loss(held_out, data)
    report = Report(loss, loss, loss[None], spent, ~np.isfinite(loss), details, None, held_out)  # pyright: ignore[reportArgumentType]
    if data.validation is None:
        return report
    validated = held_out_predictions(model, dataclasses.replace(report, held_out=None), data)
    return dataclasses.replace(report, validation_loss=_known_loss(validated, data))


def _known_loss(held_out: HeldOut, data: Data) -> Float[np.ndarray, ""]:
    rows = data.replace(validation=None, groups=None)  # so that all trainers share one program
    return np.asarray(_mean_loss(held_out.astype(data.y.dtype), rows))


@compiled
def _mean_loss(prediction: HeldOut, data: Data) -> Float[Array, ""]:
    known = jnp.all(jnp.isfinite(prediction), axis=1)
    rows = data.replace(weight=jnp.where(known, data.weight, 0)).columns()
    return rows.score(jnp.where(known[None], prediction.T, 0))[0]


def as_evaluations(multiplications: float | Int[np.ndarray, ""], data: Data) -> float:
    """Work that is no network's pass, counted in passes of a network with ten hidden units."""
    weights = REFERENCE_UNITS * (inputs_in_use(data) + data.y.shape[1])
    return float(multiplications / (np.count_nonzero(data.weight) * weights))


def class_scores(data: Data) -> Data:
    """Centred one-hot targets of variance 1, for least squares to fit and a stack to calibrate."""
    centred = data.y - np.average(data.y, axis=0, weights=data.weight)
    variance = np.average(centred**2, axis=0, weights=data.weight).mean()
    return data.replace(y=centred / np.sqrt(variance if variance > 0 else 1, dtype=centred.dtype))


def inputs_in_use(data: Data) -> int:
    """The number of columns that are not all zeros, as padding is."""
    return int(np.any(np.asarray(data.x), axis=0).sum())
