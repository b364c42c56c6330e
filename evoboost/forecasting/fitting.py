"""Fits any number of series: each by itself, then with a network and errors that they share."""

import functools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from evoboost.forecasting.calendar import calendar_seasons
from evoboost.forecasting.combination import Combination
from evoboost.forecasting.drafting import Draft, draft
from evoboost.forecasting.history import Forecasts, History, Origins
from evoboost.forecasting.intervals import Measured, Spread, fit_spreads, measure
from evoboost.forecasting.long_table import for_each
from evoboost.forecasting.members import Plan
from evoboost.forecasting.sharing import with_shared_network
from evoboost.loops.jobs import run_together
from evoboost.loops.progress import portion

Histories = Mapping[Hashable, History]

SERIES_IN_A_JOB = 32
LEAST_SHARING = 5  # fewer series of one spacing are each fitted as if alone


class Fitted(NamedTuple):
    """What is kept of one series' fit."""

    model: Combination
    spread: Spread
    seasons: tuple[int, ...]
    differences: tuple[int, ...]
    held_out_errors: Forecasts

    def with_bounds(
        self, history: History, origins: Origins, steps: int, coverage: float
    ) -> Float[np.ndarray, "3 origins steps"]:
        """The forecasts, the lower bounds and the upper bounds."""
        forecasts = self.model.forecast_across_gap(history, origins, steps)
        gap = history.until(origins[0]).final_gap
        lower, upper = bounds_around(forecasts, self.model, self.spread, gap, coverage)
        return np.array([forecasts, lower, upper])


def bounds_around(
    forecasts: Forecasts, model: Combination, spread: Spread, gap: int, coverage: float
) -> Float[np.ndarray, "2 origins steps"]:
    """The lower and upper bounds. After a `gap` of missing values, they grow from before it."""
    longer = np.hstack([np.ones((len(forecasts), gap)), forecasts])
    bounds = spread.bounds(longer, model.error_growth(longer.shape[1]), coverage)
    return np.clip(bounds, *model.limits)[..., gap:]


def fit_series(seed: int, histories: Histories, plan: Plan) -> dict[Hashable, Fitted | str]:
    """Each series' fit, or why it failed. Series of one spacing learn from each other."""
    spacings, results = defaultdict(dict), {}
    for name, history in histories.items():
        spacings[calendar_seasons(history.timeline)][name] = history
    for alike in spacings.values():
        with portion(len(alike) / len(histories)):
            results |= _fit_alike(seed, alike, plan)
    return {name: results[name] for name in histories}


def _fit_alike(seed: int, histories: Histories, plan: Plan) -> dict[Hashable, Fitted | str]:
    if len(histories) < LEAST_SHARING:
        fits, reasons = for_each(lambda name: _fit_alone(histories[name], plan), histories)
        return {**fits, **reasons}
    plan, names = plan._replace(is_alone=False), list(histories)
    with portion(0.7):
        drafts, reasons = _draft_in_jobs(list(histories.values()), plan)
    joined = list(drafts.values())
    if plan.regressor is not None and joined:
        with portion(0.3):
            joined = with_shared_network(seed, joined, plan)
    fits = dict(zip(drafts, _with_spreads(joined) if joined else (), strict=True))
    return {names[number]: result for number, result in (fits | reasons).items()}


def _fit_alone(history: History, plan: Plan) -> Fitted:
    return _with_spreads([draft(history, plan)])[0]


def _draft_in_jobs(
    histories: Sequence[History], plan: Plan
) -> tuple[dict[int, Draft], dict[int, str]]:
    """The drafts, and why other series have none, by their positions."""

    def job(first: int) -> tuple[dict[int, Draft], dict[int, str]]:
        numbers = range(len(histories))[first : first + SERIES_IN_A_JOB]
        return for_each(lambda number: draft(histories[number], plan), numbers)

    drafts, reasons, firsts = {}, {}, range(0, len(histories), SERIES_IN_A_JOB)
    for done, failed in run_together([functools.partial(job, first) for first in firsts]):
        drafts |= done
        reasons |= failed
    return drafts, reasons


def _with_spreads(drafts: Sequence[Draft]) -> list[Fitted]:
    rows = float(np.median([each.model.rows for each in drafts]))
    spreads = fit_spreads([_measured(each) for each in drafts], rows)
    return [
        Fitted(each.model, spread, each.seasons, each.differences, each.trials.held_out_errors)
        for each, spread in zip(drafts, spreads, strict=True)
    ]


def _measured(each: Draft) -> Measured:
    growth = each.model.error_growth(each.trials.actual.shape[1])
    return measure(each.trials, growth, is_positive=bool(np.nanmin(each.seen.values) > 0))
