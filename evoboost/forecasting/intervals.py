"""Forecast intervals: the size of a series' errors at each step, times quantiles of their shape."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from evoboost.forecasting.history import Forecasts
from evoboost.forecasting.power import POWERS, Power, likeliest
from evoboost.forecasting.weighing import at_steps, knots_for, nearness

Steps = Float[np.ndarray, " steps"]
Shape = Float[np.ndarray, "2 coverages knots"]
"""How many sizes the lower and the upper bound lie from the forecast."""

COVERAGES = (0.25, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.975, 0.98, 0.99, 0.999, 0.9999)
NOISY = 0.08  # with a larger relative error, logarithms would make the upper bound absurd
MANY_ORIGINS = 100  # held-out origins, from which on a series has quantiles of its own
# With this many independent errors, at a step or beyond a bound, they count as much as the prior.
HALF_TRUST = 4
# The usual shape is Student's t with four degrees of freedom, whose mean size is 1.
STUDENT = special.stdtrit(4, (1 + np.array(COVERAGES)) / 2)


@dataclasses.dataclass(frozen=True, eq=False)
class Spread:
    """What intervals need of the errors, which are not kept since they give the series away.

    Attributes:
        power: of the transform under which the errors have one size at any level.
        sizes: at each measured step, their size over the model's `error_growth`; one row for all
            coverages, or one for each.
        shape: for each of `coverages`, the bounds in units of that size.
    """

    power: Power
    sizes: Float[np.ndarray, "#coverages measured"]
    shape: Shape
    coverages: tuple[float, ...] = COVERAGES

    def bounds(
        self, forecast: Forecasts, growth: Steps, coverage: float
    ) -> tuple[Forecasts, Forecasts]:
        """The lower and upper bounds. Between coverages they are interpolated as normal ones."""
        steps = len(growth)
        wanted, *levels = special.erfinv([coverage, 0, *self.coverages])
        place = np.interp(wanted, levels, range(len(levels)))
        shares = np.maximum(1 - np.abs(place - np.arange(1, len(levels))), 0)
        sizes = self.sizes.take(np.arange(steps), axis=1, mode="clip")
        below, above = (shares @ (at_steps(side, steps) * sizes) * growth for side in self.shape)
        centre = self.power.forward(forecast)
        return self.power.inverse(centre - below), self.power.inverse(centre + above)


class Trials(NamedTuple):
    """Forecasts from rolling origins, by a model that never saw the held-out ones."""

    actual: Forecasts
    forecasts: Forecasts
    is_held_out: Bool[np.ndarray, " origins"]
    span: int
    """The number of times that the held-out origins lie among."""

    @property
    def held_out_errors(self) -> Forecasts:
        """What happened less what was forecast."""
        return (self.actual - self.forecasts)[self.is_held_out]


class Measured(NamedTuple):
    """One series' errors.

    Attributes:
        power, sizes: as in `Spread`.
        own: the held-out errors, divided by `sizes`.
        surprises: the same, divided by the sizes of the errors before them.
        span: as in `Trials`.
    """

    power: Power
    sizes: Steps
    own: Forecasts
    surprises: Forecasts
    span: int


def measure(trials: Trials, growth: Steps, is_positive: bool) -> Measured:
    """`growth` is the model's own idea of how errors grow, which the measured ones correct."""
    power = _best_power(trials) if is_positive else Power()
    errors = (power.forward(trials.actual) - power.forward(trials.forecasts)) / growth
    sizes, earlier = _sizes(errors), _sizes(errors[~trials.is_held_out])
    held_out = errors[trials.is_held_out]
    own, surprises = (held_out / np.where(by > 0, by, np.nan) for by in (sizes, earlier))
    return Measured(power, sizes, own, surprises, trials.span)


