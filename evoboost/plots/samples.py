"""Actual and predicted values, row by row."""

from collections.abc import Mapping

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from evoboost.plots.style import (
    GREY,
    count_axis,
    figure_of,
    legend_beside,
    line_style,
    marker_of,
    panels,
)
from evoboost.plots.targets import Names, Pair, Target, split_targets, training_targets

MOST_MARKED_ROWS = 150
MOST_JOINED_METHODS = 3  # more lines than this hide each other, so only their markers are drawn


def by_sample(
    actual: ArrayLike,
    predicted: ArrayLike | Mapping[str, ArrayLike],
    *,
    train: Pair | None = None,
    name: Names = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Actual and predicted values by sample number. Each target has a panel.

    Args:
        actual: the true values, `[rows]` or `[rows, targets]`.
        predicted: the predictions in the same shape, or a dict of several methods' by name.
        train: one method's `(actual, predicted)` for the training rows, which are drawn first.
        name: the target's name, or a list of them; by default that of a pandas `actual`.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> figure = eb.plots.by_sample(y[:30], {"high": y[:30] + 0.1, "low": y[:30] - 0.1})
        >>> len(figure.axes[0].lines)
        3
    """
    given = predicted if isinstance(predicted, Mapping) else {"Predicted": predicted}
    if not given or (train is not None and len(given) > 1):
        raise ValueError("Give one method's predictions, or without train= those of several.")
    methods = [split_targets(actual, values, name) for values in given.values()]
    trained = training_targets(train, methods[0])
    with panels(ax, title, (6.0, 2.8), len(trained), columns=1) as axes:
        lines = {}
        for panel, before, *targets in zip(axes, trained, *methods, strict=True):
            lines = _draw(panel, before, dict(zip(map(str, given), targets, strict=True)))
        legend_beside(axes, lines, is_new=ax is None)
    return figure_of(axes[0])


def _draw(ax: Axes, train: Target | None, methods: dict[str, Target]) -> dict[str, Artist]:
    first = next(iter(methods.values()))
    before = Target("", np.zeros(0), np.zeros(0)) if train is None else train
    actual = np.concatenate([before.actual, first.actual])
    numbers, is_marked = np.arange(1, len(actual) + 1), len(actual) <= MOST_MARKED_ROWS
    look = {"linewidth": 1 if is_marked else 0.6, "markersize": 3.5 if is_marked else 1.5}
    dot = "o" if is_marked else ""
    lines = {"Actual": ax.plot(numbers, actual, marker=dot, color="black", zorder=3, **look)[0]}
    for number, (label, target) in enumerate(methods.items()):
        style = line_style(1 if len(methods) == 1 else number)
        style |= look | {"fillstyle": "none"}
        if len(methods) > MOST_JOINED_METHODS:
            style |= {"linestyle": "", "marker": marker_of(number)}
        elif is_marked:
            style |= {"marker": marker_of(number + 1)}
        values = np.concatenate([before.predicted, target.predicted])
        lines[label + "'" * (label in lines)] = ax.plot(numbers, values, **style)[0]
    if train is not None:
        ax.axvspan(len(train.actual) + 0.5, len(actual) + 0.5, color=GREY, alpha=0.1, linewidth=0)
        _note(ax, f"Training: {train.scores[0]}", "left")
        _note(ax, f"Test (shaded): {first.scores[0]}", "right")
    elif len(methods) == 1:
        _note(ax, ",  ".join(first.scores), "left")
    ax.set(xlabel="Sample number", ylabel=first.name or "Value", xlim=(0.5, len(actual) + 0.5))
    count_axis(ax)
    return dict(lines)


def _note(ax: Axes, text: str, side: str) -> None:
    """Text along the top edge, in room that is made for it."""
    ax.set_ymargin(0.14)
    place = (0.01 if side == "left" else 0.99, 0.99)
    ax.text(*place, text, transform=ax.transAxes, ha=side, va="top", fontsize="small")
