"""The autoregression on roots or logarithms, for a series whose swings grow with its level."""

import dataclasses

import numpy as np
from jaxtyping import Float

from evoboost.forecasting.autoregression import Structure
from evoboost.forecasting.history import RECENT, Forecasts, History, Origins
from evoboost.forecasting.hybrid import Hybrid
from evoboost.forecasting.power import POWERS, Power, likeliest

LEAST_GAIN = 2  # in log likelihood, for a transform to pay
NOISE_ORIGINS = 128


@dataclasses.dataclass(frozen=True, eq=False)
class Transformed:
    """A model of the series under a Box-Cox transform, whose forecasts are transformed back.

    Attributes:
        noise: the size of the model's one-step error. Transforming back gives a median, and this
            moves it to about the mean.
    """

    model: Hybrid
    power: Power
    noise: float

    @staticmethod
    def of(model: Hybrid, power: Power, transformed: History) -> "Transformed":
        """Around a model that was fitted to `transformed`."""
        origins = transformed.training_origins(model.memory, 1)[-NOISE_ORIGINS:]
        linear = dataclasses.replace(model, regressors=())
        return Transformed(model, power, float(np.nanstd(linear.errors(transformed, origins, 1))))

    @property
    def names(self) -> tuple[str]:
        """What its forecast is called in a combination."""
        return (f"transformed {self.model.names[0]}",)

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        return self.model.memory

    def forecast(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """The next `steps` values from each origin."""
        median = self.model.forecast(transform_series(history, self.power), origins, steps)
        spread = self.noise * np.sqrt(np.cumsum(self.responses(steps) ** 2))
        return (self.power.inverse(median - spread) + self.power.inverse(median + spread)) / 2

    def advanced(self, history: History) -> "Transformed":
        """Itself, since it has no state but the latest values."""
        return self

    def responses(self, steps: int) -> Float[np.ndarray, "1 steps"]:
        """The model's response to one error."""
        return self.model.responses(steps)


def transform_series(history: History, power: Power) -> History:
    """The history with its series transformed."""
    return dataclasses.replace(history, values=power.forward(history.values))


def best_power(history: History, lags: int, season: int) -> Power:
    """The transform under which a plain autoregression's errors are likeliest."""
    order, waves = min(lags, season - 1 if season else lags), min(max(season - 1, 0), 12)
    plain = Structure(
        order,
        seasonal_lags=2 if season else 0,
        trend=2,
        waves=waves,
        exogenous=history.exogenous.shape[1],
        season=season,
    )
    origins = history.training_origins(plain.memory, lags)[-RECENT:]
    lowest, actual = np.nanmin(history.values), history.values[origins]
    if lowest < 0 or len(origins) < 3 * lags or np.mean(actual == 0) > 0.1:
        return Power()

    def error_size(power: Power) -> float:
        design = plain.design(transform_series(history, power), origins)[actual > 0]
        target, columns = design[:, 0], design[:, 1:]
        return np.std(target - columns @ np.linalg.lstsq(columns, target)[0]).item()

    powers = [Power.of(power, history.values) for power in POWERS if power or lowest > 0]
    return likeliest(powers, actual[actual > 0], error_size, LEAST_GAIN)
