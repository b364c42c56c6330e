"""How a fitted model's prediction follows each column."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, is_classifier

from evoboost.core.checks import check_choice, check_count, quietly
from evoboost.estimators.inputs import Inputs, as_frame
from evoboost.plots.style import GREY, SLANTED, figure_of, legend_beside, line_style, panels, plain
from evoboost.tables.phrases import default_names

GRID_POINTS = 30
MOST_LEVELS = 12
MOST_ROWS = 300  # that a partial dependence is averaged over
MOST_PANELS = 6


def partial_dependence(
    model: BaseEstimator,
    X: Inputs,
    columns: Hashable | Sequence[Hashable] | None = None,
    *,
    target: Hashable | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The mean prediction as one column is set to each of its values. Each column has a panel.

    Args:
        model: any fitted estimator; a classifier needs `predict_proba`.
        X: the rows to average over, of which at most 300 are drawn. They may have text and gaps.
        columns: their names, or their places in an array; by default the six most important.
        target: one of several targets or classes, by name; by default the first target, or
            every class.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model = eb.EvoBoostRegressor("bp").fit(X, y)
        >>> [panel.get_xlabel() for panel in eb.plots.partial_dependence(model, X, [1]).axes]
        ['x1']
    """
    frame = as_frame(X)
    chosen = _choose_columns(model, frame, columns)
    rows = frame.sample(min(len(frame), MOST_ROWS), random_state=0)
    curves = [_dependence(model, rows, name, _grid(frame.loc[:, name])) for name in chosen]
    shown = _choose_outputs(model, list(curves[0].columns), target)
    across = 2 if len(chosen) == 4 else 3
    with panels(ax, title, (2.9, 2.4), len(chosen), across) as axes:
        lines = {}
        for panel, name, curve in zip(axes, chosen, curves, strict=True):
            lines = _draw_dependence(panel, curve.loc[:, shown], frame.loc[:, name])
            panel.set_xlabel(plain(name) if isinstance(name, str) else f"x{name}")
            if panel is not axes[0]:
                panel.sharey(axes[0])
        for panel in axes[::across]:
            panel.set_ylabel("Mean probability" if is_classifier(model) else plain(shown[0]))
        axes[0].autoscale(axis="y")
        if is_classifier(model):
            legend_beside(axes, lines, is_new=ax is None)
    return figure_of(axes[0])


def _choose_columns(
    model: Any, frame: pd.DataFrame, columns: Hashable | Sequence[Hashable] | None
) -> list[Any]:
    if columns is None:
        sizes = getattr(model, "feature_importances_", None)
        is_by_column = sizes is not None and len(sizes) == frame.shape[1]
        order = np.argsort(-np.asarray(sizes)) if is_by_column else np.arange(frame.shape[1])
        return list(frame.iloc[:, order].dropna(axis=1, how="all"))[:MOST_PANELS]
    chosen: list[Any] = np.atleast_1d(np.array(columns, object)).tolist()
    check_count("the number of columns", len(chosen))
    for name in chosen:
        check_choice("column", name, frame.columns)
    return chosen


def _choose_outputs(model: Any, outputs: list[Hashable], target: Hashable | None) -> list[Hashable]:
    if target is None:
        return outputs if is_classifier(model) else outputs[:1]
    check_choice("target", target, outputs)
    return [target]


def _grid(cells: pd.Series) -> pd.Index:
    """The commonest categories; or values that occur, between the 5th and the 95th percentile."""
    if not _is_ordered(cells):
        return cells.value_counts().loc[lambda count: count > 0].index[:MOST_LEVELS].sort_values()
    values = cells.dropna().sort_values()
    if values.nunique() > MOST_LEVELS:
        values = values.iloc[(np.linspace(0.05, 0.95, GRID_POINTS) * len(values)).astype(int)]
    return pd.Index(values.unique())


def _is_ordered(cells: pd.Series) -> bool:
    return cells.dtype.kind in "fiuM"


def _dependence(model: Any, rows: pd.DataFrame, name: Any, grid: pd.Index) -> pd.DataFrame:
    """A row for each value of the grid, and a column for each target or class."""
    varied = pd.concat([rows] * len(grid), ignore_index=True)
    varied[name] = pd.Series(grid.repeat(len(rows))).astype(rows[name].dtype)
    with quietly():
        predict = model.predict_proba if is_classifier(model) else model.predict
        outputs = np.asarray(predict(varied))
    means = outputs.reshape(len(grid), len(rows), -1).mean(axis=1)
    given = model.classes_ if is_classifier(model) else getattr(model, "target_names_", None)
    unnamed = default_names("target", means.shape[1], alone="Mean prediction")
    names = unnamed if given is None else given
    return pd.DataFrame(means, grid, pd.Index(list(names)))


def _draw_dependence(ax: Axes, curves: pd.DataFrame, cells: pd.Series) -> dict[str, Artist]:
    places = curves.index if _is_ordered(cells) else np.arange(len(curves))
    marker = "o" if len(curves) <= MOST_LEVELS else ""
    lines: dict[str, Artist] = {}
    for number, (name, values) in enumerate(curves.items()):
        look: dict[str, Any] = line_style(number) | {"marker": marker}
        look |= {} if _is_ordered(cells) else {"linestyle": "", "markersize": 6}
        (lines[str(name)],) = ax.plot(places, values.to_numpy(), **look)
    if not _is_ordered(cells):
        ax.set_xticks(places, map(plain, curves.index))
        ax.set_xlim(-0.5, len(curves) - 0.5)
    elif len(curves) > MOST_LEVELS:  # the grid follows the rows, so it shows where they lie
        floor = {"transform": ax.get_xaxis_transform(), "color": GREY, "markersize": 6}
        ax.plot(places, np.full(len(places), 0.02), "|", **floor)
    if cells.dtype.kind in "MO" and sum(len(str(value)) for value in curves.index) > 24:
        for label in ax.get_xticklabels():
            label.set(**SLANTED)
    ax.grid(True)
    return lines
