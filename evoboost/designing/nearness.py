"""Keeps a search near the table's rows, and charges each design for its uncertainty."""

import dataclasses
from types import ModuleType

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from evoboost.core.linalg import product
from evoboost.core.neighbours import first_rows, nearest
from evoboost.designing.box import Design
from evoboost.designing.brief import Brief
from evoboost.designing.problem import Attitude, Belief, Features, Targets
from evoboost.estimators.columns import DateCode, NumberCode
from evoboost.estimators.scaling import Table

Rows = Int[np.ndarray, " chosen"]

MOST_ROWS, MOST_CELLS = 4096, 2**19  # a larger table is sampled
LEAST_USUAL = 10  # with fewer complete and supported rows, all rows count
# A design is as near a row as this share of the rows are to another; the second, if it must be.
NEAR_SHARE, FARTHEST_SHARE = 0.75, 0.95
TABLE_SHARE = 0.9  # of the rows, which the table's ellipsoid holds
MOST_NEIGHBOURS = 32
THINNEST = 0.01  # the least variance along an ellipsoid's axis, as a share of the mean
TINY = 1e-3  # in standard deviations


class Ellipsoids(eqx.Module):
    """For each of some sets of rows, the Mahalanobis distance from their mean.

    The inverse covariance is (I − AᵀA)/floor for the `axes` A, which stays small on a wide table.
    """

    centres: Float[np.ndarray, "sets features"]
    axes: Float[np.ndarray, "sets axes features"]
    floors: Float[np.ndarray, " sets"]

    @staticmethod
    def of(sets: Float[np.ndarray, "sets rows features"]) -> "Ellipsoids":
        """Of these sets."""
        centres = sets.mean(axis=1)
        _, lengths, axes = np.linalg.svd(sets - centres[:, None], full_matrices=False)
        variances = lengths**2 / sets.shape[1]
        floors = THINNEST * variances.mean(axis=1) + TINY**2
        shares = variances / (variances + floors[:, None])
        return Ellipsoids(centres, axes * np.sqrt(shares)[..., None], floors)

    def radius(self, number: ArrayLike, point: ArrayLike, xp: ModuleType) -> ArrayLike:
        """Of a point in one set's ellipsoid, or of several in theirs. `xp` is NumPy or JAX's."""
        centre, axes, floor = (
            xp.asarray(a)[number] for a in (self.centres, self.axes, self.floors)
        )
        offset = point - centre
        along = xp.sum(axes * offset[..., None, :], axis=-1)
        return xp.sqrt(xp.abs(xp.sum(offset**2, axis=-1) - xp.sum(along**2, axis=-1)) / floor)


