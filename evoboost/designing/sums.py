"""Finds the linear equations that a table's rows keep, such as a mixture's total."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.linalg import qr

Cells = Float[np.ndarray, "rows columns"]
PerColumn = Float[np.ndarray, " columns"]

# The least and the most that rounding is taken to move a cell, in its column's standard deviations.
# The least allows for float32; the most keeps flags and small counts from passing as noise.
LEAST_ERROR, MOST_ERROR = 3e-5, 0.1
MOST_DECIMALS = 6
SPARE_ROWS = 3  # with fewer beyond the number of columns, a sum may be a coincidence
SPANNED = 1e-3  # the share of an equation's weights that may lie outside the span of others


class Sum(NamedTuple):
    """`weights @ row == total`, which the rows miss by at most `slack`."""

    weights: PerColumn
    total: float
    slack: float


def find_sums(x: Cells, stated: Float[np.ndarray, "equations columns"]) -> list[Sum]:
    """Independent sums of columns that vary, but none that the `stated` weights already settle."""
    scale = np.nanstd(x, axis=0)
    exact = LEAST_ERROR * scale
    rounded = np.clip([_last_place(column) / 2 for column in x.T], exact, MOST_ERROR * scale)
    sums = []
    for weights in itertools.chain(_candidates(x, exact), _candidates(x, rounded)):
        # Within rounding, only whole weights count: fitted ones can match a few rows by chance.
        sums += _if_kept(x, np.round(weights), rounded) or _if_kept(x, weights, exact)
    # Definitions such as ab = a + b come first, since they still hold if the user changes a total.
    sums = sorted([*sums, *_differences(sums)], key=lambda s: abs(s.total) > s.slack)
    settled, kept = stated * scale, []
    for found in sums:
        weights = found.weights * scale
        rest = weights - np.linalg.lstsq(settled.T, weights, rcond=None)[0] @ settled
        if np.linalg.norm(rest) > SPANNED * np.linalg.norm(weights):
            settled = np.vstack([settled, weights])
            kept.append(found)
    return kept


def _last_place(column: Float[np.ndarray, " rows"]) -> float:
    """0.1 for a column that is written with one decimal, and 0 for one that is not rounded."""
    known = column[~np.isnan(column)]
    for decimals in range(MOST_DECIMALS + 1):
        if np.allclose(known, known.round(decimals), rtol=np.finfo(np.float32).eps, atol=1e-12):
            return 10.0**-decimals
    return 0.0


def _candidates(x: Cells, errors: PerColumn) -> Iterator[PerColumn]:
    """Weights whose sum varies less than the cells' errors. Each gives one column from others."""
    columns, rows = _complete(x)
    if len(columns) < 2:
        return
    z = (rows - rows.mean(axis=0)) / errors[columns]
    _, spreads, axes = np.linalg.svd(z / len(z) ** 0.5, full_matrices=False)
    flat = axes[spreads < 1]
    if len(flat) in (0, len(columns)):
        return
    dependent, free = np.split(qr(flat, mode="r", pivoting=True)[-1], [len(flat)])
    fits = np.linalg.pinv(z[:, free]) @ z[:, dependent]
    for column, slopes in zip(dependent, fits.T, strict=True):
        weights = np.zeros(len(columns))
        # A term that moves the sum by less than the column's error is noise in the fit.
        weights[free] = np.where(np.abs(slopes) * z[:, free].std(axis=0) > 1, -slopes, 0)
        weights[column] = 1
        every = np.zeros(x.shape[1])
        every[columns] = weights * errors[columns[column]] / errors[columns]
        yield every


def _complete(x: Cells) -> tuple[np.ndarray, Cells]:
    """Columns and their distinct complete rows. Those with most gaps go until enough rows stay."""
    gaps = np.isnan(x).sum(axis=0)
    for most in np.unique(gaps)[::-1]:
        columns = np.flatnonzero(gaps <= most)
        rows = np.unique(x[~np.isnan(x[:, columns]).any(axis=1)][:, columns], axis=0)
        if len(rows) > len(columns) + SPARE_ROWS:
            return columns, rows
    return np.zeros(0, int), x[:0, :0]


def _if_kept(x: Cells, weights: PerColumn, errors: PerColumn) -> list[Sum]:
    """The sum, if every row that has its cells keeps it to within their errors."""
    used = np.flatnonzero(weights)
    totals, slack = x[:, used] @ weights[used], float(np.abs(weights) @ errors)
    total = float(np.nanquantile(totals, 0.5, method="nearest"))
    is_kept = len(used) > 1 and np.nanmax(np.abs(totals - total)) <= slack * (1 + 1e-9)
    sign = np.sign(total) or 1.0
    return [Sum(sign * weights, abs(total), slack)] if is_kept else []


def _differences(sums: list[Sum]) -> Iterator[Sum]:
    """From a + b + c = 100 and ab + c = 100 follows a + b - ab = 0."""
    for one, other in itertools.combinations([s for s in sums if s.total > s.slack], 2):
        weights, slack = one.weights - other.weights, one.slack + other.slack
        overlap = np.any(one.weights * other.weights)
        differ = np.linalg.norm(weights) > SPANNED * np.linalg.norm(one.weights)
        if overlap and differ and abs(one.total - other.total) <= slack:
            yield Sum(weights, one.total - other.total, slack)
