"""A run's training curve: the loss of the model that it would return if it ended there."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, PyTree

from evoboost.training.base import Report

Index = tuple[int, ...]
"""Picks one run from a report whose arrays stack several."""


class Curve(NamedTuple):
    """The loss of one run, and the cost at which each value was reached."""

    spent: Float[np.ndarray, " points"]
    loss: Float[np.ndarray, " points"]

    def at(self, spent: Float[np.ndarray, " grid"]) -> Float[np.ndarray, " grid"]:
        """The latest loss at each cost. A run that has ended keeps its last."""
        return self.loss[np.maximum(np.searchsorted(self.spent, spent, "right") - 1, 0)]


def ends_held_out(report: Report) -> bool:
    """Whether the curve's last point is a held-out loss: a stack measures no other."""
    return "shares" in report.details


def training_curve(report: Report, run: Index = ()) -> Curve:
    """The curve of any trainer, which ends at the training loss of the model that it returned."""
    own, parts, details = _recorded(report, run), report.parts, report.details
    spent, history = own
    if isinstance(parts, tuple) and len(parts) == 1 and len(history) == 1:
        (parts,) = parts
    if "shares" in details:
        return _of_stack(report, own, run)
    if isinstance(parts, Report) and np.ndim(parts.loss) == len(run) + 1:
        if "winner" in details:
            return _of_restarts(parts, own, run)
        if "rounds" in details:
            return _level_from_kept_step(_of_boosting(parts, own, run), report, run)
        if len(history) == 1:
            members = _of_members(parts, spent[-1], run)
            return members if "folds" in details else _joined(members, own)
    if isinstance(parts, tuple) and _is_chain(report):
        return _chained([training_curve(part, run) for part in parts])
    return _level_from_kept_step(own, report, run)


def first_search(report: Report, run: Index = ()) -> Curve | None:
    """The best loss of a run's first search, wherever in the trainer it is; None without one."""
    if "candidates" in report.details:
        first = run + (0,) * (np.ndim(report.loss) - len(run))
        return _recorded(report, first)
    parts = [report.parts] if isinstance(report.parts, Report) else _listed(report.parts)
    found = (first_search(part, run) for part in parts if isinstance(part, Report))
    return next((curve for curve in found if curve is not None), None)


def _listed(parts: PyTree) -> list:
    return list(parts.values() if isinstance(parts, dict) else parts or ())


def _recorded(report: Report, run: Index) -> Curve:
    return Curve(
        *(np.asarray(a)[run].astype(float) for a in (report.history_evaluations, report.history))
    )


def _is_chain(report: Report) -> bool:
    points = [np.shape(getattr(part, "history", [0]))[-1] for part in report.parts]
    return len(points) > 1 and sum(points) == np.shape(report.history)[-1]


def _level_from_kept_step(curve: Curve, report: Report, run: Index) -> Curve:
    """Level from the step whose weights were kept: early stopping throws the later ones away."""
    kept = float(np.asarray(report.loss)[run])
    if not np.isfinite(kept):
        return curve
    step = np.argmin(np.nan_to_num(np.abs(curve.loss - kept), nan=np.inf))
    return Curve(curve.spent, np.where(np.arange(len(curve.loss)) < step, curve.loss, kept))


def _of_restarts(parts: Report, own: Curve, run: Index) -> Curve:
    """The first restart in full, and then whichever has validated best so far."""
    validation = np.nan_to_num(np.asarray(parts.validation_loss)[run], nan=np.inf)
    leaders = [np.argmin(validation[: count + 1]) for count in range(len(validation))]
    leading = Curve(own.spent, np.asarray(parts.loss, float)[run][leaders])
    return _joined(training_curve(parts, (*run, 0)), leading)


def _of_boosting(parts: Report, own: Curve, run: Index) -> Curve:
    """The first learner in full, unless a rule gave it other targets, and then each round."""
    first = training_curve(parts, (*run, 0))
    return _joined(first, own) if np.isclose(first.loss[-1], own.loss[0], rtol=0.01) else own


def _of_members(parts: Report, total: float, run: Index) -> Curve:
    """The members' median loss, at the cost of taking them all that far."""
    members = [training_curve(parts, (*run, n)) for n in range(np.shape(parts.loss)[-1])]
    grid = np.unique(np.concatenate([member.spent for member in members]))
    losses = np.nan_to_num([member.at(grid) for member in members], nan=np.inf, posinf=np.inf)
    spent = sum(np.minimum(grid, member.spent[-1]) for member in members)
    return _stretched(Curve(np.asarray(spent), np.median(losses, axis=0)), total)


def _of_stack(report: Report, own: Curve, run: Index) -> Curve:
    """Of its members that train in steps, the one with the largest share; then the blend."""
    for number in np.argsort(-np.asarray(report.details["shares"])[run]):
        member = training_curve(report.parts[number], run)
        if len(member.spent) > 1:
            return _joined(_stretched(member, own.spent[-1]), own)
    return own


def _stretched(curve: Curve, total: float) -> Curve:
    return Curve(curve.spent / max(curve.spent[-1], 1) * total, curve.loss)


def _chained(curves: list[Curve]) -> Curve:
    before = np.cumsum([0] + [curve.spent[-1] for curve in curves[:-1]])
    shifted = (Curve(c.spent + cost, c.loss) for c, cost in zip(curves, before, strict=True))
    return _joined(*shifted)


def _joined(*curves: Curve) -> Curve:
    return Curve(*map(np.concatenate, zip(*curves, strict=True)))