def fit_spreads(measured: Sequence[Measured], rows: float) -> list[Spread]:
    """For series of about `rows` values. A shape is shared, unless a series has many errors."""
    steps = max(len(each.sizes) for each in measured)
    shared = _usual_shape(knots_for(max(steps, 16)), rows)
    if len(measured) > 1:
        pooled = [_widened(each.surprises, steps) for each in measured]
        span = sum(each.span for each in measured) * _independent_share(measured)
        shared = _shape(np.vstack(pooled), span, shared)

    def shape(each: Measured) -> Shape:
        return _shape(each.own, each.span, shared) if each.span >= MANY_ORIGINS else shared

    return [Spread(each.power, each.sizes[None], shape(each)) for each in measured]


def _widened(errors: Forecasts, steps: int) -> Forecasts:
    return np.hstack([errors, np.full((len(errors), steps - errors.shape[1]), np.nan)])


def _independent_share(measured: Sequence[Measured]) -> float:
    """The share of the series that count, given how their latest errors move together."""
    latest = [each.surprises[-8:, 0] for each in measured if len(each.surprises) >= 3]
    if len(latest) < 2:
        return 1.0
    shortest = min(map(len, latest))
    signs = np.nan_to_num(np.sign([own[-shortest:] for own in latest]))
    return float(min(1 / max(len(signs) * signs.mean(axis=0).var(ddof=1), 1e-9), 1))


def _best_power(trials: Trials) -> Power:
    """The transform under which the one-step errors are most alike."""
    known = (trials.actual[:, 0] > 0) & (trials.forecasts[:, 0] > 0)
    actual, forecast = trials.actual[known, 0], trials.forecasts[known, 0]
    if known.sum() < 2:
        return Power()

    def error_size(power: Power) -> float:
        return power.mean_error(actual, forecast)

    powers = [Power.of(power, actual) for power in POWERS]
    is_noisy = error_size(powers[-1]) > NOISY or len(actual) < 40
    return likeliest(powers[:-1] if is_noisy else powers, actual, error_size)


def _sizes(errors: Forecasts) -> Steps:
    """The mean size at each step. Errors far ahead overlap, so each leans on the step before."""
    known = np.isfinite(errors)
    recency = known * np.exp(np.linspace(-1, 0, len(errors)))[:, None]
    means = np.sum(np.where(known, np.abs(errors), 0) * recency, axis=0)
    means /= np.maximum(recency.sum(axis=0), 1e-300)
    counts = known.sum(axis=0) / np.arange(1, errors.shape[1] + 1)
    sizes = [means[np.argmax(counts > 0)], *means[1:]]  # gaps may leave the first step no error
    for step, trust in enumerate((counts / (counts + HALF_TRUST)).tolist()[1:], start=1):
        sizes[step] = trust * sizes[step] + (1 - trust) * sizes[step - 1]
    return np.array(sizes)


def _usual_shape(knots: int, rows: float) -> Shape:
    """Student's t, widened because a fit flatters a short series, and more so far ahead."""
    return np.array([np.outer(STUDENT, 0.9 + (2 + 0.6 * np.arange(knots)) / rows**0.5)] * 2)


def _shape(errors: Forecasts, span: float, prior: Shape) -> Shape:
    """The quantiles near each knot, held toward `prior` where few errors lie beyond them."""
    shape, tails = prior.copy(), (1 - np.array(COVERAGES)) / 2
    for knot, near in enumerate(nearness(prior.shape[2], errors.shape[1])):
        sample = errors[:, near >= 0.5]
        if (sample := sample[np.isfinite(sample)]).size:
            step = np.flatnonzero(near >= 0.5).mean() + 1
            count = min(sample.size, span) / step**0.5
            found = np.maximum([-np.quantile(sample, tails), np.quantile(sample, 1 - tails)], 0)
            # The errors' mean size is known long before their tails are.
            usual = _between(prior[..., knot], STUDENT * np.abs(sample).mean(), count / 10)
            shape[..., knot] = _between(usual, found, tails * count)
    return np.maximum.accumulate(shape, axis=1)


def _between(prior: np.ndarray, found: np.ndarray, count: float | np.ndarray) -> np.ndarray:
    return prior + (found - prior) * count / (count + HALF_TRUST)
