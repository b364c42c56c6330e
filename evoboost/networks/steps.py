"""The step network: a few threshold units, and a table of outputs for their patterns."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evoboost.compiler.context import on_cpu
from evoboost.core.linalg import product
from evoboost.core.model import Model
from evoboost.networks.formulas import COLUMNS, Genomes, evaluate, of_operands

LEAST_LOOPED_ROWS = 256  # with fewer, starting a loop for each network costs more than it saves


class StepNet(Model):
    """An oblivious tree, each of whose units asks whether a column or a formula is above a level.

    Args:
        formulas: a genome for each unit; see `evoboost.networks.formulas`.
        thresholds: a level for each unit.
        table: the outputs for each pattern of answers. Unit i gives bit i of the row's number.

    Returns:
        A `Model`, as `Steps` and `EvoBoost` make it.

    Example:
        >>> from evoboost.networks.formulas import plain_columns
        >>> step = eb.StepNet(plain_columns([1]), jnp.array([0.5]), jnp.array([[-1.0], [1.0]]))
        >>> jax.vmap(step)(jnp.array([[9.0, 0.4], [0.0, 0.6]])).tolist()
        [[-1.0], [1.0]]
    """

    formulas: Genomes
    thresholds: Float[Array, " units"]
    table: Float[Array, "patterns outputs"]

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        return look_up(self.table, patterns(evaluate(self.formulas, x), self.thresholds))


def weighted_sum(
    nets: StepNet, votes: Float[Array, " nets"], x: Float[Array, "inputs rows"]
) -> Float[Array, "outputs rows"]:
    """The sum over stacked networks, in a form that the compiler vectorises."""
    if x.shape[1] >= LEAST_LOOPED_ROWS and on_cpu():
        return _sum_in_turn(nets, votes, x)
    # The barriers keep the arithmetic out of the gathers' loops.
    apart, genomes = jax.lax.optimization_barrier, jax.lax.collapse(nets.formulas, 0, 2)
    operands = apart(x.at[genomes[:, :COLUMNS].T].get(mode="promise_in_bounds"))
    values = apart(of_operands(genomes, *operands)).reshape(*nets.thresholds.shape, -1)
    answers = jnp.unstack(values > nets.thresholds[:, :, None], axis=1)
    entries = (_select(table.T[:, :, None], answers) for table in jnp.moveaxis(nets.table, 2, 0))
    return jnp.stack([product(votes, own) for own in entries])


def _sum_in_turn(
    nets: StepNet, votes: Float[Array, " nets"], x: Float[Array, "inputs rows"]
) -> Float[Array, "outputs rows"]:
    """One fused loop over the rows for each network, which stores nothing but the sum."""

    @jax.jit  # traced once for all units
    def answer(genome: Array, threshold: Array) -> Bool[Array, "1 rows"]:
        operands = (
            jax.lax.dynamic_index_in_dim(x, column, allow_negative_indices=False)
            for column in jnp.unstack(genome[:COLUMNS])
        )
        return of_operands(genome[None], *operands) > threshold

    def add(total: Array, voter: tuple[StepNet, Array]) -> tuple[Array, None]:
        net, vote = jax.lax.optimization_barrier(voter)
        answers = list(map(answer, net.formulas, net.thresholds))
        return total + vote * _select(net.table[:, :, None], answers), None

    zeros = jnp.zeros((nets.table.shape[2], x.shape[1]), jnp.result_type(votes, nets.table))
    return jax.lax.scan(add, zeros, (nets, votes))[0]


def _select(table: Float[Array, "patterns n 1"], answers: Sequence[Array]) -> Array:
    """Each answer halves the table by selects, which are faster than a look-up."""
    entries = jnp.unstack(table)
    for answer in answers:
        pairs = zip(entries[::2], entries[1::2], strict=True)
        entries = [jnp.where(answer, yes, no) for no, yes in pairs]
    return entries[0]


def patterns(
    values: Float[Array, "units rows"], thresholds: Float[Array, " units"]
) -> Int[Array, " rows"]:
    """Each row's answers as the bits of one number."""
    # As a matrix product, this lets the compiler vectorise the formulas, which a sum does not.
    bits = (1 << jnp.arange(len(thresholds))).astype(values.dtype)
    return (bits @ (values > thresholds[:, None]).astype(values.dtype)).astype(jnp.int32)


def look_up(
    table: Float[Array, "patterns outputs"], found: Int[Array, " rows"]
) -> Float[Array, "outputs rows"]:
    """The table's outputs for each row's pattern."""
    return jnp.stack([own.at[found].get(mode="promise_in_bounds") for own in jnp.asarray(table).T])
