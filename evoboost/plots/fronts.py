"""The trade-off between a design's goals."""

import itertools
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoboost.plots.style import BLUE, GREY, RED, figure_of, legend, panels, plain
from evoboost.tables.phrases import listing


def front(
    designs: pd.DataFrame,
    goals: Sequence[Hashable] | None = None,
    *,
    measured: pd.DataFrame | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A front of designs with their intervals and the compromise, in a panel for each two goals.

    Args:
        designs: what `design` returned for several goals.
        goals: the columns to draw, the vertical one first; by default the design's goals.
        measured: real rows to draw behind the front, in the panels whose two columns it has.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model = eb.EvoBoostRegressor("bp").fit(X, y)
        >>> designs = eb.design(model, X, {"y": "min", "x0": "max"})
        >>> eb.plots.front(designs).axes[0].get_ylabel()
        'y'
    """
    names = list(designs.attrs.get("goals", ()) if goals is None else goals)
    if len(names) < 2 or not set(names) <= set(designs.columns):
        columns = listing(map(str, designs.columns))
        raise ValueError(f"A front needs goals: two or more of {columns}; got {names}.")
    pairs = list(itertools.combinations(names, 2))
    with panels(ax, title, count=len(pairs)) as axes:
        for panel, (y, x) in zip(axes, pairs, strict=True):
            entries = _draw(panel, designs, measured, x, y)
            if panel is axes[0]:
                legend(panel, entries)
    return figure_of(axes[0])


def _draw(
    ax: Axes, designs: pd.DataFrame, measured: pd.DataFrame | None, x: Hashable, y: Hashable
) -> dict:
    entries = {}
    if measured is not None and {x, y} <= set(measured.columns):
        faint = {"color": GREY, "alpha": 0.3, "linewidths": 0}
        entries["Measured"] = ax.scatter(measured[x], measured[y], 7, **faint)
    errors = {"xerr": _error_bars(designs, x), "yerr": _error_bars(designs, y)}
    if any(error is not None for error in errors.values()):
        bars = {"fmt": "none", "color": BLUE, "alpha": 0.2, "linewidth": 1}
        entries["Interval"] = ax.errorbar(designs[x], designs[y], **errors, **bars)
    entries["Design"] = ax.scatter(designs[x], designs[y], 12, color=BLUE, linewidths=0, zorder=3)
    if "compromise" in designs and len(chosen := designs.loc[designs["compromise"].astype(bool)]):
        star = {"color": RED, "marker": "*", "edgecolors": "white", "linewidths": 0.5, "zorder": 4}
        entries["Compromise"] = ax.scatter(chosen[x], chosen[y], 160, **star)
    ax.set(xlabel=plain(x), ylabel=plain(y))
    ax.grid(True)
    return entries


def _error_bars(designs: pd.DataFrame, name: Hashable) -> np.ndarray | None:
    """From a target's predictions to the two ends of their intervals; None if it has none."""
    ends = designs.reindex(columns=[f"{name} lower", f"{name} upper"]).to_numpy(float)
    return None if np.isnan(ends).all() else np.abs(ends.T - np.asarray(designs[name], float))
