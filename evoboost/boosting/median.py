"""The weighted median of members' predictions, without sorting, which is slow on a CPU."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from evoboost.loops.batches import map_rows

Predictions = Float[Array, "members outputs rows"]
Votes = Float[Array, "members 1 1"]
Combined = Float[Array, "outputs rows"]

FEW_MEMBERS = 24  # up to this many, comparing all pairs is faster than bisection


def weighted_median(predictions: Predictions, votes: Votes) -> Combined:
    """The prediction with half of the votes on each side; on a tie, the midpoint of the two."""
    lower_median = _by_pairs if len(votes) <= FEW_MEMBERS else _by_bisection

    def midpoint(values: Predictions) -> Combined:
        lower = lower_median(values, votes)
        above = jnp.sum(jnp.where(values > lower[None], votes, 0), axis=0)
        # The upper median is minus the lower median of the negated values. It differs only on a
        # tie, so the other rows get equal values, on which a bisection ends at once.
        is_tied = _reaches_half(above, votes)
        upper = -lower_median(jnp.where(is_tied[None], -values, 0), votes)
        return lower / 2 + jnp.where(is_tied, upper, lower) / 2

    row_bytes = min(len(votes), FEW_MEMBERS) * predictions[..., 0].nbytes
    median = map_rows(midpoint, predictions, row_bytes)
    return jnp.where(jnp.any(jnp.isnan(predictions), axis=0), jnp.nan, median)


def _by_pairs(values: Predictions, votes: Votes) -> Combined:
    """The lower median: the least value that has half of the votes at or below it."""
    below = jnp.sum(jnp.where(values[:, None] <= values[None], votes[:, None], 0), axis=0)
    return _least(values, _reaches_half(below, votes) & (votes > 0))


def _by_bisection(values: Predictions, votes: Votes) -> Combined:
    """The lower median, by halving a range between two members' values until its ends meet."""
    fixed, shares = jax.lax.stop_gradient((values, votes))
    voting = (shares > 0) & ~jnp.isnan(fixed)

    def narrow(ends: tuple[Combined, Combined]) -> tuple[Combined, Combined]:
        low, high = ends
        middle = low / 2 + high / 2
        below = fixed <= jnp.where((low <= middle) & (middle < high), middle, low)[None]
        enough = _reaches_half(jnp.sum(jnp.where(below & voting, shares, 0), axis=0), shares)
        return (
            jnp.where(enough, low, _least(fixed, voting & ~below)),
            jnp.where(enough, -_least(-fixed, voting & below), high),
        )

    ends = _least(fixed, voting), -_least(-fixed, voting)
    median = jax.lax.while_loop(lambda ends: jnp.any(ends[0] < ends[1]), narrow, ends)[0]
    # A while loop has no reverse-mode gradient, so the median is read again from the values.
    return _least(values, voting & (values >= median[None]))


def _reaches_half(mass: Array, votes: Votes) -> Bool[Array, "..."]:
    return mass >= (0.5 - 1e-6) * jnp.sum(votes)


def _least(values: Predictions, among: Bool[Array, "#members #outputs #rows"]) -> Combined:
    return jnp.min(jnp.where(among, values, jnp.inf), axis=0)
