"""A Gaussian-process RBF network: a kernel chosen by the evidence, then solved cell by cell."""

import functools

import equinox as eqx
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray

from evoboost.compiler.keys import numpy_generator
from evoboost.core.checks import check_count, size_field
from evoboost.core.data import Data
from evoboost.core.losses import CrossEntropy
from evoboost.core.model import Predictor
from evoboost.core.neighbours import Groups
from evoboost.loops.jobs import run_together
from evoboost.networks.local_rbf import LocalRBF
from evoboost.networks.ramps import Ramps
from evoboost.training.base import HostTrainer, Report
from evoboost.training.cell_solves import solve_cells
from evoboost.training.evidence import Evidence
from evoboost.training.held_out import (
    HeldOut,
    as_evaluations,
    class_scores,
    deal_folds,
    inputs_in_use,
    report_on_held_out,
    training_rows,
    twins_of,
)

MAX_ROWS = 2**16


class GaussianProcess(HostTrainer):
    """An RBF network that is the mean of a Gaussian process, for standardised data.

    Its Matérn kernels get a width and a warp for each input from the marginal likelihood. Its
    centres are blurred mixtures of neighbouring rows, so the model holds no training row. It needs
    no network, and uses at most 65,536 rows. It minimises squared error under any loss; for classes
    it gives scores, which a `Stack` turns into probabilities.

    Args:
        steps: Adam steps on the marginal likelihood.
        block: the rows in each step.
        units: the rows in each solve. A table of over twice as many is solved in overlapping cells.
        ramps: the most pieces in each input's warp.
        refit: find each fold's held-out predictions with a kernel chosen without that fold. With
            few rows for each input the kernel overfits, and leave-one-out errors flatter it.

    Returns:
        A trainer whose `report.held_out` has the leave-one-out predictions, and whose
        `report.details` has the numbers of `rows` and `cells`.

    Example:
        >>> model, report = eb.fit(eb.GaussianProcess(steps=20), None, data, key=key)
        >>> bool(report.loss < 1e-3)
        True
    """

    steps: int = size_field(default=80)
    block: int = size_field(default=384)
    units: int = size_field(default=1024)
    ramps: int = size_field(default=8)
    refit: bool = eqx.field(static=True, default=False)

    def __check_init__(self) -> None:
        Evidence(self.steps, self.block)
        check_count("units", self.units)
        check_count("ramps", self.ramps)

    @property
    def needs_network(self) -> bool:
        return False

    @property
    def only_least_squares(self) -> bool:
        return True

    def train(
        self, key: PRNGKeyArray, net: Predictor | None, data: Data
    ) -> tuple[LocalRBF, Report]:
        rows = training_rows(data)
        rows = class_scores(rows) if isinstance(data.loss, CrossEntropy) else rows
        used = _sample(key, rows)
        held_out = np.full(data.y.shape, np.nan)
        model, held_out[used], fits = self._fit(key, rows.take(used))
        cells, _, units = model.smooth_weights.shape
        each_fit = 2 * self.steps * min(self.block, len(used)) ** 3 + 5 * cells * units**3
        work, count = as_evaluations(fits * each_fit, rows), np.count_nonzero(rows.weight[used])
        details = {"rows": np.int32(count), "cells": np.int32(cells)}
        return model, report_on_held_out(model, held_out, data, work, **details)

    def describe(self, report: Report) -> str:
        rows, cells = report.details["rows"], report.details["cells"]
        return f"Matérn kernels on {rows} rows" + (f" in {cells} cells" if cells > 1 else "")

    def _fit(self, key: PRNGKeyArray, data: Data) -> tuple[LocalRBF, HeldOut, int]:
        """The model, its held-out predictions, and the number of kernels that were fitted."""
        ramps = Ramps.fit(np.asarray(data.x)[data.weight > 0], self.ramps)
        evidence, twins = Evidence(self.steps, self.block), twins_of(data)

        def fit(kernel_weight: Array) -> tuple[LocalRBF, HeldOut]:
            kernel = evidence(key, ramps, data.replace(weight=kernel_weight))
            return solve_cells(key, kernel, ramps, data, twins, self.units)

        folds = list(deal_folds(key, data)) if self.refit else []
        weights = [data.weight, *(data.weight * ~fold for fold in folds)]
        (model, left_out), *refits = run_together([functools.partial(fit, w) for w in weights])
        for fold, (_, predicted) in zip(folds, refits, strict=True):
            left_out[fold] = predicted[fold]
        if not self.refit:
            left_out = np.asarray(data.y + (left_out - data.y) * _optimism(data, twins))
        return model, left_out, len(weights)


def _optimism(data: Data, twins: Groups) -> float:
    """Fitting p settings to n distinct rows understates errors by the factor 1 + p/n (Akaike).

    The kernel acts like about two settings for each input.
    """
    return 1 + min(2 * inputs_in_use(data) / len(np.unique(twins[data.weight > 0])), 0.5)


def _sample(key: PRNGKeyArray, data: Data) -> Int[np.ndarray, " used"]:
    """Random rows, since evenly spaced ones could fall in step with a table's order."""
    if len(data.x) <= MAX_ROWS:
        return np.arange(len(data.x))
    priority = numpy_generator(key).random(len(data.x)) + (data.weight == 0)
    return np.sort(np.argsort(priority)[:MAX_ROWS])
