"""Solves a `LocalRBF` for a given kernel, one cell at a time, on centres that are not rows.

The smooth and the rough kernel each get their own centres Z, and are replaced by the Nyström
approximation K(x, Z)·K(Z, Z)⁻¹·K(Z, x′). The model is the exact posterior mean under that kernel.
"""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve, solve_triangular
from jaxtyping import Array, Float, Int, PRNGKeyArray

from evoboost.compiler import compiled
from evoboost.compiler.keys import numpy_generator
from evoboost.core.data import Data
from evoboost.core.linalg import add_to_diagonal, cholesky, gram, invert_upper
from evoboost.core.model import predict_rows
from evoboost.core.neighbours import Groups, first_rows, stand_ins
from evoboost.loops.batches import stack
from evoboost.loops.jobs import run_together
from evoboost.networks.kernel import (
    JITTER_STEP,
    MAX_JITTER,
    NOISE_FLOOR,
    NOISE_VARIANCE,
    ROUGH_VARIANCE,
    Embedding,
    Kernel,
    radial,
)
from evoboost.networks.local_rbf import LocalRBF
from evoboost.networks.ramps import Ramps
from evoboost.training.cells import OVERLAP, tile
from evoboost.training.held_out import HeldOut, counted_groups

# A centre's noise in each input is a share of that input's spread, but at most so many kernel
# widths, for the smooth and the rough part. Inputs that matter little are blurred the most.
BLUR_SHARE = 0.2
SMOOTH_BLUR, ROUGH_BLUR = 0.05, 0.01
HIDDEN_BY_NOISE = 0.25  # the share of the noise's variance that more blur may cost the rough part
# Of the variance that the centres miss at a row, this share counts as noise there. With all of it
# (FITC) the fit is too smooth, and with none it bends to rows that it cannot represent.
MISSED_AS_NOISE = 0.05
FEW_CENTRES = 768  # a small table gets two centres for each row, up to this many


class _Solution(NamedTuple):
    centres: Embedding
    smooth_weights: Float[Array, "outputs units"]
    rough_weights: Float[Array, "outputs units"]
    additive_weights: Float[Array, "outputs features"]


_Solved = tuple[_Solution, Float[Array, "outputs rows"], Float[Array, "rows rows"]]
"""One cell's weights, α = C⁻¹y, and the inverse root of the covariance C."""


def solve_cells(
    key: PRNGKeyArray, kernel: Kernel, ramps: Ramps, data: Data, twins: Groups, units: int
) -> tuple[LocalRBF, HeldOut]:
    """The model with `units` rows in each cell's solve, and its leave-one-group-out predictions."""
    x, counted = np.asarray(data.x), np.asarray(data.weight) > 0
    parts, place = jax.device_get(_embed(kernel, ramps, x.T))
    cells = tile(x.T, place, counted, units)
    blurs = np.minimum(BLUR_SHARE * parts[:, :, counted].std(axis=2), _most_blur(kernel))
    count = _centres_per_cell(len(cells), len(cells[0][1]))

    def solve(
        rng: np.random.Generator, near: Int[np.ndarray, " rows"]
    ) -> tuple[_Solution, HeldOut]:
        used, rows = near[counted[near]], data.take(near)
        distinct = used[first_rows(twins[used])]
        points = [
            stand_ins(rng, p.T[distinct], count, b)[0].T for p, b in zip(parts, blurs, strict=True)
        ]
        solution, *factors = _solve_with_least_jitter(
            kernel, ramps, rows, np.array(points, x.dtype)
        )
        return solution, _left_out(rows, *jax.device_get(factors))

    jobs = zip(numpy_generator(key).spawn(len(cells)), (near for _, near in cells), strict=True)
    solved = run_together([functools.partial(solve, *job) for job in jobs])
    lower, upper = jax.device_put(stack([(cell.lower, cell.upper) for cell, _ in cells]))
    model = LocalRBF(ramps, kernel, lower, upper, *stack([solution for solution, _ in solved]))
    held_out, unused = np.full(data.y.shape, np.nan, data.y.dtype), counted.copy()
    for (cell, near), (_, left_out) in zip(cells, solved, strict=True):
        is_own = np.isin(near, cell.own)
        held_out[near[is_own]], unused[near[is_own]] = left_out[is_own], False
    # A cell with more tied rows than units is solved on a sample of them. The model never saw the
    # others, so its ordinary predictions for them are held-out ones.
    if unused.any():
        held_out[unused] = predict_rows(model, x[unused])
    return model, held_out


