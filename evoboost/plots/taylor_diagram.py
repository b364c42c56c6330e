"""Taylor's diagram: correlation, spread and centred error in one point for each method."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from evoboost.plots.style import GREY, colour_of, figure_of, legend_beside, marker_of, panels
from evoboost.plots.targets import Names, Target, split_targets
from evoboost.study.comparison import Comparison
from evoboost.study.controls import MEAN_BASELINE

CORRELATIONS = (0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
FAINT = "#DDDDDD"
LABELLED_POINT = 210  # of the 300 along an arc of equal error
OVERLAP = 0.025  # markers overlap if they are nearer than this share of the diagram's radius


class _Panel(NamedTuple):
    """A target's name, its standard deviation, and each method's place as x + iy."""

    name: str
    deviation: float
    places: dict[str, complex]


def taylor(
    actual: Comparison | ArrayLike,
    predicted: ArrayLike | Mapping[str, ArrayLike] | None = None,
    *,
    name: Names = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A Taylor diagram. Each target has a panel.

    A method's radius is the standard deviation of its predictions, and its angle their correlation
    with the actual values. Its distance from the star is its RMSE once the mean error is removed.

    Args:
        actual: the true values; or a `Comparison`, whose runs' test rows are pooled.
        predicted: with true values, their predictions, or a dict of several methods' by name.
        name: the target's name, or a list of them; by default that of a pandas `actual`.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> figure = eb.plots.taylor(y, {"half": y / 2, "blurred": y + X[:, 0] / 3})
        >>> [text.get_text() for text in figure.axes[0].get_legend().texts][:3]
        ['Actual', 'half', 'blurred']
    """
    methods = {
        label: split_targets(*pair, name) for label, pair in _pairs(actual, predicted).items()
    }
    by_target = zip(*methods.values(), strict=True)
    found = [_locate(dict(zip(methods, targets, strict=True))) for targets in by_target]
    with panels(ax, title, (4.4, 4.2), len(found)) as axes:
        entries = [_draw(panel, own) for panel, own in zip(axes, found, strict=True)]
        legend_beside(axes, entries[0], is_new=ax is None, gap=0.08)
    return figure_of(axes[0])


def _pairs(
    actual: Comparison | ArrayLike, predicted: ArrayLike | Mapping[str, ArrayLike] | None
) -> dict[str, tuple[ArrayLike, ArrayLike]]:
    if isinstance(actual, Comparison):
        if actual.task.has_classes:
            raise ValueError("A Taylor diagram is for numbers, and this comparison is of classes.")
        # The training mean has no spread, and so no angle.
        names = [name for name in actual.records if name != MEAN_BASELINE]
        return {name: actual.predictions(name, run=None) for name in names}
    if predicted is None or (isinstance(predicted, Mapping) and not predicted):
        raise TypeError("Give a Comparison, or actual values and their predictions.")
    given = predicted if isinstance(predicted, Mapping) else {"Predicted": predicted}
    return {str(label): (actual, values) for label, values in given.items()}


def _locate(methods: dict[str, Target]) -> _Panel:
    name, actual, _ = next(iter(methods.values()))
    if np.ptp(actual) == 0:
        raise ValueError("A Taylor diagram needs actual values that vary.")
    unit, places = (actual - actual.mean()) / actual.std(), {}
    for label, target in methods.items():
        centred = target.predicted - target.predicted.mean()
        along = np.mean(centred * unit)
        places[label] = complex(along, np.std(centred - along * unit))
    return _Panel(name, float(actual.std()), places)


def _draw(ax: Axes, panel: _Panel) -> dict[str, Artist]:
    places = np.array(list(panel.places.values()))
    reach = 1.15 * max(panel.deviation, np.abs(places).max())
    has_negative = bool(np.real(places).min() < -0.01 * reach)
    error_arc = _draw_grid(ax, panel.deviation, reach, has_negative)
    entries = _draw_points(ax, panel)
    ax.set(xlim=(-reach * has_negative, reach), ylim=(0, reach), aspect="equal")
    ax.set_xlabel(f"Standard deviation{f' of {panel.name}' * bool(panel.name)}")
    if has_negative:
        ax.yaxis.set_visible(False)
        ax.spines["left"].set_visible(False)
        ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    distances = np.abs(places[:, None] - places) / reach
    neighbours = np.sum(distances < OVERLAP, axis=1)
    if neighbours.max() > 1 and not has_negative:
        _draw_inset(ax, panel, places[distances[neighbours.argmax()] < 2.5 * OVERLAP])
    return entries | {"Centred RMSE": error_arc}


