"""Means with standard errors that are corrected for shared rows, rank tests, Holm's correction."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy import stats


class Estimate(NamedTuple):
    """A mean, its standard error and the degrees of freedom of Student's t."""

    mean: float
    error: float
    freedom: float

    def interval(self, level: float) -> tuple[float, float]:
        """The interval that misses the true mean with probability `level`."""
        half = float(stats.t.isf(level / 2, self.freedom)) * self.error
        return self.mean - half, self.mean + half

    @property
    def p_value(self) -> float:
        """Two-sided, for a true mean of 0."""
        if self.error == 0:
            return float(self.mean == 0)
        return float(2 * stats.t.sf(abs(self.mean) / self.error, self.freedom))


def across_splits(
    scores: Float[np.ndarray, " splits"], test_to_train: float, resolution: float = 0.0
) -> Estimate:
    """The corrected resampled t of Nadeau and Bengio.

    Splits of one table share rows, so their scores are correlated: the variance of the mean is
    s²(1/splits + test rows/training rows), which no number of splits takes to 0. Scores that move
    in steps of `resolution` can agree by chance, so s counts as at least one step.
    """
    variance = max(float(np.var(scores, ddof=1)), resolution**2) * (1 / len(scores) + test_to_train)
    return Estimate(float(np.mean(scores)), math.sqrt(variance), len(scores) - 1)


def on_one_split(
    scores: Float[np.ndarray, " seeds"], without_block: Float[np.ndarray, " blocks"]
) -> Estimate:
    """The variance over seeds plus the block jackknife's over test rows.

    A deterministic method has no variance over seeds, so with that alone any difference would be
    significant. `without_block` is the mean score with each block of test rows left out in turn.
    A block holds neighbouring rows, because their errors may be correlated.
    """
    mean, counts = float(np.mean(scores)), np.array([len(scores), len(without_block)])
    if counts.min() < 2:
        return Estimate(mean, math.nan, math.nan)
    parts = np.array([np.var(scores, ddof=1) / counts[0], np.var(without_block) * (counts[1] - 1)])
    if parts.sum() == 0:
        return Estimate(mean, 0.0, float(counts.min() - 1))
    freedom = 1 / np.sum((parts / parts.sum()) ** 2 / (counts - 1))  # Welch-Satterthwaite
    return Estimate(mean, math.sqrt(parts.sum()), float(freedom))


def holm(p_values: Float[np.ndarray, " tests"]) -> Float[np.ndarray, " tests"]:
    """P-values that bound the chance of any false claim among the tests. NaNs do not count."""
    order = np.argsort(p_values)
    remaining = np.sum(~np.isnan(p_values)) - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(remaining * p_values[order]))
    return adjusted


def rank_sum(a: Float[np.ndarray, " runs"], b: Float[np.ndarray, " runs"]) -> tuple[float, float]:
    """The chance that a value of `a` is below one of `b`, and Wilcoxon's two-sided p-value."""
    if np.all(np.concatenate([a, b]) == a[0]):
        return 0.5, 1.0
    above, p_value = np.array(stats.mannwhitneyu(a, b), float).tolist()
    return 1 - above / (len(a) * len(b)), p_value


def places(scores: Float[np.ndarray, "methods runs"]) -> Float[np.ndarray, " methods"]:
    """Each method's place, by the mean rank of its runs among all. Ties share their places."""
    return stats.rankdata(stats.rankdata(scores).reshape(scores.shape).mean(axis=1))


def friedman(ranks: Float[np.ndarray, "problems methods"]) -> float:
    """The p-value of Friedman's test, corrected for ties. Unlike SciPy's, it takes two methods."""
    problems, methods = ranks.shape
    if min(problems, methods) < 2:
        return math.nan
    centred = ranks - (methods + 1) / 2
    if not centred.any():
        return 1.0
    statistic = (methods - 1) * np.sum(centred.sum(axis=0) ** 2) / np.sum(centred**2)
    return float(stats.chi2.sf(statistic, methods - 1))
