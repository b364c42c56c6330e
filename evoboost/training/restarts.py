"""The best of several runs from fresh weights."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from evoboost.compiler import compiled
from evoboost.compiler.keys import split_key
from evoboost.core.checks import check_count, check_kind, size_field
from evoboost.core.data import Data
from evoboost.core.model import Predictor
from evoboost.core.trees import take
from evoboost.loops import map_runs
from evoboost.training.base import Report, Trainer, nan_last, tally, train_afresh


class Restarts(Trainer[Predictor | None]):
    """Keeps the run of least validation loss or, without validation rows, training loss.

    Args:
        trainer: trains each run, from freshly drawn weights.
        restarts: the number of runs.

    Returns:
        A trainer. `report.parts` stacks the runs' reports, and `report.details["winner"]` is the
        number of the one kept.

    Example:
        >>> model, report = eb.fit(eb.Restarts(eb.LeastSquares(), restarts=4), net, data, key=key)
        >>> bool(report.loss == report.parts.loss.min())
        True
    """

    trainer: Trainer
    restarts: int = size_field(default=10)

    def __check_init__(self) -> None:
        check_kind("trainer", self.trainer, Trainer, "LevenbergMarquardt()")
        check_count("restarts", self.restarts)

    @property
    def makes_ensemble(self) -> bool:
        return self.trainer.makes_ensemble

    @property
    def cross_validates(self) -> bool:
        return self.trainer.cross_validates

    def __call__(
        self, key: PRNGKeyArray, net: Predictor | None, data: Data
    ) -> tuple[Predictor, Report]:
        return _best(*train_replicas(key, self.restarts, self.trainer, net, data))


def train_replicas(
    key: PRNGKeyArray, count: int, trainer: Trainer, net: Predictor | None, data: Data
) -> tuple[Predictor, Report]:
    """The stacked models and reports of `count` independent runs from fresh weights."""
    keys = split_key(key, count)
    return map_runs(train_afresh, (keys,), data, trainer, net, on_host=trainer.needs_host)


@compiled
def _best(models: Predictor, reports: Report) -> tuple[Predictor, Report]:
    winner = jnp.argmin(nan_last(reports.validation_loss))
    best = take(reports, winner)
    curve = jax.lax.cummin(nan_last(reports.loss)), tally(jnp.cumsum, reports.evaluations)
    report = Report(
        best.loss,
        best.validation_loss,
        *curve,
        best.diverged,
        {"winner": winner},
        reports,
        best.held_out,
    )
    return take(models, winner), report
