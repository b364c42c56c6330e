"""The radial basis function network."""

import math
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from evoboost.compiler.keys import cheap_key
from evoboost.core.checks import check_choice, check_count
from evoboost.core.data import Columns, Data, mean_and_spread
from evoboost.loops.batches import map_batch
from evoboost.networks.base import Linear, Network, inverse_scale


def _distance(squared: Array) -> Array:
    return jnp.sqrt(jnp.maximum(squared, 1e-12))  # the floor keeps a centre's gradient finite


def _matern(squared: Array) -> Array:
    distance = _distance(3 * squared)
    return (1 + distance) * jnp.exp(-distance)


KERNELS = {
    "gaussian": lambda squared: jnp.exp(-0.5 * squared),
    "matern": _matern,
    "exponential": lambda squared: jnp.exp(-_distance(squared)),
}
# Rows this near always count as one, in standard deviations as a root mean square over the inputs.
# `find_twins` reaches further, but only for rows that are much further from all others.
TWIN_DISTANCE = 0.1


class Mixed(NamedTuple):
    """A point among three distinct rows, those rows, and their squared distances to the start."""

    point: Float[Array, " inputs"]
    rows: Int[Array, " 3"]
    squared: Float[Array, " 3"]


def mix_nearest_rows(key: PRNGKeyArray, start: Float[Array, " inputs"], rows: Columns) -> Mixed:
    """A random mixture of the three distinct training rows nearest to `start`."""
    spread = mean_and_spread(rows.x, rows.weight)[1][:, None]

    def squared_from(point: Float[Array, " inputs"]) -> Float[Array, " rows"]:
        return jnp.mean(((rows.x - point[:, None]) / spread) ** 2, axis=0)

    def pick(squared: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        row = jnp.argmin(squared)
        is_twin = squared_from(rows.x[:, row]) < TWIN_DISTANCE**2
        # Twins are picked only if no other row is left.
        return jnp.where(is_twin, squared + 1e6, squared), (row, squared[row])

    squared = jnp.where(rows.weight > 0, squared_from(start), jnp.inf)
    chosen, squared = jax.lax.scan(pick, squared, length=3)[1]
    shares = jax.random.uniform(key, (1, 3), rows.x.dtype, 1, 3)
    return Mixed(jnp.sum(rows.x[:, chosen] * shares, axis=1) / jnp.sum(shares), chosen, squared)


class RBF(Network):
    """y = w₀ + Σ wₖ φ(‖(x − zₖ) / σₖ‖), by default with the Gaussian φ(r) = exp(−r²/2).

    Args:
        inputs: the number of input columns.
        hidden: the number of units.
        outputs: the number of targets or classes.
        key: draws the centres in [-1, 1]; `draw` and `KMeans` place them on the data.
        widths: "unit" for one width per unit, "input" for one per unit and input.
        kernel: "gaussian", or the heavier-tailed "matern" (ν = 3/2) or "exponential".

    Returns:
        A `Network` with `centres`, `log_widths` and a `readout`.

    Example:
        >>> rbf = eb.RBF(2, 10, 1, key=key).draw(key, data)
        >>> model, report = eb.fit(eb.LeastSquares(), rbf, data, key=key)
        >>> bool(report.loss < 0.01)
        True
    """

    centres: Float[Array, "units inputs"]
    log_widths: Float[Array, "units #inputs"]
    readout: Linear
    kernel: str = eqx.field(static=True)

    def __init__(
        self,
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        key: PRNGKeyArray,
        widths: str = "unit",
        kernel: str = "gaussian",
    ) -> None:
        for name, size in (("inputs", inputs), ("hidden", hidden), ("outputs", outputs)):
            check_count(name, size)
        check_choice("widths", widths, ("unit", "input"))
        check_choice("kernel", kernel, KERNELS)
        centre_key, readout_key = jax.random.split(cheap_key(key))
        self.centres = jax.random.uniform(centre_key, (hidden, inputs), minval=-1, maxval=1)
        shape = (hidden, inputs if widths == "input" else 1)
        self.log_widths = jnp.full(shape, math.log(inputs / 3) / 2, self.centres.dtype)
        self.readout = Linear.draw(readout_key, hidden, outputs)
        self.kernel = kernel

    @property
    def separate_units(self) -> bool:
        return type(self) is RBF

    def feature_columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "units rows"]:
        if len(x) != self.centres.shape[1]:  # one input would broadcast against any number
            raise TypeError(f"The centres have {self.centres.shape[1]} inputs, not {len(x)}.")
        offset = (x[None] - self.centres[:, :, None]) * inverse_scale(self.log_widths)[:, :, None]
        return KERNELS[self.kernel](jnp.sum(offset**2, axis=1))

    def placed(self, centres: Array, log_widths: Array) -> Self:
        """Put the units elsewhere.

        Args:
            centres: broadcasts to `[units, inputs]`.
            log_widths: broadcasts to the shape of the present ones.

        Returns:
            The network with those units and the same readout.

        Example:
            >>> eb.RBF(2, 1, 1, key=key).placed(jnp.ones(2), jnp.zeros(1)).centres.tolist()
            [[1.0, 1.0]]
        """
        old = (self.centres, self.log_widths)
        new = jax.tree.map(lambda a, b: jnp.broadcast_to(a, b.shape), (centres, log_widths), old)
        return eqx.tree_at(lambda net: (net.centres, net.log_widths), self, new)

    def draw(self, key: PRNGKeyArray, data: Data) -> Self:
        rows = data.columns()
        row_key, jitter_key, readout_key, mix_key = jax.random.split(cheap_key(key), 4)
        spread = mean_and_spread(rows.x, rows.weight)[1]
        centres = jax.random.choice(row_key, rows.x.T, self.centres.shape[:1], p=rows.weight)
        # A centre that training leaves where it is must not give a row away.
        pairs = jax.random.split(mix_key, len(centres)), centres
        centres = map_batch(lambda pair: mix_nearest_rows(pair[0], pair[1], rows).point, pairs)
        # Two units drawn on the same row would otherwise stay identical for ever.
        centres += 0.05 * spread[None] * jax.random.normal(jitter_key, centres.shape, spread.dtype)
        placed = self.placed(centres, self._typical_log_width(spread))
        return placed.with_readout(self.readout.redraw(readout_key))

    def search_box(self, data: Data) -> tuple[Self, Self]:
        rows = data.columns()
        mean, spread = mean_and_spread(rows.x, rows.weight)
        width, (lower, upper) = self._typical_log_width(spread), super().search_box(data)
        lower = lower.placed(mean - 2 * spread, width - 1)
        return lower, upper.placed(mean + 2 * spread, width + 0.5)

    def _typical_log_width(self, spread: Float[Array, " inputs"]) -> Float[Array, " #inputs"]:
        shared = self.log_widths.shape[1] == 1
        variance = jnp.sum(spread**2, keepdims=True) if shared else len(spread) * spread**2
        return jnp.log(variance) / 2
