"""Several forecasters in one backtest."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from evoboost.core.checks import check_count, check_kind
from evoboost.forecasting.backtest import BASELINES, Backtest
from evoboost.forecasting.forecaster import Forecaster
from evoboost.forecasting.rolling import Start, run_backtest


def compare_forecasters(
    forecasters: Mapping[str, Forecaster],
    series: ArrayLike,
    steps: int = 1,
    *,
    exogenous: ArrayLike | None = None,
    start: Start = 0.7,
    folds: int = 3,
    coverage: float = 0.9,
) -> Backtest:
    """Backtest several forecasters from the same origins, beside three baselines.

    Args:
        forecasters: by name. They are left as they were, and need not be fitted.
        series: one series or a long table, as in `Forecaster.fit`.
        steps: how far ahead each forecast goes.
        exogenous: as in `Forecaster.fit`.
        start: the first origin: a share of the series, a number of steps (from the end if
            negative) or a date.
        folds: how often each is fitted afresh, each time to all that came before.
        coverage: of the intervals that are scored.

    Returns:
        A `Backtest`, whose `summary` has the scores and whose `tests` compare them.

    Example:
        >>> rivals = {"combined": eb.Forecaster(), "two lags": eb.Forecaster(2, "linear")}
        >>> eb.compare_forecasters(rivals, y.cumsum(), 3).summary().index.tolist()
        ['combined', 'two lags', 'linear', 'seasonal naive', 'last value']
    """
    check_kind("forecasters", forecasters, Mapping, '{"default": Forecaster()}')
    check_count("the number of forecasters", len(forecasters))
    for name, forecaster in forecasters.items():
        check_kind(repr(name), forecaster, Forecaster, "Forecaster()")
        if name in BASELINES:
            raise ValueError(f"{name!r} is the name of a baseline; give the forecaster another.")
    contenders = {n: f._contender(series, exogenous, steps) for n, f in forecasters.items()}
    return run_backtest(contenders, steps, start, folds, coverage)
