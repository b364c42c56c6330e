"""`suggest`: the next experiments to run."""

import dataclasses
from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float
from numpy.typing import ArrayLike

from evoboost.core.checks import check_count, quietly, warn_about_data
from evoboost.designing.box import Box
from evoboost.designing.brief import Brief, Designs, read_brief
from evoboost.designing.constraints import Constraints
from evoboost.designing.curiosity import Curiosity
from evoboost.designing.goals import Goals, ideal_and_span, nearest_ideal_first
from evoboost.designing.posterior import Process
from evoboost.designing.solving import impossible, solve
from evoboost.designing.variables import Bounds
from evoboost.estimators.blas import one_blas_thread
from evoboost.estimators.inputs import Inputs, check_same_rows
from evoboost.estimators.regressor import EvoBoostRegressor, read_targets, target_names
from evoboost.estimators.scaling import Table
from evoboost.estimators.wild import rows_with_coded_targets
from evoboost.tables.phrases import rows_named

MOST_ROWS = 1024  # of a longer table, the last ones count
EVALUATIONS = 3000
RANDOM_STARTS = 500
OPTIMISM = (0.0, 1.0, 2.0, 0.5, 1.5)  # in standard deviations, for each suggestion in turn
# The least distances from the runs and from the other suggestions, when each range has length 1.
FROM_RUNS, FROM_SUGGESTIONS = 0.02, 0.1


def suggest(
    model: EvoBoostRegressor,
    X: Inputs,
    y: ArrayLike,
    goals: Goals,
    *,
    count: int = 5,
    bounds: Bounds | None = None,
    fixed: Mapping[Any, object] | None = None,
    whole: Collection[Hashable] | None = None,
    constraints: Constraints | None = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Choose the next experiments: some that promise most, and some where little is known.

    Args:
        model: a fitted regressor.
        X: the inputs of the runs so far. They may include runs made since the model was fitted.
        y: their measured targets.
        goals: as for `design`.
        count: the number of experiments.
        bounds: as for `design`. Give them, or no suggestion leaves the ranges of X.
        fixed: as for `design`.
        whole: as for `design`.
        constraints: as for `design`. One on a target holds for its prediction.
        random_state: the seed.

    Returns:
        A frame of `count` rows, the best predicted first, with the inputs, each target's prediction
        and its `spread`: the standard deviation that the runs so far leave it with.

    Example:
        >>> model = eb.EvoBoostRegressor(effort=1).fit(X[:20], y[:20])
        >>> runs = eb.suggest(model, X[:20], y[:20], {"y": "min"}, count=3)
        >>> list(runs.columns), len(runs), bool(runs["y"][0] < y[:20].min() + 0.05)
        ([0, 1, 'y', 'y spread'], 3, True)
    """
    check_count("count", count)
    check_count("random_state", random_state, 0)
    check_same_rows(X, y=y)
    brief = read_brief(model, X, goals, bounds, fixed, whole, constraints, target_names(y))
    with one_blas_thread():
        planner = _Planner.of(brief, _targets(brief, y), random_state)
        x = np.array(list(planner.plan(count)))
        spread = planner.process.deviations(planner.features(x))
    order = nearest_ideal_first(brief.losses(x, brief.predict(x)))
    return brief.answer(x[order], {"spread": spread[order]})


@dataclasses.dataclass(frozen=True)
class _Planner:
    """Picks a batch one design at a time. Each pick counts as run, so the spread falls there."""

    brief: Brief
    runs: Designs
    losses: Float[np.ndarray, "runs goals"]
    process: Process
    rng: np.random.Generator

    @staticmethod
    def of(brief: Brief, y: Table, seed: int) -> "_Planner":
        rows = np.flatnonzero(~np.isnan(y).any(axis=1))[-MOST_ROWS:]
        key, errors = jax.random.key(seed), y - brief.predictions
        process = Process.fit(key, brief.features[rows], y[rows], errors[rows])
        losses = brief.losses(brief.rows[rows], y[rows])
        # A loop that keeps one seed must still get new random choices in each round.
        rng = np.random.default_rng([seed, len(y)])
        return _Planner(brief, brief.rows[rows], losses, process, rng)

    def plan(self, count: int) -> Iterator[Float[np.ndarray, " inputs"]]:
        box, picked = Box.of(self.brief.variables), self.runs[:0]
        for weights in self._weights(count):
            problem = self.brief.problem(self._attitude(picked, count, weights), near=False)
            starts, seed = box.starts(self.runs, self.rng, RANDOM_STARTS), self.rng.integers(2**31)
            found = solve(problem, starts, EVALUATIONS, int(seed))
            if len(found) == 0:
                raise impossible(self.brief, problem, starts, EVALUATIONS)
            picked = np.vstack([picked, found[:1]])
            yield found[0]

    def features(self, x: Designs) -> Table:
        if len(x) == 0:
            return self.brief.features[:0]
        with quietly():
            return self.brief.model._encode(self.brief.inputs(x))

    def _weights(self, count: int) -> Float[np.ndarray, "count goals"]:
        """A different trade-off between the goals for each suggestion."""
        return self.rng.dirichlet(np.full(len(self.brief.goals), 2.0), count)

    def _attitude(self, picked: Designs, count: int, weights: np.ndarray) -> Curiosity:
        posterior = self.process.posterior(self.features(picked), count)
        best, span = ideal_and_span(self.losses)
        taken, units = np.full((2, len(posterior.root), self.runs.shape[1]), np.nan)
        points = np.vstack([self.runs, picked])
        apart = self._spacing(FROM_RUNS, len(self.runs)), self._spacing(FROM_SUGGESTIONS, count)
        least = np.repeat(apart, [len(self.runs), len(picked)])
        taken[: len(points)], units[: len(points)] = points, self._units() / least[:, None]
        optimism = OPTIMISM[len(picked) % len(OPTIMISM)] if count > 1 else 1.0
        return Curiosity(
            posterior, self.process.scale, optimism, best, weights / span, taken, units
        )

    def _spacing(self, usual: float, points: int) -> float:
        """Less than the usual if so many points would leave little room between them."""
        free = sum(v.low < v.high for v in self.brief.variables)
        return min(usual, points ** (-1 / max(free, 1)) / 3)

    def _units(self) -> Float[np.ndarray, " inputs"]:
        """The inverse of each range. Any two labels are a whole range apart."""
        spans = [v.high - v.low if v.labels is None else 1 for v in self.brief.variables]
        return np.array([1 / span if span > 0 else 0 for span in spans])


def _targets(brief: Brief, y: ArrayLike) -> Table:
    """A column for each of the model's targets, with NaN in rows that hold a code such as -999."""
    table = read_targets(y, len(brief.frame)).reshape(len(brief.frame), -1)
    names, fitted = target_names(y), brief.model.target_names_
    if table.shape[1] != len(brief.targets) or (names and fitted and names != fitted):
        given = list(names) if names else f"{table.shape[1]} targets"
        raise ValueError(f"y has {given}, but the model predicts {list(brief.targets)}.")
    for reason, rows in rows_with_coded_targets(table).items():
        if len(rows):
            warn_about_data(f"Left out {rows_named(rows)}: {reason}.")
            table[rows] = np.nan
    return table
