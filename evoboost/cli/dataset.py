"""Choose a table's inputs and targets for fitting."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from evoboost.cli.messages import say
from evoboost.cli.options import Roles, TaskKind
from evoboost.cli.schema import Schema, as_inputs, is_by_position
from evoboost.tables.columns import read_column
from evoboost.tables.kinds import Column, Kind
from evoboost.tables.missing import FEW_VALUES
from evoboost.tables.phrases import counted, fold, listing, quote
from evoboost.tables.table import UNNAMED, Table

ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|no|nr)\.?|id[ _.-].*|index|row|#|unnamed: \d+)|.*[a-z]I[Dd]|.*(序号|编号)"
)
ROWS_PER_CLASS = 5
MIN_ROWS = 10


@dataclass(frozen=True)
class Dataset:
    """The rows that have a target, ready for an estimator."""

    inputs: pd.DataFrame
    target: pd.Series | pd.DataFrame
    task: TaskKind
    schema: Schema
    groups: pd.Series | None = None

    def without(self, positions: Sequence[int] | np.ndarray) -> "Dataset":
        """The other rows."""
        kept = ~np.isin(np.arange(len(self.inputs)), positions)
        groups = None if self.groups is None else self.groups.loc[kept]
        return replace(
            self, inputs=self.inputs.loc[kept], target=self.target.loc[kept], groups=groups
        )


def read_dataset(table: Table, roles: Roles) -> Dataset:
    """Type every column, leave out those that cannot help, and say what was decided."""
    targets = list(dict.fromkeys(map(table.find, roles.target)))
    kinds: dict[str, Kind] = {table.find(name): "text" for name in roles.text}
    kinds |= {table.find(name): "number" for name in roles.number}
    table = _rows_with(targets, table, kinds, roles.task)
    target, task = _read_target(table, targets, kinds, roles.task)
    groups = None if roles.group is None else _read_groups(table, table.find(roles.group))
    unused = {*targets, *map(table.find, roles.ignore), getattr(groups, "name", None)}
    inputs = _read_inputs(table, [name for name in table.names if name not in unused], kinds)
    categories = {c.name: sorted(set(inputs[c].dropna())) for c in inputs if c.kind == "text"}
    width = len(table.names) if is_by_position(table) else None
    missing = table.options.missing
    schema = Schema(list(inputs), targets, categories, table.separator, missing, width)
    return Dataset(as_inputs(inputs), target, task, schema, groups)


def refuse_total_row(table: Table, values: pd.Series) -> None:
    """A row of totals without a label would otherwise be learnt as one huge example."""
    values = values.dropna()
    for row in values.index[[0, -1]] if len(values) > MIN_ROWS else ():
        total, rest = values[row], values.drop(row)
        if np.isclose(total, rest.sum(), rtol=1e-6, atol=0) and abs(total) > 2 * rest.abs().max():
            problem = "this is the sum of the other cells; remove the row of totals"
            raise table.error(problem, row=row, column=str(values.name))


def _read_groups(table: Table, name: str) -> pd.Series:
    groups, _ = read_column(table, name, "text")
    if groups.hasnans:
        raise table.error("the group is missing", row=groups.isna().idxmax(), column=name)
    say(f"Groups by {quote(name)}: {groups.nunique()}, each held out as a whole.")
    return groups


def _rows_with(
    targets: list[str], table: Table, kinds: dict[str, Kind], task: TaskKind | None
) -> Table:
    """The table without the rows that lack a target."""
    values = [_read_one_target(table, name, kinds, task) for name in targets]
    complete = np.logical_and.reduce([column.notna() for column in values])
    if len(lacking := table.cells.index[~complete]):
        say(f"Left out {counted(len(lacking), 'row')} with no target, from row {lacking[0]}.")
    if complete.sum() < MIN_ROWS:
        found = counted(int(complete.sum()), "row")
        raise table.error(f"{found} with a target, but at least {MIN_ROWS} are needed")
    return replace(table, cells=table.cells.loc[complete])


def _read_one_target(
    table: Table, name: str, kinds: dict[str, Kind], task: TaskKind | None
) -> pd.Series:
    values, column = read_column(table, name, "number" if task == "regression" else kinds.get(name))
    if column.kind == "date":
        raise table.error("dates cannot be a target", column=name)
    return values


def _read_target(
    table: Table, names: list[str], kinds: dict[str, Kind], task: TaskKind | None
) -> tuple[pd.Series | pd.DataFrame, TaskKind]:
    if len(names) > 1:
        if task == "classification":
            raise ValueError("--task classification takes one --target")
        columns = [_read_target(table, [name], kinds, "regression")[0] for name in names]
        return pd.concat(columns, axis=1), "regression"
    (name,) = names
    values = _read_one_target(table, name, kinds, task)
    if values.nunique() < 2:
        raise table.error("the target is the same in every row", column=name)
    if task == "regression" or (task is None and not _holds_classes(values)):
        refuse_total_row(table, values)
        say(f"Target {quote(name)}: regression.")
        return values, "regression"
    if _mostly_distinct(values):
        raise table.error(f"{values.nunique()} different values are too many classes", column=name)
    is_text = _is_text(values)
    labels = (values if is_text else values.map("{:.15g}".format)).astype(object)
    _mention_lookalikes(labels)
    hint = "" if is_text or task else " (--task regression treats them as quantities)"
    say(f"Target {quote(name)}: classification into {listing(sorted(set(labels)))}{hint}.")
    return labels, "classification"


def _holds_classes(values: pd.Series) -> bool:
    few = values.nunique() <= min(FEW_VALUES, len(values) / ROWS_PER_CLASS)
    return _is_text(values) or (few and _are_whole(values))


def _is_text(values: pd.Series) -> bool:
    return values.dtype.kind == "O"


def _are_whole(values: pd.Series) -> bool:
    return bool((values % 1 == 0).all())


def _mostly_distinct(values: pd.Series) -> bool:
    distinct = values.nunique()
    return distinct == values.count() or distinct > max(FEW_VALUES, values.count() / 2)


def _read_inputs(
    table: Table, names: Sequence[str], kinds: dict[str, Kind]
) -> dict[Column, pd.Series]:
    inputs: dict[Column, pd.Series] = {}
    left_out: dict[str, list[str]] = {}
    for name in names:
        if name.startswith(UNNAMED) and name not in kinds:
            left_out.setdefault("having no name", []).append(name)
            continue
        try:
            values, column = read_column(table, name, kinds.get(name))
        except ValueError as fault:
            raise ValueError(f"{fault}; or name the column in --text or --ignore") from fault
        if name not in kinds and (reason := _reason_to_leave_out(values, column)):
            left_out.setdefault(reason, []).append(name)
        else:
            _mention_lookalikes(values)
            inputs[column] = values
    for reason, columns in left_out.items():
        say(f"Left out as {reason}: {listing(columns)}.")
    if not inputs:
        raise table.error("no column is left to predict the target from")
    for kind, title in (
        ("number", "Numbers"),
        ("date", "Dates"),
        ("time", "Times"),
        ("text", "Categories"),
    ):
        if of_kind := [column.name for column in inputs if column.kind == kind]:
            say(f"{title}: {listing(of_kind)}.")
    return inputs


def _reason_to_leave_out(values: pd.Series, column: Column) -> str | None:
    if values.nunique(dropna=False) < 2:
        return "empty or constant"
    if column.kind == "text" and values.nunique() > 1 and _mostly_distinct(values):
        return "identifiers (--text keeps one)"
    # Only the name tells a row number from a quantity that happens to count up, such as a year.
    is_counter = column.kind == "number" and values.is_unique and _are_whole(values)
    if is_counter and ID_NAME.fullmatch(column.name):
        return "identifiers (--number keeps one)"
    return None


def _mention_lookalikes(values: pd.Series) -> None:
    """Point out "Yes" beside "yes.", without merging them: genotypes "AA" and "Aa" do differ."""
    first_spellings: dict[str, str] = {}
    for text in values.dropna().unique() if _is_text(values) else ():
        if (first := first_spellings.setdefault(fold(text).rstrip("."), text)) != text:
            pair = f"{quote(first)} and {quote(text)}"
            say(f"Warning: in column {quote(str(values.name))}, {pair} count as different.")
            return
