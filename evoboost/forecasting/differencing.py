"""Chooses the differencing, the season and the linear terms on training rows, by BIC.

Differenced or not, each candidate predicts the series one step ahead. It is scored by its gain
over a plain autoregression on the same rows.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from evoboost.forecasting.autoregression import TERMS, Structure, column_scale, rounding_error
from evoboost.forecasting.history import RECENT, History, Origins, Values

Sizes = tuple[int, ...]

HARMONICS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
MIN_CYCLES = 3  # the seasons that a series must span to get seasonal lags or differences
LINE_MARGIN = 4.0  # the BIC by which a straight line must win where the level wanders


def choose_structure(
    history: History, lags: int, seasons: Sequence[int], difference: bool | str
) -> Structure:
    """The best structure of at most `lags` lags, with one of `seasons`, in which 0 is none."""
    count = int(history.observed.sum())
    order = min(lags, count // 3, max(4, count // 8))
    plain = Structure(order, trend=2, exogenous=history.exogenous.shape[1] * (order + 1))

    @functools.cache
    def reference(start: int) -> tuple[Origins, float]:
        origins = history.training_origins(start, lags)[-RECENT:]
        return origins, _prune(plain, history, origins)[0]

    required = (1,) if difference and difference != "auto" else ()
    # A series too short to choose on gets its last value or, without differences, its mean.
    simplest = Structure(0, trend=0, differences=(1,)) if difference else Structure(0)
    scored = [(np.inf, simplest)]
    for rank, period in enumerate(seasons):
        moves = difference == "auto" and wanders(history.values, period)
        options = [(), (1,)] if moves else [required]
        # Seasonal lags at a divisor of a likelier period would imitate that period and could win.
        is_divisor = any(better and better % period == 0 for better in seasons[:rank])
        seasonal_lags = 0 < MIN_CYCLES * period <= count and not is_divisor
        for full in _unpruned(plain, period, options, seasonal_lags, bool(difference)):
            origins, baseline = reference(max(order + 1, full.memory))
            bic, pruned = _prune(full, history, origins)
            # Two penalties against chance fits: a period that was picked from many, and a straight
            # line through what may be a random walk.
            bic += 2 * np.log(count) * (len(seasons) > 1 and period > 0)
            bic += LINE_MARGIN * (moves and pruned.trend == 2)
            if np.isfinite(baseline):
                scored.append((bic - baseline, pruned))
    return min(scored, key=lambda pair: pair[0])[1]


def wanders(values: Values, season: int = 0) -> bool:
    """Whether the level moves: a third of the variance lies between eight stretches of time.

    A long cycle looks like a unit root one step ahead, but differencing would hide its level.
    """
    series = pd.Series(values)
    by_phase = series.groupby(np.arange(len(values)) % max(season, 1))
    known = (series - by_phase.transform("mean")).dropna().to_numpy()
    means = [stretch.mean() for stretch in np.array_split(known, min(8, len(known)))]
    return bool(3 * np.var(means) > np.var(known))


def _unpruned(
    plain: Structure,
    season: int,
    options: Sequence[tuple[int, ...]],
    seasonal_lags: bool,
    may_difference: bool,
) -> Iterator[Structure]:
    """The structures with every term, for each of the `options` of differencing."""
    waves = min(max(season - 1, 0), 2 * HARMONICS[-1])
    for differences in options:
        base = dataclasses.replace(plain, season=season, differences=differences)
        yield dataclasses.replace(base, waves=waves)
        if seasonal_lags:
            if season > plain.lags:
                yield dataclasses.replace(base, waves=waves, seasonal_lags=2)
            if may_difference:
                yield dataclasses.replace(base, differences=(*differences, season))


def _prune(full: Structure, history: History, origins: Origins) -> tuple[float, Structure]:
    """The BIC and the structure that keep the best number of columns of each term."""
    if len(origins) < 4:
        return np.inf, full
    design, rows = full.design(history, origins), len(origins)
    design[:, 1:] /= column_scale(design[:, 1:])
    # Least squares on any subset of the columns needs only the R of their QR decomposition.
    triangle = np.asarray(np.linalg.qr(design, mode="r"))
    starts = np.cumsum([1, *(getattr(full, term) for term in TERMS[:-1])]).tolist()
    floor = rounding_error(history) ** 2

    @functools.cache
    def bic(sizes: Sizes) -> float:
        kept = [start + i for start, size in zip(starts, sizes, strict=True) for i in range(size)]
        if len(kept) > rows - 3:
            return np.inf
        target, columns, k = triangle[:, 0], triangle[:, kept], len(kept)
        left = target - columns @ np.linalg.lstsq(columns, target, rcond=1e-12)[0]
        # The last term, that of AICc, keeps a short series from being fitted exactly.
        penalty = k * np.log(rows) + 2 * k * (k + 1) / (rows - k - 1)
        return rows * np.log(max(left @ left / rows, floor)) + penalty

    choices = _choices(full, history.exogenous.shape[1])
    fewest = tuple(sizes[0] for sizes in choices)
    most_but_lags = (0, *(sizes[-1] for sizes in choices[1:]))
    best = min(
        (_coordinate_descent(bic, start, choices) for start in (fewest, most_but_lags)), key=bic
    )
    # BIC finds the structure, but drops weak lags that matter further ahead. AIC keeps those.
    orders = [(lags, *best[1:]) for lags in choices[0]]
    kept = min(orders, key=lambda sizes: bic(sizes) - sizes[0] * (np.log(rows) - 2))
    return bic(best), dataclasses.replace(full, **dict(zip(TERMS, kept, strict=True)))


def _coordinate_descent(
    score: Callable[[Sizes], float], sizes: Sizes, choices: list[list[int]]
) -> Sizes:
    """Choose each term's size in turn, the others held, for three rounds."""
    for term in [*range(len(sizes))] * 3:
        before, after = sizes[:term], sizes[term + 1 :]
        sizes = min([(*before, size, *after) for size in choices[term]], key=score)
    return sizes


def _choices(full: Structure, columns: int) -> list[list[int]]:
    """The sizes that each of `TERMS` may have."""
    return [
        list(range(full.lags + 1)),
        list(range(full.seasonal_lags + 1)),
        [0, 1, 2] if full.differences else [1, 2],
        sorted({0, *(min(2 * harmonics, full.waves) for harmonics in HARMONICS)}),
        list(range(0, full.exogenous + 1, max(columns, 1))),
    ]
