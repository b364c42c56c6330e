"""Find the rows that sum up other rows: subtotals, totals, means and the like."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from evoboost.tables.arrow import as_text, compute, plain_numbers
from evoboost.tables.numbers import common_unit, decimal_marks, looks_like_number, parse_numbers
from evoboost.tables.phrases import fold
from evoboost.tables.table import Table

Numbers = Float[np.ndarray, "rows columns"]

STATISTICS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    r"(sub-? ?|grand )?totals?|sums?|(zwischen)?summe|gesamt|合计|总计|小计|汇总|总和|共计": (
        pd.DataFrame.sum
    ),
    r"average|avg|mean|mittelwert|平均[值数]?|均值": pd.DataFrame.mean,
    r"min|minimum|最小值?": pd.DataFrame.min,
    r"max|maximum|最大值?": pd.DataFrame.max,
    r"median|中位数": pd.DataFrame.median,
    r"sd|std|st\.? ?dev|std\.? dev|standard deviation|标准偏?差": pd.DataFrame.std,
    r"variance|方差": pd.DataFrame.var,
    r"count|计数": pd.DataFrame.count,
}
SUM, MEAN = list(STATISTICS)[:2]
# A word of `STATISTICS`, alone or beside the name of a group: "Total", "A Total", "A小计".
LABEL = r"(?i)(?:^|[^a-z])(?:{0})[ .:：]*$|^(?:{0})(?:[^a-z]|$)".format("|".join(STATISTICS))
NEVER_DATA = re.compile(r"sub-? ?total|grand total|zwischensumme|[合总小] ?计|汇总")
LABEL_COLUMNS = 4
COMPARED_COLUMNS = 12
SAMPLED_ROWS = 20
END_ROWS = 1000
# Shorter groups may add up by chance, as 1, 2, 3 do.
MIN_GROUP, MIN_ROWS = 3, 5
# Cells are often rounded for display. Without a label, the evidence has to be stronger.
LABELLED_TOLERANCE, UNLABELLED_TOLERANCE = 5e-3, 1e-5


def find_summaries(table: Table, categories: Collection[str]) -> tuple[list[int], list[int]]:
    """The positions of the summary rows, and of the rows called totals that do not add up.

    A label that is one of the folded `categories` is a summary only if its numbers say so.
    """
    cells = table.cells
    numbers_of = partial(_numbers, names=_numeric_columns(cells), mark=table.usual_mark)
    if len(cells) > 2 * END_ROWS:  # Groups end in a summary at the end of the table too.
        ends = (cells.iloc[:END_ROWS][::-1], cells.iloc[-END_ROWS:])
        if not any(_labels(end) or _may_end_in_sum(numbers_of(end)) for end in ends):
            return [], []
    numbers, labels = numbers_of(cells), _labels(cells)
    found = _labelled(cells, numbers, labels, categories)
    rest = np.setdiff1d(np.arange(len(cells)), found)
    has_gap = (cells.iloc[rest[-1:]] == "").to_numpy().sum() > (cells.iloc[:1] == "").sum().sum()
    found += rest[_unlabelled(numbers[rest], has_gap)].tolist()
    totals = [row for row, (_, label) in labels.items() if re.fullmatch(SUM, _bare(label))]
    return sorted(found), sorted(set(totals) - set(found))


def _numeric_columns(cells: pd.DataFrame) -> list[str]:
    opening = cells.iloc[:SAMPLED_ROWS, : 5 * COMPARED_COLUMNS]
    rows = zip(opening.columns, opening.to_numpy(object).T, strict=True)
    names = [name for name, row in rows if 2 * sum(map(looks_like_number, row)) > sum(row != "")]
    return names[:COMPARED_COLUMNS]


def _numbers(cells: pd.DataFrame, names: list[str], mark: str | None) -> Numbers:
    """The columns' numbers, near enough for comparing sums, with NaN for any other cell."""
    numbers = np.empty((len(cells), len(names)))
    for position, name in enumerate(names):
        text = as_text(cells.loc[:, name])
        values = plain_numbers(text, mark or ".")
        if values is None:
            values = _written_numbers(cells.loc[:, name].astype(object))
        numbers[:, position] = values
    return numbers


def _written_numbers(cells: pd.Series) -> pd.Series:
    unit = common_unit(cells.iloc[:SAMPLED_ROWS])
    return parse_numbers(cells, decimal_marks(cells.iloc[:END_ROWS], unit)[0], unit)


def _labels(cells: pd.DataFrame) -> dict[int, tuple[int, str]]:
    """For each row with a word such as "Total", the position of its column and the folded cell."""
    labels = {}
    for column in reversed(range(min(LABEL_COLUMNS, cells.shape[1]))):
        text = as_text(cells.iloc[:, column])
        spaceless = compute("replace_substring", text, " 计", "计")
        rows = np.flatnonzero(compute("match_substring_regex", spaceless, LABEL).to_numpy())
        for row, label in zip(rows.tolist(), spaceless.take(rows).to_pylist(), strict=True):
            labels[row] = (column, fold(label))
    return dict(sorted(labels.items()))


def _bare(label: str) -> str:
    return label.rstrip(" .:")


def _statistic_named(label: str) -> str:
    """The key of `STATISTICS` that matches the longest part of a label."""
    return max(STATISTICS, key=lambda word: len(m[0]) if (m := re.search(word, label)) else 0)


