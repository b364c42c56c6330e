"""How a search went: its fitness by generation, and MEA's groups."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evoboost.core.checks import check_count
from evoboost.core.history import MAX_POINTS
from evoboost.plots.bands import draw_bands
from evoboost.plots.curves import Record, Runs, curves_of, named_records, nested_records
from evoboost.plots.style import BLUE, RED, count_axis, figure_of, legend_beside, loss_axis, panels
from evoboost.search.driver import Result
from evoboost.search.mea import Groups
from evoboost.study.comparison import Comparison
from evoboost.study.curves import Curve, first_search
from evoboost.study.runs import Run
from evoboost.training.base import Report


def fitness(
    runs: Comparison | Mapping[str, Runs] | Runs,
    *,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A search's best fitness by generation, without the training that follows it.

    Fitness is the loss, so lower is better. Several runs give their median and quartiles. A search
    of over 500 generations records only some of them, and the axis then counts evaluations.

    Args:
        runs: as for `convergence`. Methods without a search are left out, and an ensemble shows
            the search for its first network.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model, report = eb.fit(eb.Evolve(eb.PSO(50), evaluations=1000), net, data, key=key)
        >>> int(eb.plots.fitness(report).axes[0].lines[0].get_xdata()[-1])
        19
    """
    given = named_records(runs.records if isinstance(runs, Comparison) else runs)
    named = {name: [c for each in own for c in _searches(each)] for name, own in given.items()}
    if not any(named.values()):
        raise ValueError('There is no search in these runs; try method="ga-bp".')
    by_generation = all(_has_every_generation(c) for own in named.values() for c in own)
    if by_generation:
        named = {name: [*map(_numbered, own)] for name, own in named.items()}
    is_new = ax is None
    with panels(ax, title) as (ax,):
        lines = draw_bands(ax, named, "Best fitness", dots=[-1])
        ax.set_xlabel("Generation" if by_generation else "Evaluations")
        lengths = [own[0].spent[-1] for own in named.values() if own]
        if max(lengths) > 20 * min(lengths) > 0:
            ax.set_xscale("symlog", linthresh=1, linscale=0.3)
            ax.set_xlim(left=0)
        else:
            count_axis(ax)
        if list(lines) != [""]:
            legend_beside([ax], lines, is_new)
    return figure_of(ax)


def _searches(record: Record) -> list[Curve]:
    if isinstance(record, Run):
        return [] if record.search is None else [record.search]
    if isinstance(record, Result):
        return curves_of(record)
    assert isinstance(record, Report)
    found = (first_search(record, run) for run in np.ndindex(np.shape(record.loss)))
    return [curve for curve in found if curve is not None]


def _has_every_generation(curve: Curve) -> bool:
    """True for a history too short to have been thinned, or whose steps cost one population."""
    is_short = len(curve.spent) <= MAX_POINTS // 2 + 1
    return is_short or bool(curve.spent[1] == 2 * curve.spent[0])


def _numbered(curve: Curve) -> Curve:
    """By generation. A search that met its target repeats its last point, which is dropped."""
    count = len(np.unique(curve.spent))
    return Curve(np.arange(count, dtype=float), curve.loss[:count])


def mea_groups(
    run: Runs, *, superior: int | None = None, title: str | None = None, ax: Axes | None = None
) -> Figure:
    """The loss of MEA's groups, by rank, as they converge and are released.

    Args:
        run: a fitted estimator, a `Report` or a `Result`. The first MEA search in it is shown.
        superior: the number of superior groups, if they are not half of all.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model, report = eb.fit(eb.Evolve(eb.MEA(), evaluations=2000), net, data, key=key)
        >>> len(eb.plots.mea_groups(report).axes[0].lines)  # five superior groups, five temporary
        10
    """
    spent, trace = _first_trace(run)
    superior = trace.shape[1] // 2 if superior is None else superior
    check_count("superior", superior)
    is_new = ax is None
    with panels(ax, title) as (ax,):
        temporary = ax.plot(spent, trace[:, superior:], "--", color=RED, linewidth=0.8, alpha=0.8)
        best = ax.plot(spent, trace[:, :superior], color=BLUE, linewidth=1)
        kinds = {"Superior groups": best, "Temporary groups": temporary}
        entries = {name: lines[0] for name, lines in kinds.items() if lines}
        legend_beside([ax], entries, is_new)
        loss_axis(ax, trace, "Loss of the group's centre")
        ax.set_xlabel("Evaluations")
    return figure_of(ax)


def _first_trace(run: Runs) -> tuple[np.ndarray, np.ndarray]:
    for record in nested_records(run):
        details = getattr(record, "details", None) or vars(record)
        if isinstance(details.get("state"), Groups):
            first = (0,) * (record.history.ndim - 1)
            spent, trace = np.asarray(record.history_evaluations), np.asarray(details["trace"])
            return spent[first], np.where(np.isfinite(trace[first]), trace[first], np.nan)
    raise ValueError('There is no MEA search in this run; try method="mea-bp".')
