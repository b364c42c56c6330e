"""`evoboost fit`: fit a model to all rows and save it, and score a copy on held-out rows."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

import evoboost as eb
from evoboost.cli.dataset import Dataset, read_dataset
from evoboost.cli.destinations import check_destination
from evoboost.cli.figures import draw_shared, shared_files
from evoboost.cli.folders import Folder
from evoboost.cli.messages import say
from evoboost.cli.options import Roles
from evoboost.cli.output import print_table
from evoboost.cli.recipes import import_recipes
from evoboost.core.checks import quietly
from evoboost.estimators.base import EvoBoostEstimator
from evoboost.estimators.storage import check_save_path
from evoboost.study.comparison import Comparison
from evoboost.study.metrics import USUAL
from evoboost.tables.table import Table

SCORES = "model-scores.csv"


def fit_table(
    table: Table,
    roles: Roles,
    *,
    out: Path,
    recipes: Sequence[str],
    figures: Path | None = None,
    **settings: Any,
) -> None:
    """Fit an estimator with `settings` to the table, and save it as `out`."""
    check_destination(out, table.path)
    check_save_path(out)
    folder = None if figures is None else Folder(figures, SCORES, shared_files("model"))
    if folder is not None:
        folder.check(table.path, "a fit", "--figures")
    import_recipes(recipes)
    dataset = read_dataset(table, roles)
    kind = eb.EvoBoostRegressor if dataset.task == "regression" else eb.EvoBoostClassifier
    model = kind(**settings).fit(dataset.inputs, dataset.target, groups=dataset.groups)
    if hasattr(model, "hidden_sweep_"):
        say(f"Chose {model.hidden_} hidden units by held-out error:")
        print_table(model.hidden_sweep_, err=True)
    dataset = dataset.without(model.wild_rows_)  # one gross error would dominate the score
    trial = _try_on_held_out_rows(model, dataset)
    print_table(_test_scores(trial))
    out.parent.mkdir(parents=True, exist_ok=True)
    eb.save(model, out, notes=dataset.schema.to_notes())
    say(f"Fitted to all {len(dataset.inputs)} rows and saved as {out}.")
    if folder is not None:
        folder.start(trial.to_csv(table="scores"))
        draw_shared(folder, "model", trial, next(iter(trial.records)), model, dataset)
        say(f"Wrote the scores and figures to {figures}.")


def _try_on_held_out_rows(model: EvoBoostEstimator, dataset: Dataset) -> Comparison:
    """One run of a copy of `model` and of the baseline."""
    rows = (dataset.inputs, dataset.target)
    options = {"task": dataset.task, "groups": dataset.groups, "random_state": model.random_state}
    with quietly():  # the fit to all rows has already warned of doubtful cells
        trial = eb.compare([model], *rows, 1, equal_budget=False, timed_runs=0, **options)
    train, test = trial.splits[0]
    by_time = trial.split_by == "time"
    tested = f"the newest {len(test)} rows" if by_time else f"{len(test)} held-out rows"
    say(f"Scores on {tested}, after fitting to the other {len(train)}:")
    return trial


def _test_scores(trial: Comparison) -> pd.DataFrame:
    """A row for each method and, if there are several, each target."""
    columns = {f"test_{name}": name for name in USUAL[trial.task.kind]}
    return trial.scores().loc[:, list(columns)].rename(columns=columns)
