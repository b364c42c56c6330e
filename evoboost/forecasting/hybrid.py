"""A linear autoregression, and regressors that learn what it leaves unexplained.

The linear part carries trends and seasons beyond the training range, where a network cannot go.
"""

import dataclasses
from typing import cast

import numpy as np
from jaxtyping import Float, Int
from sklearn.base import clone

from evoboost.core.checks import quietly
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.forecasting.autoregression import (
    Autoregression,
    Matrix,
    Structure,
    rounding_error,
)
from evoboost.forecasting.history import Forecasts, History, Origins, filled, windows
from evoboost.forecasting.recursion import Correction, roll_forward

LEAST_NETWORK_ROWS = 8
NEARLY_EXACT = 0.01  # of the changes' size; an explosive fit with smaller errors is believed


@dataclasses.dataclass(frozen=True, eq=False)
class Hybrid:
    """An autoregression, with or without regressors for its errors.

    Attributes:
        linear: the autoregression.
        lags: how many past values the regressors read.
        regressors: one that is applied recursively or, if `direct`, one for each step.
            There are none where the linear part is exact.
        bounds: the lowest and the highest of each input in training. Inputs are held between them.
        direct: whether each step has its own regressor.
        other_seasons: periods whose phases the regressors read besides the linear part's.
    """

    linear: Autoregression
    lags: int
    regressors: tuple[EvoBoostRegressor, ...] = ()
    bounds: Float[np.ndarray, "2 inputs"] | None = None
    direct: bool = False
    other_seasons: tuple[int, ...] = ()

    @staticmethod
    def fit_linear(structure: Structure, history: History, lags: int) -> "Hybrid":
        """The linear part alone. A fit that would grow exponentially gives way to a drift."""
        origins = history.training_origins(structure.memory, lags)
        if len(origins) == 0:  # no two known values are neighbours
            origins = np.flatnonzero(history.observed)
        model = Hybrid(Autoregression.fit(structure, history, origins), lags)
        if structure.lags + structure.seasonal_lags and model.linear.is_explosive:
            changes = np.nanmean(np.abs(np.diff(history.values)))
            if np.nanmean(np.abs(model.errors(history, origins, 1))) > NEARLY_EXACT * changes:
                tame = {"lags": 0, "seasonal_lags": 0, "trend": 1, "differences": (1,)}
                return Hybrid.fit_linear(dataclasses.replace(structure, **tame), history, lags)
        return model

    def corrected(
        self, regressor: EvoBoostRegressor, history: History, horizon: int | None
    ) -> "Hybrid":
        """With copies of `regressor` fitted to the errors: one, or one for each direct step."""
        origins = history.training_origins(self.memory, self.lags)
        if len(origins) < LEAST_NETWORK_ROWS:
            return self
        errors = self.errors(history, origins, horizon or 1)
        if np.nanmax(np.abs(errors)) < 10 * rounding_error(history):
            return self
        regressors = []
        for step, error in enumerate(errors.T):
            if np.count_nonzero(known := ~np.isnan(error)) < LEAST_NETWORK_ROWS:
                break
            x = self.inputs(history, origins[known], step)
            # The errors are centred, or the regressor would add a drift that BIC has rejected.
            regressors.append(fitted_copy(regressor, x, error[known] - error[known].mean()))
        x = self.inputs(history, origins, 0)
        bounds, direct = np.array([x.min(axis=0), x.max(axis=0)]), horizon is not None
        return dataclasses.replace(self, regressors=tuple(regressors), bounds=bounds, direct=direct)

    @property
    def names(self) -> tuple[str]:
        """What its forecast is called in a combination."""
        return ("network" if self.regressors else "linear",)

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        return max(self.linear.structure.memory, self._input_structure.memory)

    def forecast(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """The next `steps` values from each origin."""
        recurs = bool(self.regressors) and not self.direct
        times = origins[:, None] + np.arange(steps)
        known = np.zeros((*times.shape, 0))
        if recurs:
            known = self._known(history, times, origins[:, None])
        forecasts = self.linear.centre + roll_forward(
            np.pad(self.linear.past, (0, self.memory - len(self.linear.past))),
            self._correction() if recurs else None,
            self._windows(history, origins),
            self.linear.offsets(history, origins, steps),
            known,
        )
        if self.direct and self.bounds is not None:
            for step, regressor in enumerate(self.regressors[:steps]):
                inputs = np.clip(self.inputs(history, origins, step), *self.bounds)
                with quietly():
                    forecasts[:, step] += regressor.predict(inputs)
        return forecasts

    def errors(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """What happened less what was forecast."""
        return history.ahead(origins, steps) - self.forecast(history, origins, steps)

    def inputs(self, history: History, origins: Origins, step: int) -> Matrix:
        """What a regressor reads for one step from each origin."""
        lagged = self._windows(history, origins) @ self._lag_filters().T
        return np.hstack([lagged, self._known(history, origins + step, origins)])

    def advanced(self, history: History) -> "Hybrid":
        """Itself, since it has no state but the latest values."""
        return self

    def responses(self, steps: int) -> Float[np.ndarray, "1 steps"]:
        """The linear part's response to one error."""
        return self.linear.response(steps)[None]

    @property
    def _input_structure(self) -> Structure:
        """What the regressors read: changes where the level moves, and otherwise levels."""
        structure = self.linear.structure
        moves = structure.differences or structure.trend > 1
        return Structure(self.lags, trend=0, differences=(1,) if moves else ())

    def _lag_filters(self) -> Matrix:
        filters = self._input_structure.lag_filters()[1:, 1:]
        return np.pad(filters, [(0, 0), (0, self.memory - filters.shape[1])])

    def _windows(self, history: History, origins: Origins) -> Matrix:
        return windows(filled(history.values), origins, self.memory) - self.linear.centre

    def _known(
        self,
        history: History,
        times: Int[np.ndarray, "*shape"],
        origins: Int[np.ndarray, "*#shape"],
    ) -> Float[np.ndarray, "*shape columns"]:
        """The phase of each season, as a cosine and a sine, and the exogenous columns."""

        def phase(season: int, columns: int = 0) -> np.ndarray:
            waves = min(2, max(season - 1, 0))
            terms = Structure(0, trend=0, waves=waves, exogenous=columns, season=season)
            return terms.known(history, times, origins)

        first = phase(self.linear.structure.season, history.exogenous.shape[1])
        return np.concatenate([first, *map(phase, self.other_seasons)], axis=-1)

    def _correction(self) -> Correction:
        assert self.bounds is not None
        (regressor,), (low, high) = self.regressors, self.bounds
        return Correction(self._lag_filters(), low[:, None], high[:, None], regressor.as_function())


def fitted_copy(regressor: EvoBoostRegressor, *arrays: np.ndarray) -> EvoBoostRegressor:
    """Fitted without warnings, which would name rows of lags that the user never sees."""
    with quietly():
        return cast(EvoBoostRegressor, clone(regressor)).fit(*arrays)
