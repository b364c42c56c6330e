"""The digests by which checkpoints in format 1 recognise their runs.

They must never change, so they share no code with those of `checkpoints`.
"""

from typing import Any

import jax
import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from evoboost.estimators.base import EvoBoostEstimator
from evoboost.study.splits import Split
from evoboost.study.task import Task

DIGEST_LENGTH = 32
UNRECORDED_SETTINGS = ("devices", "progress", "n_jobs", "verbose")
LATER_SETTINGS = {"loss": None, "generations": None, "robust": True}  # with their defaults


def format_1_digests(
    estimator: BaseEstimator, task: Task, plan: list[tuple[Split, int]]
) -> list[str | None]:
    """For each run, a hash of the settings, the rows, the split and the seed."""
    digest = joblib.hash((_settings(estimator), _values(task.X), _values(task.y)))
    return [joblib.hash((digest, *run)) for run in plan]


def _settings(value: Any) -> Any:
    def describe(leaf: Any) -> Any:
        if isinstance(leaf, type) or not hasattr(leaf, "get_params"):
            return np.asarray(leaf) if isinstance(leaf, jax.Array) else leaf
        own = leaf.get_params(deep=False)
        later = LATER_SETTINGS if isinstance(leaf, EvoBoostEstimator) else {}
        unset = [name for name, default in later.items() if own[name] is default]
        kept = {name: own[name] for name in own.keys() - {*UNRECORDED_SETTINGS, *unset}}
        return type(leaf).__name__, _settings(kept)

    return jax.tree.map(describe, value)


def _values(table: Any) -> Any:
    if isinstance(table, pd.DataFrame):
        columns = [(str(name), str(dtype)) for name, dtype in table.dtypes.items()]
        rows = pd.util.hash_pandas_object(table, index=False)  # pyright: ignore[reportAttributeAccessIssue]
        return columns, rows.to_numpy()
    return np.ascontiguousarray(table) if isinstance(table, np.ndarray) else table
