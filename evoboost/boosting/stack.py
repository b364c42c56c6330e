"""Stacking: unlike members, blended by their errors on rows that they did not train on."""

import dataclasses
import math
from collections.abc import Mapping

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, PRNGKeyArray

from evoboost.boosting.choices import Choice, Choices, measure_error, name_of_measure
from evoboost.boosting.cross_fit import CrossFit, Fitted, fold_jobs, gather_folds
from evoboost.boosting.pools import Blend, fit_pool
from evoboost.boosting.race import Jobs, run_race
from evoboost.compiler.keys import host_keys
from evoboost.core.checks import check_count, check_kind
from evoboost.core.data import Data
from evoboost.core.losses import Loss, SquaredError
from evoboost.core.model import Predictor, predict_rows
from evoboost.core.trees import count_floats, float_leaves
from evoboost.training.base import HostTrainer, Report, Trainer, train_afresh
from evoboost.training.held_out import (
    HeldOut,
    as_evaluations,
    report_on_held_out,
    training_rows,
    without_held_out,
)

Member = Trainer | tuple[Predictor | None, Trainer]


class Stack(HostTrainer):
    """Trains any members, and blends them with the shares of least held-out loss.

    For numbers the blend is a weighted mean; for classes, one of calibrated probabilities.
    A member that fails is left out.

    Args:
        members: by name, each a trainer, or a `(network, trainer)` pair or `Recipe` with a network
            of its own. A trainer that does not cross-validate is put in a `CrossFit`.
        race: under squared error, stop a `CrossFit` after its first fold if it would get under 5%
            of the blend and its RMSE is over 1.3 times the best member's.

    Returns:
        A trainer whose model has the fitted `members` and their `pool`. `report.held_out` has the
        blend's held-out predictions, `report.parts` the members' reports, and `report.details`
        their `shares` and `errors` and the blend's `error`, which `choices` lays out.

    Example:
        >>> stack = eb.Stack({"line": eb.Ridge(), "bp": (net, eb.LevenbergMarquardt(20))})
        >>> model, report = eb.fit(stack, None, data, key=key)
        >>> max(stack.choices(report, data.loss).members, key=lambda member: member.share).name
        'bp'
    """

    names: tuple[str, ...] = eqx.field(static=True)
    networks: tuple[Predictor | None, ...]
    trainers: tuple[Trainer, ...]
    race: bool = eqx.field(static=True)

    def __init__(self, members: Mapping[str, Member], *, race: bool = True) -> None:
        check_kind("members", members, Mapping, '{"line": Ridge(), "rbf": GaussianProcess()}')
        check_count("the number of members", len(members))
        pairs = [m[:2] if isinstance(m, tuple) else (None, m) for m in members.values()]
        for name, (_, trainer) in zip(members, pairs, strict=True):
            check_kind(f"The member {name!r}", trainer, Trainer, "LevenbergMarquardt()")
        self.names, self.race = tuple(map(str, members)), race
        self.networks = tuple(network for network, _ in pairs)
        self.trainers = tuple(t if t.cross_validates else CrossFit(t) for _, t in pairs)

    @property
    def members(self) -> dict[str, tuple[Predictor | None, Trainer]]:
        """Each member's own network, if it has one, and its trainer: to make another stack of."""
        return dict(zip(self.names, zip(self.networks, self.trainers, strict=True), strict=True))

    @property
    def needs_network(self) -> bool:
        return any(own is None and trainer.needs_network for own, trainer in self.members.values())

    def train(self, key: PRNGKeyArray, net: Predictor | None, data: Data) -> tuple[Blend, Report]:
        rows, (fold_key, *keys) = training_rows(data), host_keys(key, 1 + len(self.names))
        nets = [net if own is None else own for own in self.networks]
        members = list(zip(self.trainers, keys, nets, strict=True))
        jobs = [_jobs(fold_key, *member, rows) for member in members]
        racing = self.race and isinstance(data.loss, SquaredError)
        results = run_race(jobs, rows, stop_losers=racing)
        fits = [
            _gathered(*member, done, len(planned), rows)
            for member, planned, done in zip(members, jobs, results, strict=True)
        ]
        finished = np.array([len(a) == len(b) for a, b in zip(jobs, results, strict=True)])
        model, held_out, shares = _blend(key, fits, finished, rows)
        alone = [np.where(np.isnan(held_out), np.nan, fit.held_out) for fit in fits]
        details = {
            "shares": shares,
            "errors": np.array([measure_error(predictions, rows) for predictions in alone]),
            "error": measure_error(held_out, rows),
        }
        work = sum(_work(t, net, fit, rows) for (t, _, net), fit in zip(members, fits, strict=True))
        report = report_on_held_out(model, held_out, data, work, **details)
        if np.count_nonzero(rows.weight) == 1:  # an only row cannot be left out
            report = dataclasses.replace(report, held_out=np.full_like(held_out, np.nan))
        parts = tuple(without_held_out(fit.report) for fit in fits)
        return model, dataclasses.replace(report, parts=parts)

    def choices(self, report: Report, loss: Loss) -> Choices:
        """Lay out what a run of this stack chose.

        Args:
            report: from that run.
            loss: the loss of its data, which decides how errors are measured.

        Returns:
            The `members` with their shares and errors, and the blend's `error`. Print it.

        Example:
            >>> stack = eb.Stack({"line": eb.Ridge()})
            >>> report = eb.fit(stack, None, data, key=key)[1]
            >>> stack.choices(report, data.loss).members[0].share
            1.0
        """
        shares, errors = (
            np.asarray(report.details[name]).tolist() for name in ("shares", "errors")
        )
        texts = [
            "failed, and left out" if math.isnan(error) else trainer.describe(part)
            for trainer, part, error in zip(self.trainers, report.parts, errors, strict=True)
        ]
        members = tuple(map(Choice, self.names, shares, errors, texts))
        return Choices(members, float(report.details["error"]), name_of_measure(loss))

    def describe(self, report: Report) -> str:
        shares = zip(self.names, np.asarray(report.details["shares"]), strict=True)
        return "a stack of " + ", ".join(f"{name} {share:.0%}" for name, share in shares)


