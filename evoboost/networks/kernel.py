"""The kernel of the Gaussian-process RBF network."""

import dataclasses
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Int

from evoboost.core.linalg import add_to_diagonal, gram
from evoboost.networks.ramps import Ramps

# Where the kernel starts, for standardised data. Its fields are the logs of factors on these.
RADIAL_SCALE = 0.7
LINEAR_SCALE = 0.3
ADDITIVE_SCALE = 0.1
ROUGH_VARIANCE = 0.1  # the smooth part's is 1
NOISE_VARIANCE = 0.05

# The prior's standard deviations of those logs.
BROAD_PRIOR = 3.0
RELEVANCE_PRIOR = 1.0
WARP_PRIOR = 0.5

INPUT_RANGE = 3.5  # about the range of a uniform input, in standard deviations
LEAK = 0.1  # the slope that a warp keeps beyond its outer knots
CUSP = 1e-4  # added to squared distances: at 0 the root would magnify rounding errors
MOST_LOG_SCALE = 6.0  # of an inverse width; beyond it float32 garbles distances and their slopes
NOISE_FLOOR = 1e-5  # the least share of a row's variance that float32 can still factorise

# Rounding can make a covariance indefinite all the same. The floor is then raised step by step.
JITTER_STEP = 10
MAX_JITTER = 1e5


class Embedding(NamedTuple):
    """Rows as the kernel sees them: scaled for each radial part, and as additive features."""

    smooth: Float[Array, "inputs rows"]
    rough: Float[Array, "inputs rows"]
    additive: Float[Array, "features rows"]

    @property
    def radial(self) -> Float[Array, "2 inputs rows"]:
        """The smooth and the rough part's, stacked."""
        return jnp.stack([self.smooth, self.rough])


class Kernel(eqx.Module):
    """A smooth and a rough radial kernel on warped inputs, plus linear and additive terms.

    Every field is the logarithm of a factor. Rows of `scale` and `relevance` are, in order,
    the smooth, rough, linear and additive parts. `shared` is the log odds of the share of the noise
    that the rows of a group have in common, which is all of it if they are copies.
    """

    scale: Float[Array, " 4"]
    relevance: Float[Array, "4 inputs"]
    warp: Float[Array, "inputs ramps"]
    variance: Float[Array, " 2"]
    noise: Float[Array, ""]
    shared: Float[Array, ""] | float = 0.0

    @staticmethod
    def start(ramps: Ramps) -> "Kernel":
        """The kernel that the prior expects."""
        inputs, dtype = len(ramps.starts), ramps.starts.dtype
        # `embed` shares the widths out among all inputs, but a constant one needs no share.
        varying = jnp.sum(jnp.any(ramps.slopes > 0, axis=1), dtype=dtype)
        scale = jnp.full(4, jnp.log(inputs / jnp.maximum(varying, 1)) / 2)
        shapes = (4, inputs), ramps.starts.shape, (2,), (), ()
        return Kernel(scale, *(jnp.zeros(shape, dtype) for shape in shapes))

    def limited(self) -> "Kernel":
        """The nearest kernel that is not too narrow to compute."""
        relevance = jnp.minimum(self.relevance, MOST_LOG_SCALE - self.scale[:, None])
        return dataclasses.replace(self, relevance=relevance)

    def variances(self) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """The variances of the smooth and the rough part."""
        smooth, rough = jnp.exp(self.variance)
        return smooth, ROUGH_VARIANCE * rough

    def embed(self, ramps: Ramps, x: Float[Array, "inputs rows"]) -> Embedding:
        """Apply the warps and widths."""
        steps, heights = ramps.centred(x), _starting_heights(ramps) * jnp.exp(self.warp)
        warped = jnp.sum(heights[:, :, None] * steps, axis=1) + LEAK * x
        scales = jnp.exp(self.scale[:, None] + self.relevance) / len(x) ** 0.5
        smooth, rough, linear, additive = scales[:, :, None]
        features = [
            jnp.ones_like(x[:1]),
            LINEAR_SCALE * linear * x,
            jax.lax.collapse(ADDITIVE_SCALE * additive[:, None] * steps, 0, 2),
        ]
        return Embedding(
            RADIAL_SCALE * smooth * warped, RADIAL_SCALE * rough * warped, jnp.concatenate(features)
        )

    def covariance(
        self,
        rows: Embedding,
        weight: Float[Array, " rows"],
        groups: Int[Array, " rows"],
        jitter: Array | float = 1.0,
    ) -> Float[Array, "rows rows"]:
        """The covariance of √weight·y."""
        (smooth, rough), (first, second) = radial(rows.radial, rows.radial), self.variances()
        signal = first * smooth + second * rough + gram(rows.additive.T, rows.additive.T)
        return self.noisy(signal, rows, weight, groups, jitter)

    def noisy(
        self,
        signal: Float[Array, "rows rows"],
        rows: Embedding,
        weight: Float[Array, " rows"],
        groups: Int[Array, " rows"] | None,
        jitter: Array | float,
    ) -> Float[Array, "rows rows"]:
        """A signal's covariance with weights and noise. A row of weight 0 is independent."""
        row_variance = sum(self.variances()) + jnp.sum(rows.additive**2, axis=0)
        floor = NOISE_FLOOR * jitter * weight * row_variance
        noise, shared = NOISE_VARIANCE * jnp.exp(2 * self.noise), jax.nn.sigmoid(self.shared)
        root, counted, groups = jnp.sqrt(weight), weight > 0, jnp.asarray(groups)
        together = (groups[:, None] == groups[None]) & counted[:, None] & counted[None]
        matrix = root[:, None] * signal * root[None] + jnp.where(together, shared * noise, 0)
        return add_to_diagonal(matrix, jnp.where(counted, (1 - shared) * noise + floor, 1))

    def penalty(self, ramps: Ramps) -> Float[Array, ""]:
        """The negative log prior: inputs are alike, and warps are mild, until the data object."""
        scale = self.scale - Kernel.start(ramps).scale
        broad = jnp.sum(scale**2) + jnp.sum(self.variance**2) + self.noise**2 + self.shared**2
        relevance, warp = jnp.sum(self.relevance**2), jnp.sum(self.warp**2)
        return (broad / BROAD_PRIOR**2 + relevance / RELEVANCE_PRIOR**2 + warp / WARP_PRIOR**2) / 2


