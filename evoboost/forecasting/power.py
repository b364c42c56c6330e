"""The Box-Cox family: the values themselves at power 1, their roots at 1/2 and logarithms at 0."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import special

Values = Float[np.ndarray, "*shape"]

POWERS = (1.0, 0.5, 0.0)


class Power(NamedTuple):
    """A Box-Cox transform that is straight below `knee`, so that it takes any later value."""

    power: float = 1.0
    knee: float = 1.0

    @staticmethod
    def of(power: float, values: Values) -> "Power":
        """With its knee at half the least positive value; the identity if there is none."""
        positive = values[values > 0]
        return Power(power, float(positive.min()) / 2) if power < 1 and positive.size else Power()

    def forward(self, values: Values) -> Values:
        """The transformed values."""
        if self.power == 1:
            return values
        ratios = values / self.knee
        return special.boxcox(np.maximum(ratios, 1), self.power) + np.minimum(ratios - 1, 0)

    def inverse(self, values: Values) -> Values:
        """The values that `forward` maps to these."""
        if self.power == 1:
            return values
        curved = special.inv_boxcox(np.maximum(values, 0), self.power)
        return self.knee * (curved + np.minimum(values, 0))

    def mean_error(self, actual: Values, forecasts: Values) -> float:
        """The mean absolute error after the transform."""
        return np.mean(np.abs(self.forward(actual) - self.forward(forecasts))).item()

    def log_slope(self, values: Values) -> Values:
        """The logarithm of the derivative of `forward`."""
        return (self.power - 1) * np.log(np.maximum(values / self.knee, 1)) - np.log(self.knee)


def likeliest(
    powers: Sequence[Power], actual: Values, error_size: Callable[[Power], float], margin: float = 0
) -> Power:
    """The transform under which errors of one size are likeliest; `margin` favours the identity."""

    def misfit(power: Power) -> float:
        spread = len(actual) * np.log(error_size(power) + 1e-300)
        return spread - power.log_slope(actual).sum() + margin * (power.power < 1)

    return min(powers, key=misfit)