def _jobs(
    fold_key: PRNGKeyArray, trainer: Trainer, key: PRNGKeyArray, net: Predictor | None, rows: Data
) -> Jobs:
    if isinstance(trainer, CrossFit):
        return fold_jobs(trainer, fold_key, key, net, rows)
    return [lambda: _fitted(*train_afresh(key, rows, trainer, net))]


def _gathered(
    trainer: Trainer,
    key: PRNGKeyArray,
    net: Predictor | None,
    done: list[Fitted],
    planned: int,
    rows: Data,
) -> Fitted:
    if isinstance(trainer, CrossFit):
        return _fitted(*gather_folds(trainer, key, net, done, planned, rows))
    return done[0]


def _fitted(model: Predictor, report: Report) -> Fitted:
    """A model with NaN weights would spoil the blend, so its held-out predictions are void."""
    broken = any(np.isnan(np.asarray(leaf)).any() for leaf in float_leaves(model))
    return Fitted(model, report, np.asarray(report.held_out) + (np.nan if broken else 0))


def _blend(
    key: PRNGKeyArray, fits: list[Fitted], finished: Bool[np.ndarray, " members"], data: Data
) -> tuple[Blend, HeldOut, Float[np.ndarray, " members"]]:
    """The blend, its held-out predictions and the shares. An unfinished member gets no share."""
    kept = np.array([np.isfinite(fit.held_out).any() for fit in fits])
    if not np.any(kept & finished):
        raise FloatingPointError("Training diverged: no member of the stack has a finite loss.")
    members, contending = (
        [fit for fit, keep in zip(fits, kept, strict=True) if keep],
        finished[kept],
    )
    predictions = np.stack([member.held_out for member in members], axis=1)
    known = np.isfinite(predictions[:, contending].sum(axis=(1, 2)))
    usable = known[:, None, None] & contending[None, :, None]
    joined = np.where(usable, predictions, 0).reshape(len(known), -1).astype(data.x.dtype)
    pool = fit_pool(key, data.replace(x=joined, weight=data.weight * known), contending)
    shares = np.zeros(len(fits))
    shares[kept] = pool.shares
    held_out = np.where(known[:, None], predict_rows(pool, joined), np.nan)
    return Blend(tuple(member.model for member in members), pool), held_out, shares


def _work(trainer: Trainer, net: Predictor | None, fit: Fitted, data: Data) -> float:
    """A member's evaluations. Networks differ in size, so their passes are put in one unit."""
    evaluations = float(np.asarray(fit.report.history_evaluations)[-1])
    if not trainer.needs_network:
        return evaluations
    return as_evaluations(evaluations * count_floats(net) * np.count_nonzero(data.weight), data)
