"""Mutation: each function gives a changed copy of every candidate."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from evoboost.compiler.keys import cheap_key
from evoboost.search.base import Genes, Space
from evoboost.search.selection import random_indices

# A move toward a bound that is this many starting boxes away would always overshoot.
FAR = 1e6


def non_uniform(key: PRNGKeyArray, genes: Genes, space: Space, spent: Float[Array, ""]) -> Genes:
    """Move one gene toward a random bound by the fraction (r·(1 − spent))², r uniform.

    Without a bound on that side, or with a very distant one, the starting box's width is used as
    the distance to it.
    """
    gene_key, move_key = jax.random.split(cheap_key(key))
    gene = random_indices(gene_key, (len(genes), 1), genes.shape[1])
    r = jax.random.uniform(move_key, gene.shape, genes.dtype, -1, 1)
    bound = jnp.where(r < 0, space.lower[gene], space.upper[gene])
    way = bound - jnp.take_along_axis(genes, gene, axis=1)
    width = space.width[0][gene]
    way = jnp.where(jnp.abs(way) <= FAR * width, way, jnp.sign(r) * width)
    chosen = gene == jnp.arange(genes.shape[1], dtype=gene.dtype)[None]
    return genes + jnp.where(chosen, way * (r * (1 - spent)) ** 2, 0)


def gaussian(key: PRNGKeyArray, genes: Genes, space: Space, sigma: Array | float) -> Genes:
    """Add normal noise to every gene, with deviation `sigma` times the starting box's width."""
    # Drawn apart and as one vector, the noise fills a CPU's registers whatever the number of genes.
    noise = jax.random.normal(cheap_key(key), (genes.size,), genes.dtype)
    noise = jax.lax.optimization_barrier(noise)
    return genes + sigma * space.width * noise.reshape(genes.shape)


def polynomial(key: PRNGKeyArray, genes: Genes, space: Space, eta: Array | float) -> Genes:
    """Move every gene by ±(1 − r^(1 / (eta + 1))) of the starting box's width, r uniform."""
    r = jax.random.uniform(cheap_key(key), genes.shape, genes.dtype, -1, 1)
    root = jnp.exp(jnp.log(jnp.abs(r)) / (eta + 1))  # a CPU vectorises these, but not a power
    return genes + space.width * jnp.copysign(1 - root, r)
