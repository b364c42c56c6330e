"""The model that boosting and committees return, and its stages."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from evoboost.boosting.combiners import Combiner, check_combiner, combine
from evoboost.boosting.median import Combined, Predictions
from evoboost.core.model import Model, Predictor, Table, predict_columns, predict_rows
from evoboost.core.trees import enable_precision, float_leaves, nodes_of, take
from evoboost.loops.batches import map_batch
from evoboost.networks.steps import StepNet, weighted_sum

BATCH = 16
MOST_FOLDS = 11  # a mean of more members is quicker as one program
MOST_SELECTS = 128  # the entries of a step network's table; more would take long to compile


def predict_members(members: Predictor, x: Float[Array, "inputs rows"]) -> Predictions:
    """The outputs of each of some stacked models."""
    # Under vmap a long sum could not skip its unused rounds.
    is_long = any(part.is_long_sum for part in nodes_of(members, Ensemble))
    return (jax.lax.map if is_long else map_batch)(lambda own: predict_columns(own, x), members)


class Ensemble(Model):
    """Models stacked on a leading axis, each with a vote.

    Attributes:
        members: a model whose leaves have one more leading axis; `member(i)` takes one out.
        votes: 0 for a round that was not used.
        combiner: "mean", "median" or "sum"; for classes "vote", "probability" or
            "median_probability"; or a function from `[members, outputs, rows]` predictions and
            `[members, 1, 1]` votes to `[outputs, rows]`.
        boosted: whether the members are rounds, which the estimators' `staged_predict` follows.

    Returns:
        A `Model`, as `Boost` and `Committee` make.

    Example:
        >>> nets = jax.vmap(lambda key: net.draw(key, data))(jax.random.split(key, 2))
        >>> both = eb.Ensemble(nets, votes=jnp.ones(2), combiner="sum")
        >>> bool(jnp.allclose(both(X[0]), both.member(0)(X[0]) + both.member(1)(X[0]), atol=1e-6))
        True
    """

    members: Predictor
    votes: Float[Array, " members"]
    combiner: str | Combiner = eqx.field(static=True)
    boosted: bool = eqx.field(static=True, default=False)

    def __check_init__(self) -> None:
        check_combiner(self.combiner)

    def member(self, index: int) -> Predictor:
        """One member, as a model of its own.

        Args:
            index: its number, from 0.

        Returns:
            The member, without its vote.

        Example:
            >>> boost = eb.Boost(eb.LeastSquares(), rounds=3, rule=eb.Residual())
            >>> model, report = eb.fit(boost, net, data, key=key)
            >>> type(model.member(0)).__name__
            'MLP'
        """
        return take(self.members, index)

    @property
    def is_long_sum(self) -> bool:
        """Whether the members are added up a batch at a time."""
        return self.combiner == "sum" and self.votes.shape[-1] > 2 * BATCH

    def columns(self, x: Float[Array, "inputs rows"]) -> Combined:
        if self.is_long_sum:
            return self._long_sum(x)
        return combine(self.combiner, predict_members(self.members, x), self.votes)

    def _in_parts(self, x: Table) -> Table | None:
        is_of_folds = self.combiner == "mean" and not self.boosted and len(self.votes) <= MOST_FOLDS
        if type(self) is not Ensemble or not is_of_folds:
            return None
        members, votes = jax.device_get((self.members, self.votes))
        outputs = [predict_rows(take(members, int(i)), x) for i in np.flatnonzero(votes > 0)]
        return np.average(outputs, 0, votes[votes > 0].astype(float)) if outputs else None

    def _long_sum(self, x: Float[Array, "inputs rows"]) -> Combined:
        """A batch of members at a time, which skips the rounds after an early stop."""
        count = len(self.votes)
        order = np.arange(count + -count % BATCH).reshape(-1, BATCH)
        members, votes = take((self.members, self.votes), np.minimum(order, count - 1))

        def add(total: Combined, batch: tuple[Predictor, Array]) -> tuple[Combined, None]:
            def grown() -> Combined:
                if isinstance(nets := batch[0], StepNet) and nets.table[0].size <= MOST_SELECTS:
                    return total + weighted_sum(nets, batch[1], x)
                return total + combine("sum", predict_members(batch[0], x), batch[1])

            return jax.lax.cond(jnp.any(batch[1] > 0), grown, lambda: total), None

        zeros = jnp.zeros_like(jax.eval_shape(lambda: predict_columns(self.member(0), x)))
        total = jax.lax.scan(add, zeros, (members, jnp.where(order < count, votes, 0)))[0]
        return jnp.where(jnp.any(self.votes > 0), total, jnp.nan)

    def staged(self, x: Float[ArrayLike, " inputs"]) -> Float[Array, "members outputs"]:
        """One row's prediction by the first member, the first two, and so on.

        Args:
            x: one row of inputs.

        Returns:
            `[members, outputs]`. Stages before the first member with a vote repeat that member's.

        Example:
            >>> boost = eb.Boost(eb.LeastSquares(), rounds=3, rule=eb.Residual())
            >>> model, report = eb.fit(boost, net, data, key=key)
            >>> bool(jnp.allclose(model.staged(X[0])[-1], model(X[0])))
            True
        """
        return self.on_row(self._staged_columns, x)

    def first(self, count: int | Int[Array, ""]) -> "Ensemble":
        """The ensemble of the first members only.

        Args:
            count: how many to keep. If none of those has a vote, the first that has one is kept.

        Returns:
            A copy in which the later members have no vote. Its shapes are the same, so nothing is
            compiled again.

        Example:
            >>> boost = eb.Boost(eb.LeastSquares(), rounds=3, rule=eb.Residual())
            >>> model, report = eb.fit(boost, net, data, key=key)
            >>> model.first(2).votes.tolist()
            [0.5, 0.5, 0.0]
        """
        first_usable = jnp.argmax(self.votes > 0, axis=-1, keepdims=True)
        order = jax.lax.broadcasted_iota(jnp.int32, self.votes.shape, self.votes.ndim - 1)
        votes = jnp.where(order <= jnp.maximum(count - 1, first_usable), self.votes, 0)
        return dataclasses.replace(self, votes=votes.astype(self.votes.dtype))

    def _staged_columns(self, x: Float[Array, "inputs rows"]) -> Predictions:
        predictions, counts = predict_members(self.members, x), jnp.arange(len(self.votes)) + 1
        return map_batch(lambda n: combine(self.combiner, predictions, self.first(n).votes), counts)


def rounds_in_use(model: Predictor) -> int:
    """The last round with a vote in any boosted ensemble that a model holds; 0 without one."""
    boosted = filter(_is_boosted, jax.tree.leaves(model, is_leaf=_is_boosted))
    lasts = (np.nonzero(np.asarray(own.votes))[-1].max(initial=-1) for own in boosted)
    return int(max(lasts, default=-1)) + 1


def after_round(model: Predictor, count: int) -> Predictor:
    """The model with each boosted ensemble in it, however it is nested, cut to `count` rounds."""
    with enable_precision(float_leaves(model)[0].dtype):
        return jax.tree.map(
            lambda part: part.first(count) if _is_boosted(part) else part,
            model,
            is_leaf=_is_boosted,
        )


def _is_boosted(part: object) -> bool:
    return isinstance(part, Ensemble) and part.boosted
