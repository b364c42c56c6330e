"""The look that all figures share, and users' labels as plain text."""

import contextlib
import io
import textwrap
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import IO, Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from evoboost.plots.fonts import check_glyphs, font_families, without_glyph_warnings

# Okabe and Ito's colours, which readers with colour blindness can tell apart; then Paul Tol's,
# and matplotlib's for a still longer list. Black is left to the actual values.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"),
    *("#332288", "#882255", "#999933", "#777777", "#117733", "#EE3377", "#663300", "#AA4499"),
    *(to_hex(mpl.colormaps["tab20b"](number)) for number in range(1, 20, 2)),
)
BLUE, RED, GREY = COLOURS[0], COLOURS[1], "#555555"
DASHES = ("-", "--", "-.", ":")
MARKERS = "os^DvP<X>hp"
SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}  # tick labels
SIZE = (4.8, 3.2)
LEGEND_ROWS = 18
LEGEND_WIDTH = 28  # in characters; a longer name is wrapped

# Each of these holds only where the user has left matplotlib's default.
STYLE: dict[Any, Any] = {
    "axes.titlesize": "medium",
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#E6E6E6",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.fontsize": "small",
    "legend.frameon": False,
}
PLAIN_TEXT: dict[Any, Any] = {"text.usetex": False, "text.parse_math": True}


class PaperFigure(Figure):
    """A figure that notebooks can show without pyplot, and that saves at print quality."""

    def savefig(self, fname: str | PathLike | IO, **options: Any) -> None:  # type: ignore[override]
        """As matplotlib's, at 300 dpi by default, and without the Type 3 fonts journals refuse."""
        options.setdefault("dpi", _if_changed("savefig.dpi") or 300)
        with _styled({"pdf.fonttype": 42, "ps.fonttype": 42}), without_glyph_warnings():
            super().savefig(fname, **options)
        check_glyphs(self)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


@contextlib.contextmanager
def panels(
    ax: Axes | None,
    title: str | None,
    size: tuple[float, float] = SIZE,
    count: int = 1,
    columns: int = 3,
) -> Iterator[list[Axes]]:
    """The user's axes, or `count` new ones of `size` inches each, with the style in force."""
    if ax is not None and count > 1:
        raise ValueError(f"This plot has {count} panels, so it cannot be drawn into one ax.")
    with _styled({"font.family": font_families()}), without_glyph_warnings():
        axes = _new_axes(size, count, columns) if ax is None else [ax]
        yield axes
        if title is not None:
            (axes[0].set_title if count == 1 else figure_of(axes[0]).suptitle)(plain(title))
        # This also makes the ticks now, which would otherwise take the fonts in force at saving.
        for text in (figure_of(axes[0]) if ax is None else ax).findobj(Text):
            text.set(fontfamily=font_families(), usetex=False)


def figure_of(ax: Axes) -> Figure:
    """The whole figure that holds `ax`."""
    return ax.figure.figure


def plain(label: object) -> str:
    """A user's label, escaped so that matplotlib does not read it as mathematics."""
    return str(label).replace("$", r"\$")


def line_style(number: int) -> dict[str, Any]:
    """A colour and dashes for the n-th line, so that lines differ in black and white too."""
    return {"color": colour_of(number), "linestyle": DASHES[number % len(DASHES)]}


def colour_of(number: int) -> str:
    """The n-th method's colour."""
    return COLOURS[number % len(COLOURS)]


def marker_of(number: int) -> str:
    """The n-th method's marker."""
    return MARKERS[number % len(MARKERS)]


def loss_axis(ax: Axes, losses: np.ndarray, label: str) -> None:
    """Logarithmic where the losses span a decade. A loss of 0 then runs off the bottom edge."""
    positive = losses[losses > 0]
    if len(positive) and not np.any(losses < 0) and positive.max() > 10 * positive.min():
        ax.set_yscale("log")
    ax.set_ylabel(label)
    ax.grid(True)


def count_axis(ax: Axes) -> None:
    """Ticks at round whole numbers along the horizontal axis."""
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def legend(ax: Axes, entries: Mapping[str, Artist | Container], **options: Any) -> None:
    """A legend of artists by name."""
    box = ax.legend(list(entries.values()), ["x"] * len(entries), **options)
    # Set afterwards, since a legend may drop a label that starts with an underscore.
    for text, name in zip(box.get_texts(), entries, strict=True):
        text.set_text(plain(name))


def legend_beside(
    axes: list[Axes], entries: Mapping[str, Artist | Container], is_new: bool, gap: float = 0.03
) -> None:
    """One legend to the right of the panels. A new figure grows by it; a user's keeps its size."""
    names = [textwrap.fill(str(name), LEGEND_WIDTH, break_on_hyphens=False) for name in entries]
    host = max(axes, key=lambda panel: round(panel.get_position().x1, 3))
    place = {"loc": "upper left", "bbox_to_anchor": (1 + gap, 1), "borderaxespad": 0}
    columns = -(-len(entries) // LEGEND_ROWS)
    legend(host, dict(zip(names, entries.values(), strict=True)), ncols=columns, **place)
    if is_new and _if_changed("figure.figsize") is None and (box := host.get_legend()) is not None:
        figure = figure_of(host)
        width, height = np.array(box.get_window_extent().size) / figure.dpi
        inches = figure.get_size_inches()
        figure.set_size_inches(inches[0] + width, max(inches[1], height + 0.8 * _text_scale()))


def _if_changed(setting: Any) -> Any:
    """The value of one of matplotlib's settings, or None if it is still the default."""
    value = mpl.rcParams[setting]
    return None if value == mpl.rcParamsDefault[setting] else value


def _styled(extra: dict[Any, Any]) -> contextlib.AbstractContextManager[None]:
    unset = {name: value for name, value in STYLE.items() if _if_changed(name) is None}
    return mpl.rc_context(unset | PLAIN_TEXT | extra)


def _text_scale() -> float:
    """A figure keeps its proportions to the text: the sizes here suit 10 points."""
    return mpl.rcParams["font.size"] / 10


def _new_axes(size: tuple[float, float], count: int, columns: int) -> list[Axes]:
    columns = min(count, columns)
    rows = -(-count // columns)
    suited = size[0] * columns * _text_scale(), size[1] * rows * _text_scale()
    figure = PaperFigure(figsize=_if_changed("figure.figsize") or suited, layout="constrained")
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
