"""A forecaster's settings: their checks, and how series are read and fitted under them."""

import dataclasses
import functools
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from evoboost.core.checks import check_choice, check_count, check_rate
from evoboost.estimators.bars import progress_bar
from evoboost.estimators.blas import one_blas_thread
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.estimators.workers import CarriesRecipes
from evoboost.forecasting.fitting import Fitted, fit_series
from evoboost.forecasting.history import History
from evoboost.forecasting.long_table import Layout, for_each, report_failures, with_absent_numbers
from evoboost.forecasting.members import Plan
from evoboost.forecasting.reading import read_history
from evoboost.forecasting.rolling import Contender
from evoboost.forecasting.seasons import Season
from evoboost.loops.devices import on_devices
from evoboost.loops.progress import watch
from evoboost.recipes.registry import Method


@dataclasses.dataclass(eq=False, repr=False)
class Settings(CarriesRecipes):
    """The base of `Forecaster`, whose docstring explains each field."""

    lags: int = 12
    method: Method | EvoBoostRegressor = "auto"
    hidden: int | tuple[int, ...] | str | None = None
    _: dataclasses.KW_ONLY
    season: Season = "auto"
    difference: bool | str = "auto"
    strategy: str = "recursive"
    horizon: int | None = None
    past_only: Sequence[str] = ()
    holidays: str | None = None
    id_column: str = "unique_id"
    time_column: str = "ds"
    target_column: str = "y"
    validation_fraction: float = 0.2
    effort: int = 2
    devices: int | str | None = None
    random_state: int | np.random.RandomState | None = 0
    progress: bool = True

    def _read(
        self, series: ArrayLike, exogenous: ArrayLike | None
    ) -> tuple[Layout | None, dict[Hashable, History], dict[Hashable, str]]:
        """A table's layout, each series by its id, and why others could not be read."""
        past_only = [self.past_only] if isinstance(self.past_only, str) else list(self.past_only)
        layout = Layout.of(series, self.id_column, self.time_column, self.target_column, exogenous)
        if layout is None:
            return None, {None: read_history(series, exogenous, past_only, self.holidays)}, {}
        if layout.id is None and self.id_column != Settings.id_column:
            raise ValueError(f"The table lacks the column {self.id_column!r}.")
        layout = layout._replace(exogenous=tuple(dict.fromkeys([*layout.exogenous, *past_only])))
        rows = layout.split(series)

        def read(name: Hashable) -> History:
            return read_history(*with_absent_numbers(*rows[name]), past_only, self.holidays)

        return layout, *for_each(read, rows)

    def _fit_series(
        self, plan: Plan, histories: Mapping[Hashable, History]
    ) -> dict[Hashable, Fitted | str]:
        # One series needs no seed here, and a bar of its own would hide that of its network.
        is_table = len(histories) > 1
        seed = EvoBoostRegressor(random_state=self.random_state)._seed() if is_table else 0
        with (
            progress_bar("series", self.progress and is_table) as bar,
            watch(bar),
            one_blas_thread(),
            on_devices(self.devices),
        ):
            return fit_series(seed, histories, plan)

    def _contender(self, series: ArrayLike, exogenous: ArrayLike | None, steps: int) -> Contender:
        plan = self._plan()
        self._check_steps(steps)
        _, histories, failed = self._read(series, exogenous)
        report_failures(failed, len(histories))
        fit = functools.partial(self._fit_series, plan._replace(is_backtest=True))
        return Contender(fit, histories, self.lags)

    def _plan(self) -> Plan:
        """The settings, checked."""
        check_count("lags", self.lags)
        periods = self.season if isinstance(self.season, tuple | list) else (self.season,)
        if self.season not in ("auto", None):
            check_choice("number of seasons", len(periods), (1, 2))
            for period in periods:
                check_count('season, if not "auto" or None,', period, 2)
        check_choice("difference", self.difference, ("auto", True, False))
        check_choice("strategy", self.strategy, ("recursive", "direct"))
        if self.strategy == "direct":
            check_count("horizon, with the direct strategy,", self.horizon)
        elif self.horizon is not None:
            raise ValueError('horizon goes with strategy="direct"; a recursion has no limit.')
        check_rate("validation_fraction", self.validation_fraction, high=0.5, above=True)
        regressor = None if self.method == "linear" else self._regressor()
        if regressor is not None:
            regressor._settings()
        settings = self.lags, self.season, self.difference, self.horizon, self.validation_fraction
        return Plan(*settings, regressor, combines=self.method == "auto")

    def _regressor(self) -> EvoBoostRegressor:
        if isinstance(self.method, EvoBoostRegressor):
            return self.method
        shared = ("method", "hidden", "effort", "random_state", "progress")
        return EvoBoostRegressor(**{name: getattr(self, name) for name in shared})

    def _check_steps(self, steps: int) -> None:
        check_count("steps", steps)
        if self.horizon is not None and steps > self.horizon:
            raise ValueError(f"steps is {steps}, but the direct horizon is only {self.horizon}.")
