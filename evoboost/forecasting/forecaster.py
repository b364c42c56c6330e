"""The forecaster."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from evoboost.core.checks import check_count, check_rate
from evoboost.forecasting.attributes import after_fit, after_update
from evoboost.forecasting.backtest import MODEL, Backtest
from evoboost.forecasting.cleaning import Cells, cleaned, with_clean_future
from evoboost.forecasting.combination import Combination
from evoboost.forecasting.fitting import Fitted, bounds_around
from evoboost.forecasting.history import History
from evoboost.forecasting.intervals import Spread
from evoboost.forecasting.long_table import Layout, for_each, report_failures
from evoboost.forecasting.reading import with_future, with_later_values
from evoboost.forecasting.rolling import Start, run_backtest
from evoboost.forecasting.settings import Settings
from evoboost.forecasting.updates import Usual
from evoboost.forecasting.weighing import KNOT_RATIO


class Forecaster(Settings):
    """Forecasts one series or a long table of many, from their past and from other columns.

    By default it combines exponential smoothing, Theta, a linear autoregression and a network,
    weighted by their errors at rolling origins.

    Args:
        lags: the most past values that the autoregression and its network read.
        method: "auto" for the combination, or "linear" for the autoregression alone. A recipe's
            name, a trainer, a list of those or an `EvoBoostRegressor` is the autoregression with
            that network to learn what it leaves.
        hidden: the units in each hidden layer of a recipe's network; by default its own choice.
        season: a period in steps, a pair of them, None, or "auto" to go by the dates and values.
        difference: whether the autoregression models changes, or "auto" to decide.
        strategy: "recursive" feeds a network's forecasts back; "direct" fits one for each step.
        horizon: the number of steps that the direct strategy is fitted for.
        past_only: the names of exogenous columns that are known only up to now.
        holidays: a region, such as "US" or "DE-BY", whose public holidays may have an effect.
        id_column: in a long table, the column that tells the series apart.
        time_column: its column of dates or step numbers.
        target_column: its column of values.
        validation_fraction: the last share of the series, on which weights and intervals are
            measured before the model is fitted again to all of it.
        effort: 1, 2 or 3, how much work a network of "auto" gets.
        devices: a count or "all": the devices that share the series of a table.
        random_state: the seed.
        progress: show a bar during a long fit.

    Attributes:
        season_: the main period in use, or None.
        seasons_: all the periods in use.
        differences_: the lags at which the autoregression differences, such as `(1, 12)`.
        weights_: each member's weight at 1, 4, 16 and more steps ahead.
        wild_times_: the times at which a code such as -999 or a gross error was read as missing.
        history_: the series on an even timeline. After saving or pickling, only its end.
        model_: the members and their weights.
        spread_: the sizes and quantiles of its errors, which the intervals rest on.
        held_out_errors_: `[origins, steps]`, the errors on the end of the series. They are not
            saved or pickled.
        series_: after a fit to a table, a forecaster with the attributes above for each id.
        failed_: the ids that were left out, each with the reason.

    Returns:
        An estimator to `fit` or `backtest`.

    Example:
        >>> sales = 100 + np.arange(60) + np.tile([5, -1, -7, 3], 15)
        >>> forecaster = eb.Forecaster(lags=4).fit(sales)
        >>> forecaster.predict(4).round()
        array([165., 160., 155., 166.])
    """

    history_: History
    model_: Combination
    spread_: Spread
    seasons_: tuple[int, ...]
    series_: dict[Hashable, "Forecaster"]
    _usual: Usual | None  # None from a file of format 1
    _doubted: tuple[float, ...]  # the newest values as they were given, if they are read as missing
    _wild_positions: tuple[int, ...]
    _layout: Layout | None = None  # set by a fit to a table

    def fit(self, series: ArrayLike, exogenous: ArrayLike | None = None) -> Self:
        """Choose the model and fit it.

        Absent dates and NaN are missing values. So are codes such as -999 and gross errors, which
        a `DataWarning` names. A series of a table that cannot be fitted is named and left out.

        Args:
            series: a list, an array or a pandas Series, whose dates put it in order. Or a table
                with the columns `ds`, `y` and, for many series, `unique_id`.
            exogenous: numbers or categories, with a row for each value. With a table, a list of
                its columns; the others are not read.

        Returns:
            The forecaster itself.

        Example:
            >>> eb.Forecaster(method="linear").fit(y + np.tile([9, 0, 3, 5], 50)).season_
            4
        """
        plan = self._plan()
        layout, histories, failed = self._read(series, exogenous)
        clean, reasons = for_each(lambda name: _cleaned(histories, name, layout), histories)
        fits = self._fit_series(plan, {name: history for name, (history, _) in clean.items()})
        failed |= reasons | {name: fit for name, fit in fits.items() if isinstance(fit, str)}
        states = {
            name: after_fit(fit, histories[name], *clean[name])
            for name, fit in fits.items()
            if isinstance(fit, Fitted)
        }
        report_failures(failed, len(states))
        settings = {name: getattr(self, name) for name in self._get_param_names()}
        if layout is None:
            self.__dict__ = settings | states[None]
            return self
        each = {name: self._with_attributes(settings | state) for name, state in states.items()}
        self.__dict__ = settings
        self.series_, self.failed_, self._layout = each, failed, layout
        return self

    def update(self, series: ArrayLike, exogenous: ArrayLike | None = None) -> Self:
        """Take in new observations, and forecast from them with the model as it was fitted.

        Args:
            series: the values that follow, with later dates or as a plain list. After a fit to a
                table, later rows of any of its series.
            exogenous: their rows, if the forecaster was fitted to a series with any.

        Returns:
            The forecaster itself.

        Example:
            >>> eb.Forecaster().fit(np.arange(30)).update([30, 31]).predict(2).round()
            array([32., 33.])
        """
        check_is_fitted(self)
        if self._layout is None:
            vars(self).update(self._updated(series, exogenous, has_times=False))
            return self
        rows = self._layout.split(series)
        states, reasons = for_each(
            lambda name: self._one(name)._updated(*rows[name], has_times=True), rows
        )
        report_failures(reasons, len(states))
        newer = {
            name: self._with_attributes(vars(self._one(name)) | own) for name, own in states.items()
        }
        self.series_ = self.series_ | newer
        return self

    def predict(self, steps: int = 1, exogenous: ArrayLike | None = None) -> Any:
        """Forecast what follows the series.

        Args:
            steps: how many values to forecast.
            exogenous: the rows for those steps of the columns that are known in advance. After a
                fit to a table, a table of those with the ids and times.

        Returns:
            An array of the next `steps` values. After a fit to a table, a table with the ids, the
            times and `forecast`.

        Example:
            >>> eb.Forecaster(method="linear").fit(np.arange(30)).predict(3).round()
            array([30., 31., 32.])
        """
        check_is_fitted(self)
        self._check_steps(steps)
        if self._layout is not None:
            return self._table(self._layout, steps, exogenous)
        return self._columns(steps, exogenous)["forecast"]

    def predict_interval(
        self, steps: int = 1, coverage: float = 0.9, exogenous: ArrayLike | None = None
    ) -> Any:
        """Bounds on each of the next values. They may lie further out on one side.

        Args:
            steps: how many values to forecast.
            coverage: about how often the value at a step lies between its bounds.
            exogenous: as in `predict`.

        Returns:
            `(lower, upper)`, each with `steps` values. After a fit to a table, the table of
            `predict` with the further columns `lower` and `upper`.

        Example:
            >>> lower, upper = eb.Forecaster(method="linear").fit(y).predict_interval(3, 0.8)
            >>> bool(np.all((lower < y.mean()) & (y.mean() < upper)))
            True
        """
        check_is_fitted(self)
        self._check_steps(steps)
        check_rate("coverage", coverage, high=0.9999, above=True)
        if self._layout is not None:
            return self._table(self._layout, steps, exogenous, coverage)
        columns = self._columns(steps, exogenous, coverage)
        return columns["lower"], columns["upper"]

    def future_index(self, steps: int) -> pd.Index:
        """The times that `predict` forecasts.

        Args:
            steps: how many.

        Returns:
            Dates if the series had dates, and otherwise numbers that continue its index.

        Example:
            >>> eb.Forecaster(method="linear").fit(np.arange(30)).future_index(3).tolist()
            [30, 31, 32]
        """
        check_count("steps", steps)
        return self._only().history_.times(steps)[-steps:]

    def backtest(
        self,
        series: ArrayLike,
        steps: int = 1,
        *,
        exogenous: ArrayLike | None = None,
        start: Start = 0.7,
        folds: int = 3,
        coverage: float = 0.9,
    ) -> Backtest:
        """Forecast `steps` ahead from every origin after `start`, beside three baselines.

        The forecaster itself is left as it was, and need not be fitted.

        Args:
            series: as in `fit`.
            steps: how far ahead each forecast goes.
            exogenous: as in `fit`. Their true values are taken as known, but for `past_only`.
            start: the first origin: a share of the series, a number of steps (from the end if
                negative) or a date.
            folds: how often the model is fitted afresh, each time to all that came before.
            coverage: of the intervals that are scored.

        Returns:
            A `Backtest`, with every forecast and the scores.

        Example:
            >>> result = eb.Forecaster(method="linear").backtest(y.cumsum(), steps=3)
            >>> result.summary().index.tolist()
            ['forecaster', 'linear', 'seasonal naive', 'last value']
        """
        contender = self._contender(series, exogenous, steps)
        return run_backtest({MODEL: contender}, steps, start, folds, coverage)

    @property
    def season_(self) -> int | None:
        """The main period in use, or None."""
        return next(iter(self._only().seasons_), None)

    @property
    def weights_(self) -> pd.DataFrame:
        """Each member's weight, with a column for each step ahead at which it was set."""
        model = self._only().model_
        steps = pd.Index(KNOT_RATIO ** np.arange(model.weights.shape[1]), name="step")
        return pd.DataFrame(model.weights, model.names, steps)

    @property
    def wild_times_(self) -> pd.Index:
        """The times at which a cell of the series or an exogenous column was read as missing."""
        one = self._only()
        return one.history_.timeline.index(one.history_.end).take(one._wild_positions)

    def __getstate__(self) -> dict[str, object]:
        """What a pickle or a copy holds: no more of the series than a forecast reads."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["history_"] = self.history_.tail(self.model_.memory)
            state.pop("held_out_errors_", None)
        return state

    def _for_saving(self) -> "Forecaster":
        return self._with_attributes(self.__getstate__()) if "model_" in vars(self) else self

    def _with_attributes(self, state: dict[str, object]) -> "Forecaster":
        other = object.__new__(type(self))
        other.__dict__ = state
        return other

    def _one(self, name: Hashable) -> "Forecaster":
        if name not in self.series_:
            raise ValueError("It is not among the series that were fitted.")
        return self.series_[name]

    def _only(self) -> "Forecaster":
        """The forecaster of the one series that was fitted."""
        check_is_fitted(self)
        if self._layout is None:
            return self
        if len(self.series_) > 1:
            raise NotFittedError(
                "This forecaster has many series. Ask one, as forecaster.series_[id]."
            )
        return next(iter(self.series_.values()))

    def _table(
        self, layout: Layout, steps: int, exogenous: ArrayLike | None, coverage: float | None = None
    ) -> pd.DataFrame:
        """The `_columns` of every series, as a long table."""
        rows = {} if exogenous is None else layout.split_future(exogenous)

        def forecast(name: Hashable) -> tuple[pd.Index, dict[str, np.ndarray]]:
            one = self.series_[name]
            times = one.history_.times(steps)[-steps:]
            known = rows[name].reindex(times) if name in rows else None
            return times, one._columns(steps, known, coverage)

        parts, reasons = for_each(forecast, self.series_)
        report_failures(reasons, len(parts))
        return layout.join(parts)

    def _columns(
        self, steps: int, exogenous: ArrayLike | None, coverage: float | None = None
    ) -> dict[str, np.ndarray]:
        """One series' `forecast` and, given a coverage, its `lower` and `upper` bounds."""
        past = self.history_.tail(self.model_.memory)
        history, end = with_future(past, steps, exogenous), len(past.values)
        if self._usual is not None:
            history = with_clean_future(history, end, self._usual.exogenous_ranges)
        forecasts = self.model_.forecast_across_gap(history, np.array([end]), steps)
        if not np.isfinite(forecasts).all():
            step = np.argmin(np.isfinite(forecasts)) + 1
            raise FloatingPointError(f"The forecast grows without bound by step {step}.")
        if coverage is None:
            return {"forecast": forecasts[0]}
        lower, upper = bounds_around(forecasts, self.model_, self.spread_, past.final_gap, coverage)
        return {"forecast": forecasts[0], "lower": lower[0], "upper": upper[0]}

    def _updated(
        self, series: ArrayLike, exogenous: ArrayLike | None, *, has_times: bool
    ) -> dict[str, object]:
        given = with_later_values(self.history_, series, exogenous, has_times=has_times)
        return after_update(vars(self), given)


def _cleaned(
    histories: dict[Hashable, History], name: Hashable, layout: Layout | None
) -> tuple[History, Cells]:
    if np.isnan(histories[name].values[-1]):
        raise ValueError(
            "The newest value of the series is missing, so it is unclear where the forecast "
            "should start. Drop the missing values at the end."
        )
    return cleaned(histories[name], name=name if layout and layout.id else None)
