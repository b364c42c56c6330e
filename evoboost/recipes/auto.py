"""`auto`, the default: a stack of a Gaussian process, EvoBoost, MLPs on ramps and a ridge."""

import dataclasses
from typing import NamedTuple

import numpy as np

from evoboost.boosting.cross_fit import CrossFit
from evoboost.boosting.stack import Member, Stack
from evoboost.boosting.with_formulas import WithFormulas
from evoboost.core.checks import check_choice
from evoboost.core.data import Data
from evoboost.networks.mlp import MLP
from evoboost.networks.ramps import Ramped
from evoboost.recipes.base import Recipe, Request
from evoboost.recipes.evoboost import booster
from evoboost.training.backprop import Backprop
from evoboost.training.gaussian_process import GaussianProcess
from evoboost.training.held_out import inputs_in_use
from evoboost.training.muon import AnnealedMuon
from evoboost.training.ridge import Ridge
from evoboost.training.squashed import Squashed, has_long_tails

LEAST_ROWS = 10  # a smaller table gets the ridge alone
LARGE_ROWS = 3000
FORMULAS = 4
CHECKS = 10  # how often an MLP is scored on its fold; the weights that score best are kept


class _Style(NamedTuple):
    """An MLP for smooth targets leans on the plain inputs; one for steps, on the ramps."""

    rate: float
    decay: float
    plain_gain: float
    ramp_gain: float
    length: float = 1.0  # the share of the usual steps; a noisy table is overfitted after a few


FOR_LARGE_TABLES = (
    _Style(rate=0.03, decay=0.05, plain_gain=1.0, ramp_gain=0.25),
    _Style(rate=0.03, decay=0.05, plain_gain=0.25, ramp_gain=1.0),
)
FOR_CLASSES = (
    _Style(rate=0.03, decay=0.3, plain_gain=1.0, ramp_gain=0.05),
    _Style(rate=0.03, decay=0.6, plain_gain=0.25, ramp_gain=2.0),
    _Style(rate=0.03, decay=0.3, plain_gain=0.25, ramp_gain=1.0, length=0.25),
)
FOR_NUMBERS = (
    _Style(rate=0.05, decay=0.05, plain_gain=1.0, ramp_gain=0.25),
    _Style(rate=0.1, decay=0.02, plain_gain=0.25, ramp_gain=1.0),
)


def auto(request: Request) -> Recipe:
    """The members suit the size of the table and the `effort`."""
    effort, members = request.get("effort", 2), {}
    check_choice("effort", effort, (1, 2, 3))
    if np.count_nonzero(request.data.weight) >= LEAST_ROWS:
        members["rbf"] = _gaussian_process(request, effort)
        if effort > 1 and has_long_tails(request.data):
            members["rbf 2"] = Squashed(_gaussian_process(request, effort))
        if effort > 1:
            members["evoboost"] = CrossFit(booster(request))
        for number, style in enumerate(_styles(request, effort), start=1):
            network, muon = _mlp(request, effort, style, request.data)
            members[f"mlp {number}"] = network, CrossFit(muon)
        if effort == 3:
            members |= _on_formulas(request)
    return Recipe(None, Stack({**members, "linear": Ridge()}, race=effort < 3))


def _on_formulas(request: Request) -> dict[str, Member]:
    """A kernel and an MLP that also read the best formulas. The blend judges whether they help."""
    finder = dataclasses.replace(booster(request), rounds=600)
    network, muon = _mlp(request, 2, _styles(request, 2)[0], request.inputs + FORMULAS)
    return {
        "rbf on formulas": WithFormulas(_gaussian_process(request, 1), None, FORMULAS, finder),
        "mlp on formulas": WithFormulas(muon, network, FORMULAS, finder),
    }


def _gaussian_process(request: Request, effort: int) -> GaussianProcess:
    steps, block, units = {1: (36, 192, 512), 2: (80, 384, 1024), 3: (160, 640, 2048)}[effort]
    rows, groups = int(np.count_nonzero(request.data.weight)), request.data.groups
    distinct = rows if groups is None else min(rows, len(np.unique(groups)))
    few_rows = distinct < max(40 * inputs_in_use(request.data), 200) and rows < 4 * block
    return GaussianProcess(steps, block, units, _ramps(request, 8), refit=effort > 1 and few_rows)


def _styles(request: Request, effort: int) -> tuple[_Style, ...]:
    large = len(request.data.x) > LARGE_ROWS
    styles = FOR_LARGE_TABLES if large else FOR_CLASSES if request.classes else FOR_NUMBERS
    if effort == 1:
        return styles[:1] if large or request.classes else ()
    return styles


def _mlp(
    request: Request, effort: int, style: _Style, inputs: Data | int
) -> tuple[Ramped, Backprop]:
    rows = len(request.data.x)
    units = (64 if rows > LARGE_ROWS else 32) * (2 if effort == 3 else 1)
    hidden = request.get("hidden", (units, units))
    network = Ramped(
        inputs,
        lambda width: MLP(
            width, hidden, request.outputs, key=request.key, activation="silu", start="small"
        ),
        ramps=_ramps(request, 6),
        plain_gain=style.plain_gain,
        ramp_gain=style.ramp_gain,
    )
    steps = int(np.clip(rows // 4, 400, 6000) * style.length * {1: 0.25, 2: 1, 3: 3}[effort])
    muon = Backprop(
        AnnealedMuon(steps, style.decay),
        learning_rate=style.rate,
        steps=steps,
        batch_size=256 if rows > LARGE_ROWS else 128,
        check_every=steps // CHECKS,
        patience=None,
    )
    return network, muon


def _ramps(request: Request, most: int) -> int:
    """A wide table gets fewer ramps for each input."""
    return int(np.clip(256 // request.inputs, 1, most))
