"""The results of a backtest, with their scores and tests."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import special

from evoboost.core.checks import check_choice
from evoboost.forecasting.history import Forecasts

MODEL, LAST = "forecaster", "last value"
BASELINES: tuple[str, ...] = ("linear", "seasonal naive", LAST)


@dataclasses.dataclass(frozen=True, repr=False)
class Backtest:
    """What each method forecast from each origin, and what happened.

    `Forecaster.backtest` and `compare_forecasters` make it.

    Args:
        origins: the time of the first step of each forecast; for many series, the id too.
        actual: `[origins, steps]`; NaN where the value is missing, wild or past the end.
        forecasts: such an array for each forecaster, "linear", "seasonal naive" and "last value".
        season: the period of the seasonal-naive baseline in the last fold.
        scales: for each origin, the mean change over one calendar season, or else one step, in
            the values that its model was fitted to.
        bounds: each forecaster's lower and upper bounds.

    Returns:
        A record whose `summary` and `by_step` score the methods.

    Example:
        >>> result = eb.Forecaster(method="linear").backtest(y.cumsum(), steps=3)
        >>> result.actual.shape
        (60, 3)
    """

    origins: pd.Index
    actual: Forecasts
    forecasts: dict[str, Forecasts]
    season: int
    scales: Float[np.ndarray, " origins"]
    bounds: dict[str, list[Forecasts]]

    def summary(self) -> pd.DataFrame:
        """The scores over all origins and steps.

        Returns:
            A row for each method: RMSE, MAE, skill (1 - RMSE / the last value's), MASE (the mean
            error in units of `scales`) and, for a forecaster, the coverage of its intervals.

        Example:
            >>> result = eb.Forecaster(method="linear").backtest(y.cumsum(), steps=3)
            >>> float(result.summary().loc["last value", "skill"])
            0.0
        """
        errors = pd.DataFrame({name: error.ravel() for name, error in self._errors().items()})
        table = pd.DataFrame({"rmse": errors.pow(2).mean() ** 0.5, "mae": errors.abs().mean()})
        table["skill"] = 1 - table.rmse / table.rmse[LAST]
        table["mase"] = errors.abs().div(self.scales.repeat(self.actual.shape[1]), axis=0).mean()
        known = self.actual[is_known := ~np.isnan(self.actual)]
        covered = {
            name: np.mean((lower[is_known] <= known) & (known <= upper[is_known]))
            for name, (lower, upper) in self.bounds.items()
        }
        return table.assign(coverage=pd.Series(covered)).rename_axis("method")

    def tests(self, against: str | None = None) -> pd.DataFrame:
        """Diebold-Mariano tests of each method's scaled absolute error against one method's.

        Forecasts of several steps overlap, which the variance allows for, with the correction of
        Harvey, Leybourne and Newbold. With many series, each series' mean is one case.

        Args:
            against: a method's name; by default the first.

        Returns:
            For each other method, its mean `difference` from that one, the `statistic` and the
            two-sided `p`. A positive difference means larger errors.

        Example:
            >>> result = eb.Forecaster(method="linear").backtest(y, steps=1)
            >>> bool(result.tests().loc["last value", "p"] < 0.05)
            True
        """
        against = against or next(iter(self.forecasts))
        check_choice("against", against, tuple(self.forecasts))
        means = {name: pd.DataFrame(np.abs(e)).mean(axis=1) for name, e in self._errors().items()}
        losses, overlap = pd.DataFrame(means).div(self.scales, axis=0), self.actual.shape[1]
        if isinstance(self.origins, pd.MultiIndex):
            losses, overlap = pd.DataFrame(losses.groupby(self.origins.codes[0]).mean()), 1
        differences = losses.drop(columns=against).sub(losses[against], axis=0).dropna()
        rows = {name: diebold_mariano(own.to_numpy(), overlap) for name, own in differences.items()}
        return pd.DataFrame(rows, ["difference", "statistic", "p"]).T.rename_axis("method")

    def by_step(self, metric: str = "rmse") -> pd.DataFrame:
        """The scores at each horizon.

        Args:
            metric: "rmse", "mae" or "mase".

        Returns:
            That error, with a row for each step ahead and a column for each method.

        Example:
            >>> eb.Forecaster(method="linear").backtest(y.cumsum(), steps=3).by_step().shape
            (3, 4)
        """
        check_choice("metric", metric, ("rmse", "mae", "mase"))
        power, unit = 2 if metric == "rmse" else 1, self.scales[:, None] if metric == "mase" else 1
        means = {
            n: pd.DataFrame(np.abs(e / unit) ** power).mean() for n, e in self._errors().items()
        }
        steps = pd.RangeIndex(1, self.actual.shape[1] + 1, name="step")
        return pd.DataFrame(means).pow(1 / power).set_axis(steps)

    def __repr__(self) -> str:
        origins, steps = self.actual.shape
        return f"Backtest of {origins} origins, steps={steps}\n{self.summary()}"

    def _errors(self) -> dict[str, Forecasts]:
        return {name: forecast - self.actual for name, forecast in self.forecasts.items()}


def diebold_mariano(differences: Float[np.ndarray, " origins"], steps: int) -> tuple[float, ...]:
    """The mean difference of two losses, its statistic and p. Too few origins give NaN."""
    count = len(differences)
    if count <= steps or np.ptp(differences) == 0:
        return float(differences.sum() / max(count, 1)), np.nan, np.nan
    centred = differences - differences.mean()
    covariances = np.correlate(centred, centred, "full")[count - 1 :][:steps] / count
    # The plain sum can come out negative, so it is never taken as less than Bartlett's.
    windows = np.array([np.ones(steps), 1 - np.arange(steps) / steps])
    variance = np.max(2 * windows @ covariances - covariances[0]) / count
    correction = (count + 1 - 2 * steps + steps * (steps - 1) / count) / count
    statistic = differences.mean() * np.sqrt(correction / variance)
    return float(differences.mean()), statistic, 2 * special.stdtr(count - 1, -abs(statistic))