def radial(
    a: Float[ArrayLike, "2 inputs a"], b: Float[ArrayLike, "2 inputs b"]
) -> tuple[Float[Array, "a b"], Float[Array, "a b"]]:
    """Matérn kernels of ν = 5/2 and ν = 1/2 between two sets of rows, each on its own scale."""
    # With separate distance arrays XLA writes each kernel over its distances, and jax 0.10 does
    # not vectorise a loop that works in place.
    squared = jax.vmap(_squared_distance)(jnp.asarray(a), jnp.asarray(b))
    r = jnp.sqrt(5 * squared[0])
    return (1 + r + r**2 / 3) * jnp.exp(-r), jnp.exp(-jnp.sqrt(squared[1]))


def _starting_heights(ramps: Ramps) -> Float[Array, "inputs ramps"]:
    """For each ramp, the geometric mean of its width in values and in ranks."""
    used = ramps.slopes > 0
    count = jnp.sum(used, axis=1, keepdims=True, dtype=ramps.slopes.dtype)
    return jnp.sqrt(INPUT_RANGE / jnp.where(used, ramps.slopes * count, 1))


def _squared_distance(
    a: Float[Array, "inputs a"], b: Float[Array, "inputs b"]
) -> Float[Array, "a b"]:
    """‖a − b‖² + CUSP, by matrix products if there are several rows.

    Under a narrow kernel ‖a‖² + ‖b‖² − 2a·b would round away the distances between neighbours.
    So the whole numbers in a and b get a product of their own, which is exact.
    """
    if a.shape[1] == 1:
        return jnp.sum((a - b) ** 2, axis=0, keepdims=True) + CUSP
    whole_a, whole_b = jnp.round(a), jnp.round(b)
    rest_a, rest_b = a - whole_a, b - whole_b
    whole = _expand(whole_a**2, whole_b**2, whole_a, whole_b)
    rest = _expand(
        rest_a * (a + whole_a),
        rest_b * (b + whole_b),
        jnp.concatenate([rest_a, whole_a]),
        jnp.concatenate([b, rest_b]),
    )
    return jnp.maximum(whole + rest, 0) + CUSP


def _expand(a_squares: Array, b_squares: Array, a: Array, b: Array) -> Float[Array, "a b"]:
    """Σa_squares + Σb_squares − 2a·b as one product, whose gradient is then only two more."""
    a_sum, b_sum = (jnp.sum(squares, axis=0, keepdims=True) for squares in (a_squares, b_squares))
    left = jnp.concatenate([-2 * a, a_sum, jnp.ones_like(a_sum)])
    right = jnp.concatenate([b, jnp.ones_like(b_sum), b_sum])
    return gram(left.T, right.T)
