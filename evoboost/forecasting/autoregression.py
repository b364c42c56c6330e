"""The linear part of a forecast: differencing, lags, a trend, a season and exogenous columns."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int
from scipy import signal

from evoboost.forecasting.history import History, Origins, filled, windows

Matrix = Float[np.ndarray, "rows columns"]

TERMS = ("lags", "seasonal_lags", "trend", "waves", "exogenous")
EXACT = 1e-9


@dataclasses.dataclass(frozen=True)
class Structure:
    """How a series is differenced, and how many columns of each of `TERMS` explain the rest.

    Attributes:
        lags: the latest differenced values.
        seasonal_lags: the differenced values from one season ago and the step before that.
        trend: a constant, then a straight line.
        waves: the cosine and sine of each harmonic of the season.
        exogenous: the exogenous columns at the time forecast, then at each step before it.
        season: the period, or 0 for none.
        differences: the lags at which the series is differenced, such as `(1, 12)`.
    """

    lags: int
    seasonal_lags: int = 0
    trend: int = 1
    waves: int = 0
    exogenous: int = 0
    season: int = 0
    differences: tuple[int, ...] = ()

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        return sum(self.differences) + max([1, *self._lags()])

    def lag_filters(self) -> Float[np.ndarray, "lags_and_one memory_and_one"]:
        """Rows that turn values, newest first, into the differenced value and then its lags."""
        polynomial = np.ones(1)
        for lag in self.differences:
            polynomial = np.convolve(polynomial, np.r_[1, np.zeros(lag - 1), -1])
        spare = self.memory + 1 - len(polynomial)
        return np.array([np.pad(polynomial, (lag, spare - lag)) for lag in (0, *self._lags())])

    def known(
        self,
        history: History,
        times: Int[np.ndarray, "*shape"],
        origins: Int[np.ndarray, "*#shape"] | None = None,
    ) -> Float[np.ndarray, "*shape columns"]:
        """The columns that need no values: the trend, the waves and the exogenous ones."""
        elapsed = history.dropped + times[..., None]
        trend = elapsed ** np.arange(self.trend)
        wave = np.arange(self.waves)
        turns = elapsed * (wave // 2 + 1) % max(self.season, 1) / max(self.season, 1)
        waves = np.cos(2 * np.pi * turns - np.pi / 2 * (wave % 2))
        depth = self.exogenous // max(history.exogenous.shape[1], 1)
        origins = times if origins is None else origins
        exogenous = history.exogenous_at(times[..., None] - np.arange(depth), origins[..., None])
        return np.concatenate([trend, waves, exogenous.reshape(*times.shape, -1)], axis=-1)

    def design(self, history: History, origins: Origins) -> Matrix:
        """The differenced target, about the series' mean, followed by the columns of `TERMS`."""
        values = filled(history.values) - np.nanmean(history.values)
        lagged = windows(values, origins + 1, self.memory + 1) @ self.lag_filters().T
        return np.hstack([lagged, self.known(history, origins)])

    def _lags(self) -> list[int]:
        return [*range(1, self.lags + 1), *range(self.season, self.season + self.seasonal_lags)]


@dataclasses.dataclass(frozen=True, eq=False)
class Autoregression:
    """next value = `past` · the latest values + `known` · the known columns, about `centre`."""

    structure: Structure
    centre: float
    past: Float[np.ndarray, " memory"]
    known: Float[np.ndarray, " columns"]
    rows: int

    @staticmethod
    def fit(structure: Structure, history: History, origins: Origins) -> "Autoregression":
        """Least squares on the values at `origins`."""
        design, filters = structure.design(history, origins), structure.lag_filters()
        scale = column_scale(design[:, 1:])
        weights = np.linalg.lstsq(design[:, 1:] / scale, design[:, 0], rcond=1e-12)[0] / scale
        lagged, known = np.split(weights, [len(filters) - 1])
        past = (lagged @ filters[1:] - filters[0])[1:]
        centre = float(np.nanmean(history.values))
        return Autoregression(structure, centre, past, known, len(origins))

    def offsets(self, history: History, origins: Origins, steps: int) -> Matrix:
        """What the known columns add at each step from each origin."""
        times = origins[:, None] + np.arange(steps)
        if history.past_only:
            return np.array(
                [self.structure.known(history, row, row[:1]) @ self.known for row in times]
            )
        span = np.arange(times.min(), times.max() + 1)
        return (self.structure.known(history, span) @ self.known)[times - span[0]]

    def response(self, steps: int) -> Float[np.ndarray, " steps"]:
        """How much of one error is left in the forecast after each number of steps, from 0."""
        return np.asarray(signal.lfilter([1], np.r_[1, -self.past], signal.unit_impulse(steps)))

    @property
    def is_explosive(self) -> bool:
        """Whether errors grow exponentially, and not just as along a trend."""
        steps = 64 * max(self.structure.season, 4)
        sizes = np.abs(np.nan_to_num(self.response(steps), nan=np.inf))
        return not sizes[steps // 2 :].max() < 3 * sizes[: steps // 2].max()


def column_scale(design: Matrix) -> Float[np.ndarray, " columns"]:
    """The largest size in each column, by which to make least squares independent of units."""
    scale = np.abs(design).max(axis=0, initial=0)
    return np.where(scale > 0, scale, 1)


def rounding_error(history: History) -> float:
    """The size of error below which a fit counts as exact."""
    values = history.values
    return float(EXACT * np.nanstd(values) + 1e-14 * np.nanmax(np.abs(values)) + 1e-150)
