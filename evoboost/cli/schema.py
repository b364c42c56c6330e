"""How a model's table was read, and reading the same inputs from another table."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from evoboost.cli.messages import say
from evoboost.estimators.base import EvoBoostEstimator
from evoboost.estimators.categories import CategoryCode
from evoboost.tables.columns import filled_cells, read_like
from evoboost.tables.kinds import Column, unit_of_text
from evoboost.tables.phrases import counted, fold
from evoboost.tables.table import Table

# To a model fitted in Python, a column of booleans is one of numbers.
BOOLEANS = {"true": 1.0, "false": 0.0, "": np.nan}


@dataclass(frozen=True)
class Schema:
    """How a model's table was read. It is saved in the model's notes."""

    inputs: list[Column]
    targets: list[str]
    categories: dict[str, list[str]]
    separator: str | None
    missing: Sequence[str] = ()
    width: int | None = None
    """How many columns the table had, if they were named by position."""
    percent_as_stored: bool = False
    """Whether a workbook's 12% was read as 0.12, as it was by version 0.1."""

    @property
    def folded_categories(self) -> set[str]:
        """The labels of all text columns, which `find_table` must not take for summary rows."""
        return {fold(label) for labels in self.categories.values() for label in labels}

    def to_notes(self) -> dict[str, Any]:
        """The schema as plain JSON data."""
        return {"table": asdict(self)}

    @classmethod
    def from_notes(cls, notes: Mapping[str, Any]) -> "Schema":
        """The inverse of `to_notes`."""
        saved = {"percent_as_stored": True, **notes["table"]}
        return cls(**{**saved, "inputs": [Column(**column) for column in saved["inputs"]]})


def schema_of(model: EvoBoostEstimator, notes: dict[str, Any]) -> Schema:
    """How the model's table was read or, if it was fitted in Python, what its encoder expects."""
    if "table" in notes:
        return Schema.from_notes(notes)
    codes = dict(zip(model.encoder_.names, model.encoder_.codes, strict=True))
    inputs = [code.column(name) for name, code in codes.items()]
    categories = {
        name: [level for level in code.levels if level is not None]
        for name, code in codes.items()
        if isinstance(code, CategoryCode)
    }
    return Schema(inputs, [], categories, None)


def read_new_inputs(table: Table, schema: Schema) -> pd.DataFrame:
    """Read a model's inputs from another table, by name and as they were read at fit."""
    missing = (*schema.missing, *table.options.missing)
    table = replace(table, options=replace(table.options, missing=missing))
    _check_positions(table, schema)
    inputs = {}
    for column in schema.inputs:
        if table.separator != schema.separator:  # another program wrote it, maybe in another locale
            column = replace(column, decimal=None)
        cells = table.column(table.find(column.name))
        if column.kind == "number" and all(cell.lower() in BOOLEANS for cell in cells):
            inputs[column] = cells.str.lower().map(BOOLEANS)
        elif schema.percent_as_stored and _gained_percent_sign(table, column):
            inputs[column] = read_like(table, replace(column, unit="%"))[0] / 100
        else:
            inputs[column], _ = read_like(table, column)
        if column.name in schema.categories:
            inputs[column] = _as_known(table, inputs[column], schema.categories[column.name])
    return as_inputs(inputs)


def as_inputs(columns: dict[Column, pd.Series]) -> pd.DataFrame:
    """Text becomes categories, or the estimator would take codes such as 007 for numbers."""
    inputs = pd.DataFrame({column.name: values for column, values in columns.items()})
    return inputs.astype({column.name: "category" for column in columns if column.kind == "text"})


def is_by_position(table: Table) -> bool:
    """Whether the columns are named 1, 2, 3 for want of names, as a lone matrix's are."""
    return not table.has_header or table.names == [str(n + 1) for n in range(len(table.names))]


def _check_positions(table: Table, schema: Schema) -> None:
    """Without a header, a column more or less would move values under their neighbours' names."""
    if schema.targets and schema.width is None and not table.has_header:
        raise table.error("no row holds the model's column names; if one does, pass --header")
    if schema.width in (None, len(table.names)) or not is_by_position(table):
        return
    targets_are_last = min(map(int, schema.targets)) > max(int(c.name) for c in schema.inputs)
    if not (targets_are_last and len(table.names) == schema.width - len(schema.targets)):
        found = f"{counted(len(table.names), 'column')} without names"
        raise table.error(f"{found}, but the model's table had {schema.width}; lay it out alike")


def _gained_percent_sign(table: Table, column: Column) -> bool:
    """Whether a workbook shows percentages in a column that the model read as plain numbers."""
    if table.separator is not None or column.kind != "number" or column.unit:
        return False
    return unit_of_text(filled_cells(table, table.find(column.name))) == "%"


def _as_known(table: Table, values: pd.Series, known: list[str]) -> pd.Series:
    """Categories in the model's spelling: a spreadsheet saves "true" as "TRUE"."""
    spellings = {fold(text): text for text in known}
    if len(spellings) == len(known):  # Otherwise case matters in this column.
        values = values.map({v: spellings.get(fold(v), v) for v in values.dropna().unique()})
    unseen = values.loc[values.notna() & ~values.isin(known)]
    if len(unseen):
        say(f"Warning: {table.cell_error(unseen, 'is a category that the model has not seen')}")
    return values
