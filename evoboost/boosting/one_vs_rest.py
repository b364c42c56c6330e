"""One model for each class against the rest."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from evoboost.boosting.ensemble import predict_members
from evoboost.compiler import compiled
from evoboost.compiler.keys import split_key
from evoboost.core.checks import check_kind
from evoboost.core.data import Data
from evoboost.core.losses import CrossEntropy
from evoboost.core.model import Model, Predictor
from evoboost.loops import map_runs
from evoboost.networks.base import Network
from evoboost.training.base import Report, Trainer, check_network, report_on, train_afresh


class ClassModels(Model):
    """Stacked two-class models. Its logits are each one's log probability of its own class."""

    members: Predictor

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "classes rows"]:
        return jax.nn.log_softmax(predict_members(self.members, x), axis=1)[:, 1]


class OneVsRest(Trainer[Network]):
    """Trains a two-class model for each class against the rest.

    Args:
        trainer: usually a `Boost`. It runs once for each class, on a network with two outputs.

    Returns:
        A trainer for data under `CrossEntropy`. Its model gives a logit for each class.

    Example:
        >>> labels = np.digitize(X[:, 0], [-0.3, 0.3])
        >>> classes = eb.Data(X, np.eye(3)[labels], loss=eb.CrossEntropy())
        >>> trainer = eb.OneVsRest(eb.LevenbergMarquardt(20))
        >>> model, report = eb.fit(trainer, net.with_outputs(3), classes, key=key)
        >>> bool(np.mean(jax.vmap(model)(X).argmax(axis=1) == labels) > 0.95)
        True
    """

    trainer: Trainer

    def __check_init__(self) -> None:
        check_kind("trainer", self.trainer, Trainer, "Boost(LevenbergMarquardt())")

    @property
    def makes_ensemble(self) -> bool:
        return True

    def __call__(self, key: PRNGKeyArray, net: Network, data: Data) -> tuple[ClassModels, Report]:
        check_network(net, "OneVsRest")
        if not isinstance(data.loss, CrossEntropy):
            raise ValueError("OneVsRest is for classes: give Data loss=CrossEntropy().")
        items = split_key(key, data.y.shape[1]), data.y.T
        binary = net.with_outputs(2)
        fits = map_runs(self._train_class, items, binary, data, on_host=self.needs_host)
        return _gather(*fits, data)

    def _train_class(
        self, key: PRNGKeyArray, y: Array, net: Network, data: Data
    ) -> tuple[Predictor, Report]:
        return train_afresh(key, data.replace(y=jnp.stack([1 - y, y], axis=1)), self.trainer, net)


@compiled
def _gather(members: Predictor, reports: Report, data: Data) -> tuple[ClassModels, Report]:
    model = ClassModels(members)
    return model, report_on(model, data, 0, (reports,))
