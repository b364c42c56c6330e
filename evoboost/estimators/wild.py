"""Finds the few rows with a gross error, and fits without them.

A heavy tail thins out step by step, so its largest values can be foreseen from the smaller ones.
A gross error lies beyond what that predicts.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy import special

from evoboost.core.checks import warn_about_data
from evoboost.core.neighbours import squared_distances
from evoboost.estimators.fitting import Fit, Rows
from evoboost.estimators.inputs import Inputs
from evoboost.estimators.noise import relative_errors
from evoboost.estimators.scaling import Table
from evoboost.tables.missing import find_all_missing_codes
from evoboost.tables.phrases import rows_named

Mask = Bool[np.ndarray, " rows"]
Sizes = Float[np.ndarray, " rows"]
Reasons = dict[str, Int[np.ndarray, " wild"]]
"""For each reason to leave rows out, their numbers in the user's table."""

FAR_INPUT = "an input is far from the rest of its column"
FAR_TARGET = "the target is far from what the other rows predict"

LEAST_ROWS = 20
MOST_SHARE = 0.03  # more rows than this are a part of the data, however odd
TAIL_SHARE = 0.2  # the tail's shape is estimated from this share of the rows
# The chance that a real tail reaches a value, below which a row is wild or worth a fit without it.
WILD_CHANCE, SUSPECT_CHANCE = 0.01, 0.1
LEAST_RATIO = 7  # of a wild error to the root mean square of the usual ones
LEAST_HARM = 0.25  # errors that add less than this to the sum of squares do not bend the fit
CHANCE_WITNESSES = 0.2  # among many wild rows, up to this share have a wild neighbour by chance
# A model that predicts d from the median toward an extreme target may miss it by this many d.
SHORTFALL = 2
GLARING = 30  # an error this many times the usual one is a shortfall only in a steep tail
STEEP = 1.7  # in a steep tail, the most extreme target is this many times as far out as the tenth
SUMMIT = 3  # a real extreme of a steep tail lies next to one of this many most extreme rows
EDGE_SHARE = 0.1  # of the rows, at either end of a column
INPUT_GAP = 10  # a wild input is at least this many times as far out as the next value
LEAST_SCORE = 2.5  # a column with no value this many deviations out has no such gap
MOST_FITS = 4


def fit_robustly(
    fit: Callable[[Rows], Fit], rows: Rows, numeric: bool
) -> tuple[Fit, Rows, Reasons]:
    """The fit without wild rows, the rows that it had, and those left out.

    Targets are judged only if they are `numeric`.
    """
    far = rows_with_wild_inputs(rows, numeric)
    reasons, rows = {FAR_INPUT: rows.numbers[far]}, rows.take(~far)
    if not numeric:
        return fit(rows), rows, reasons
    fitted, wild = fit_without_wild_targets(fit, rows)
    return fitted, rows.take(~wild), reasons | {FAR_TARGET: rows.numbers[wild]}


def warn_of_rows(X: Inputs, reasons: Reasons) -> None:
    """Name the rows that were left out: those of a pandas frame by their labels."""
    for reason, numbers in reasons.items():
        if len(numbers):
            labels = X.index[numbers].tolist() if isinstance(X, pd.DataFrame) else numbers
            warn_about_data(f"Left out {rows_named(labels)}, where {reason}.")


def stand_out(sizes: Sizes, chance: float) -> Mask:
    """The few largest sizes, if a Pareto tail fitted to the next ones would not reach them.

    Under such a tail, rank × log(size / next size) is exponential with one mean at every rank.
    """
    ranked = np.sort(sizes[sizes > 0])[::-1]
    if len(ranked) < LEAST_ROWS:
        return np.zeros(len(sizes), bool)
    most = max(2, int(MOST_SHARE * len(ranked)))
    last = max(most + 10, int(TAIL_SHARE * len(ranked)))
    rank, logs = np.arange(1, last + 1), np.log(ranked[: last + 1])
    index = np.mean((rank * -np.diff(logs))[most:])
    rank = rank[:most]
    reach = logs[most] + index * np.log((most + 1) / special.gammaincinv(rank, chance))
    is_far = ranked[:most] > LEAST_RATIO * np.sqrt(np.mean(ranked[most:] ** 2))
    beyond = ranked[:most][is_far & (logs[:most] > reach)]
    return sizes >= max(beyond.min(initial=np.inf), np.nextafter(ranked[most], np.inf))


