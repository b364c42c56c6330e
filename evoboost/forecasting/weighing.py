"""The weights of a combination, from errors at rolling origins."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from evoboost.boosting.pools import least_squares_shares

Errors = Float[np.ndarray, "forecasts origins steps"]
Weights = Float[np.ndarray, "forecasts knots"]

KNOT_RATIO = 4  # what varies with the step is set at the steps 1, 4, 16 and so on
LONG_SPAN = 40  # held-out times, from which on each knot has weights of its own
# With this many independent errors, the weights of least error count as much as the cautious ones.
HALF_TRUST = 20
CLEAR_LEAD = 14  # origins × log(ratio of errors), at which the worse forecast keeps 1/e
# The priors are each forecast's relative weight before any error is seen; 1 unless listed.
SHORT_PRIOR = {
    "drift": 1.5,
    "levelling": 0.2,
    "reverting": 0.1,
    "linear": 0.6,
    "transformed linear": 0.6,
}
# On a long series these three mostly agree, so together they count as one.
LONG_PRIOR = dict.fromkeys(("drift", "theta", "damped trend"), 1 / 3) | {
    "levelling": 0.1,
    "reverting": 0.3,
}
TWO_SEASON_PRIOR = LONG_PRIOR | {"reverting": 2}  # that model was made for two seasons


def nearness(knots: int, steps: int) -> Float[np.ndarray, "knots steps"]:
    """How much each knot counts at each step."""
    place = np.minimum(np.log(np.arange(1, steps + 1)) / np.log(KNOT_RATIO), knots - 1)
    return np.maximum(1 - np.abs(place - np.arange(knots)[:, None]), 0)


def at_steps(table: Float[np.ndarray, "rows knots"], steps: int) -> Float[np.ndarray, "rows steps"]:
    """Values at the knots, interpolated to each step and held after the last knot."""
    return table @ nearness(table.shape[1], steps)


def knots_for(steps: int) -> int:
    """The number of knots that errors of up to `steps` ahead can set."""
    return 1 + round(math.log(steps, KNOT_RATIO))


def has_network(names: Iterable[str]) -> bool:
    """Whether any of these forecasts comes from a series' own network."""
    return any(name.endswith("network") for name in names)


def fit_weights(errors: Errors, names: Sequence[str], span: int, seasons: int) -> Weights:
    """From held-out errors at origins within `span` times. Few of them move the prior little."""
    shares = SHORT_PRIOR if span < LONG_SPAN else LONG_PRIOR if seasons < 2 else TWO_SEASON_PRIOR
    prior = np.array([shares.get(name, 1) for name in names])
    known = np.isfinite(errors[0])
    if len(prior) == 1 or not known.any():
        return prior[:, None] / prior.sum()
    errors = np.where(known, np.nan_to_num(errors, nan=1e100).clip(-1e100, 1e100), 0)
    # Each step is scaled by its typical error, or the farthest would decide alone.
    sizes = np.median(np.abs(errors).sum(axis=1), axis=0) / np.maximum(known.sum(axis=0), 1)
    errors /= np.maximum(sizes, 1e-50)
    # A network's lead is in the first steps, where one weight for all steps would hide it.
    if span < LONG_SPAN and not has_network(names):
        return _cautious(errors, prior, span)[:, None]
    weights = []
    for knot, near in enumerate(nearness(knots_for(errors.shape[2]), errors.shape[2])):
        own = (errors * np.sqrt(near))[..., near > 0]
        least = least_squares_shares(own.reshape(len(prior), -1).T[..., None])[:, 0]
        independent = span / KNOT_RATIO**knot  # errors far ahead overlap
        trust = independent / (independent + HALF_TRUST)
        weights.append(trust * least + (1 - trust) * _cautious(own, prior, LONG_SPAN))
    return np.transpose(weights)


def _cautious(
    errors: Errors, prior: Float[np.ndarray, " forecasts"], span: int
) -> Float[np.ndarray, " forecasts"]:
    """The prior over each forecast's squared error, without those that are surely worse."""
    total = np.abs(errors).sum(axis=(1, 2)) + 1e-150
    behind = np.log(total / total.min())
    shares = prior * np.exp(-2 * behind - (span * behind / CLEAR_LEAD) ** 2)
    return shares / shares.sum()
