"""A weighted mean of forecasts, with weights that vary with the step ahead."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Float

from evoboost.forecasting.clock import by_local_clock, on_local_clock
from evoboost.forecasting.history import Forecasts, History, Origins
from evoboost.forecasting.weighing import Weights, at_steps

CLOCK_MARGIN = 24  # more values to keep, since up to two hours of five-minute steps may repeat


class Member(Protocol):
    """A part of a combination, which makes one forecast for each of its `names`."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        ...

    def forecast(self, history: History, origins: Origins, steps: int) -> np.ndarray:
        """`[origins, steps]`, with a leading axis if it has several names."""
        ...

    def advanced(self, history: History) -> "Member":
        """With any state of its own moved on to the newest known value."""
        ...

    def responses(self, steps: int) -> Float[np.ndarray, "names steps"]:
        """How much of one error is left in each forecast after each number of steps, from 0."""
        ...


@dataclasses.dataclass(frozen=True, eq=False)
class Combination:
    """A weighted mean of its members' forecasts.

    Attributes:
        members: its parts.
        weights: of each of their forecasts, at the steps 1, 4, 16 and so on.
        rows: how many values they were fitted to.
        limits: forecasts are held between these, which keep the sign of the series.
        local_clock: whether the members see the series on the local clock.
    """

    members: tuple[Member, ...]
    weights: Weights
    rows: int
    limits: tuple[float, float] = (-math.inf, math.inf)
    local_clock: bool = False

    @property
    def names(self) -> list[str]:
        """Those of the members' forecasts."""
        return [name for member in self.members for name in member.names]

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        return max(member.memory for member in self.members) + CLOCK_MARGIN * self.local_clock

    def forecast(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """The next `steps` values from each origin."""
        if self.local_clock:
            return by_local_clock(self._blend, history, origins, steps)
        return self._blend(history, origins, steps)

    def forecast_across_gap(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """`forecast`, with any missing values just before the first origin forecast first."""
        if gap := history.until(origins[0]).final_gap:
            start, values = origins[0] - gap, history.values.copy()
            values[start : origins[0]] = self.forecast(history, np.array([start]), gap)[0]
            history = dataclasses.replace(history, values=values)
        return self.forecast(history, origins, steps)

    def advanced(self, history: History) -> "Combination":
        """Ready to forecast from the end of `history`, without its earlier values."""
        seen = on_local_clock(history) if self.local_clock else history
        low, high = sign_limits(history)
        limits = min(low, self.limits[0]), max(high, self.limits[1])
        members = tuple(member.advanced(seen) for member in self.members)
        return dataclasses.replace(self, members=members, limits=limits)

    def error_growth(self, steps: int) -> Float[np.ndarray, " steps"]:
        """The spread of the error at each step ahead, in units of one step's noise."""
        responses = np.vstack([member.responses(steps) for member in self.members])
        response = np.sum(at_steps(self.weights, steps) * responses, axis=0)
        # The estimated mean or drift has an error too, which adds up over the steps. That holds
        # even where the model has no constant, since the true one may not be 0.
        drift = np.maximum.accumulate(np.cumsum(response) ** 2) / self.rows
        return np.sqrt(np.cumsum(np.square(response)) + drift)

    def _blend(self, history: History, origins: Origins, steps: int) -> Forecasts:
        forecasts = forecasts_of(self.members, history, origins, steps)
        return np.clip(blend(forecasts, self.weights), *self.limits)


def forecasts_of(
    members: Sequence[Member], history: History, origins: Origins, steps: int
) -> Float[np.ndarray, "forecasts origins steps"]:
    """All the members' forecasts on one axis."""
    parts = [member.forecast(history, origins, steps) for member in members]
    return np.concatenate([part.reshape(-1, len(origins), steps) for part in parts])


def blend(forecasts: Float[np.ndarray, "forecasts origins steps"], weights: Weights) -> Forecasts:
    """The weighted mean."""
    return np.einsum("fos,fs->os", forecasts, at_steps(weights, forecasts.shape[2]))


def sign_limits(history: History) -> tuple[float, float]:
    """0 on the side that the series has never been on."""
    low, high = np.nanmin(history.values), np.nanmax(history.values)
    return 0.0 if low >= 0 else -math.inf, 0.0 if low < 0 and high <= 0 else math.inf
