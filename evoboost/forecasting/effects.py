"""What the exogenous columns add to a series, for members that cannot read them."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from evoboost.forecasting.history import History, Origins
from evoboost.training.ridge import fit_ridge

BENDS = (0.15, 0.5, 0.85)  # the quantiles at which a column's effect may bend
ROWS_FOR_BENDS = 200
LEAST_GAIN = 4  # in units of one row's squared error; chance gains less


@dataclasses.dataclass(frozen=True, eq=False)
class Effects:
    """A line for each column and each of `lags`. On a long series it bends at the `knots`."""

    knots: Float[np.ndarray, "knots columns"]
    lags: tuple[int, ...]
    slopes: Float[np.ndarray, " terms"]
    mean: float

    @staticmethod
    def fit(history: History, short: int, long: int) -> "Effects | None":
        """From the changes over the longer season, in which no trend or season is left."""
        times, lag = np.arange(len(history.values)), max(short, long)
        changes = history.values[lag:] - history.values[:-lag]
        known = ~np.isnan(changes)
        if history.exogenous.shape[1] == 0 or known.sum() < 2 * LEAST_GAIN:
            return None
        x = history.exogenous_at(times)
        knots = np.quantile(x, BENDS, axis=0) if len(x) >= ROWS_FOR_BENDS else x[:0]
        # Within a day, an effect such as the weather's takes hours to build up.
        lags = (0, short // 12, short // 4, short // 2, short) if short >= 24 and long > 1 else (0,)
        terms = _terms(history, times, times, knots, lags)
        moves, changes = (terms[lag:] - terms[:-lag])[known], changes[known]
        scale = np.where(moves.std(axis=0) > 0, moves.std(axis=0), np.inf)
        if np.isinf(scale).all():
            return None
        ridge = fit_ridge(moves / scale, changes[:, None], np.ones(len(moves)), times[: len(moves)])
        left = np.mean((changes - ridge.held_out[:, 0]) ** 2)
        if left * (1 + LEAST_GAIN / len(moves)) >= changes.var():
            return None
        slopes = ridge.slopes[0] / scale
        return Effects(knots, lags, slopes, float(np.mean(terms @ slopes)))

    def __call__(
        self, history: History, times: Int[np.ndarray, "*shape"], origins: Origins | None = None
    ) -> Float[np.ndarray, "*shape"]:
        origins = times if origins is None else origins
        return _terms(history, times, origins, self.knots, self.lags) @ self.slopes - self.mean


def _terms(
    history: History,
    times: np.ndarray,
    origins: np.ndarray,
    knots: np.ndarray,
    lags: tuple[int, ...],
) -> Float[np.ndarray, "*shape terms"]:
    x = history.exogenous_at(times[..., None] - np.array(lags), origins[..., None])
    hinges = (np.maximum(x - knot, 0) for knot in knots)
    return np.concatenate([x, *hinges], axis=-1).reshape(*times.shape, -1)
