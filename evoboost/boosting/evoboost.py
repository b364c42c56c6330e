"""EvoBoost: Newton boosting of step networks, over inputs that evolve as the rounds go.

It is `Boost(Steps(), rule=Newton())` with a population of formulas in the carried state. The rounds
are cheap, so they work on the rows directly and skip `Boost`'s `Data` and `Report` for each.
"""

import dataclasses
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from evoboost.boosting.breeding import Formulas
from evoboost.boosting.ensemble import Ensemble
from evoboost.boosting.inputs import Inputs
from evoboost.boosting.newton import Newton, descent_and_curvature
from evoboost.compiler import compiled
from evoboost.compiler.keys import cheap_key, split_key
from evoboost.core.checks import check_count, check_kind, size_field
from evoboost.core.data import Columns, Data, weighted_mean
from evoboost.core.losses import CrossEntropy
from evoboost.core.model import Model, Predictor
from evoboost.loops import scan_until_done
from evoboost.networks.formulas import Units, in_units
from evoboost.networks.steps import StepNet, look_up
from evoboost.training.base import Report, Trainer, nan_last
from evoboost.training.steps import (
    STEPS_COST,
    Moments,
    Steps,
    draw_thresholds,
    grow,
    smoothed_table,
    sum_by_pattern,
    unit_gains,
)

# A round's units are chosen on half of the rows, at most so many, in blocks that copy quickly.
MOST_SAMPLED = 4096
BLOCK = 16
LEAST_JUDGING = 0.3  # the share of the training rows that is left to judge them, however few
MORE_ROUNDS = 1.1  # a fit to all rows bears a few more rounds than the folds did


class Evolved(Model):
    """Boosted step networks over the user's units, and each unit's gain on unseen rows."""

    ensemble: Ensemble
    units: Units | None
    gains: Float[Array, "rounds units"]

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        return self.ensemble.columns(in_units(self.units, x))


class _State(NamedTuple):
    inputs: Inputs
    prediction: Float[Array, "outputs rows"]
    least_loss: Float[Array, ""]
    waited: Int[Array, ""]
    played: Int[Array, ""]
    done: Bool[Array, ""]


class _Played(NamedTuple):
    net: StepNet
    gains: Float[Array, " units"]
    losses: Float[Array, " 2"]
    is_played: Bool[Array, ""]


