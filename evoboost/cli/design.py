"""`evoboost design` and `evoboost suggest`: from a saved model and its table to new rows."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

import evoboost as eb
from evoboost.cli.design_options import DesignOptions
from evoboost.cli.destinations import check_destination
from evoboost.cli.messages import say
from evoboost.cli.output import print_csv
from evoboost.cli.schema import read_new_inputs, schema_of
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.estimators.storage import read_notes
from evoboost.tables.columns import read_column
from evoboost.tables.files import Source
from evoboost.tables.layout import find_table
from evoboost.tables.phrases import counted
from evoboost.tables.table import Table

FIGURES = (".png", ".pdf", ".svg")


class _Runs(NamedTuple):
    """A model, and the rows of its table that were measured."""

    model: EvoBoostRegressor
    inputs: pd.DataFrame
    targets: pd.DataFrame
    numbers: list[str]


def design_table(
    model_path: Path,
    source: Source,
    request: DesignOptions,
    settings: dict[str, Any],
    plot: Path | None,
) -> None:
    """Print the best design or the front, and draw a front as `plot`."""
    if plot is not None:
        _check_plot(plot, source, request)
    model, inputs, _, numbers = _read_runs(model_path, source, needs_targets=False)
    designs = eb.design(model, inputs, request.goals(), **request.limits(numbers), **settings)
    print_csv(designs)
    if plot is not None:
        plot.parent.mkdir(parents=True, exist_ok=True)
        eb.plots.front(designs).savefig(plot)
        say(f"Drew the front in {plot}.")


def suggest_table(
    model_path: Path, source: Source, request: DesignOptions, settings: dict[str, Any]
) -> None:
    """Print the next experiments."""
    model, inputs, targets, numbers = _read_runs(model_path, source, needs_targets=True)
    limits = request.limits(numbers)
    print_csv(eb.suggest(model, inputs, targets, request.goals(), **limits, **settings))


def _check_plot(plot: Path, source: Source, request: DesignOptions) -> None:
    if len(request.goals()) < 2:
        raise ValueError("--plot draws a front, which takes at least two goals")
    if plot.suffix.lower() not in FIGURES:
        raise ValueError(f"{plot}: --plot writes {', '.join(FIGURES)}")
    if os.path.lexists(plot):
        raise ValueError(f"{plot}: exists; remove it or choose another --plot")
    check_destination(plot, source.path)


def _read_runs(path: Path, source: Source, *, needs_targets: bool) -> _Runs:
    model = eb.load(path)
    if not (isinstance(model, EvoBoostRegressor) and hasattr(model, "feature_names_in_")):
        raise ValueError(f"{path}: not a regressor fitted to named columns")
    schema = schema_of(model, read_notes(path))
    # An older model has the names of its targets only in the file's notes.
    model.target_names_ = model.target_names_ or tuple(schema.targets) or None
    if needs_targets and model.target_names_ is None:
        raise ValueError(f"{path}: its target has no name; fit it to a named Series or frame")
    table = find_table(source, model.encoder_.names, schema.folded_categories)
    say(*table.notes)
    names = [name for name in model.target_names_ or () if needs_targets or name in table.names]
    table, targets = _measured(table, names)
    numbers = [column.name for column in schema.inputs if column.kind == "number"]
    return _Runs(model, read_new_inputs(table, schema), targets, numbers)


def _measured(table: Table, names: list[str]) -> tuple[Table, pd.DataFrame]:
    """The rows that have all these targets, and the targets."""
    columns = {name: read_column(table, table.find(name), "number")[0] for name in names}
    targets = pd.DataFrame(columns, table.cells.index).dropna()
    if lacking := len(table.cells) - len(targets):
        say(f"Left out {counted(lacking, 'row')} with no target.")
    return replace(table, cells=table.cells.loc[targets.index]), targets
