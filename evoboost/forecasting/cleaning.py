"""Reads codes such as -999 and gross errors as missing values, and says so."""

from collections.abc import Hashable, Iterator

import numpy as np
from jaxtyping import Bool, Float

from evoboost.core.checks import warn_about_data
from evoboost.forecasting.covariates import Table
from evoboost.forecasting.history import History, Origins, Values
from evoboost.forecasting.long_table import MOST_NAMED
from evoboost.forecasting.outliers import (
    LEAST_JUDGED,
    WINDOW,
    gross_errors,
    has_wrong_sign,
    is_huge,
    stands_out,
)
from evoboost.tables.missing import are_missing_codes, find_missing_codes
from evoboost.tables.phrases import first_few

Cells = Bool[np.ndarray, "times columns"]
Ranges = Float[np.ndarray, "2 exogenous"]


def wild_cells(table: Table) -> Cells:
    """The codes and the gross errors in each column. The series is the first."""
    if len(table) < LEAST_JUDGED:
        return np.zeros(table.shape, bool)
    codes = np.column_stack([_codes(column) for column in table.T])
    table = np.where(codes, np.nan, table)
    spikes = np.column_stack([stands_out(column) for column in table.T])
    wild = codes.copy()
    for j, column in enumerate(table.T):
        # A spike in two columns at once is an event, unless both hold the very same number.
        explained = (spikes & (table != column[:, None])).any(axis=1)
        wild[gross_errors(column, explained), j] = True
    return wild


def cleaned(history: History, name: Hashable = None) -> tuple[History, Cells]:
    """The history with its wild cells missing, and those cells. It warns of any."""
    wild = wild_cells(history.table)
    warn_of_cells(history, wild, name)
    return history.without(wild).with_fading_refitted(), wild


def with_clean_future(history: History, origin: int, ranges: Ranges) -> History:
    """The history with the wild exogenous cells from `origin` on missing. It warns of any."""
    wild = _wild_future(history, origin, ranges)
    warn_of_cells(history, wild)
    return history.without(wild)


def cleaned_at_origins(history: History, origins: Origins) -> Iterator[tuple[History, Origins]]:
    """Runs of origins, each with the history as cleaned from what preceded the run's first.

    Cleaning afresh at every origin would take quadratic time, so a new run starts only just after
    a wild cell or an unusually large jump.
    """
    table, sizes = history.table, jumps(history.table)
    while len(origins):
        start = origins[0]
        wild = np.zeros(table.shape, bool)
        wild[:start] = wild_cells(table[:start])
        past = history.without(wild).until(start)
        usual = np.quantile(jumps(past.table), 0.99, axis=0)
        doubtful = (wild | (sizes > usual)).any(axis=1)
        just_after = np.convolve(doubtful, np.ones(WINDOW // 2 + 1))[origins[1:] - 1] > 0
        # An origin that follows a wild value is a run of its own, as that value must be forecast.
        count = 1 if past.final_gap else 1 + np.argmax(np.append(just_after, True))
        ranges = np.array([np.fmin.reduce(past.exogenous), np.fmax.reduce(past.exogenous)])
        wild |= _wild_future(history.without(wild), start, ranges)
        yield history.without(wild), origins[:count]
        origins = origins[count:]


def _codes(values: Values) -> Bool[np.ndarray, " times"]:
    """Repeated codes, and a lone one that is far from the second lowest or highest value."""
    codes = np.isin(values, find_missing_codes(values))
    distinct = np.unique(values[~codes & ~np.isnan(values)])
    if len(distinct) < LEAST_JUDGED:
        return codes
    return codes | are_missing_codes(values, distinct[1], distinct[-2])


def jumps(table: Table) -> Table:
    """How far each cell is from the last known one above it; 0 where it is missing."""
    latest = np.maximum.accumulate(np.where(np.isnan(table), 0, np.arange(len(table))[:, None]))
    filled = np.take_along_axis(table, latest, axis=0)
    return np.nan_to_num(np.abs(np.diff(filled, axis=0, prepend=filled[:1])))


def _wild_future(history: History, origin: int, ranges: Ranges) -> Cells:
    """Planned values may be new, so only a jump to a huge value or to the wrong sign is wild."""
    wild = np.zeros(history.table.shape, bool)
    for j, (column, limits) in enumerate(zip(history.exogenous.T, ranges.T, strict=True)):
        if not np.ptp(limits) > 0:
            continue
        far = is_huge(column, limits) | has_wrong_sign(column, limits)
        previous = limits.mean()
        for t in np.flatnonzero(far[origin:]) + origin:
            if not (wild[t - 1, j + 1] or np.isnan(column[t - 1])):
                previous = column[t - 1]
            wild[t, j + 1] = abs(column[t] - previous) > 3 * np.ptp(limits)
    return wild


def warn_of_cells(history: History, wild: Cells, series: Hashable = None) -> None:
    """Name the wild cells, and the id of their `series` if it has one."""
    for j in np.flatnonzero(wild.any(axis=0)):
        values, times = history.table[wild[:, j], j], history.times()[wild[:, j]].astype(str)
        named = [f"{value:.10g} at {time}" for value, time in zip(values, times, strict=True)]
        name = history.names[j - 1] if history.names else int(j - 1)
        column = f"the exogenous column {name!r}" if j else "the series"
        column += "" if series is None else f"{' of' if j else ''} {series!r}"
        warn_about_data(
            f"Read as missing, because they are far from the rest of {column}: "
            f"{first_few(named, MOST_NAMED)}."
        )