def _draw_points(ax: Axes, panel: _Panel, clip: bool = False) -> dict[str, Artist]:
    look = {"linestyle": "", "clip_on": clip, "zorder": 4}
    star = ax.plot(panel.deviation, 0, marker="*", markersize=11, color="black", **look)
    entries: dict[str, Artist] = {"Actual": star[0]}
    for number, (label, place) in enumerate(panel.places.items()):
        own = {"marker": marker_of(number), "color": colour_of(number), "fillstyle": "none"}
        (entries[label + "'" * (label in entries)],) = ax.plot(
            place.real, place.imag, markersize=6.5, markeredgewidth=1.3, **own, **look
        )
    return entries


def _draw_grid(ax: Axes, deviation: float, reach: float, has_negative: bool) -> Artist:
    """Arcs of equal spread, rays of equal correlation, and arcs of equal centred error."""
    arc = np.exp(1j * np.linspace(0, np.pi if has_negative else np.pi / 2, 200))
    steps = np.asarray(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(0, reach))
    steps = steps[steps < reach]
    for radius in steps[1:]:
        _line(ax, radius * arc, color=FAINT)
    _line(ax, reach * arc, color="black", clip_on=False)
    _line(ax, deviation * arc, color=GREY)
    ax.set(xticks=np.union1d(steps, -steps * has_negative) + 0, yticks=steps)
    shown = (-0.95, -0.8, -0.6, -0.3, 0, 0.3, 0.6, 0.8, 0.95) if has_negative else CORRELATIONS
    for correlation in shown:
        end = reach * np.exp(1j * np.arccos(correlation))
        _line(ax, np.array([0, end]), color=FAINT)
        _outside(ax, f"{correlation:g}".replace("-", "−"), end, 1.2, fontsize="small")
    _outside(ax, "Correlation", reach * np.exp(1j * np.pi / (2 if has_negative else 4)), 2.8)
    lines = []
    for radius in steps[1:]:
        points = deviation + radius * np.exp(1j * np.linspace(0, np.pi, 300))
        inside = (np.abs(points) <= reach) & (has_negative | (np.real(points) >= 0))
        lines.append(_line(ax, np.where(inside, points, np.nan), color=GREY, linestyle=":"))
        if inside[LABELLED_POINT]:
            box = {"facecolor": "white", "linewidth": 0, "pad": 0.5}
            x, y = points[LABELLED_POINT].real, points[LABELLED_POINT].imag
            ax.text(x, y, f"{radius:g}", bbox=box, size="x-small", c=GREY, ha="center", va="center")
    return lines[0]


def _draw_inset(ax: Axes, panel: _Panel, near: np.ndarray) -> None:
    """An inset enlarges a crowd of methods, unless it would cover one."""
    half = 0.65 * max(np.ptp(np.real(near)), np.ptp(np.imag(near)), 0.001 * panel.deviation)
    middle = (
        (np.real(near).min() + np.real(near).max()) / 2,
        (np.imag(near).min() + np.imag(near).max()) / 2,
    )
    box = (0.04, 0.56, 0.3, 0.3)
    places = np.array(list(panel.places.values())) / ax.get_ylim()[1]
    if np.any((np.real(places) < box[0] + box[2]) & (np.imag(places) > box[1])):
        return
    inset = ax.inset_axes(box, xticks=[], yticks=[])
    _draw_points(inset, panel, clip=True)
    inset.set(xlim=(middle[0] - half, middle[0] + half), ylim=(middle[1] - half, middle[1] + half))
    inset.spines[:].set(visible=True, color=GREY)
    ax.indicate_inset_zoom(inset, edgecolor=GREY, linewidth=0.6, alpha=0.35)


def _line(ax: Axes, points: np.ndarray, **look: Any) -> Artist:
    return ax.plot(np.real(points), np.imag(points), linewidth=0.7, **look)[0]


def _outside(ax: Axes, text: str, place: complex, ems: float, **look: Any) -> None:
    """Text along the rim, some font sizes beyond it."""
    shift = place / abs(place) * ems * 0.8 * mpl.rcParams["font.size"]
    look |= {"rotation": np.angle(place, deg=True) - 90, "ha": "center", "va": "center"}
    where = {"textcoords": "offset points", "annotation_clip": False}
    ax.annotate(text, (place.real, place.imag), (shift.real, shift.imag), **where, **look)
