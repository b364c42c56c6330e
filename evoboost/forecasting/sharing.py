"""Adds the network that learns across series to each series' combination."""

import dataclasses
import functools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from evoboost.compiler.keys import from_words
from evoboost.forecasting.across import Across
from evoboost.forecasting.drafting import Draft
from evoboost.forecasting.history import Forecasts, History
from evoboost.forecasting.members import Plan
from evoboost.forecasting.weighing import KNOT_RATIO
from evoboost.loops.jobs import run_together

SHARES = np.linspace(0, 1, 11)
NEARLY_BEST = 1.005  # a share whose error is within this factor of the least is as good
# Where the network's error is more than this many times a series' own, its share there shrinks.
TOLERATED_RATIO = 1.5


def with_shared_network(seed: int, drafts: list[Draft], plan: Plan) -> list[Draft]:
    """The drafts with one more member, unless they have too few values to train it."""
    season = Counter(min(each.seasons, default=1) for each in drafts).most_common(1)[0][0]
    regressor = None if plan.combines else plan.regressor
    train = Across.untrained(season, regressor).fitted
    key = from_words(np.array([0, seed], np.uint32))
    parts = _training_histories(drafts, plan)
    early, final = run_together([functools.partial(train, key, part, regressor) for part in parts])
    if early is None or final is None:
        return drafts
    windows = [early.windows(each.seen, each.origins) for each in drafts]
    steps = [each.trials.actual.shape[1] for each in drafts]
    starts = np.cumsum([*map(len, windows)])[:-1]
    paths = np.split(early.continued(np.vstack(windows), max(steps)), starts)
    forecasts = [path[:, :own] for path, own in zip(paths, steps, strict=True)]
    share = _best_share(drafts, forecasts)
    return [_joined(each, final, own, share) for each, own in zip(drafts, forecasts, strict=True)]


def _training_histories(drafts: Sequence[Draft], plan: Plan) -> tuple[list[History], list[History]]:
    """What the network of the trials may learn from, and what the final one may.

    Series that move together give each other's future away. So those that end together hold out
    the same times, and in a backtest none is read past the earliest origin.
    """
    times, held_out = [each.seen.times() for each in drafts], defaultdict(int)
    for each, own in zip(drafts, times, strict=True):
        held_out[own[-1]] = max(held_out[own[-1]], each.trials.span)
    pasts, wholes, earliest_end = [], [], min(held_out)
    for each, own in zip(drafts, times, strict=True):
        known = int(np.sum(own <= earliest_end)) if plan.is_backtest else len(own)
        pasts.append(each.seen.until(max(min(len(own) - held_out[own[-1]], known), 0)))
        wholes.append(each.seen.until(known))
    return pasts, wholes


def _best_share(drafts: Sequence[Draft], forecasts: Sequence[Forecasts]) -> float:
    """The share of least absolute held-out error, with each series on its own scale."""
    totals = np.zeros(len(SHARES))
    for each, shared in zip(drafts, forecasts, strict=True):
        moves = (shared - each.trials.forecasts)[each.trials.is_held_out]
        errors = each.trials.held_out_errors - SHARES[:, None, None] * moves
        sums = np.nansum(np.abs(errors), axis=(1, 2))
        totals += sums / max(sums.mean(), 1e-300)
    # An even blend is the safest, so of shares that are as good the nearest to half is taken.
    good = SHARES[totals <= NEARLY_BEST * totals.min()]
    return float(good[np.abs(good - 0.5).argmin()])


def _joined(each: Draft, across: Across, forecasts: Forecasts, share: float) -> Draft:
    model, trials = each.model, each.trials
    own, shared = (np.nansum(np.abs(trials.actual - f)) for f in (trials.forecasts, forecasts))
    share *= min(TOLERATED_RATIO * own / max(shared, 1e-300), 1) ** 2
    # The network drifts when it reads its own forecasts for long, so its weight then falls to 0.
    trusted = 1 + math.ceil(math.log(max(across.block, 2 * across.season, 8), KNOT_RATIO))
    knots = np.arange(max(trusted + 1, model.weights.shape[1]))
    shares = share * (knots < trusted)
    weights = np.vstack([(1 - shares) * model.weights.take(knots, axis=1, mode="clip"), shares])
    model = dataclasses.replace(model, members=(*model.members, across), weights=weights)
    blended = np.clip((1 - share) * trials.forecasts + share * forecasts, *model.limits)
    return each._replace(model=model, trials=trials._replace(forecasts=blended))
