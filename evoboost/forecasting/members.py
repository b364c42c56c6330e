"""Which members a series gets, under a forecaster's settings."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.forecasting.autoregression import Structure
from evoboost.forecasting.calendar import calendar_seasons
from evoboost.forecasting.combination import Member, forecasts_of
from evoboost.forecasting.differencing import choose_structure, wanders
from evoboost.forecasting.history import History
from evoboost.forecasting.hybrid import Hybrid
from evoboost.forecasting.naive import LastSeason
from evoboost.forecasting.nonlinearity import nonlinear_gain
from evoboost.forecasting.power import Power
from evoboost.forecasting.seasons import Season, candidate_seasons, seasons_to_smooth
from evoboost.forecasting.smoothing import Smoothing
from evoboost.forecasting.transformed import Transformed, best_power, transform_series
from evoboost.forecasting.weighing import LONG_SPAN

Builder = Callable[[int], Member]
"""Fits a member to the values before an origin."""

# On fewer values the linear part adds nothing to smoothing, or to the network that series share.
LEAST_FOR_LINEAR, LEAST_FOR_LINEAR_AMONG_MANY = 80, 400


class Plan(NamedTuple):
    """A forecaster's checked settings.

    Attributes:
        regressor: the network; None for the linear part alone.
        combines: whether smoothing takes part, and the network only where it promises a gain.
        is_alone: if not, the series is one of many, and its network is the one that they share.
        is_backtest: whether a series that ends later may give another's future away.
    """

    lags: int
    season: Season
    difference: bool | str
    horizon: int | None
    validation_fraction: float
    regressor: EvoBoostRegressor | None
    combines: bool
    is_alone: bool = True
    is_backtest: bool = False


class Lineup(NamedTuple):
    """How to fit each member, the periods that they may use, and the autoregression's structure."""

    builders: list[Builder]
    periods: tuple[int, ...]
    structure: Structure | None


def line_up(history: History, plan: Plan, cut: int) -> Lineup:
    """The members for a series whose values from `cut` on will judge them."""
    linear = None
    if _needs_linear(history, plan):
        linear = _Autoregressions(history, plan, _power(history.until(cut), plan))
    structure = linear.fitted(len(history.values)).linear.structure if linear else None
    periods = seasons_to_smooth(history, plan.season, structure.season if structure else 0)
    if linear and not plan.combines:
        has_own = plan.regressor is not None and plan.is_alone
        builder = functools.partial(linear.with_network, periods) if has_own else linear.alone
        return Lineup([builder], periods, structure)

    smoothing = functools.cache(lambda end: Smoothing.fit(history.until(end), periods))
    builders: list[Builder] = [smoothing]
    if len(periods) > 1 and history.exogenous.shape[1] == 0:
        builders.append(lambda end: LastSeason(periods[1]))
    if linear:
        builders.append(linear.alone)
        # The transform was chosen one step ahead. A long series can test it further ahead too.
        if linear.power.power < 1 and len(history.values) - cut >= LONG_SPAN:
            builders.append(_Autoregressions(history, plan, Power()).alone)
        if plan.is_alone and linear.network_would_lead(smoothing(cut), cut):
            builders.append(functools.partial(linear.with_network, periods))
    return Lineup(builders, periods, structure)


def usable_lags(lags: int, history: History) -> int:
    """At most a third of the values."""
    return max(min(lags, int(history.observed.sum()) // 3), 1)


class _Autoregressions:
    """The autoregression of a series under one transform, fitted once for each length."""

    def __init__(self, history: History, plan: Plan, power: Power) -> None:
        self.history, self.plan, self.power = history, plan, power
        self.transformed = transform_series(history, power)
        self.fitted = functools.cache(self._fit)

    def alone(self, end: int) -> Member:
        return self._as_member(self.fitted(end), end)

    def with_network(self, periods: tuple[int, ...], end: int) -> Member:
        linear, past = self.fitted(end), self.transformed.until(end)
        assert self.plan.regressor is not None
        structure = linear.linear.structure
        # The network cannot see the time, so it could not undo a line that was chosen by chance.
        if structure.trend > 1 and not wanders(past.values, structure.season):
            linear = Hybrid.fit_linear(dataclasses.replace(structure, trend=1), past, linear.lags)
        if len(periods) > 1:
            others = tuple(period for period in periods if period != structure.season)
            linear = dataclasses.replace(linear, other_seasons=others)
        return self._as_member(linear.corrected(self.plan.regressor, past, self.plan.horizon), end)

    def network_would_lead(self, rival: Member, cut: int) -> bool:
        """Whether a quick nonlinear fit promises to make this the best, one step ahead."""
        if (gain := nonlinear_gain(self.fitted(cut), self.transformed.until(cut))) == 0:
            return False
        history, origins = self.history, self.history.origins(cut)
        forecasts = forecasts_of([self.alone(cut), rival], history, origins, 1)
        squares = np.nansum((forecasts - history.ahead(origins, 1)) ** 2, axis=(1, 2))
        return bool((1 - gain) * squares[0] < squares.min())

    def _fit(self, end: int) -> Hybrid:
        past, plan = self.transformed.until(end), self.plan
        lags, seasons = usable_lags(plan.lags, past), candidate_seasons(past, plan.season)
        return Hybrid.fit_linear(choose_structure(past, lags, seasons, plan.difference), past, lags)

    def _as_member(self, model: Hybrid, end: int) -> Member:
        if self.power.power == 1:
            return model
        return Transformed.of(model, self.power, self.transformed.until(end))


def _power(history: History, plan: Plan) -> Power:
    if not plan.combines:
        return Power()
    season = max(seasons_to_smooth(history, plan.season, 0), default=0)
    return best_power(history, usable_lags(plan.lags, history), season)


def _needs_linear(history: History, plan: Plan) -> bool:
    """On a short series it only earns its time if it has a season to find or columns to read."""
    if not plan.combines or history.exogenous.shape[1] or plan.difference != "auto":
        return True
    least = LEAST_FOR_LINEAR if plan.is_alone else LEAST_FOR_LINEAR_AMONG_MANY
    must_look = plan.season == "auto" and calendar_seasons(history.timeline) is None
    return must_look or len(history.values) >= least
