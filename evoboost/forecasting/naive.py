"""The seasonal-naive forecast, as a member of a combination and as a baseline."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Float

from evoboost.forecasting.history import Forecasts, History, Origins


@dataclasses.dataclass(frozen=True, eq=False)
class LastSeason:
    """Repeats the newest season. With a period of 1, that is the last value."""

    period: int

    names = ("last season",)

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        return self.period

    def forecast(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """The latest value known at the same phase of the season, or else the latest of all."""
        values = pd.Series(history.values)
        latest = values.groupby(np.arange(len(values)) % self.period).ffill().to_numpy()
        times = origins[:, None] - self.period + np.arange(steps) % self.period
        same_phase, newest = latest.take(times, mode="clip"), values.ffill().to_numpy()
        return np.where(np.isnan(same_phase), newest[origins - 1, None], same_phase)

    def advanced(self, history: History) -> "LastSeason":
        """Itself, since it has no state but the latest values."""
        return self

    def responses(self, steps: int) -> Float[np.ndarray, "1 steps"]:
        """An error comes back whole in each season."""
        return 1.0 * (np.arange(steps) % self.period == 0)[None]
