"""A candidate's training loss, in the form that a CPU computes fastest for a whole population.

A population's small layers are many tiny matrix products. Written as sums of terms, XLA fuses them
with the activation and the loss into one vectorised loop over the rows.
"""

import functools
import operator

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from evoboost.compiler.programs import has_cpu_options
from evoboost.core.data import Columns
from evoboost.core.linalg import product
from evoboost.core.losses import Loss, SquaredError
from evoboost.core.model import Predictor, bytes_per_row
from evoboost.loops.batches import map_rows
from evoboost.networks.base import Linear, Network, ends_linearly
from evoboost.networks.mlp import ACTIVATIONS, MLP

MOST_TERMS = 48  # a readout with more weights takes too long to compile as a sum
MOST_SUMMED_INPUTS = 4  # a hidden layer with more inputs is faster as a matrix product
LANES = 16  # the float32 numbers in an AVX-512 register

# A minimax fit of tanh(x) / x on ±TANH_RANGE by two polynomials in x², highest power first.
TANH_RANGE = 8.0
TANH_NUMERATOR = (1.14750598e-05, 0.00295580214, 0.129303494, 1.0)
TANH_DENOMINATOR = (2.47321667e-07, 0.000239314176, 0.023835762, 0.462636036, 1.0)

Rows = Float[Array, "n rows"]
Line = Float[Array, "1 rows"]


def population_loss(net: Predictor, rows: Columns) -> Float[Array, ""]:
    """`rows.training_loss(net)` up to rounding, for use under `vmap` and without a gradient."""
    if not (has_cpu_options() and isinstance(net, Network) and _has_small_readout(net)):
        return rows.training_loss(net)
    # The two barriers keep the loop over the rows by itself. XLA does not vectorise it if it is
    # fused with picking the weights out of the population, or with the sum over the rows.
    own: Network = jax.lax.optimization_barrier(net)
    size = bytes_per_row(own.columns, rows.x)
    losses = map_rows(lambda block: _row_losses(own, rows.loss, *block), (rows.x, rows.y), size)
    return jnp.sum(jax.lax.optimization_barrier(losses * rows.weight)) / jnp.sum(rows.weight)


def fill_registers(rows: Columns) -> Columns:
    """Repeat the last row with weight 0 up to a multiple of `LANES`. Leftover rows are slow."""
    extra = -len(rows.weight) % LANES
    x, y = (jnp.pad(part, [(0, 0), (0, extra)], "edge") for part in (rows.x, rows.y))
    pad = functools.partial(jnp.pad, pad_width=(0, extra))
    weight, held = jax.tree.map(pad, (rows.weight, rows.validation_weight))
    return Columns(x, y, weight, held, rows.loss)


@jax.jit  # traced once for all units
def quick_tanh(x: Array) -> Array:
    """tanh within 5e-7 of its value, without the special cases that XLA's own spends time on."""
    x = jnp.where(x > TANH_RANGE, TANH_RANGE, jnp.where(x < -TANH_RANGE, -TANH_RANGE, x))
    numerator, denominator = (
        functools.reduce(lambda total, factor: total * (x * x) + factor, factors)
        for factors in (TANH_NUMERATOR, TANH_DENOMINATOR)
    )
    return x * numerator / denominator


def _has_small_readout(net: Network) -> bool:
    return ends_linearly(net) and net.readout.weight.size <= MOST_TERMS


def _row_losses(net: Network, loss: Loss, x: Rows, y: Rows) -> Float[Array, " rows"]:
    units = _units(net, x)
    outputs = [_as_sum(output, units) for output in _separate(net.readout)]
    if len(y) > 1 and type(loss) is not SquaredError:
        return loss(jnp.concatenate(outputs), y)
    return functools.reduce(operator.add, map(loss, outputs, _lines(y))) / len(y)


def _units(net: Network, x: Rows) -> list[Line]:
    """The last hidden layer, unit by unit. XLA fuses no array that is read in over 15 places."""
    if type(net) is not MLP or len(net.layers) != 1:
        return _lines(net.feature_columns(x))
    layer, is_quick = net.layers[0], net.activation == "tanh" and x.dtype == jnp.float32
    if len(x) <= MOST_SUMMED_INPUTS:
        sums = [_as_sum(unit, _lines(x)) for unit in _separate(layer)]
    else:
        sums = map(operator.add, _lines(product(layer.weight, x)), _lines(layer.bias[:, None]))
    return list(map(quick_tanh if is_quick else ACTIVATIONS[net.activation], sums))


def _separate(layer: Linear) -> list[Linear]:
    return list(map(Linear, _lines(layer.weight), _lines(layer.bias)))


def _as_sum(unit: Linear, inputs: list[Line]) -> Line:
    weights = jnp.split(unit.weight, len(inputs), axis=1)
    return sum(map(operator.mul, weights, inputs), unit.bias[:, None])


def _lines(array: Array) -> list[Array]:
    return jnp.split(array, len(array))