class EvoBoost(Trainer):
    """Boosts step networks whose inputs are the columns and a population of evolving formulas.

    It needs no network, and trains under any loss.

    Args:
        rounds: the most rounds.
        steps: the size and smoothing of each round's network.
        rule: the share of each Newton step that is taken.
        formulas: how formulas evolve; None for the columns alone.
        patience: stop after this many rounds without a better validation loss, and drop them.
        units: undoes the standardisation of the inputs, so that formulas read the user's own
            units. The estimators fill it in.
        stop_at: keep exactly this many rounds. Unlike `rounds`, another value compiles nothing.

    Returns:
        A trainer whose report is like `Boost`'s, with the `rounds` in use and the
        `validation_history` in its `details`.

    Example:
        >>> ratio = eb.Data(X + 2, (X[:, 0] + 2) / (X[:, 1] + 2))
        >>> model, report = eb.fit(eb.EvoBoost(300), None, ratio, key=key)
        >>> sorted(next(iter(eb.formula_shares(model, ["water", "cement"]))).split())
        ['/', 'cement', 'water']
    """

    rounds: int = size_field(default=1500)
    steps: Steps = Steps()
    rule: Newton = Newton(0.04)
    formulas: Formulas | None = Formulas()
    patience: int | None = size_field(default=100, optional=True)
    units: Units | None = None
    stop_at: float = math.inf

    def __check_init__(self) -> None:
        check_count("rounds", self.rounds)
        check_kind("steps", self.steps, Steps, "Steps(units=5)")
        check_kind("rule", self.rule, Newton, "Newton(0.04)")
        if self.formulas is not None:
            check_kind("formulas", self.formulas, Formulas, "Formulas()")
        if self.patience is not None:
            check_count("patience", self.patience)

    @property
    def needs_network(self) -> bool:
        return False

    @property
    def makes_ensemble(self) -> bool:
        return True

    def __call__(
        self, key: PRNGKeyArray, net: Predictor | None, data: Data
    ) -> tuple[Evolved, Report]:
        rows = data.columns()
        if rows.validation_weight is None:  # the training rows stand in, so one program serves both
            rows = dataclasses.replace(rows, validation_weight=rows.weight)
        start, keys, rows = self._start(key, rows)
        return self._finish(start.prediction, scan_until_done(self._play, start, keys, rows)[1])

    def for_all_rows(self, folds: Report) -> "EvoBoost":
        rounds = MORE_ROUNDS * np.mean(np.asarray(folds.details["rounds"]))
        return dataclasses.replace(self, stop_at=float(np.ceil(rounds)))

    def describe(self, report: Report) -> str:
        return f"{report.details['rounds']} step networks of {self.steps.units} units"

    @compiled
    def _start(self, key: PRNGKeyArray, rows: Columns) -> tuple[_State, PRNGKeyArray, Columns]:
        order_key, formula_key, key = split_key(key, 3)
        rows = _shuffled(order_key, rows)
        x = in_units(self.units, rows.x)
        base = weighted_mean(rows.y, rows.weight)[:, None]
        if isinstance(rows.loss, CrossEntropy):  # half a row keeps an absent class's logit finite
            base = jnp.log(base + 0.5 / jnp.sum(rows.weight))
        inputs, prediction = Inputs.start(formula_key, x, self.formulas), base + 0 * rows.y
        waited, done = jnp.zeros((), jnp.int32), jnp.zeros((), bool)
        state = _State(inputs, prediction, jnp.full((), jnp.inf, x.dtype), waited, waited, done)
        return state, split_key(key, self.rounds), rows

    def _play(self, state: _State, key: PRNGKeyArray, rows: Columns) -> tuple[_State, _Played]:
        choose_key, breed_key = split_key(key)
        moments = _moments(state.prediction, rows)
        used, thresholds, sampled = self._choose_units(choose_key, state.inputs, moments, rows)
        found, sums = sum_by_pattern(state.inputs.values[used], thresholds, moments)
        table = self.rule.shrinkage * smoothed_table(sums, self.steps.smoothing)
        if table.shape[1] < len(rows.y):  # two classes were fitted as their logits' difference
            table = jnp.concatenate([-table, table], axis=1) / 2
        # The units were chosen on the sampled rows, so they earn their credit on the others.
        gains = unit_gains(sampled, sums - sampled)
        inputs = state.inputs.after_round(breed_key, used, gains, self.formulas)
        prediction = state.prediction + look_up(table, found)
        losses = jnp.stack(rows.score(prediction))
        waited = jnp.where(losses[1] < state.least_loss, 0, state.waited + 1)
        played, is_stale = state.played + 1, waited >= (self.patience or self.rounds)
        done = jnp.where(jnp.isinf(self.stop_at), is_stale, played >= self.stop_at)
        net = StepNet(state.inputs.genomes[used], thresholds, table)
        least_loss = jnp.fmin(state.least_loss, losses[1])
        following = _State(inputs, prediction, least_loss, waited, played, done)
        return following, _Played(net, gains, losses, jnp.ones((), bool))

    def _choose_units(
        self, key: PRNGKeyArray, inputs: Inputs, moments: Moments, rows: Columns
    ) -> tuple[Int[Array, " units"], Float[Array, " units"], Float[Array, "patterns moments"]]:
        """The units' inputs and thresholds, and the sampled rows' moments for each pattern."""
        blocks, count = len(rows.weight) // BLOCK, self.steps.candidates
        draws = jax.random.uniform(cheap_key(key), (4 * count + blocks,), moments.dtype)
        for_input, *for_rows, for_jitter = draws[: 4 * count].reshape(4, count)
        priority, training = draws[4 * count :], rows.weight.reshape(blocks, BLOCK) > 0
        half = min(MOST_SAMPLED // BLOCK, -(-blocks // 2))
        taken, offered = jax.lax.top_k(priority + training[:, 0], half)[1], inputs.offer(for_input)
        places = (offered[:, None] * blocks + taken[None]).ravel()
        values = inputs.values.reshape(-1, BLOCK).at[places].get(mode="promise_in_bounds")
        values, moments = values.reshape(count, -1), moments.reshape(-1, blocks, BLOCK)[:, taken]
        pairs = (jnp.stack(for_rows) * values.shape[1]).astype(jnp.int32)
        thresholds = draw_thresholds(values, pairs, for_jitter)
        is_chooser = jnp.arange(half * BLOCK) < (1 - LEAST_JUDGING) * jnp.sum(training)
        moments = jnp.where(is_chooser[None], jax.lax.collapse(moments, 1), 0)
        handicap = inputs.handicap(offered)
        chosen, sums = grow(values, thresholds, moments, self.steps.units, handicap)
        return offered[chosen], thresholds[chosen], sums

    @compiled
    def _finish(
        self, base: Float[Array, "outputs rows"], played: _Played
    ) -> tuple[Evolved, Report]:
        order, last = jnp.arange(self.rounds), jnp.sum(played.is_played, dtype=jnp.int32) - 1
        losses = played.losses[jnp.minimum(order, last)]
        keeps_all = jnp.isfinite(self.stop_at) | (self.patience is None)
        best = jnp.where(keeps_all, last, jnp.argmin(nan_last(losses[:, 1])))
        votes, nets = (order <= best).astype(base.dtype), played.net
        nets = StepNet(nets.formulas, nets.thresholds, nets.table.at[0].add(base[None, :, 0]))
        ensemble = Ensemble(nets, votes, "sum", boosted=True)
        report = Report(
            loss=losses[best, 0],
            validation_loss=losses[best, 1],
            history=losses[:, 0],
            history_evaluations=jnp.minimum(order + 1, last + 1).astype(jnp.int32) * STEPS_COST,
            diverged=~jnp.isfinite(losses[last, 0]),
            details={"rounds": best + 1, "validation_history": losses[:, 1]},
        )
        return Evolved(ensemble, self.units, played.gains * votes[:, None]), report


def with_units(trainer: Trainer, units: Units) -> Trainer:
    """The trainer, in which each `EvoBoost` that has no `units` gets these."""

    def filled(part: object) -> object:
        lacks = isinstance(part, EvoBoost) and part.units is None
        return dataclasses.replace(part, units=units) if lacks else part  # pyright: ignore[reportArgumentType]

    return jax.tree.map(filled, trainer, is_leaf=lambda part: isinstance(part, EvoBoost))


def _moments(prediction: Float[Array, "outputs rows"], rows: Columns) -> Moments:
    descent, curvature = descent_and_curvature(rows.loss, prediction, rows.y)
    if isinstance(rows.loss, CrossEntropy) and len(rows.y) == 2:
        # Only the difference of two logits matters, so one output is fitted in place of two.
        descent, curvature = descent[1:], curvature / 2
    return jnp.concatenate([descent, curvature[None]]) * rows.weight[None]


def _shuffled(key: PRNGKeyArray, rows: Columns) -> Columns:
    """In random order with the training rows first, and filled up to whole blocks."""
    order = jnp.argsort(jax.random.uniform(cheap_key(key), rows.weight.shape) + (rows.weight == 0))

    def arrange(leaf: Array) -> Array:
        return jnp.pad(leaf[..., order], [(0, 0)] * (leaf.ndim - 1) + [(0, -len(order) % BLOCK)])

    x, y, weight, held = jax.tree.map(
        arrange, (rows.x, rows.y, rows.weight, rows.validation_weight)
    )
    return Columns(x, y, weight, held, rows.loss)
