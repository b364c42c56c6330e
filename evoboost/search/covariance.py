"""CMA-ES's normal distribution, and its update from one ranked generation.

The equations and rates are those of Hansen's tutorial (2016), with its negative weights. The
covariance C is kept as a triangular factor A with C = AAᵀ, which spares the eigendecomposition and
needs only half the digits. With many genes, A is diagonal and is kept as a vector.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from evoboost.core.linalg import product

MOST_CORRELATED_GENES = 200  # a full update costs genes³, and needs about genes² evaluations

Noise = Float[Array, "candidates genes"]
Weights = Float[Array, " candidates"]


class Gaussian(NamedTuple):
    """A candidate is mean + sigma·unit·(A z), with z standard normal and `unit` each gene's scale.

    The paths are fading sums of the mean's moves: `shape_path` of A z, and `size_path` of z.
    """

    mean: Float[Array, " genes"]
    unit: Float[Array, " genes"]
    sigma: Float[Array, ""]
    factor: Float[Array, "genes *genes"]
    shape_path: Float[Array, " genes"]
    size_path: Float[Array, " genes"]
    generation: Int[Array, ""]

    @staticmethod
    def around(mean: Array, unit: Array, sigma: float) -> "Gaussian":
        """A round distribution without a past."""
        ones, zeros = jnp.ones_like(mean), jnp.zeros_like(mean)
        factor = jnp.diag(ones) if len(mean) <= MOST_CORRELATED_GENES else ones
        return Gaussian(
            mean, unit, jnp.asarray(sigma, mean.dtype), factor, zeros, zeros, jnp.int32(0)
        )

    @property
    def deviations(self) -> Float[Array, " genes"]:
        """Each gene's standard deviation, in its unit."""
        return self.sigma * jnp.linalg.norm(self.factor.reshape(len(self.mean), -1), axis=1)

    def points(self, noise: Noise) -> Noise:
        """The candidates for rows of standard normal noise."""
        return self.mean[None] + self.sigma * self.unit[None] * _shaped(self.factor, noise)


class Rates(NamedTuple):
    """The tutorial's μ_eff, c_σ, d_σ, c_c, c₁ and c_μ, and the weight of each candidate."""

    parents: Array
    size_path: Array
    damping: Array
    shape_path: Array
    rank_one: Array
    rank_mu: Array
    weights: Weights


def rates_for(ranks: Int[Array, " candidates"], count: Int[Array, ""], old: Gaussian) -> Rates:
    """The rates for a generation of the first `count` candidates. The others get no weight."""
    n, dtype = len(old.mean), old.mean.dtype
    raw = jnp.log((count.astype(dtype) + 1) / (2 * ranks.astype(dtype) + 2))
    raw = jnp.where(jnp.arange(len(ranks)) < count, raw, 0)
    good, bad = (part / jnp.sum(part) for part in (jnp.maximum(raw, 0), jnp.maximum(-raw, 0)))
    parents = 1 / jnp.sum(good**2)
    size_path = (parents + 2) / (n + parents + 3)
    damping = 1 + size_path + 2 * jnp.maximum(0, jnp.sqrt((parents - 1) / (n + 1)) - 1)
    shape_path = (4 + parents / n) / (n + 4 + 2 * parents / n)
    # A diagonal has fewer numbers to learn, so it learns faster (Ros and Hansen, 2008).
    speedup = 1 if old.factor.ndim == 2 else (n + 2) / 3
    rank_one = speedup * 2 / ((n + 1.3) ** 2 + parents)
    rank_mu = speedup * 2 * (parents - 1.75 + 1 / parents) / ((n + 2) ** 2 + parents)
    rank_mu = jnp.minimum(rank_mu, 0.95 - rank_one)
    # The last limit on the negative weights keeps the covariance positive definite.
    negative = jnp.minimum(1 + rank_one / rank_mu, 1 + 2 / jnp.sum(bad**2) / (parents + 2))
    negative = jnp.minimum(negative, (1 - rank_one - rank_mu) / (n * rank_mu))
    return Rates(parents, size_path, damping, shape_path, rank_one, rank_mu, good - negative * bad)


def adapt(old: Gaussian, noise: Noise, rates: Rates) -> Gaussian:
    """Move the mean toward the better candidates, and adapt the shape and the step size."""
    n, generation = len(old.mean), old.generation + 1
    z = product(jnp.maximum(rates.weights, 0), noise)
    y = _shaped(old.factor, z[None])[0]
    size_path = _fade(old.size_path, z, rates.size_path, rates.parents)
    # The path's length over that of a standard normal vector.
    length = jnp.linalg.norm(size_path) / (n**0.5 * (1 - 1 / (4 * n) + 1 / (21 * n**2)))
    sigma = old.sigma * jnp.exp(jnp.minimum(1, rates.size_path / rates.damping * (length - 1)))
    # While the step size is growing fast, the shape is not stretched too.
    filled = 1 - (1 - rates.size_path) ** (2 * generation.astype(z.dtype))
    steady = length / jnp.sqrt(filled) < 1.4 + 2 / (n + 1)
    shape_path = _fade(old.shape_path, jnp.where(steady, y, 0), rates.shape_path, rates.parents)
    lost = jnp.where(steady, 0, rates.shape_path * (2 - rates.shape_path))
    kept = 1 - rates.rank_one * (1 - lost) - rates.rank_mu * jnp.sum(rates.weights)
    factor = _reshape(old.factor, kept, shape_path, noise, rates)
    mean = old.mean + old.sigma * old.unit * y
    return Gaussian(mean, old.unit, sigma, factor, shape_path, size_path, generation)


def _fade(path: Array, move: Array, rate: Array, parents: Array) -> Array:
    return (1 - rate) * path + jnp.sqrt(rate * (2 - rate) * parents) * move


def _shaped(factor: Array, noise: Noise) -> Noise:
    if factor.ndim == 1:
        return noise * factor[None]
    return product(noise, factor.T)


def _reshape(factor: Array, kept: Array, path: Array, noise: Noise, rates: Rates) -> Array:
    """The factor of kept·C + c₁·path·pathᵀ + c_μ·Σ w·yyᵀ, found where C is the identity."""
    n = len(path)
    squares = jnp.maximum(jnp.sum(noise**2, axis=1), jnp.finfo(noise.dtype).eps)
    weights = rates.rank_mu * jnp.where(rates.weights < 0, n / squares, 1) * rates.weights
    weighted = weights[:, None] * noise
    if factor.ndim == 1:
        change = kept + rates.rank_one * (path / factor) ** 2 + jnp.sum(weighted * noise, axis=0)
        return factor * jnp.sqrt(change)
    path = jax.scipy.linalg.solve_triangular(factor, path, lower=True)
    change = kept * jnp.eye(n, dtype=factor.dtype) + rates.rank_one * jnp.outer(path, path)
    change += product(weighted.T, noise)
    root = jax.lax.linalg.cholesky(change, symmetrize_input=False)
    return product(factor, root)
