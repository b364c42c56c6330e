"""Gradient training with any optax optimiser."""

import math
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, PRNGKeyArray, PyTree

from evoboost.compiler import compiled
from evoboost.compiler.keys import cheap_key
from evoboost.core.checks import check_count, check_rate, size_field
from evoboost.core.data import Columns, Data, rows_at, running_total
from evoboost.core.model import Predictor
from evoboost.core.trees import weights_of
from evoboost.loops import iterate
from evoboost.training.base import Report, Trainable, Trainer
from evoboost.training.stopping import Tracker

GRADIENT_COST = 3  # in evaluations: one pass forward, and about two back


class _State(eqx.Module):
    weights: PyTree
    optimiser: optax.OptState
    tracker: Tracker
    done: Bool[Array, ""]


class Backprop(Trainer[Predictor]):
    """Gradient steps. The weights returned are the best of those checked along the way.

    Args:
        optimizer: an optax factory, such as `optax.sgd`, not the optimiser it returns. A
            function of your own can chain transformations or add a schedule.
        learning_rate: the factory's first argument.
        steps: the number of updates.
        batch_size: rows in each update, drawn in proportion to their weights; by default all.
        options: further arguments of the factory, such as `{"momentum": 0.9}`.
        check_every: updates between checks of the loss; by default 10, or an epoch if longer.
        patience: stop after this many checks without a better validation loss.

    Returns:
        A trainer of any pytree that maps a row to its outputs. `report.details` has the `steps`.

    Example:
        >>> import optax
        >>> momentum = eb.Backprop(optax.sgd, learning_rate=0.1, options={"momentum": 0.9})
        >>> model, report = eb.fit(momentum, net, data, key=key)
        >>> bool(report.loss < 0.01)
        True
    """

    optimizer: Callable[..., optax.GradientTransformation] = optax.adam
    learning_rate: float | None = 0.01
    steps: int = size_field(default=1000)
    batch_size: int | None = size_field(default=None)
    options: dict[str, object] = eqx.field(default_factory=dict)
    check_every: int | None = size_field(default=None)
    patience: int | None = size_field(default=20, optional=True)

    def __check_init__(self) -> None:
        if not callable(self.optimizer):
            raise TypeError(
                "optimizer must be a factory: write Backprop(optax.adam, learning_rate=0.01), "
                "not Backprop(optax.adam(0.01))."
            )
        if self.learning_rate is not None:
            check_rate("learning_rate", self.learning_rate, above=True)
        check_count("steps", self.steps, 0)
        for name in ("batch_size", "check_every", "patience"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))

    def __call__(self, key: PRNGKeyArray, net: Trainable, data: Data) -> tuple[Trainable, Report]:
        rows = data.columns()
        state = iterate(
            self._train_until_check,
            self._start(net, rows),
            key,
            net,
            rows,
            steps=self._check_count(rows),
        )
        return self._finish(state, net, rows)

    def describe(self, report: Report) -> str:
        name = getattr(self.optimizer, "__name__", type(self.optimizer).__name__)
        return f"{report.details['steps']} steps of {name}"

    @compiled
    def _start(self, net: Predictor, rows: Columns) -> _State:
        weights: PyTree = weights_of(net)
        tracker = Tracker.start(weights, rows.losses(net), self._check_count(rows))
        return _State(weights, self._optimiser().init(weights), tracker, tracker.diverged)

    def _train_until_check(
        self, state: _State, key: PRNGKeyArray, net: Predictor, rows: Columns
    ) -> _State:
        def update(
            number: Array, carry: tuple[PyTree, optax.OptState]
        ) -> tuple[PyTree, optax.OptState]:
            weights, optimiser = carry
            batch = draw_batch(jax.random.fold_in(cheap_key(key), first + number))

            def loss(weights: PyTree) -> Array:
                return batch.training_loss(eqx.combine(weights, net))

            value, grad = jax.value_and_grad(loss)(weights)
            change, optimiser = self._optimiser().update(
                grad, optimiser, weights, value=value, grad=grad, value_fn=loss
            )
            return optax.apply_updates(weights, change), optimiser

        draw_batch = _batch_sampler(rows, self.batch_size)
        length = self._steps_per_check(rows)
        first = state.tracker.steps * length
        # An accelerator need not wait for the host in a loop whose length is known.
        count = length if self.steps % length == 0 else jnp.minimum(length, self.steps - first)
        weights, optimiser = jax.lax.fori_loop(0, count, update, (state.weights, state.optimiser))
        share = min(1, (self.batch_size or math.inf) / len(rows.weight))
        cost = 1 + jnp.ceil(GRADIENT_COST * share * count).astype(jnp.int32)
        tracker = state.tracker.update(weights, rows.losses(eqx.combine(weights, net)), cost)
        patience = None if rows.validation_weight is None else self.patience
        return _State(weights, optimiser, tracker, tracker.should_stop(patience))

    @compiled
    def _finish(self, state: _State, net: Trainable, rows: Columns) -> tuple[Trainable, Report]:
        steps = jnp.minimum(state.tracker.steps * self._steps_per_check(rows), self.steps)
        return eqx.combine(state.tracker.best, net), state.tracker.report(steps=steps)

    def _optimiser(self) -> optax.GradientTransformationExtraArgs:
        return optax.with_extra_args_support(self.optimizer(self.learning_rate, **self.options))

    def _steps_per_check(self, rows: Columns) -> int:
        epoch = len(rows.weight) // (self.batch_size or len(rows.weight))
        return self.check_every or max(10, epoch)

    def _check_count(self, rows: Columns) -> int:
        return math.ceil(self.steps / self._steps_per_check(rows))


def _batch_sampler(rows: Columns, size: int | None) -> Callable[[PRNGKeyArray], Columns]:
    if size is None or size >= len(rows.weight):
        return lambda _: rows
    total = running_total(rows.weight)

    def draw(key: PRNGKeyArray) -> Columns:
        chosen = rows_at(total, jax.random.uniform(key, (size,), total.dtype))
        counts = jnp.ones(size, total.dtype)
        return Columns(rows.x[:, chosen], rows.y[:, chosen], counts, None, rows.loss)

    return draw