def _most_blur(kernel: Kernel) -> Float[np.ndarray, "2 1"]:
    """Moving a rough centre by d widths loses about the share d of that part's variance."""
    noise = NOISE_VARIANCE * np.exp(2 * np.asarray(kernel.noise))
    rough = ROUGH_VARIANCE * np.exp(np.asarray(kernel.variance)[1])
    return np.array([[SMOOTH_BLUR], [max(ROUGH_BLUR, HIDDEN_BY_NOISE * noise / rough)]])


def _centres_per_cell(cells: int, rows: int) -> int:
    """For each radial part. Cells overlap, so together they need only about one for each row."""
    return max(rows, min(2 * rows, FEW_CENTRES)) if cells == 1 else math.ceil(rows / OVERLAP)


@compiled
def _embed(
    kernel: Kernel, ramps: Ramps, x: Float[np.ndarray, "inputs rows"]
) -> tuple[Float[Array, "2 inputs rows"], Float[Array, "inputs rows"]]:
    """The inputs on each radial part's scale, and on one where each counts by its variance."""
    rows, (smooth, rough) = kernel.embed(ramps, jnp.asarray(x)), kernel.variances()
    place = (smooth**0.5 * rows.smooth + rough**0.5 * rows.rough) / (smooth + rough) ** 0.5
    return rows.radial, place


def _solve_with_least_jitter(
    kernel: Kernel, ramps: Ramps, data: Data, centres: Float[np.ndarray, "2 inputs units"]
) -> _Solved:
    """Rounding can make a matrix indefinite. The floor under its diagonal is then raised."""
    jitter = 1.0
    while True:
        solved = _solve(kernel, ramps, data, centres, np.array(jitter, centres.dtype))
        if np.isfinite(solved[1]).all() or (jitter := jitter * JITTER_STEP) > MAX_JITTER:
            return solved


@compiled
def _solve(
    kernel: Kernel,
    ramps: Ramps,
    data: Data,
    centres: Float[np.ndarray, "2 inputs units"],
    jitter: Float[np.ndarray, ""],
) -> _Solved:
    rows, scale = kernel.embed(ramps, data.x.T), jnp.sqrt(data.weight)[None]
    count, variances = centres.shape[2], kernel.variances()
    factors, features = [], []
    for matrix in radial(centres, jnp.concatenate([centres, rows.radial], axis=2)):
        factors.append(cholesky(add_to_diagonal(matrix[:, :count], NOISE_FLOOR * jitter)))
        features.append(solve_triangular(factors[-1], matrix[:, count:], lower=True))
    parts = jnp.concatenate(
        [f * variance**0.5 for f, variance in zip(features, variances, strict=True)]
    )
    missed = jnp.maximum(sum(variances) - jnp.sum(parts**2, axis=0), 0)
    joined = jnp.concatenate([parts, rows.additive]).T
    signal = add_to_diagonal(gram(joined, joined), MISSED_AS_NOISE * missed)
    lower = cholesky(kernel.noisy(signal, rows, data.weight, data.groups, jnp.asarray(jitter)))
    # With little noise, α from the inverse would shift all predictions by more than their error.
    alpha, root = cho_solve((lower, True), data.y * scale.T).T, invert_upper(lower.T)
    smooth, rough = (
        solve_triangular(factor, gram(own, alpha * scale), lower=True, trans=1).T
        for factor, own in zip(factors, features, strict=True)
    )
    units = Embedding(*jnp.asarray(centres), additive=jnp.zeros((0, count), scale.dtype))
    return _Solution(units, smooth, rough, gram(alpha * scale, rows.additive)), alpha, root


def _left_out(
    data: Data, alpha: Float[np.ndarray, "outputs rows"], root: Float[np.ndarray, "rows rows"]
) -> HeldOut:
    """Without a group G, its rows' errors are (C⁻¹)_GG⁻¹·α_G."""
    errors = alpha.T / np.einsum("rc,rc->r", root, root)[:, None]
    if np.isfinite(errors).all():
        for rows in counted_groups(data.weight, data.groups):
            block = root[rows].astype(np.float64)
            errors[rows] = np.linalg.solve(block @ block.mT, alpha.T[rows])
    return data.y - errors / np.sqrt(np.where(data.weight > 0, data.weight, 1))[:, None]
