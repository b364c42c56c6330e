"""`design`: the inputs that best meet some goals under a fitted regressor."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd

from evoboost.core.checks import check_count, check_rate, quietly, warn_about_data
from evoboost.core.trees import enable_precision
from evoboost.designing.box import Box
from evoboost.designing.brief import Brief, Designs, read_brief
from evoboost.designing.constraints import Constraints
from evoboost.designing.goals import Goals, nearest_ideal_first
from evoboost.designing.nearness import Caution, real_rows
from evoboost.designing.solving import POPULATION, impossible, solve
from evoboost.designing.variables import Bounds
from evoboost.estimators.blas import one_blas_thread
from evoboost.estimators.inputs import Inputs
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.estimators.scaling import Table
from evoboost.search.pareto import is_dominated

RANDOM_STARTS = 200


def design(
    model: EvoBoostRegressor,
    X: Inputs,
    goals: Goals,
    *,
    bounds: Bounds | None = None,
    fixed: Mapping[Any, object] | None = None,
    whole: Collection[Hashable] | None = None,
    constraints: Constraints | None = None,
    extrapolate: bool = False,
    caution: float = 1.0,
    coverage: float = 0.9,
    evaluations: int = 10_000,
    random_state: int = 0,
) -> pd.DataFrame:
    """Search for the inputs that best meet the goals, where the data support the model.

    Args:
        model: a fitted regressor.
        X: the rows that it was fitted to.
        goals: "max", "min" or a number to come close to, by the name of a target, an input or a
            formula of those. An array's columns are x0, x1 and so on, and its target is y.
        bounds: by column, `(lower, upper)` or a list of the labels allowed. By default those of X.
        fixed: by column, the one value that it takes.
        whole: the columns of whole numbers. By default, 0/1 flags and the columns of more than five
            levels, if their values and bounds are all whole.
        constraints: texts such as "water / cement <= 0.5" or "a + b + c == 100", or JAX functions
            of a dict of one design's inputs and targets that are True, or at most 0, if it is fine.
        extrapolate: search the whole box, also far from the rows of X. The sums that every row
            keeps, such as a mixture's total, still hold.
        caution: each prediction counts as this many standard deviations worse than it is.
        coverage: of the intervals.
        evaluations: the number of designs that the search scores.
        random_state: the seed.

    Returns:
        A frame with the inputs, and each target's prediction with its `lower` and `upper` end. One
        goal gives one row. Several give a front, whose first row is marked as the `compromise`.

    Example:
        >>> model = eb.EvoBoostRegressor("bp").fit(X, y)
        >>> best = eb.design(model, X, {"y": "min"}, constraints=["x0 + x1 == 1"])
        >>> best[[0, 1, "y"]].round(1).values.tolist()
        [[0.5, 0.5, 0.5]]
    """
    check_rate("caution", caution)
    check_rate("coverage", coverage, high=1, above=True)
    check_count("evaluations", evaluations, 2 * POPULATION)
    check_count("random_state", random_state, 0)
    brief = read_brief(model, X, goals, bounds, fixed, whole, constraints)
    with one_blas_thread():
        x = _search(brief, not extrapolate, caution, int(evaluations), int(random_state))
    x = _best_first(brief, x if extrapolate else _supported(brief, x))
    answer = brief.answer(x, _intervals(brief, x, coverage))
    if len(brief.goals) > 1:
        answer.insert(answer.shape[1], "compromise", np.arange(len(x)) == 0, allow_duplicates=True)
    return answer


def _search(brief: Brief, near: bool, caution: float, evaluations: int, seed: int) -> Designs:
    rows, box = real_rows(brief), Box.of(brief.variables)
    strict = Caution.of(brief, rows, _deviations(brief, rows), caution)
    starts = box.starts(brief.rows[rows], np.random.default_rng(seed), RANDOM_STARTS)
    attitudes = [strict, strict.loosened()] if near else [strict]
    # A narrow band for a target has no room for a margin on both sides.
    margins = [caution, 0.0] if caution and brief.constraints else [0.0]
    problems = [brief.problem(a, near=near, margin=m) for a in attitudes for m in margins]
    for problem in problems:
        if len(x := solve(problem, starts, evaluations, seed)):
            return x
    raise impossible(brief, problems[-1], starts, evaluations)


def _deviations(brief: Brief, rows: np.ndarray) -> Table:
    """Of the model's error at some rows; 0 if it held out none, which `_intervals` reports."""
    if len(brief.model.spread_.quantiles.weights) == 0:
        return np.zeros((len(rows), len(brief.targets)))
    with quietly():
        return brief.model.predict(brief.frame.iloc[rows], True)[1].reshape(len(rows), -1)


def _supported(brief: Brief, x: Designs) -> Designs:
    """Designs near X are near the model's own rows too, unless X is another table."""
    supported = brief.supports(brief.inputs(x))
    if not supported.any():
        warn_about_data("The design is unlike the rows that the model was fitted to.")
    return x[supported] if supported.any() else x


def _best_first(brief: Brief, x: Designs) -> Designs:
    """The front of the predictions, with the best compromise first."""
    losses = brief.losses(x, brief.predict(x))
    with enable_precision(np.float64):
        kept = ~np.asarray(is_dominated(jnp.asarray(losses)))
    return x[kept][nearest_ideal_first(losses[kept])]


def _intervals(brief: Brief, x: Designs, coverage: float) -> dict[str, Table]:
    try:
        with quietly():
            ends = brief.model.predict_interval(brief.inputs(x), coverage)
    except ValueError as too_few_errors:
        warn_about_data(f"The design has no interval. {too_few_errors}")
        ends = np.full((2, len(x), len(brief.targets)), np.nan)
    return {"lower": ends[0].reshape(len(x), -1), "upper": ends[1].reshape(len(x), -1)}
