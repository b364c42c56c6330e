"""Predictions against what happened, for numbers and for classes."""

from collections.abc import Hashable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.utils.multiclass import unique_labels

from evoboost.core.checks import check_rate
from evoboost.plots.style import BLUE, DASHES, GREY, RED, SLANTED, figure_of, legend, panels, plain
from evoboost.plots.targets import Names, Pair, Target, split_targets, training_targets

MOST_ANNOTATED_CLASSES = 20


def predicted_vs_actual(
    actual: ArrayLike,
    predicted: ArrayLike,
    *,
    train: Pair | None = None,
    bands: float | Sequence[float] = (),
    name: Names = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Predictions against actual values, with the RMSE and R². Each target has a panel.

    Args:
        actual: the true values, `[rows]` or `[rows, targets]`.
        predicted: the predictions, in the same shape.
        train: `(actual, predicted)` for the training rows, to draw behind the test rows.
        bands: relative errors to draw lines at, such as `[0.1, 0.2]` for ±10% and ±20%.
        name: the target's name, or a list of them; by default that of a pandas `actual`.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> figure = eb.plots.predicted_vs_actual(y, y + 0.1, name="strength")
        >>> figure.axes[0].texts[0].get_text().splitlines()[0]
        'RMSE = 0.1'
    """
    targets = split_targets(actual, predicted, name)
    shares = np.atleast_1d(bands).tolist()
    for share in shares:
        check_rate("Each of bands, such as 0.1 for ±10%,", share, high=1, above=True)
    with panels(ax, title, (3.9, 3.8), len(targets)) as axes:
        for panel, test, own in zip(axes, targets, training_targets(train, targets), strict=True):
            entries = _draw_sides(panel, test, own) | _draw_bands(panel, shares)
            if entries:
                legend(panel, entries, loc="lower right", borderaxespad=0.2, handletextpad=0.4)
    return figure_of(axes[0])


def _draw_sides(ax: Axes, test: Target, train: Target | None) -> dict[str, Artist]:
    """The dots and their scores; and the entries for a legend, if there are two kinds of dot."""
    label = test.name
    ax.set(xlabel=f"Actual {label}".strip(), ylabel=f"Predicted {label}".strip())
    corner = {"transform": ax.transAxes, "va": "top", "fontsize": "small"}
    if train is None:
        _scatter(ax, test.actual, test.predicted)
        ax.text(0.04, 0.97, "\n".join([*test.scores, f"n = {len(test.actual)}"]), **corner)
        return {}
    sides = {"Training": (train, BLUE, "o"), "Test": (test, RED, "^")}
    lines = [f"{side}: {', '.join(own.scores)}" for side, (own, *_) in sides.items()]
    ax.text(0.03, 0.99, "\n".join(lines), **corner)
    ax.margins(0.1)
    return {
        f"{side} (n = {len(own.actual)})": _scatter(ax, own.actual, own.predicted, *look)
        for side, (own, *look) in sides.items()
    }


def _draw_bands(ax: Axes, shares: list[float]) -> dict[str, Artist]:
    """Square axes, the line of no error, and a pair of lines for each relative error."""
    limits = (*ax.get_xlim(), *ax.get_ylim())
    span = np.array([min(limits), max(limits)])
    ax.plot(span, span, "-" if shares else "--", color=GREY, linewidth=0.8)
    entries: dict[str, Artist] = {}
    x = np.linspace(span[0], span[1], 200)
    for number, share in enumerate(shares):
        look = {"color": GREY, "linewidth": 0.7, "linestyle": DASHES[1 + number % 3]}
        for y in (x * (1 - share), x * (1 + share)):
            # The lines stop short of the top, where the scores are written.
            y = np.where(y < span[1] - 0.1 * np.ptp(span), y, np.nan)
            (entries[f"±{100 * share:g}%"],) = ax.plot(x, y, **look)
    ax.set(xlim=span, ylim=span, aspect="equal")
    return entries


def residuals(
    actual: ArrayLike,
    predicted: ArrayLike,
    *,
    name: Names = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Actual less predicted values against the predictions, with their histogram at the side.

    Args:
        actual: the true values, `[rows]` or `[rows, targets]`.
        predicted: the predictions, in the same shape.
        name: the target's name, or a list of them; by default that of a pandas `actual`.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> eb.plots.residuals(y, 0.9 * y, name="strength").axes[0].get_xlabel()
        'Predicted strength'
    """
    targets = split_targets(actual, predicted, name)
    with panels(ax, title, (4.6, 3.0), len(targets)) as axes:
        for panel, (label, x, y) in zip(axes, targets, strict=True):
            _scatter(panel, y, x - y)
            reach = np.abs(panel.get_ylim()).max()
            panel.set(ylim=(-reach, reach), xlabel=f"Predicted {label}".strip())
            panel.set_ylabel("Residual (actual − predicted)")
            side = panel.inset_axes((1.02, 0, 0.18, 1), sharey=panel)
            bins = np.linspace(-reach, reach, 2 * int(np.clip(len(x) ** 0.5, 4, 25)) + 2)
            side.hist(x - y, bins.tolist(), orientation="horizontal", color=BLUE, alpha=0.6)
            side.set_axis_off()
            for part in (panel, side):
                part.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
    return figure_of(axes[0])


def confusion_matrix(
    actual: ArrayLike,
    predicted: ArrayLike,
    *,
    labels: Sequence[Hashable] | None = None,
    normalize: bool = False,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """How often each class was taken for each other, shaded by the share of the actual class.

    Args:
        actual: the true labels.
        predicted: the predicted labels.
        labels: the classes in the order to show them; by default sorted.
        normalize: write percentages of the actual class instead of counts.
        title: shown above the plot; by default the accuracy.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> figure = eb.plots.confusion_matrix(["a", "a", "b", "b"], ["a", "b", "b", "b"])
        >>> figure.axes[0].get_title()
        'Accuracy 75.0%'
    """
    present = list(unique_labels(actual, predicted))
    labels = present if labels is None else list(labels)
    if absent := [label for label in present if label not in labels]:
        raise ValueError(f"labels lacks the class {absent[0]}.")
    counts = metrics.confusion_matrix(actual, predicted, labels=labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    names, side = [plain(label) for label in labels], min(2.3 + 0.3 * len(labels), 9)
    title = f"Accuracy {counts.trace() / counts.sum():.1%}" if title is None else title
    with panels(ax, title, (side + 0.8, side)) as (ax,):
        image = ax.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100)
        bar = figure_of(ax).colorbar(image, cax=ax.inset_axes((1.04, 0, 0.045, 1)))
        bar.set_label("Share of the actual class (%)")
        ax.set_xticks(range(len(names)), names, **(SLANTED if max(map(len, names)) > 4 else {}))
        ax.set_yticks(range(len(names)), names)
        ax.set(xlabel="Predicted class", ylabel="Actual class")
        ax.spines[:].set_visible(True)
        ax.tick_params(length=0)
        if len(labels) <= MOST_ANNOTATED_CLASSES:
            _annotate(ax, shares, np.round(100 * shares).astype(int) if normalize else counts)
    return figure_of(ax)


def _annotate(ax: Axes, shares: np.ndarray, numbers: np.ndarray) -> None:
    for (row, column), share in np.ndenumerate(shares):
        colour = "white" if share > 0.55 else "black" if share > 0 else "#AAAAAA"
        ax.text(column, row, str(numbers[row, column]), ha="center", va="center", color=colour)


def _scatter(
    ax: Axes, x: np.ndarray, y: np.ndarray, colour: str = BLUE, marker: str = "o"
) -> Artist:
    """Smaller and fainter dots for more rows; very many are rasterised to keep a PDF light."""
    crowd = max(len(x) / 200, 1)
    size, alpha = max(14 / crowd**0.4, 2), max(0.7 / crowd**0.25, 0.15)
    look = {"color": colour, "marker": marker, "alpha": alpha, "linewidths": 0}
    size *= 1 if marker == "o" else 1.6  # a triangle looks smaller than a disc
    return ax.scatter(x, y, size, rasterized=len(x) > 5000, **look)
