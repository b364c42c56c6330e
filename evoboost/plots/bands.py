"""Several methods' curves, each as the median of its runs in a band between the quartiles."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from evoboost.plots.curves import quartiles
from evoboost.plots.style import line_style, loss_axis, marker_of
from evoboost.study.curves import Curve


def draw_bands(
    ax: Axes, named: dict[str, list[Curve]], label: str, dots: list[int] | None
) -> dict[str, Artist]:
    """Draw them with markers at the points `dots`, or at all, and give the lines by name.

    A method without runs still takes a colour, so that each method has the same one in all figures.
    """
    lines, shown = {}, []
    shade = {"alpha": 0.16 if len(named) <= 5 else 0.08, "linewidth": 0}
    for number, (name, runs) in enumerate(named.items()):
        if not runs:
            continue
        grid, (low, median, high) = quartiles(runs)
        style = line_style(number) | {"marker": marker_of(number), "markersize": 5}
        (lines[name],) = ax.plot(grid, median, markevery=dots, **style)
        if len(runs) > 1:
            ax.fill_between(grid, low, high, color=style["color"], **shade)
        shown += [low, high]
    banded = any(len(runs) > 1 for runs in named.values())
    loss_axis(ax, np.concatenate(shown), label + "\n(median, quartiles)" * banded)
    return lines
