"""A user's request, checked and in numbers; and designs as the table that the user gets back."""

import dataclasses
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from evoboost.core.checks import quietly
from evoboost.designing.box import Box
from evoboost.designing.constraints import Constraints, Stated, read_constraints, table_sums
from evoboost.designing.expressions import Row, row_of
from evoboost.designing.goals import Goal, Goals, Losses, losses_of, read_goals
from evoboost.designing.problem import Attitude, Problem
from evoboost.designing.variables import Bounds, Variable, read_variables
from evoboost.estimators.inputs import Inputs, as_frame
from evoboost.estimators.pure import Lookup, PureRegressor
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.estimators.scaling import Table
from evoboost.tables.phrases import listing

Designs = Float[np.ndarray, "designs inputs"]


@dataclasses.dataclass(frozen=True)
class Brief:
    """The model, the table with its encoded features and predictions, and what the user asks."""

    model: EvoBoostRegressor
    frame: pd.DataFrame
    features: Table
    predictions: Table
    variables: list[Variable]
    targets: tuple[str, ...]
    goals: list[Goal]
    constraints: list[Stated]

    @property
    def rows(self) -> Designs:
        """The table's rows as numbers."""
        return np.column_stack([variable.values for variable in self.variables])

    @property
    def function(self) -> PureRegressor:
        """The model as a JAX function of a design."""
        model, labels = self.model, [variable.labels for variable in self.variables]
        with quietly():
            lookup = Lookup.of(model.encoder_, labels)
        return PureRegressor(model.encoder_.scaler, model.model_, model.target_scaler_, lookup)

    def problem(self, attitude: Attitude, *, near: bool, margin: float = 0.0) -> Problem:
        """What to search. With `near`, the attitude's limit on the distance to the data holds."""
        return Problem(
            function=self.function,
            box=Box.of(self.variables),
            inputs=tuple(variable.name for variable in self.variables),
            labels=tuple(variable.label_names for variable in self.variables),
            targets=self.targets,
            goals=tuple(self.goals),
            rules=tuple(stated.rule for stated in self.constraints),
            active=np.array([*[True] * len(self.constraints), near]),
            attitude=attitude,
            margin=float(margin),
        )

    def inputs(self, x: Designs) -> pd.DataFrame:
        """Designs under the table's own column names, as `predict` takes them."""
        columns = zip(self.frame.items(), self.variables, x.T, strict=True)
        cells = [_like(variable.cells(values), own) for (_, own), variable, values in columns]
        return pd.concat(cells, axis=1).set_axis(self.frame.columns, axis=1)

    def predict(self, x: Designs) -> Table:
        """The model's predictions, with a column for each target."""
        with quietly():
            return self.model.predict(self.inputs(x)).reshape(len(x), -1)

    def supports(self, rows: pd.DataFrame) -> Bool[np.ndarray, " rows"]:
        """Whether rows are like those that the model was fitted to, as far as it knows."""
        if self.model.support_ is None:
            return np.ones(len(rows), bool)
        with quietly():
            return self.model.supports(rows)

    def losses(self, x: Designs, targets: Table) -> Losses:
        """Each goal's loss for designs with these targets."""
        return losses_of(self.goals, _by_name(self.variables, self.targets, x, targets))

    def answer(self, x: Designs, details: Mapping[str, Table]) -> pd.DataFrame:
        """The inputs, each target's prediction and `details`, and the goals that are formulas."""
        predictions, columns = self.predict(x), {}
        for number, name in enumerate(self.targets):
            columns[name] = predictions[:, number]
            columns |= {f"{name} {kind}": values[:, number] for kind, values in details.items()}
        row = _by_name(self.variables, self.targets, x, predictions)
        columns |= {g.name: g.quantity(row, np) for g in self.goals if g.name not in row}
        answer = pd.concat([self.inputs(x), pd.DataFrame(columns)], axis=1)
        own = {v.name: name for v, name in zip(self.variables, self.frame.columns, strict=True)}
        answer.attrs["goals"] = [own.get(goal.name, goal.name) for goal in self.goals]
        return answer


def read_brief(
    model: EvoBoostRegressor,
    X: Inputs,
    goals: Goals,
    bounds: Bounds | None = None,
    fixed: Mapping[Any, object] | None = None,
    whole: Collection[Hashable] | None = None,
    constraints: Constraints | None = None,
    target_names: tuple[str, ...] | None = None,
) -> Brief:
    """`target_names` serve if the model has none. The table's own sums join the constraints."""
    if not isinstance(model, EvoBoostRegressor):
        raise TypeError(f"model must be a fitted EvoBoostRegressor, got a {type(model).__name__}.")
    features, frame = model._encode(X), as_frame(X)
    variables = read_variables(model.encoder_, frame, bounds or {}, fixed or {}, whole)
    targets = _name_targets(model, target_names, [variable.name for variable in variables])
    with quietly():  # `_encode` has said how the cells are read
        predictions = model.predict(X).reshape(len(frame), -1)
    rows = np.column_stack([variable.values for variable in variables])
    table = _by_name(variables, targets, rows, predictions)
    categories = [variable.name for variable in variables if variable.labels is not None]
    stated = read_constraints(constraints or (), table, categories, targets)
    stated += table_sums(variables, stated, table)
    aims = read_goals(goals, table, categories)
    return Brief(model, frame, features, predictions, variables, targets, aims, stated)


def _name_targets(
    model: EvoBoostRegressor, names: tuple[str, ...] | None, inputs: list[str]
) -> tuple[str, ...]:
    """Targets that came in an array are y, or y0, y1 and so on."""
    count = len(model.target_scaler_.mean)
    numbers = [""] if count == 1 else range(count)
    stem = "prediction" if any(f"y{number}" in inputs for number in numbers) else "y"
    given = names if names and len(names) == count else None
    names = model.target_names_ or given or tuple(f"{stem}{number}" for number in numbers)
    every = [*inputs, *names]
    if repeated := sorted({name for name in every if every.count(name) > 1}):
        raise ValueError(f"Several inputs or targets are called {listing(repeated)}; rename them.")
    return names


def _by_name(variables: Sequence[Variable], names: Sequence[str], x: Designs, y: Table) -> Row:
    return row_of({v.name: v.label_names for v in variables}, x.T, names, y.T)


def _like(cells: pd.Series, own: pd.Series) -> pd.Series:
    """Booleans and pandas' categories keep their type."""
    if own.dtype.kind == "b" and cells.isin([0, 1]).all():
        return cells.astype(bool)
    is_listed = isinstance(own.dtype, pd.CategoricalDtype) and cells.isin([*own.cat.categories])
    return cells.astype(own.dtype) if np.all(is_listed) else cells