def rows_with_wild_inputs(rows: Rows, numeric: bool) -> Mask:
    """Rows with a cell so far out that it would squeeze the rest of its column into a point."""
    x = rows.features
    wild = np.zeros(len(x), bool)
    for column in x.T[np.abs(x).max(axis=0) > LEAST_SCORE]:
        sizes = np.abs(column - np.median(column))
        far = stand_out(sizes, WILD_CHANCE / x.shape[1])
        ranked = np.sort(sizes)[::-1][: np.count_nonzero(far) + 1]
        wild |= sizes >= ranked[:-1][ranked[:-1] > INPUT_GAP * ranked[1:]].min(initial=np.inf)
    if not numeric:  # far values that are common in a rare class are its mark, not errors
        is_marked = rows.y[wild].sum(axis=0) > TAIL_SHARE * rows.y.sum(axis=0)
        wild &= ~is_marked[rows.y.argmax(axis=1)]
    return wild & (np.count_nonzero(wild) <= max(2, MOST_SHARE * len(x)))


def fit_without_wild_targets(fit: Callable[[Rows], Fit], rows: Rows) -> tuple[Fit, Mask]:
    """The fit to the other rows, and the wild ones.

    A wild row bends the model toward itself and so hides. Suspects are therefore left out, judged
    by the model that never saw them, and put back for good if it explains them.
    """
    distances = rows.y - np.median(rows.y, axis=0)
    left_out = _wild(rows, distances, distances, SUSPECT_CHANCE)
    cleared, fits = np.zeros_like(left_out), {}
    while (name := left_out.tobytes()) not in fits:
        fits[name] = fit(rows.take(~left_out))
        if len(fits) == MOST_FITS:
            break
        errors, relative = _errors(fits[name], rows, left_out)
        wild = _wild(rows, errors, relative, WILD_CHANCE)
        cleared |= left_out & ~wild
        left_out = wild | (_wild(rows, errors, relative, SUSPECT_CHANCE) & ~cleared)
    return fits[name], left_out


def _errors(fit: Fit, rows: Rows, left_out: Mask) -> tuple[Table, Table]:
    """Each row's error, and that error over the size that is usual for such a prediction."""
    predictions = np.empty_like(rows.y)
    predictions[~left_out] = fit.fitted()
    if left_out.any():
        predictions[left_out] = fit.predict(rows.frame.iloc[left_out])
    errors = rows.y - predictions
    pairs = zip(errors.T, predictions.T, strict=True)
    return errors, np.transpose([relative_errors(*pair, rows.groups) for pair in pairs])


def _wild(rows: Rows, errors: Table, relative: Table, chance: float) -> Mask:
    """The rows that are wild in any target."""
    columns = zip(rows.y.T, errors.T, np.abs(relative.T), strict=True)
    return np.any([_wild_in_target(rows, *column, chance) for column in columns], axis=0)


def _wild_in_target(rows: Rows, y: Sizes, signed: Sizes, relative: Sizes, chance: float) -> Mask:
    """Rows whose errors stand out, are shared by no neighbour, and are large enough to do harm."""
    errors = np.abs(signed)
    # Where most targets are one value, as most claims are 0, the others are judged by themselves.
    judged = (y != np.median(y)) | (np.mean(y == np.median(y)) < 0.5)
    found = stand_out(relative * judged, chance) | stand_out(errors * judged, chance / 10)
    found &= _is_gross(y, signed, found) | _is_decimal_slip(y, y - signed)
    found &= ~_are_foreshadowed(rows, y, found)
    if not found.any():
        return found
    suspects = np.flatnonzero(found).tolist()
    witnessed = np.array([_has_witness(rows, y, errors, row) for row in suspects])
    if witnessed.mean() > CHANCE_WITNESSES:
        found[found] = ~witnessed
    return found & (_does_harm(rows, errors, found) | _does_harm(rows, relative, found))


