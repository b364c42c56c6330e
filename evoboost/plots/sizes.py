"""How a network's size was chosen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from evoboost.estimators.base import EvoBoostEstimator
from evoboost.plots.style import BLUE, GREY, RED, figure_of, legend_beside, loss_axis, panels


def hidden_sweep(
    model: EvoBoostEstimator, *, title: str | None = None, ax: Axes | None = None
) -> Figure:
    """The training and held-out error of each size that `hidden="auto"` tried.

    Args:
        model: an estimator that was fitted with `hidden="auto"`.
        title: shown above the plot.
        ax: axes to draw into, instead of a new figure.

    Returns:
        The matplotlib figure.

    Example:
        >>> model = eb.EvoBoostRegressor("elm", hidden="auto").fit(X[:40], y[:40])
        >>> eb.plots.hidden_sweep(model).axes[0].get_xlabel()
        'Hidden units'
    """
    if not hasattr(model, "hidden_sweep_"):
        raise ValueError('This needs a network that was fitted with hidden="auto".')
    table = model.hidden_sweep_
    sizes, (training, held_out, chosen) = table.index, table.to_numpy(float).T
    with panels(ax, title) as axes:
        (panel,) = axes
        lines = {"Held-out rows": panel.plot(sizes, held_out, "o-", color=BLUE)[0]}
        if not np.isnan(training).all():
            lines["Training rows"] = panel.plot(sizes, training, "s--", color=GREY)[0]
        star = {"color": RED, "markersize": 13, "markeredgecolor": "white"}
        (lines["Chosen"],) = panel.plot(model.hidden_, held_out[chosen.argmax()], "*", **star)
        panel.set(xscale="log", xlabel="Hidden units")
        panel.set_xticks(sizes, map(str, sizes))
        panel.xaxis.set_minor_locator(NullLocator())
        label = "RMSE" if "held_out_rmse" in table else "Loss"
        loss_axis(panel, np.concatenate([training, held_out]), label)
        legend_beside(axes, lines, is_new=ax is None)
    return figure_of(panel)
