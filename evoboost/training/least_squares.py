"""The linear readout by weighted ridge regression."""

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from evoboost.compiler import compiled
from evoboost.compiler.capacity import check_memory
from evoboost.core.checks import check_rate
from evoboost.core.data import Columns, Data, weighted_mean
from evoboost.core.linalg import add_to_diagonal, gram, solve_positive
from evoboost.core.model import bytes_per_row
from evoboost.loops.batches import map_rows
from evoboost.networks.base import Linear, Network
from evoboost.training.base import Net, Report, Trainer, check_network, report_on

SOLVE_COST = 2  # in evaluations: one pass, and about as much again for the products


def solve_readout(
    net: Net, rows: Columns, ridge: Array | float = 0.0
) -> tuple[Net, Float[Array, "outputs rows"]]:
    """The network whose readout minimises Σ w‖error‖² + ridge·‖weights‖², and its predictions."""
    units = net.readout.weight.shape[1]
    what = f"Solving for {units:,} units on {len(rows.weight):,} rows"
    check_memory(
        3 * units * (rows.weight.nbytes + units * rows.x.dtype.itemsize), what, "Lower hidden."
    )
    features = map_rows(net.feature_columns, rows.x, bytes_per_row(net.feature_columns, rows.x))
    target = rows.loss.linear_target(rows.y)
    mean, target_mean = weighted_mean(features, rows.weight), weighted_mean(target, rows.weight)
    centred = features - mean[:, None]
    weighted = centred * rows.weight[None]
    matrix = gram(weighted, centred)
    # A ridge the size of the rounding errors keeps the matrix invertible if two units are equal.
    limits = jnp.finfo(matrix.dtype)
    ridge += 2 * limits.eps * jnp.trace(matrix) + limits.eps**2
    matrix = add_to_diagonal(matrix, ridge)
    weight = solve_positive(matrix, gram(weighted, target - target_mean[:, None])).T
    readout = Linear(weight, target_mean - jnp.sum(weight * mean[None], axis=1))
    return net.with_readout(readout), readout(features)


class LeastSquares(Trainer[Network]):
    """Solves the readout and leaves the hidden layer as it is.

    Args:
        ridge: the penalty on the readout's squared weights; the bias is free.

    Returns:
        A trainer of any `Network`. It minimises squared error, whatever the data's loss.

    Example:
        >>> identity = eb.MLP(2, 2, 1, key=key, activation="identity")
        >>> model, report = eb.fit(eb.LeastSquares(), identity, eb.Data(X, X @ [2, 3]), key=key)
        >>> round(float(model([1.0, 1.0])[0]), 2)
        5.0
    """

    ridge: float = 0.0

    def __check_init__(self) -> None:
        check_rate("ridge", self.ridge)

    @compiled
    def __call__(self, key: PRNGKeyArray, net: Net, data: Data) -> tuple[Net, Report]:
        check_network(net, "LeastSquares")
        solved = solve_readout(net, data.columns(), self.ridge)[0]
        return solved, report_on(solved, data, SOLVE_COST)
