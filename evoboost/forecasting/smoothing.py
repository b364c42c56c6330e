"""Five models of exponential smoothing, Theta among them, fitted and run side by side."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Float
from scipy.stats import qmc

from evoboost.forecasting.effects import Effects
from evoboost.forecasting.history import History, Origins, filled
from evoboost.forecasting.power import Power
from evoboost.forecasting.profiles import Lines, seasonal_profile
from evoboost.forecasting.smoothing_scans import Rates, States, follow, total_errors

NAMES = ("drift", "theta", "damped trend", "levelling", "reverting")
MODEL_POWERS = (0.5, 0.0, 1.0, 1.0, 0.0)  # of each model's transform, for a positive series
# In logarithms a trend is exponential growth. So in a forecast it fades by this share at each step,
# and by its own size too, which keeps it from multiplying the level by more than e.
FADING = 0.005
IS_DAMPED, LEVELS_OFF, REVERTS = (np.array(NAMES) == name for name in NAMES[2:])
CANDIDATES = 64
ROUNDING = 1e-12
INTERMITTENT = 0.3  # with this share of zeros, a slope would only say where the last sale fell
LEAST_LONG_RATE = 0.2
LEAST_RECENT, RECENT_CYCLES = 2000, 12  # older values are not read


@dataclasses.dataclass(frozen=True, eq=False)
class Smoothing:
    """The models' rates, and their states at one origin. Each array's last axis is the models.

    Attributes:
        rates: the mean of many candidates, weighted by their likelihood.
        states: at the origin `at`, counted from the series' very first value.
        followed: how many values the states have followed.
        periods: of the two seasons; 1 for none.
        powers: of each model's transform.
        effects: of the exogenous columns. The models follow what those leave.
    """

    rates: Rates
    states: States
    at: int
    followed: int
    periods: tuple[int, int]
    powers: tuple[Power, ...]
    effects: Effects | None

    names = NAMES

    @property
    def memory(self) -> int:
        """How many past rows a forecast reads: only those of slow effects."""
        return max(self.effects.lags) if self.effects else 0

    @staticmethod
    def fit(history: History, seasons: tuple[int, ...]) -> "Smoothing":
        """The models, with their states at the start of the values that they were fitted to."""
        short, long = (*seasons, 1, 1)[:2]
        effects = Effects.fit(history, short, long)
        values = _without(effects, history)
        first = max(len(values) - max(LEAST_RECENT, RECENT_CYCLES * long), 0)
        first += int(np.argmin(np.isnan(values[first:])))
        powers = tuple(Power.of(p if np.nanmin(values) > 0 else 1, values) for p in MODEL_POWERS)
        lines = np.array([power.forward(values[first:]) for power in powers])
        start = _first_states(np.array([filled(line) for line in lines]), short, long)
        if np.mean(history.values == 0) > INTERMITTENT:
            start = start._replace(trend=np.zeros(len(NAMES)))
        candidates = _candidates(*(bool(part.any()) for part in np.split(start.seasons, [short])))
        # Half of the damped model's first trend stays for good, as a drift.
        drift = start.trend * 0.5 * IS_DAMPED
        start = start._replace(trend=start.trend - drift)
        candidates = candidates._replace(drift=drift[:, None] + candidates.drift)
        errors = total_errors(lines.T, (short, long), start, candidates) + 1e-300
        # For Laplace errors of unknown size, the likelihood is their sum to the power of -n.
        odds = (errors.min(axis=1, keepdims=True) / errors) ** np.isfinite(lines[0]).sum()
        rates = Rates(*np.sum(np.array(candidates) * odds, axis=2) / odds.sum(axis=1))
        return Smoothing(rates, start, history.dropped + first, 0, (short, long), powers, effects)

    @property
    def seasons(self) -> tuple[int, ...]:
        """The periods in which some model has found a pattern."""
        parts = np.split(np.asarray(self.states.seasons), self.periods[:1])
        return tuple(p for p, part in zip(self.periods, parts, strict=True) if part.any())

    def forecast(
        self, history: History, origins: Origins, steps: int
    ) -> Float[np.ndarray, "models origins steps"]:
        """The next `steps` values from each origin. None may lie before the states'."""
        places, ahead = origins + history.dropped - self.at, np.arange(steps)
        (level, trend, excursion), seasons = self._paths(history, places.max())
        is_logarithm = [p.power == 0 for p in self.powers]
        fading = np.where(is_logarithm, 1 / (1 + FADING + np.abs(trend[0])), 1)
        trend_so_far = np.cumsum((self.rates.damping * fading) ** (ahead[:, None] + 1), axis=0)
        left = self.rates.persistence ** (ahead[:, None] + 1)
        lines = (
            level[places, None]
            + trend[places, None] * trend_so_far
            + excursion[places, None] * left
        )
        lines += self.rates.drift * (ahead[:, None] + 1)
        for period, path in zip(self.periods, seasons, strict=True):
            lines += path[places[:, None] + ahead % period]
        forecasts = np.array([p.inverse(lines[..., i]) for i, p in enumerate(self.powers)])
        if self.effects is None:
            return forecasts
        return forecasts + self.effects(history, origins[:, None] + ahead, origins[:, None])

    def advanced(self, history: History) -> "Smoothing":
        """With the states after the newest known value."""
        count = len(history.values) - history.final_gap + history.dropped - self.at
        paths, seasons = self._paths(history, count)
        level, trend, excursion = paths[:, count].copy()
        states = States(level, trend, excursion, np.vstack([path[count:] for path in seasons]))
        return dataclasses.replace(
            self, states=states, at=self.at + count, followed=self.followed + count
        )

    def responses(self, steps: int) -> Float[np.ndarray, "models steps"]:
        """How much of one error is left in the forecast after each number of steps, from 0."""
        rates, lag = self.rates, np.arange(1, steps)[:, None]
        left = rates.level + rates.trend * np.cumsum(rates.damping**lag, axis=0)
        left += (1 - rates.level) * rates.persistence**lag
        for period, rate in zip(self.periods, (rates.season, rates.long_season), strict=True):
            left += rate * (lag % period == 0)
        return np.vstack([np.ones(len(NAMES)), left]).T

    def _paths(self, history: History, count: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """The states now and after each of `count` more values; the seasons' a cycle ahead."""
        path = np.zeros((0, 5, len(NAMES)))
        if count:
            values = _without(self.effects, history)[self.at - history.dropped :][:count]
            lines = np.array([power.forward(values) for power in self.powers])
            path = follow(lines.T, self.followed, self.periods, self.states, self.rates)
        cycles = np.split(np.asarray(self.states.seasons), self.periods[:1])
        seasons = [np.vstack([cycle, path[:, 3 + i]]) for i, cycle in enumerate(cycles)]
        return np.vstack([np.array([self.states[:3]]), path[:, :3]]).swapaxes(0, 1), seasons


def _without(effects: Effects | None, history: History) -> Float[np.ndarray, " times"]:
    times = np.arange(len(history.values))
    return history.values if effects is None else history.values - effects(history, times)


def _first_states(lines: Lines, short: int, long: int) -> States:
    """The seasons of all the values, and the trend with which each model starts."""
    times, profiles, size = np.arange(lines.shape[1]), [], np.abs(lines).max(axis=1, keepdims=True)
    for period in (short, long):
        profile = seasonal_profile(lines, period)
        profiles.append(profile * (np.ptp(profile, axis=1, keepdims=True) > ROUNDING * size))
        lines = lines - profiles[-1][:, times % period]
    slopes, end = _slopes(lines), max(min(max(short, long), len(times)) // 2, 1)
    drift = np.mean(lines[0, -end:] - lines[0, :end]) / max(len(times) - end, 1)
    first_slope = _slopes(lines[:, : max(len(times) // 4, 2)])[3]
    trend = np.array([drift, slopes[1] / 2, slopes[2], first_slope, 0])
    return States(lines[:, 0] - trend, trend, np.zeros(len(lines)), np.hstack(profiles).T)


def _slopes(lines: Lines) -> Float[np.ndarray, " lines"]:
    times = np.arange(lines.shape[1]) - (lines.shape[1] - 1) / 2
    return lines @ times / max(times @ times, 0.5)


@functools.cache
def _candidates(has_season: bool, has_long_season: bool) -> Rates:
    """Sobol points, mapped to rates for each model. Their density is the prior.

    Squares and cubes crowd a rate near 0. A fast level leaves the seasons less to do.
    """
    u = qmc.Sobol(5, scramble=False).random(CANDIDATES).T + 0.5 / CANDIDATES
    is_damped, levels_off, reverts = IS_DAMPED[:, None], LEVELS_OFF[:, None], REVERTS[:, None]
    level = np.where(reverts, 0.3 * u[0] ** 3, np.minimum(0.02 + 1.08 * u[0], 1))
    season, long_season = np.maximum(u[[2, 4], None] - 0.3, 0) ** 2 * (1 - 0.8 * level)
    # The starting profile was fitted to all the values, so the likelihood alone would freeze it.
    long_season = long_season + reverts * LEAST_LONG_RATE
    return Rates(
        level=level,
        trend=level * (is_damped * 0.5 * u[1] ** 3 + levels_off * 0.8 * u[1]),
        season=season * has_season,
        long_season=long_season * has_long_season,
        damping=1 - is_damped * (0.01 + 0.25 * u[3] ** 2) - levels_off * (0.03 + 0.35 * u[3]),
        persistence=reverts * (1 - u[3] ** 2),
        drift=0 * level,
    )
