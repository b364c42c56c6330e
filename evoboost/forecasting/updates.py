"""Tells wild cells among new observations, from the little that a saved forecaster knows."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from evoboost.forecasting.cleaning import Cells, Ranges, jumps
from evoboost.forecasting.covariates import Table
from evoboost.forecasting.history import Values
from evoboost.forecasting.outliers import MIN_RATIO, WINDOW
from evoboost.tables.missing import are_missing_codes

LONGEST_RUN = WINDOW // 2  # more far values in a row are a new level


class Usual(NamedTuple):
    """For the series and each exogenous column: its range, and its largest jump."""

    low: Float[np.ndarray, " columns"]
    high: Float[np.ndarray, " columns"]
    jump: Float[np.ndarray, " columns"]

    @staticmethod
    def of(table: Table, earlier: "Usual | None" = None) -> "Usual":
        """Of these rows, together with any `earlier` ones."""
        own = Usual(np.fmin.reduce(table), np.fmax.reduce(table), jumps(table).max(axis=0))
        if earlier is None:
            return own
        return Usual(np.fmin(own.low, earlier.low), *np.fmax(own[1:], earlier[1:]))

    @property
    def exogenous_ranges(self) -> Ranges:
        """The lowest and the highest value of each exogenous column."""
        return np.array([self.low[1:], self.high[1:]])


def wild_new_cells(table: Table, since: int, usual: Usual) -> Cells:
    """The codes, and the short runs of far values, from the row `since` on."""
    wild = np.zeros(table.shape, bool)
    for j, (column, low, high, jump) in enumerate(zip(table.T, *usual, strict=True)):
        codes = are_missing_codes(column[since:], low, high)
        earlier = column[:since][~np.isnan(column[:since])]
        if jump > 0 and len(earlier):
            wild[since:, j] = _far_runs(np.where(codes, np.nan, column[since:]), earlier[-1], jump)
        wild[since:, j] |= codes
    return wild


def _far_runs(values: Values, previous: float, jump: float) -> Bool[np.ndarray, " times"]:
    """Values over four times the largest jump, and over a factor of two, from the last good one."""
    far, run = np.zeros(len(values), bool), []
    for time in np.flatnonzero(~np.isnan(values)):
        value = values[time]
        is_far = abs(value - previous) > max(MIN_RATIO * jump, min(abs(value), abs(previous)))
        if is_far and len(run) < LONGEST_RUN:
            far[time], run = True, [*run, time]
        else:
            far[run] = not is_far
            previous, run = value, []
    return far