def _labelled(
    cells: pd.DataFrame,
    numbers: Numbers,
    labels: dict[int, tuple[int, str]],
    categories: Collection[str],
) -> list[int]:
    """The labelled rows that are summaries. "Average" may also be a grade, and "Total" a firm."""
    rows_of: dict[tuple[int, str], list[int]] = defaultdict(list)
    for row, column_and_label in labels.items():
        rows_of[column_and_label].append(row)
    data = np.setdiff1d(np.arange(len(cells)), list(labels))
    if not len(data):
        return []
    groups, found = np.split(data, np.flatnonzero(np.diff(data) > 1) + 1), []
    starts = [group[0] for group in groups]
    for (column, label), rows in rows_of.items():
        word, agreeing = _statistic_named(label), 0
        for row in rows[:SAMPLED_ROWS]:
            after = int(np.searchsorted(starts, row))
            near = groups[max(after - 1, 0) : after + 1]
            spans = [*near, data] if after in (0, len(groups)) else near
            agreeing += any(_is_statistic(numbers[row], numbers[span], word) for span in spans)
        is_last = rows[0] > data[-1] and label not in categories
        if (
            2 * agreeing > len(rows[:SAMPLED_ROWS])
            or (is_last and re.fullmatch(f"{SUM}|{MEAN}", _bare(label)))
            or (NEVER_DATA.search(label) and label not in categories)
            or _names_group_above(cells.iloc[:, column], rows[0], label)
        ):
            found += rows
    # Beside a summary at the end, any other statistic is one too, however it was computed.
    last = [row for row in labels if row > data[-1]]
    bare = [row for row in last if re.fullmatch("|".join(STATISTICS), _bare(labels[row][1]))]
    return list({*found, *bare}) if set(last) & set(found) else found


def _names_group_above(cells: pd.Series, row: int, label: str) -> bool:
    """Whether a label is "A Total" under rows of "A", as Excel writes its subtotals."""
    return row > 0 and label == f"{fold(cells.iloc[row - 1])} total"


def _is_statistic(row: Float[np.ndarray, " columns"], others: Numbers, word: str) -> bool:
    expected = STATISTICS[word](pd.DataFrame(others)).to_numpy(float)
    agrees = np.isclose(row, expected, rtol=LABELLED_TOLERANCE, atol=0.005) & (row != 0)
    return bool(agrees.any() and 2 * agrees.sum() >= np.count_nonzero(np.nan_to_num(row)))


def _unlabelled(numbers: Numbers, has_gap: bool) -> list[int]:
    """Rows that only their numbers give away, below their groups or above them.

    If the last row `has_gap` where the first has none, its one number is evidence enough.
    """
    if len(numbers) <= MIN_ROWS:
        return []
    last, needed = len(numbers) - 1, 1 if has_gap else 2
    if has_gap and _agree(numbers[last], pd.DataFrame(numbers[:last]).mean().to_numpy(), 2, 1e-3):
        return [*_unlabelled(numbers[:last], has_gap), last]
    below = _sums_below(numbers, needed)
    return below or [last - row for row in _sums_below(numbers[::-1], needed=2)]


def _sums_below(numbers: Numbers, needed: int) -> list[int]:
    """Rows of sums that close every group down to the end, perhaps followed by a grand total."""
    last = len(numbers) - 1
    above = np.nansum(numbers[:last], axis=0)
    if _agree(numbers[last], above / 2, needed) and (
        subtotals := _sum_rows(numbers[:last], needed)
    ):
        return [*subtotals, last]
    return _sum_rows(numbers, needed)


def _sum_rows(numbers: Numbers, needed: int) -> list[int]:
    """Walk up from the last row, from each sum to the one before its group, as far as the top."""
    sums, row = [], len(numbers) - 1
    while row > 0:
        sizes = _group_sizes(numbers[max(row - END_ROWS, 0) : row + 1], needed)
        if not len(sizes) and not len(sizes := _group_sizes(numbers[: row + 1], needed)):
            return []
        sums.append(row)
        row -= int(sizes[-1]) + 1
    return sums if row < 0 and len(numbers) >= (MIN_GROUP + 1) * len(sums) else []


def _group_sizes(numbers: Numbers, needed: int) -> np.ndarray:
    """The numbers of rows, counted upwards, whose sum is the last row."""
    running = np.nancumsum(numbers[-2::-1], axis=0)
    # Among rows of zeros, a row that only repeats another is no sum.
    terms = np.cumsum(np.nan_to_num(numbers[-2::-1]).any(axis=1))
    is_sum = (terms > 1) | (np.arange(len(terms)) == 0)
    return np.flatnonzero(_agree(numbers[-1], running, needed) & is_sum) + 1


def _may_end_in_sum(numbers: Numbers) -> bool:
    """Whether the last row is the sum of some of these, or large enough to be that of more."""
    sizes = np.abs(np.nan_to_num(numbers))
    is_large = (sizes[-1] > 2 * sizes[:-1].max(axis=0)).any()
    return bool(is_large) or _group_sizes(numbers, needed=1).max(initial=0) >= MIN_GROUP


def _agree(
    row: Float[np.ndarray, " columns"],
    expected: Float[np.ndarray, "*rows columns"],
    needed: int,
    tolerance: float = UNLABELLED_TOLERANCE,
) -> Bool[np.ndarray, "*rows"]:
    """Whether most of a row's numbers other than 0, and at least `needed`, are as expected."""
    agreeing = ((np.abs(expected - row) <= tolerance * np.abs(row)) & (row != 0)).sum(axis=-1)
    return (agreeing >= needed) & (2 * agreeing > np.count_nonzero(np.nan_to_num(row)))
