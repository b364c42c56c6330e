"""`evoboost predict`: apply a saved model to the rows of a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

import evoboost as eb
from evoboost.cli.messages import say
from evoboost.cli.output import print_csv
from evoboost.cli.schema import read_new_inputs, schema_of
from evoboost.estimators.storage import read_notes
from evoboost.tables.files import Source
from evoboost.tables.layout import find_table
from evoboost.tables.phrases import rows_named


def predict_table(
    model_path: Path,
    source: Source,
    *,
    keep: Sequence[str],
    coverage: float | None,
    probabilities: bool,
) -> None:
    """Print a row of predictions for each row of the table in `source`."""
    model = eb.load(model_path)
    _check_request(model, model_path, coverage, probabilities)
    schema = schema_of(model, read_notes(model_path))
    names = list(model.feature_names_in_)
    table = find_table(source, names, schema.folded_categories, every_row=True)
    say(*table.notes)
    kept = table.cells.loc[:, [table.find(name) for name in keep]].reset_index(drop=True)
    inputs = read_new_inputs(table, schema)
    predicted = model.predict(inputs)
    if model.support_ is not None and len(unlike := table.cells.index[~model.supports(inputs)]):
        say(f"Warning: unlike the rows that the model was fitted to: {rows_named(list(unlike))}.")
    targets = schema.targets or _default_names(predicted)
    pattern = "{} predicted" if set(targets) & set(kept) else "{}"
    parts = [kept, _named(predicted, targets, pattern)]
    if coverage:
        lower, upper = model.predict_interval(inputs, coverage)
        parts += [_named(lower, targets, "{} lower"), _named(upper, targets, "{} upper")]
    if probabilities:
        parts.append(_named(model.predict_proba(inputs), model.classes_, "P({})"))
    print_csv(pd.concat(parts, axis=1), [row - table.header_row for row in table.cells.index])


def _check_request(model: object, path: Path, coverage: float | None, probabilities: bool) -> None:
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(f"{path}: not a regressor or classifier fitted to named columns")
    if coverage and is_classifier(model):
        raise ValueError(f"{path}: a classifier has no --coverage; try --probabilities")
    if probabilities and not is_classifier(model):
        raise ValueError(f"{path}: a regressor has no --probabilities; try --coverage 0.9")


def _default_names(predicted: np.ndarray) -> list[str]:
    if predicted.ndim == 1:
        return ["prediction"]
    return [f"prediction {number + 1}" for number in range(predicted.shape[1])]


def _named(values: np.ndarray, names: Sequence[str], pattern: str) -> pd.DataFrame:
    return pd.DataFrame(values.reshape(len(values), -1), columns=[pattern.format(n) for n in names])
