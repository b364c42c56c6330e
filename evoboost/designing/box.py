"""From genes between 0 and 1 to a design: within its bounds, rounded, and on its equations."""

from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from evoboost.designing.variables import Variable

Design = Float[Array, " inputs"]
Starts = Float[np.ndarray, "starts inputs"]
Equations = Callable[[Design], Float[Array, " equations"]]

OVERHANG = 0.02  # of a range; genes reach this far past each bound, so that it is hit exactly
NEWTON_STEPS = 12
DEPENDENT = 1e-4  # an equation whose slope is this near those of the earlier ones adds nothing


class Box(eqx.Module):
    """Each column's range, and whether it takes whole numbers only."""

    low: Float[np.ndarray, " inputs"]
    high: Float[np.ndarray, " inputs"]
    whole: Bool[np.ndarray, " inputs"]

    @staticmethod
    def of(variables: Sequence[Variable]) -> "Box":
        """The box of these variables."""
        low, high = np.transpose([(v.low, v.high) for v in variables]).astype(np.float64)
        return Box(low, high, np.array([v.whole for v in variables]))

    @property
    def width(self) -> Design:
        """0 for a fixed column, also if it is fixed as a gap."""
        return jnp.nan_to_num(self.high - self.low)

    def decode(self, genes: Design, equations: Equations | None = None) -> Design:
        """The design of these genes, moved onto `equations(design) == 0` if the box allows."""
        overhang = jnp.where(self.whole, 0.5, OVERHANG * self.width)
        x = self._clip(genes * (self.width + 2 * overhang) + self.low - overhang)
        if equations is None:
            return self._round(x)
        x = self._round(self._project(x, equations, self.width))
        return self._project(x, equations, jnp.where(self.whole, 0, self.width))

    def starts(
        self, x: Float[np.ndarray, "rows inputs"], rng: np.random.Generator, random: int
    ) -> Starts:
        """The genes of the designs nearest to some rows, and then so many `random` ones.

        A gap in a row gets the middle of its range.
        """
        width = self.high - self.low
        overhang = np.where(self.whole, 0.5, OVERHANG * width)
        genes = (x - self.low + overhang) / np.where(width > 0, width + 2 * overhang, 1)
        genes = np.clip(np.nan_to_num(genes, nan=0.5), 0, 1)
        return np.vstack([genes, rng.random((random, len(width)))])

    def _project(self, x: Design, equations: Equations, reach: Design) -> Design:
        """Newton steps, in units of `reach`. A column that runs into a bound stays there."""

        def step(_: int, state: tuple[Design, Design]) -> tuple[Design, Design]:
            x, reach = state
            slopes = jnp.nan_to_num(jax.jacfwd(equations)(x), posinf=0, neginf=0) * reach[None]
            moved = x + reach * jnp.nan_to_num(_shortest_step(slopes, equations(x)))
            inside = self._clip(moved)
            return inside, jnp.where(inside == moved, reach, 0)

        return jax.lax.fori_loop(0, NEWTON_STEPS, step, (x, reach))[0]

    def _clip(self, x: Design) -> Design:
        return jnp.clip(x, self.low, self.high)

    def _round(self, x: Design) -> Design:
        return self._clip(jnp.where(self.whole, jnp.round(x), x))


def _shortest_step(
    slopes: Float[Array, "equations inputs"], gaps: Float[Array, " equations"]
) -> Design:
    """The least step with slopes·step = -gaps, by Gram-Schmidt, since equations may repeat."""
    step, rests = jnp.zeros_like(slopes[0]), slopes
    for number, (slope, gap) in enumerate(zip(slopes, gaps, strict=True)):
        rest = rests[number]
        square = rest @ rest
        direction = jnp.where(square > DEPENDENT**2 * (slope @ slope), rest / square, 0)
        step -= (gap + slope @ step) * direction
        rests -= jnp.outer(rests @ rest, direction)
    return step