def _is_gross(y: Sizes, signed: Sizes, found: Mask) -> Mask:
    """Whether each error is too large to be the model's own, however exact it is elsewhere.

    A model may be off by the targets' mean deviation, and fall short of an extreme target that it
    was heading for.
    """
    errors, centred = np.abs(signed), y - np.median(y)
    is_glaring = errors > GLARING * np.sqrt(np.mean(errors[~found] ** 2))
    may_fall_short = _is_steep(np.abs(centred[~found])) | ~is_glaring
    heading = np.maximum(np.sign(signed) * (centred - signed), 0)
    return errors > np.mean(np.abs(centred[~found])) + SHORTFALL * may_fall_short * heading


def _are_foreshadowed(rows: Rows, y: Sizes, found: Mask) -> Mask:
    """The found rows toward which the others rise steeply, as 1/x does toward 0.

    An error strikes a row at random, so it seldom lies by the most extreme rows. The found rows
    are judged from the least extreme up, and each real one is a step toward the next.
    """
    sizes, doubted = np.abs(y - np.median(y)), found.copy()
    if _is_steep(sizes[~found]):
        for row in sorted(np.flatnonzero(found).tolist(), key=lambda row: sizes[row]):
            summit = np.argsort(np.where(doubted, 0, sizes))[-SUMMIT:]
            is_next = _nearest_rows(rows, row, doubted)[0] in summit
            doubted[row] = not (is_next or _is_past_them_at_an_edge(rows.features, row, summit))
    return found & ~doubted


def _is_past_them_at_an_edge(x: Table, row: int, others: Int[np.ndarray, " others"]) -> bool:
    """Whether the `others` all lie at one end of some column, and `row` lies further out."""
    x = np.hstack([x, -x])
    at_edge = x[others].min(axis=0) > np.quantile(x, 1 - EDGE_SHARE, axis=0)
    return bool(np.any(at_edge & (x[row] > np.median(x[others], axis=0))))


def _is_steep(sizes: Sizes) -> np.bool_:
    largest = np.sort(sizes)[-10:]
    return largest[-1] > STEEP * largest[0]


def _is_decimal_slip(y: Sizes, predictions: Sizes) -> Mask:
    """Whether each target is about ten times, or a tenth of, its prediction."""
    return np.isclose(y, 10 * predictions, 0.2, 0) | np.isclose(predictions, 10 * y, 0.2, 0)


def _does_harm(rows: Rows, errors: Sizes, found: Mask) -> np.bool_:
    squares = rows.weight * (errors / errors.max()) ** 2
    return squares[found].sum() > LEAST_HARM * squares[~found].sum()


def _has_witness(rows: Rows, y: Sizes, errors: Sizes, row: int) -> bool:
    """Whether one of the two nearest rows has much the same target: a real, narrow peak."""
    is_copy = (rows.twins == rows.twins[row]) & (y == y[row])
    nearest = _nearest_rows(rows, row, is_copy)
    return bool(np.any(np.abs(y[nearest] - y[row]) < errors[row] / 4))


def _nearest_rows(rows: Rows, row: int, passed_over: Mask) -> Int[np.ndarray, " 2"]:
    """The nearest row and the next, among those that are not `passed_over`."""
    distances = squared_distances(rows.features[row, None], rows.features)[0]
    return np.argpartition(np.where(passed_over, np.inf, distances), 1)[:2]


def rows_with_coded_targets(y: Table) -> Reasons:
    """The rows whose target is a code for a missing value, such as -999."""
    codes = [find_all_missing_codes(target) for target in y.T]
    spelt = " or ".join(f"{code:.10g}" for code in sorted(set().union(*codes)))
    coded = np.flatnonzero(np.any([*map(np.isin, y.T, codes)], axis=0))
    return {f"the target {spelt} is a code for a missing value": coded}
