"""A forecast with its interval, and a backtest's errors by step."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from evoboost.core.checks import check_count
from evoboost.forecasting.backtest import Backtest
from evoboost.forecasting.forecaster import Forecaster
from evoboost.plots.style import (
    BLUE,
    GREY,
    RED,
    figure_of,
    legend,
    legend_beside,
    line_style,
    panels,
    plain,
)


def forecast(
    forecaster: Forecaster,
    steps: int,
    *,
    coverage: float = 0.9,
    exogenous: ArrayLike | None = None,
    actual: ArrayLike | None = None,
    history: int | None = None,
    times: ArrayLike | None = None,
    name: str | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The end of the series, its forecast and the interval around that.

    Args:
        forecaster: one that was fitted to a single series, or one of another's `series_`.
        steps: how far to forecast.
        coverage: of the interval.
        exogenous: their future rows, if the forecaster needs them.
        actual: what happened in those steps, to draw beside the forecast.
        history: how many past values to show; by default three times `steps`, and at least 60.
            A forecaster that was saved or pickled has only the last few.
        times: a time for each past value and each step, in place of the forecaster's own.
        name: the label of the vertical axis; by default the name of the series.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The figure.

    Example:
        >>> forecaster = eb.Forecaster(method="linear").fit(y.cumsum())
        >>> eb.plots.forecast(forecaster, 12).savefig("forecast.png")
    """
    forecaster = forecaster._only()
    predicted = forecaster.predict(steps, exogenous)
    lower, upper = forecaster.predict_interval(steps, coverage, exogenous)
    history = max(3 * steps, 60) if history is None else history
    check_count("history", history)
    values = forecaster.history_.values
    count, history = forecaster.history_.end, min(history, len(values))
    if times is None:
        times = forecaster.history_.times(steps)
    elif len(times := pd.Index(times)) != count + steps:
        raise ValueError(f"times must have {count} + {steps} entries, got {len(times)}.")
    past, future = times[:-steps][-history:], times[-steps - 1 :]

    def joined(following: ArrayLike) -> np.ndarray:
        return np.append(values[-1], np.asarray(following, float))

    with panels(ax, title, (6.4, 3.0)) as (ax,):
        entries: dict[str, Artist] = {}
        (entries["Observed"],) = ax.plot(past, values[-history:], color=GREY, linewidth=1)
        (entries["Forecast"],) = ax.plot(future, joined(predicted), color=BLUE, zorder=3)
        entries[f"{100 * coverage:g}% interval"] = ax.fill_between(
            future, joined(lower), joined(upper), color=BLUE, alpha=0.18, linewidth=0
        )
        if actual is not None:
            shown = joined(actual)[: steps + 1]
            (entries["Actual"],) = ax.plot(future[: len(shown)], shown, "--", color=RED, lw=1)
        ax.set_ylabel(plain(name or forecaster.history_.label or "Value"))
        _time_axis(ax, times)
        ax.margins(x=0.01, y=0.16)
        legend(ax, entries, loc="upper left", ncols=len(entries), borderaxespad=0.1)
    return figure_of(ax)


def backtest(
    result: Backtest, *, metric: str = "rmse", title: str | None = None, ax: Axes | None = None
) -> Figure:
    """The error at each step ahead, of each forecaster and baseline.

    Args:
        result: what `Forecaster.backtest` or `compare_forecasters` returned.
        metric: "rmse", "mae", or "mase", which suits series of unlike sizes.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The figure.

    Example:
        >>> result = eb.Forecaster(method="linear").backtest(y.cumsum(), steps=6)
        >>> eb.plots.backtest(result).savefig("backtest.png")
    """
    table = result.by_step(metric)
    is_new = ax is None
    with panels(ax, title) as (ax,):
        marker = "o" if len(table) <= 24 else ""
        lines = {}
        for number, (name, errors) in enumerate(table.items()):
            label = str(name)[:1].upper() + str(name)[1:]
            (lines[label],) = ax.plot(errors, marker=marker, **line_style(number))
        legend_beside([ax], lines, is_new)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        ax.set(xlabel="Steps ahead", ylabel=metric.upper(), ylim=(0, None))
        ax.grid(True)
    return figure_of(ax)


def _time_axis(ax: Axes, times: pd.Index) -> None:
    if isinstance(times, pd.DatetimeIndex):
        locator = dates.AutoDateLocator(tz=times.tz)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=times.tz))
    else:
        ax.set_xlabel("Time")
    ax.grid(True, axis="y")
