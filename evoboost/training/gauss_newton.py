"""The damped Gauss-Newton system of a network on weighted rows."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from evoboost.compiler.capacity import check_memory
from evoboost.core.data import Columns
from evoboost.core.linalg import add_to_diagonal, gram, inverse_root, product, solve_positive
from evoboost.core.losses import SquaredError
from evoboost.core.model import Predictor
from evoboost.core.trees import count_floats, flatten, weights_of
from evoboost.loops.batches import sum_rows
from evoboost.networks.base import Linear, Network, ends_linearly

Vector = Float[Array, " weights"]


class Primal(eqx.Module):
    """JᵀWJ and JᵀWr: the form for more residuals than weights."""

    matrix: Float[Array, "weights weights"]
    gradient: Vector

    def step(self, weights: Vector, decay: Array, damping: Array) -> Vector:
        """The solution d of (JᵀWJ + decay + damping)d = −(JᵀWr + decay·weights)."""
        matrix = add_to_diagonal(self.matrix, decay + damping)
        return -solve_positive(matrix, self.gradient + decay * weights)


class Dual(eqx.Module):
    """The same system through JJᵀ: the form for more weights than residuals."""

    matrix: Float[Array, "residuals residuals"]
    jacobian: Float[Array, "weights residuals"]
    residual: Float[Array, " residuals"]

    def step(self, weights: Vector, decay: Array, damping: Array) -> Vector:
        """As `Primal.step`, by the Woodbury identity; `damping` is one number."""
        shrinkage = weights * decay / (decay + damping)
        right = self.residual - product(shrinkage, self.jacobian)
        solution = solve_positive(add_to_diagonal(self.matrix, decay + damping), right)
        return -product(self.jacobian, solution) - shrinkage


System = Primal | Dual


def check_system_fits(weights: Vector, rows: Columns, dual: bool) -> None:
    """Refuse a system whose matrix, factor and working copies exceed the device's memory."""
    size = rows.y.size if dual else len(weights)
    needed = (4 * size**2 + 2 * dual * size * len(weights)) * weights.dtype.itemsize
    what = f"Levenberg-Marquardt on {len(weights):,} weights"
    check_memory(needed, what, "Lower hidden, or train with Backprop.")


def linearise(
    net: Predictor, rows: Columns, prediction: Float[Array, "outputs rows"], dual: bool
) -> System:
    """The system at `net`, whose outputs on the rows are `prediction`."""
    residual, root = rows.loss.linearise(prediction, rows.y)
    scale = jnp.sqrt(rows.weight)
    columns = rows.x, residual * scale[None], root * scale[None, None]
    if dual:
        jacobian = _jacobian(net, rows.x, columns[2])
        return Dual(gram(jacobian.T, jacobian.T), jacobian, columns[1].ravel())
    several = len(residual) > 1 and type(rows.loss) is SquaredError
    if several and isinstance(net, Network) and ends_linearly(net) and net.separate_units:
        return _share_between_outputs(net, rows.x, columns[1], scale)

    def products(block: tuple[Array, Array, Array]) -> Primal:
        x, residual, root = block
        jacobian = _jacobian(net, x, root)
        return Primal(gram(jacobian, jacobian), gram(jacobian, residual.reshape(1, -1))[:, 0])

    return sum_rows(products, columns, count_floats(net) * len(residual) * rows.x.dtype.itemsize)


def _share_between_outputs(
    net: Network,
    x: Float[Array, "inputs rows"],
    residual: Float[Array, "outputs rows"],
    scale: Float[Array, " rows"],
) -> Primal:
    """The system of several outputs at the cost of one.

    With separate units, the derivative of output k by a hidden weight of unit i is the readout
    weight [k, i] times the derivative of that unit, which is the same for every k. So one
    Jacobian, the `basis`, is taken of a network whose only output is the sum of the units. Its Gram
    matrix is then multiplied by each output's `factors`.
    """
    outputs = len(residual)
    ones = jax.tree.map(jnp.ones_like, net)
    summed = net.with_readout(Linear(ones.readout.weight[:1], ones.readout.bias[:1]))
    hidden_ones, size = ones.with_readout(None), count_floats(summed)

    def products(block: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        x, residual, scale = block
        basis = _jacobian(summed, x, scale[None, None])
        return gram(basis, basis), gram(basis, residual)

    def factors_in(output: Array, readout: Array) -> Vector:
        hidden = jax.tree.map(lambda w: w * readout.reshape(-1, *[1] * (w.ndim - 1)), hidden_ones)
        return flatten(
            hidden.with_readout(Linear(jnp.outer(output, jnp.ones_like(readout)), output))
        )[0]

    matrix, gradients = sum_rows(products, (x, residual, scale), size * x.dtype.itemsize)
    factors = jax.vmap(factors_in)(jnp.eye(outputs, dtype=x.dtype), net.readout.weight).T
    # For each weight, its row in the basis. A unit's readout weights all have the same row.
    places = flatten(summed)[1](jnp.arange(size, dtype=x.dtype))
    places = flatten(jax.tree.map(lambda p, w: jnp.broadcast_to(p, w.shape), places, net))[0]
    places = places.astype(jnp.int32)
    matrix = matrix[places][:, places] * gram(factors, factors)
    return Primal(matrix, jnp.sum(gradients[places] * factors, axis=1))


def effective_weights(system: System, decay: Float[Array, ""]) -> Float[Array, ""]:
    """γ = Σ λ/(λ + decay) over the eigenvalues λ of JᵀWJ: how many weights the data determine."""
    size, dtype = len(system.matrix), system.matrix.dtype
    # Eigenvalues below the rounding error are noise, and would make the factorisation fail.
    decay = jnp.maximum(decay, jnp.finfo(dtype).eps * jnp.trace(system.matrix) / 4)
    return size - decay * jnp.sum(inverse_root(add_to_diagonal(system.matrix, decay)) ** 2)


def _jacobian(
    net: Predictor, x: Float[Array, "inputs rows"], root: Float[Array, "outputs outputs rows"]
) -> Float[Array, "weights residuals"]:
    """The derivatives of every row's residuals, which are its outputs multiplied by `root`."""
    weights = weights_of(net)

    def gradient(row: Array, direction: Array) -> PyTree:
        return jax.grad(lambda w: jnp.sum(direction * eqx.combine(w, net)(row)))(weights)

    over_rows = jax.vmap(gradient, in_axes=-1, out_axes=-1)
    leaves = jax.tree.leaves(jax.vmap(over_rows, in_axes=(None, 0), out_axes=-2)(x, root))
    return jnp.concatenate([leaf.reshape(-1, root[0].size) for leaf in leaves])
