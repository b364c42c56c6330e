"""Runs an estimator's method on encoded rows."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, PRNGKeyArray

from evoboost.boosting.choices import Choices
from evoboost.boosting.evoboost import with_units
from evoboost.boosting.stack import Stack
from evoboost.compiler.keys import from_words
from evoboost.core.data import Data
from evoboost.core.losses import CrossEntropy, SquaredError
from evoboost.core.model import Padded, Predictor
from evoboost.core.neighbours import Groups, first_rows
from evoboost.core.trees import count_floats, precision_of
from evoboost.estimators.bars import progress_bar
from evoboost.estimators.batches import pad_rows, pad_table
from evoboost.estimators.sweep import sweep_sizes
from evoboost.loops.progress import watch
from evoboost.networks.base import Network
from evoboost.networks.formulas import Units
from evoboost.recipes.base import Recipe
from evoboost.recipes.registry import Method, ignores_zero_columns, make_recipe, method_name
from evoboost.training.base import Report, Trainer, train_afresh
from evoboost.training.fit import fit
from evoboost.training.held_out import HeldOut, held_out_predictions, without_held_out

NetworkSetting = Predictor | Callable[[int], Predictor] | None

# Fewer rows than this would stop training by chance, so they are trained on instead.
MIN_VALIDATION_ROWS = 10


class Outcome(NamedTuple):
    """A trained model, its report and held-out predictions, and a stack's choices."""

    model: Predictor
    report: Report
    held_out: HeldOut
    choices: Choices | None


class Settings(NamedTuple):
    """An estimator's checked settings. `chosen` has those for the recipe that are not None."""

    method: Method
    network: NetworkSetting
    chosen: dict[str, Any]
    validation_fraction: float
    dtype: str | None
    seed: int
    show_progress: bool

    def train(self, data: Data, units: Units, padded_to: int = 0) -> Outcome:
        """Train on standardised rows with groups, all of positive weight."""
        if self.chosen.get("hidden") == "auto":
            return self._train_best_size(data, units, padded_to)
        rng = np.random.default_rng(self.seed)
        key = from_words(rng.integers(2**32, size=2, dtype=np.uint32))
        pads_columns = ignores_zero_columns(self.method)
        pad = pad_table if pads_columns else pad_rows
        padded = pad(data, padded_to)
        network, trainer, dtype = self._recipe(key, padded)
        extra = padded.x.shape[1] - data.x.shape[1]
        trainer = with_units(
            trainer, Units(*(np.pad(u, (0, extra)) for u in (units.mean, units.scale)))
        )
        if not trainer.cross_validates:
            padded = pad(self._with_validation_rows(rng, data), padded_to)
        with progress_bar(method_name(self.method), self.show_progress) as bar:
            model, report = fit(
                _Afresh(trainer) if isinstance(network, Network) else trainer,
                network,
                padded,
                key=key,
                dtype=self.dtype or dtype,
                chunked=True,
                progress=bar,
            )
        held_out = held_out_predictions(model, report, padded)[: len(data.y)]
        choices = trainer.choices(report, data.loss) if isinstance(trainer, Stack) else None
        model = Padded(model, extra) if pads_columns else model
        return Outcome(model, without_held_out(report), held_out, choices)

    def _train_best_size(self, data: Data, units: Units, padded_to: int) -> Outcome:
        """The fit that the best size would give if the user had set it, with the sweep noted."""
        key = from_words(np.random.default_rng(self.seed).integers(2**32, size=2, dtype=np.uint32))
        padded = pad_rows(data, padded_to)

        def build(hidden: int | None) -> Recipe:
            recipe = self._with_hidden(hidden)._recipe(key, padded)
            return recipe._replace(trainer=with_units(recipe.trainer, units))

        with progress_bar("hidden units", self.show_progress) as bar, watch(bar):
            sweep = sweep_sizes(key, build, padded, self.dtype)
        if sweep is None:
            return self._with_hidden(None).train(data, units, padded_to)
        outcome = self._with_hidden(sweep.best).train(data, units, padded_to)
        details = outcome.report.details | {"hidden_sweep": sweep}
        return outcome._replace(report=dataclasses.replace(outcome.report, details=details))

    def _with_hidden(self, hidden: int | None) -> "Settings":
        others = {name: value for name, value in self.chosen.items() if name != "hidden"}
        return self._replace(chosen=others if hidden is None else others | {"hidden": hidden})

    def _recipe(self, key: PRNGKeyArray, data: Data) -> Recipe:
        network: Any = self.network
        if network is None:
            # A stack of one fits a least-squares trainer's output to another loss.
            stacked = isinstance(self.method, Trainer) and self.method.only_least_squares
            stacked &= not isinstance(data.loss, SquaredError)
            method: Any = [self.method] if stacked else self.method
            return make_recipe(method, data, key=key, **self.chosen)
        assert isinstance(self.method, Trainer)
        if not count_floats(network):
            network = network(data.x.shape[1])  # a function of the encoded width has no weights
        return Recipe(network, self.method, precision_of(network).name)

    def _with_validation_rows(self, rng: np.random.Generator, data: Data) -> Data:
        y = np.asarray(data.y)
        strata = y.argmax(axis=1) if isinstance(data.loss, CrossEntropy) else np.zeros(len(y), int)
        mask = hold_out(rng, strata, np.asarray(data.groups), self.validation_fraction)
        return data.replace(validation=mask) if mask.any() else data


class _Afresh(Trainer):
    """Draws the start inside `fit`, after its checks of the network's shape."""

    trainer: Trainer

    def __call__(self, key: PRNGKeyArray, net: Any, data: Data) -> tuple[Any, Report]:
        return train_afresh(key, data, self.trainer, net)


def hold_out(
    rng: np.random.Generator, strata: Int[np.ndarray, " rows"], groups: Groups, share: float
) -> Bool[np.ndarray, " rows"]:
    """Random whole groups, up to `share` of each stratum, so that a rare class stays in training.

    Groups are numbered from 0. If they are too large for that, more than `share` is held out.
    """
    sizes, chosen, of_group = np.bincount(groups), [], strata[first_rows(groups)]
    for stratum in np.unique(of_group):
        own = rng.permutation(np.flatnonzero(of_group == stratum))
        room = int(share * sizes[own].sum())
        own = own[sizes[own] <= room]
        chosen += own[np.cumsum(sizes[own]) <= room].tolist()
    mask = np.isin(groups, chosen)
    if mask.sum() < MIN_VALIDATION_ROWS <= share * len(groups):
        mask = _with_more_groups(mask, groups, strata)
    return mask & (mask.sum() >= MIN_VALIDATION_ROWS)


def _with_more_groups(
    mask: Bool[np.ndarray, " rows"], groups: Groups, strata: Int[np.ndarray, " rows"]
) -> Bool[np.ndarray, " rows"]:
    """Adds the smallest groups of several rows until there are enough, but no stratum's last."""
    sizes = np.bincount(groups)
    for group in np.argsort(sizes)[np.sort(sizes) > 1]:
        more = mask | (groups == group)
        if mask.sum() < MIN_VALIDATION_ROWS and np.isin(strata, strata[~more]).all():
            mask = more
    return mask
