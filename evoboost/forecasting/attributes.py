"""What a forecaster holds of one series, after a fit and after new observations."""

import dataclasses
from typing import Any

import numpy as np

from evoboost.forecasting.cleaning import Cells, warn_of_cells
from evoboost.forecasting.combination import Combination
from evoboost.forecasting.fitting import Fitted
from evoboost.forecasting.history import History
from evoboost.forecasting.intervals import Spread
from evoboost.forecasting.updates import Usual, wild_new_cells

EXACT = 1e-4  # errors that were under this share of the new ones were only rounding


def after_fit(fitted: Fitted, given: History, history: History, wild: Cells) -> dict[str, object]:
    """The attributes for a series as it was `given`, and as its cleaned `history`."""
    return {
        "history_": history,
        "model_": fitted.model,
        "spread_": fitted.spread,
        "seasons_": fitted.seasons,
        "differences_": fitted.differences,
        "held_out_errors_": fitted.held_out_errors,
        "_usual": Usual.of(history.table),
        "_doubted": _doubted(given, history),
        "_wild_positions": _positions(history, wild),
    }


def after_update(before: dict[str, Any], given: History) -> dict[str, object]:
    """The attributes that change when the series has grown to `given`.

    The newest values that were read as wild are judged again, as they may begin a new level.
    """
    end = len(before["history_"].values)
    since = end - len(before["_doubted"])
    given.values[since:end] = before["_doubted"]
    usual = before["_usual"] or Usual.of(before["history_"].table)
    wild = wild_new_cells(given.table, since, usual)
    warn_of_cells(given, wild & (np.arange(len(wild)) >= end)[:, None])
    history, settled = given.without(wild), given.dropped + since
    positions = [place for place in before["_wild_positions"] if place < settled]
    return {
        "history_": history,
        "model_": before["model_"].advanced(history),
        "spread_": _no_longer_exact(before["spread_"], before["model_"], history, since),
        "_usual": Usual.of(history.table, usual),
        "_doubted": _doubted(given, history),
        "_wild_positions": (*positions, *_positions(history, wild)),
    }


def _no_longer_exact(spread: Spread, model: Combination, history: History, since: int) -> Spread:
    """A series that was fitted exactly gets its first errors as their size."""
    origins = history.origins(since)
    origins = origins[~np.isnan(history.values[origins])]
    if len(origins) == 0:
        return spread
    forecasts = model.forecast(history, origins, 1)[:, 0]
    size = spread.power.mean_error(history.values[origins], forecasts)
    if not EXACT * size > spread.sizes.max():
        return spread
    return dataclasses.replace(spread, sizes=np.full_like(spread.sizes, size))


def _positions(history: History, wild: Cells) -> tuple[int, ...]:
    """Of the rows with a wild cell, counted from the series' very first value."""
    return tuple((history.dropped + np.flatnonzero(wild.any(axis=1))).tolist())


def _doubted(given: History, clean: History) -> tuple[float, ...]:
    """The newest values as they were given, if they were read as missing."""
    return tuple(given.values[len(given.values) - clean.final_gap :].tolist())
