"""One series' members and weights, and the trials at rolling origins that its intervals rest on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from evoboost.forecasting.calendar import has_clock_changes
from evoboost.forecasting.clock import on_local_clock
from evoboost.forecasting.combination import Combination, Member, blend, forecasts_of, sign_limits
from evoboost.forecasting.history import History, Origins
from evoboost.forecasting.intervals import MANY_ORIGINS, Trials
from evoboost.forecasting.members import Plan, line_up
from evoboost.forecasting.smoothing import Smoothing
from evoboost.forecasting.weighing import Weights, fit_weights, has_network

LEAST_FITTED = 5  # values before the held-out ones
MOST_HELD_OUT, MOST_ORIGINS = 2000, 256
EARLIER_ORIGINS = 60  # with few held-out origins, so many before them help to size the errors
FEWEST_STEPS, MOST_STEPS = 24, 64  # ahead, at which errors are measured, unless a season is longer
LEAST_SHARE = 0.02  # a member with less weight at every step is not fitted again


class Draft(NamedTuple):
    """A series' own model and its trials, before it gets intervals or a shared network.

    Attributes:
        seasons: the periods in use, the linear part's first.
        differences: those of the linear part.
        seen: the series, on the local clock if the model uses that.
        origins: those of the trials.
    """

    model: Combination
    seasons: tuple[int, ...]
    differences: tuple[int, ...]
    seen: History
    origins: Origins
    trials: Trials


def draft(history: History, plan: Plan) -> Draft:
    """Fit the members to the start of the series, weigh them on its end, and fit them to all."""
    local_clock = plan.season is not None and has_clock_changes(history.timeline)
    seen = on_local_clock(history) if local_clock else history
    cut, end, limits = _cut(seen, plan.validation_fraction), len(seen.values), sign_limits(seen)
    builders, periods, structure = line_up(seen, plan, cut)
    early = [build(cut) for build in builders]

    origins, steps = _trial_origins(seen, cut, early, plan, periods)
    actual, is_held_out = seen.ahead(origins, steps), origins >= cut
    forecasts = np.clip(forecasts_of(early, seen, origins, steps), *limits)
    names = [name for member in early for name in member.names]
    weights = fit_weights((actual - forecasts)[:, is_held_out], names, end - cut, len(periods))
    kept = _worth_keeping(early, weights)
    rows = np.repeat(kept, [len(member.names) for member in early])
    weights = weights[rows] / weights[rows].sum(axis=0)

    members = tuple(build(end) for build, keep in zip(builders, kept, strict=True) if keep)
    model = Combination(members, weights, int(seen.observed.sum()), limits, local_clock)
    found = [p for member in members if isinstance(member, Smoothing) for p in member.seasons]
    seasons = tuple(filter(None, dict.fromkeys([structure and structure.season, *found])))
    trials = Trials(actual, blend(forecasts[rows], weights), is_held_out, end - cut)
    differences = structure.differences if structure else ()
    return Draft(model.advanced(history), seasons, differences, seen, origins, trials)


def _worth_keeping(members: Sequence[Member], weights: Weights) -> Bool[np.ndarray, " members"]:
    starts = np.cumsum([0, *(len(member.names) for member in members[:-1])])
    return np.add.reduceat(weights, starts).max(axis=1) >= LEAST_SHARE


def _cut(history: History, fraction: float) -> int:
    """The first held-out origin. A handful of values has none, and gets the end."""
    known = np.flatnonzero(~np.isnan(history.values))
    count = min(int(np.clip(fraction * len(known), 3, MOST_HELD_OUT)), len(known) - LEAST_FITTED)
    return int(known[-count - 1]) + 1 if count > 0 else len(history.values)


def _trial_origins(
    history: History, cut: int, members: Sequence[Member], plan: Plan, periods: tuple[int, ...]
) -> tuple[Origins, int]:
    """The origins to forecast from, and how many steps."""
    span = len(history.values) - cut
    # A network fits its own rows too well for their errors to say anything.
    overfits = has_network(member.names[0] for member in members)
    earlier = 0 if plan.is_alone and (span >= MANY_ORIGINS or overfits) else EARLIER_ORIGINS
    settled = min(max([1, *periods, *(member.memory for member in members)]), cut // 2)
    begun = [m.at + 1 - history.dropped for m in members if isinstance(m, Smoothing)]
    origins = history.origins(max(cut - earlier, settled, *begun))
    if len(origins) > MOST_ORIGINS:  # at random, since even ones could fall in step with a season
        origins = np.sort(np.random.default_rng(0).choice(origins, MOST_ORIGINS, replace=False))
    longest = max([np.clip(span // 2, FEWEST_STEPS, MOST_STEPS), *np.minimum(periods, span // 2)])
    steps = np.clip((len(history.values) - origins[0]) // 2, 1, plan.horizon or longest)
    return origins, int(steps)
