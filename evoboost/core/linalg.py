"""The matrix products and factors that the solvers share."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, ArrayLike, Float

from evoboost.compiler.context import on_cpu

Square = Float[Array, "n n"]

LEAST_HALVED = 320  # smaller triangles are inverted faster by one solve than by halves


def product(a: Array, b: Array) -> Array:
    """a·b in full precision, which a GPU does not give by default."""
    return jnp.matmul(a, b, precision=_full_precision())


def gram(a: Float[Array, "m rows"], b: Float[Array, "n rows"]) -> Float[Array, "m n"]:
    """a·bᵀ, also in full precision."""
    return jnp.einsum("mr,nr->mn", a, b, precision=_full_precision())


def _full_precision() -> str:
    """A CPU's default is full already, and there "highest" makes products with a vector slow."""
    return "default" if on_cpu() else "highest"


def add_to_diagonal(matrix: Square, ridge: Float[ArrayLike, "*n"]) -> Square:
    """The matrix plus a ridge: one number, or one for each row."""
    return matrix + jnp.diag(jnp.broadcast_to(ridge, len(matrix)).astype(matrix.dtype))


def one_at_a_time(function: Callable[..., Array]) -> Callable[..., Array]:
    """`function`, which `vmap` turns into a loop on a CPU.

    Batched LAPACK calls can deadlock: see `evoboost.compiler.lapack`, which removes them from
    evoboost's programs. This also keeps them out of a user's own `jit` or `vmap` around a trainer.
    """
    # `sequential_vmap` has no reverse-mode derivative, so the plain function supplies one.
    looped = jax.custom_jvp(sequential_vmap(function))
    looped.defjvp(functools.partial(jax.jvp, function))

    @functools.wraps(function)
    def call(*arrays: Array) -> Array:
        return (looped if on_cpu() else function)(*arrays)

    return call


@one_at_a_time
def solve_positive(matrix: Square, right: Float[Array, "n *m"]) -> Float[Array, "n *m"]:
    """matrix⁻¹·right, or NaN if the symmetric matrix is not positive definite."""
    return cho_solve((cholesky(matrix), True), right)


@one_at_a_time
def inverse_root(matrix: Square) -> Square:
    """The upper R with RRᵀ = matrix⁻¹, or NaN as for `solve_positive`."""
    return invert_upper(cholesky(matrix).T)


def cholesky(matrix: Square) -> Square:
    """The lower L with LLᵀ = matrix, or NaN as for `solve_positive`."""
    # LAPACK stores by columns, so it takes the transpose without rearranging it.
    return jax.lax.linalg.cholesky(matrix.T, symmetrize_input=False)


def invert_upper(upper: Square) -> Square:
    """The inverse, blockwise: one solve against the identity spends most of its time on zeros."""
    if len(upper) < LEAST_HALVED:
        return solve_triangular(upper.T, jnp.eye(len(upper), dtype=upper.dtype), lower=True).T
    half = len(upper) // 2
    first, last = invert_upper(upper[:half, :half]), invert_upper(upper[half:, half:])
    corner = -product(product(first, upper[:half, half:]), last)
    return jnp.block([[first, corner], [jnp.zeros_like(corner.T), last]])
