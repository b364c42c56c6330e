"""What a split has to respect: rows that belong together, their order in time, and gaps in y."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from jaxtyping import Float, Int

from evoboost.core.neighbours import Groups, join_groups
from evoboost.estimators.inputs import as_frame
from evoboost.estimators.repeats import find_repeats
from evoboost.estimators.wild import rows_with_coded_targets, warn_of_rows
from evoboost.study.task import Task
from evoboost.tables.order import time_order

SKETCH_COLUMNS = 16


class Layout(NamedTuple):
    """The rows that have a target, each row's group, and its time if that orders the rows."""

    usable: Int[np.ndarray, " usable"]
    groups: Groups
    times: Float[np.ndarray, " rows"] | None

    @property
    def oldest_first(self) -> Int[np.ndarray, " usable"]:
        """The usable rows in the order of their times, or else as they are."""
        if self.times is None:
            return self.usable
        rows = self.usable[::-1] if self.times[0] > self.times[-1] else self.usable
        return rows[np.argsort(self.times[rows], kind="stable")]


def find_layout(task: Task) -> Layout:
    """Nearly equal rows join the user's groups. Rows with a target such as -999 are left out."""
    rows = np.arange(len(task.y))
    coded = {} if task.has_classes else rows_with_coded_targets(task.y.reshape(len(rows), -1))
    warn_of_rows(task.X, coded)
    try:
        frame = _as_table(task)
        twins, times = find_repeats(frame, task.y).twins, time_order(frame)
    except (ValueError, TypeError):  # other libraries' methods take texts, images and the like
        twins, times = rows, None
    groups = twins if task.groups is None else join_groups(twins, task.groups)
    return Layout(np.setdiff1d(rows, [*coded.values()]), groups, times)


def _as_table(task: Task) -> pd.DataFrame:
    if not scipy.sparse.issparse(task.X):
        return as_frame(task.X)
    # It may be too wide to make dense. A few random projections keep near rows near.
    columns = np.shape(task.X)[1]
    return as_frame(task.X @ np.random.default_rng(0).normal(size=(columns, SKETCH_COLUMNS)))
