"""Runs a backtest: forecasts from rolling origins by models that were fitted only to the past."""

import dataclasses
import datetime
import numbers
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from evoboost.core.checks import check_count, check_rate, quietly
from evoboost.forecasting.autoregression import Structure
from evoboost.forecasting.backtest import BASELINES, Backtest
from evoboost.forecasting.calendar import calendar_seasons
from evoboost.forecasting.cleaning import cleaned, cleaned_at_origins
from evoboost.forecasting.combination import Combination
from evoboost.forecasting.fitting import Fitted, Histories
from evoboost.forecasting.history import MIN_VALUES, Forecasts, History, Origins
from evoboost.forecasting.hybrid import Hybrid
from evoboost.forecasting.long_table import for_each, repeated_ids, report_failures
from evoboost.forecasting.members import usable_lags
from evoboost.forecasting.naive import LastSeason
from evoboost.forecasting.seasons import likely_seasons

Start = int | float | str | datetime.date | np.datetime64


class Contender(NamedTuple):
    """A forecaster's way of fitting, the series as it reads them, and its lags."""

    fit: Callable[[Histories], dict[Hashable, Fitted | str]]
    histories: Histories
    lags: int


def run_backtest(
    contenders: Mapping[str, Contender], steps: int, start: Start, folds: int, coverage: float
) -> Backtest:
    """Split the origins from `start` on into `folds`, and fit to all that precedes each."""
    check_count("folds", folds)
    check_rate("coverage", coverage, high=0.9999, above=True)
    first = next(iter(contenders.values()))
    origins, reasons = for_each(
        lambda name: _origins(first.histories[name], steps, start), first.histories
    )
    report_failures(reasons, len(origins))
    splits = {name: np.array_split(own, min(folds, len(own))) for name, own in origins.items()}
    forecasts, bounds, seasons = {}, {}, {}
    for method, contender in contenders.items():
        paths = {name: [] for name in origins}
        for name, fold, fitted in _fits(contender, splits):
            history = contender.histories[name]
            paths[name].append(_from_origins(fitted.with_bounds, history, fold, steps, coverage))
            seasons.setdefault((name, fold[0]), fitted.seasons)
        parts = [part for own in paths.values() for part in own]
        forecasts[method], *bounds[method] = np.hstack(parts)
    runs = [
        _baselines(first.histories[name], fold, steps, first.lags, seasons[name, fold[0]])
        for name, own in splits.items()
        for fold in own
    ]
    for method in BASELINES:
        forecasts[method] = np.vstack([run.forecasts[method] for run in runs])
    # Which values are scored is decided with hindsight. The forecasts get none of it.
    actual = [cleaned(first.histories[name])[0].ahead(own, steps) for name, own in origins.items()]
    times = [first.histories[name].times()[own] for name, own in origins.items()]
    index = (
        times[0] if len(origins) == 1 else pd.MultiIndex.from_arrays(repeated_ids(origins, times))
    )
    scales = np.concatenate([run.scales for run in runs])
    return Backtest(index, np.vstack(actual), forecasts, runs[-1].season, scales, bounds)


def _fits(
    contender: Contender, splits: Mapping[Hashable, list[Origins]]
) -> Iterator[tuple[Hashable, Origins, Fitted]]:
    for number in range(max(map(len, splits.values()))):
        folds = {name: own[number] for name, own in splits.items() if number < len(own)}
        pasts = {name: _past(contender.histories[name], fold[0]) for name, fold in folds.items()}
        for name, fitted in contender.fit(pasts).items():
            if isinstance(fitted, str):
                raise ValueError(fitted if len(splits) == 1 else f"{name!r}: {fitted}")
            yield name, folds[name], fitted


def _past(history: History, origin: int) -> History:
    with quietly():  # the wild cells are named once, for the whole series
        return cleaned(history.until(origin))[0]


def _from_origins(
    forecast: Callable[..., np.ndarray], history: History, origins: Origins, *settings: float
) -> np.ndarray:
    """Forecasts, each from the past as it could be cleaned at its origin."""
    if history.past_only:
        history = dataclasses.replace(history, past_only=_past(history, origins[0]).past_only)
    parts = [forecast(known, run, *settings) for known, run in cleaned_at_origins(history, origins)]
    return np.concatenate(parts, axis=-2)


class _Baselines(NamedTuple):
    forecasts: Mapping[str, Forecasts]
    season: int
    scales: np.ndarray


def _baselines(
    history: History, fold: Origins, steps: int, lags: int, seasons: tuple[int, ...]
) -> _Baselines:
    past = _past(history, fold[0])
    periods = calendar_seasons(history.timeline)
    dated = next((period for period in periods or () if period < len(past.values)), 1)
    if seasons:
        season = max(seasons)
    else:
        season = next(iter(likely_seasons(past.values)), 1) if periods is None else dated
    lags = usable_lags(lags, past)
    plain = Hybrid.fit_linear(Structure(lags, exogenous=history.exogenous.shape[1]), past, lags)
    linear = Combination((plain,), np.ones((1, 1)), len(past.values))

    def forecast(known: History, run: Origins) -> np.ndarray:
        naive = (LastSeason(period).forecast(known, run, steps) for period in (season, 1))
        return np.array([linear.forecast_across_gap(known, run, steps), *naive])

    # The scale must be the same whichever forecaster found a season, so only dates set its lag.
    scale = pd.Series(past.values).diff(dated).abs().mean()
    forecasts = dict(zip(BASELINES, _from_origins(forecast, history, fold), strict=True))
    return _Baselines(forecasts, season, np.full(len(fold), scale if scale > 0 else np.nan))


def _origins(history: History, steps: int, start: Start) -> Origins:
    times = history.times()
    origins = history.origins(_position(start, times))
    if len(origins) == 0 or origins[0] + steps > len(times):
        raise ValueError(f"Fewer than {steps} steps of the series are left after start={start!r}.")
    if np.isfinite(history.values[: origins[0]]).sum() < MIN_VALUES:
        raise ValueError(f"Fewer than {MIN_VALUES} values come before start={start!r}.")
    return origins


def _position(start: Start, times: pd.Index) -> int:
    """The first origin, from a share of the series, a number of steps or a date."""
    if isinstance(start, numbers.Integral):
        if abs(int(start)) >= len(times):
            raise ValueError(f"start={start} counts steps, and the series has only {len(times)}.")
        return int(start) % len(times)
    if isinstance(start, float):
        check_rate("start", start, high=1, above=True)
        return round(start * len(times))
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError(f"The series has no dates, so start must be a number; got {start!r}.")
    return int(np.sum(times < start))
