"""How training went: convergence, and the rounds of boosting."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evoboost.plots.bands import draw_bands
from evoboost.plots.curves import (
    Curve,
    Record,
    Runs,
    curves,
    curves_of,
    named_records,
    nested_records,
)
from evoboost.plots.style import figure_of, legend_beside, panels, plain
from evoboost.study.comparison import Comparison
from evoboost.study.curves import ends_held_out
from evoboost.study.runs import Run
from evoboost.study.search_comparison import SearchComparison
from evoboost.training.base import Report


def convergence(
    runs: Comparison | SearchComparison | Mapping[str, Runs] | Runs,
    *,
    log_x: bool | None = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The loss over evaluations: the median of the seeds, in a band between their quartiles.

    A trainer's curve is the training loss of the model that it keeps, so it is level from the step
    that early stopping returns to, and its marker is the loss of the final model.

    Args:
        runs: a `Comparison`, or a dict from names to runs, or the runs of one method. Runs are
            fitted estimators, `Report`s or `Result`s: one, a list, or stacked by `vmap`. A
            `SearchComparison` gets a panel for each problem.
        log_x: a logarithmic axis of evaluations; by default where budgets differ tenfold.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model, report = eb.fit(eb.LevenbergMarquardt(), net, data, key=key)
        >>> figure = eb.plots.convergence({"LM": report})
        >>> bool(figure.axes[0].lines[0].get_xdata()[-1] == report.evaluations)
        True
    """
    if isinstance(runs, SearchComparison):
        groups = {plain(problem): named_records(row) for problem, row in runs.records.items()}
    else:
        groups = {"": named_records(runs.records if isinstance(runs, Comparison) else runs)}
    titled = {heading: _named_curves(named) for heading, named in groups.items()}
    is_trained = any(
        isinstance(r, Report | Run) for own in groups.get("", {}).values() for r in own
    )
    is_new, lines = ax is None, {}
    with panels(ax, title, count=len(titled)) as axes:
        for ax, (heading, named) in zip(axes, titled.items(), strict=True):
            budgets = [max(run.spent[-1] for run in found) for found in named.values() if found]
            lines |= draw_bands(ax, named, "Training loss" if is_trained else "Loss", dots=[-1])
            if log_x or (log_x is None and max(budgets) > 10 * min(budgets)):
                ax.set_xscale("log", nonpositive="mask")
            ax.set_xlabel("Evaluations")
            if heading:
                ax.set_title(heading)
        if list(lines) != [""]:
            legend_beside(axes, lines, is_new)
    return figure_of(axes[0])


def boosting_stages(runs: Runs, *, title: str | None = None, ax: Axes | None = None) -> Figure:
    """The ensemble's training and validation loss after each round of boosting.

    Args:
        runs: a fitted estimator, a `Report` or a list of them. Several boosted ensembles, such as
            a committee's members, give their median and quartiles.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model, report = eb.fit(eb.Boost(eb.LeastSquares(), rounds=3), net, data, key=key)
        >>> eb.plots.boosting_stages(report).axes[0].lines[0].get_xdata().tolist()
        [1.0, 2.0, 3.0]
    """
    needed = {"rounds", "validation_history"}
    reports = [record for record in nested_records(runs) if isinstance(record, Report)]
    boosted = [report for report in reports if needed.issubset(report.details)]
    if not boosted:
        raise ValueError('There is no boosting in these runs; try method="bp-adaboost".')
    named = {"Training": [report.history for report in boosted]}
    if any(not np.array_equal(r.history, r.details["validation_history"]) for r in boosted):
        named["Validation"] = [report.details["validation_history"] for report in boosted]
    by_round = {
        name: [c for h in histories for c in curves(np.indices(h.shape)[-1] + 1, h)]
        for name, histories in named.items()
    }
    is_new = ax is None
    with panels(ax, title) as (ax,):
        legend_beside([ax], draw_bands(ax, by_round, "Ensemble loss", dots=None), is_new)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.set_xlabel("Boosting rounds")
    return figure_of(ax)


def _named_curves(given: dict[str, list[Record]]) -> dict[str, list[Curve]]:
    named = {}
    for name, found in given.items():
        note = " (last point held out)" * any(map(_ends_held_out, found))
        named[f"{name}{note}".strip()] = [curve for each in found for curve in curves_of(each)]
    if not any(named.values()):
        raise ValueError("None of the runs has a training curve.")
    return named


def _ends_held_out(record: Record) -> bool:
    if isinstance(record, Run):
        return record.ends_held_out
    return isinstance(record, Report) and ends_held_out(record)