class Caution(Attitude):
    """Holds a design to its nearest row, whose uncertainty it takes, growing with the distance.

    A search pushes outwards, across the thin directions of the data. So the design must also lie
    in the ellipsoid of that row's neighbours, and in that of the table. Each is widened as far as
    it takes to hold the row itself.

    Attributes:
        measured, rows: the features that distances run over, and the table's rows in those.
        reach, farthest: the usual limit on the distance to the nearest row, and the loosest.
        radii: for each row, the limits in the table's ellipsoid and in its neighbours'.
        deviations: the standard deviation of the model's error at each row.
        discount: the number of those deviations that is added to each goal's loss.
    """

    measured: Int[np.ndarray, " measured"]
    rows: Float[np.ndarray, "rows measured"]
    reach: float
    farthest: float
    table: Ellipsoids
    neighbours: Ellipsoids
    radii: Float[np.ndarray, "rows 2"]
    deviations: Float[np.ndarray, "rows targets"]
    discount: float

    @staticmethod
    def of(brief: Brief, rows: Rows, deviations: Table, discount: float) -> "Caution":
        """From some of the table's `rows`, and the model's `deviations` at them."""
        measured = np.flatnonzero(_measured(brief))
        count = min(2 * len(measured) + 4, MOST_NEIGHBOURS)
        gaps, around = nearest(brief.features[rows][:, measured], count)
        reaches = np.quantile(gaps[:, :2].max(axis=1), [NEAR_SHARE, FARTHEST_SHARE]).clip(TINY)
        x = _between_levels(brief)[rows][:, measured]
        table, neighbours = Ellipsoids.of(x[None]), Ellipsoids.of(x[around])
        each = np.arange(len(x))
        radii = np.array([table.radius(0, x, np), neighbours.radius(each, x, np)])
        # On a grid a row is the centre of its neighbours, so the next row sets the usual radius.
        beside = neighbours.radius(each, x[around[:, :2][:, -1]], np)
        usual = np.quantile(radii[0], TABLE_SHARE), np.median(beside)
        radii = np.maximum(radii.T, usual) + TINY
        reach, farthest = map(float, reaches)
        return Caution(
            measured, x, reach, farthest, table, neighbours, radii, deviations, float(discount)
        )

    def loosened(self) -> "Caution":
        """With the loosest reach and no ellipsoids, for when nothing else is feasible."""
        return dataclasses.replace(self, reach=self.farthest, radii=self.radii + np.inf)

    def believe(self, features: Features, prediction: Targets) -> Belief:
        point, rows = features[self.measured], jnp.asarray(self.rows)
        row = jnp.argmin(jnp.sum(rows**2, axis=1) - 2 * product(rows, point))
        distance = jnp.linalg.norm(rows[row] - point) / self.reach
        radii = [self.table.radius(0, point, jnp), self.neighbours.radius(row, point, jnp)]
        outwards = jnp.max(jnp.array(radii) / jnp.asarray(self.radii)[row])
        deviation = jnp.asarray(self.deviations)[row] * jnp.hypot(1, distance)
        return Belief(prediction, deviation, jnp.maximum(distance, outwards) - 1)

    def score(
        self, x: Design, losses: Float[Array, " goals"], doubts: Float[Array, " goals"]
    ) -> Float[Array, " goals"]:
        return losses + self.discount * doubts


def real_rows(brief: Brief) -> Rows:
    """The distinct rows that show where designs may lie: complete and supported, if enough are."""
    kept = brief.features[:, _measured(brief)]
    rows = first_rows(np.unique(kept, axis=0, return_inverse=True)[1].ravel())
    numbers = [v.values[rows] for v in brief.variables if v.labels is None and np.isfinite(v.low)]
    usual = rows[
        ~np.any(np.isnan(np.array(numbers)), axis=0) & brief.supports(brief.frame.iloc[rows])
    ]
    rows = usual if len(usual) >= max(LEAST_USUAL, len(rows) / 2) else rows
    most = min(MOST_ROWS, MOST_CELLS // kept.shape[1])
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


def _measured(brief: Brief) -> Bool[np.ndarray, " features"]:
    """All features but those of dates, which nobody chooses, and the indicators of gaps."""
    sources, codes = brief.model.encoder_.sources, brief.model.encoder_.codes
    is_date, is_number = ([isinstance(c, kind) for c in codes] for kind in (DateCode, NumberCode))
    is_first = np.diff(sources, prepend=-1) > 0
    measured = ~np.array(is_date)[sources] & (is_first | ~np.array(is_number)[sources])
    return measured if measured.any() else is_first


def _between_levels(brief: Brief) -> Table:
    """The features, with the rows on either side of a column's fixed value moved onto it.

    So a temperature of 30 is supported by the rows at 20 and at 40, if there are none between.
    """
    encoder, features = brief.model.encoder_, brief.features.copy()
    for column, variable in enumerate(brief.variables):
        values, value = variable.values, variable.low
        below, above = values[values <= value], values[values >= value]
        if variable.labels is None and value == variable.high and len(below) and len(above):
            feature = np.argmax(encoder.sources == column)
            moved = encoder.scaler.transform(np.full((1, features.shape[1]), value))[0, feature]
            features[np.isin(values, [below.max(), above.min()]), feature] = moved
    return features
