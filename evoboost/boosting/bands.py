"""An expert for each band of the target, and a classifier that chooses between them."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from evoboost.boosting.boost import Boost
from evoboost.boosting.ensemble import predict_members
from evoboost.compiler import compiled
from evoboost.compiler.keys import split_key
from evoboost.core.checks import check_count, check_kind, check_rate, size_field
from evoboost.core.data import Data, weighted_quantiles
from evoboost.core.losses import CrossEntropy, Quantile
from evoboost.core.model import Model, Predictor, predict_columns
from evoboost.loops import map_runs
from evoboost.loops.jobs import run_in_turn
from evoboost.networks.base import Network
from evoboost.training.base import Report, Trainer, check_network, report_on, train_afresh


class Gated(Model):
    """Stacked experts, averaged with the probabilities that the gate gives their bands."""

    experts: Predictor
    gate: Predictor

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        shares = jax.nn.softmax(predict_columns(self.gate, x), axis=0)
        return jnp.sum(shares[:, None] * predict_members(self.experts, x), axis=0)


class Bands(Trainer[Network]):
    """Cuts one target's range at its quantiles and trains an expert for each band.

    Args:
        trainer: trains each expert, usually a `Boost`.
        bands: the number of bands, of about equal weight.
        gate: trains the classifier of bands; by default `trainer`, with SAMME if it boosts.
        outside: multiplies the weight of the rows outside an expert's band. It is above 0 so that
            an expert that the gate picks by mistake is still roughly right.

    Returns:
        A trainer whose model averages its stacked `experts` with the probabilities of its `gate`.
        `report.parts` is the pair of their reports.

    Example:
        >>> model, report = eb.fit(eb.Bands(eb.LeastSquares(), bands=3), net, data, key=key)
        >>> model.gate(X[0]).shape, model(X[0]).shape
        ((3,), (1,))
    """

    trainer: Trainer
    bands: int = size_field(default=3)
    gate: Trainer | None = None
    outside: float = 0.02

    def __check_init__(self) -> None:
        check_kind("trainer", self.trainer, Trainer, "Boost(LevenbergMarquardt())")
        check_kind("gate", self.gate or self.trainer, Trainer, "Boost(LevenbergMarquardt())")
        check_count("bands", self.bands, 2)
        check_rate("outside", self.outside, high=1, above=True)

    @property
    def makes_ensemble(self) -> bool:
        return True

    def __call__(self, key: PRNGKeyArray, net: Network, data: Data) -> tuple[Gated, Report]:
        check_network(net, "Bands")
        if data.y.shape[1] != 1:
            raise ValueError(f"Bands needs one regression target, got {data.y.shape[1]} outputs.")
        if isinstance(data.loss, Quantile):
            raise ValueError("Bands weights rows by their targets, which would move the quantile.")
        keys, classes = split_key(key, self.bands + 1), self._bands_as_classes(data)
        gate, experts = run_in_turn(
            [
                lambda: train_afresh(keys[0], classes, self._gate(), net.with_outputs(self.bands)),
                lambda: map_runs(
                    self._train_expert, (keys[1:], classes.y.T), net, data, on_host=self.needs_host
                ),
            ]
        )
        return _gather(experts, gate, data)

    def _gate(self) -> Trainer:
        if self.gate is None and isinstance(self.trainer, Boost):
            # The experts' rule is for regression. Without one, Boost takes SAMME for classes.
            return dataclasses.replace(self.trainer, rule=None)
        return self.gate or self.trainer

    @compiled
    def _bands_as_classes(self, data: Data) -> Data:
        y, levels = data.y[:, 0], jnp.arange(1, self.bands, dtype=data.y.dtype) / self.bands
        band = jnp.searchsorted(weighted_quantiles(y, data.training_weight, levels), y)
        return data.replace(y=jax.nn.one_hot(band, self.bands, dtype=y.dtype), loss=CrossEntropy())

    def _train_expert(
        self, key: PRNGKeyArray, inside: Array, net: Network, data: Data
    ) -> tuple[Predictor, Report]:
        weight = data.weight * jnp.maximum(inside, self.outside)
        return train_afresh(key, data.replace(weight=weight), self.trainer, net)


@compiled
def _gather(
    experts: tuple[Predictor, Report], gate: tuple[Predictor, Report], data: Data
) -> tuple[Gated, Report]:
    model = Gated(experts[0], gate[0])
    return model, report_on(model, data, 0, (experts[1], gate[1]))
