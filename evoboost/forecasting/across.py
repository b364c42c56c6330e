"""One network that learns across many series, from their latest values on a common scale."""

import dataclasses
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from evoboost.compiler.keys import numpy_generator
from evoboost.core.data import Data
from evoboost.core.losses import Loss
from evoboost.core.model import Predictor, predict_rows
from evoboost.estimators.batches import pad_rows
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.forecasting.history import Forecasts, History, Origins, filled
from evoboost.forecasting.hybrid import fitted_copy
from evoboost.networks.mlp import MLP
from evoboost.training.backprop import Backprop
from evoboost.training.fit import fit
from evoboost.training.muon import AnnealedMuon

Windows = Float[np.ndarray, "rows memory"]
"""The latest values before each origin, oldest first, with NaN before the series began."""

MOST_CELLS = 48 * 2**15  # of all the training windows together
# Inputs and outputs are padded to multiples of these, so that short seasons share one program.
INPUTS, OUTPUTS = 48, 24
FARTHEST = 20.0  # in units of a window's scale
UNKNOWN = 1e4  # stands for a target past the end of its series
LEAST_MEMORY, LEAST_WINDOWS = 12, 100
HIDDEN, STEPS, BATCH = (64, 64), 600, 256


class KnownAbsoluteError(Loss):
    """The mean absolute error, over the steps that have a value."""

    def __call__(self, prediction: Array, y: Array) -> Float[Array, " rows"]:
        return jnp.mean(jnp.where(y < UNKNOWN, jnp.abs(prediction - y), 0), axis=0)


@dataclasses.dataclass(frozen=True, eq=False)
class Across:
    """Maps a window to the next `block` values, and further ones by reading its own forecasts.

    Attributes:
        model: gives the changes from one season before, in units of the window's scale.
        season: the period that the series share; 1 for none.
        block: the number of steps that one call gives.
    """

    model: Predictor | None
    season: int
    block: int

    names = ("across series",)

    @property
    def memory(self) -> int:
        """How many past values a forecast reads."""
        return max(self.season * (3 if self.season <= 24 else 2) + 1, LEAST_MEMORY)

    @staticmethod
    def untrained(season: int, regressor: EvoBoostRegressor | None) -> "Across":
        """The default network forecasts two seasons at once, and a regressor one step."""
        return Across(None, season, 1 if regressor else max(min(2 * season, max(season, 48)), 8))

    def fitted(
        self, key: PRNGKeyArray, histories: Sequence[History], regressor: EvoBoostRegressor | None
    ) -> "Across | None":
        """Trained on windows from all of `histories`; None if they have too few."""
        x, y, weight = self._examples(numpy_generator(key), histories)
        if len(x) < LEAST_WINDOWS:
            return None
        if regressor is not None:
            model = fitted_copy(regressor, x, y[:, 0], weight).as_function()
            return dataclasses.replace(self, model=model)
        y = np.pad(y, [(0, 0), (0, -self.block % OUTPUTS)], constant_values=UNKNOWN)
        net = MLP(x.shape[1], HIDDEN, y.shape[1], key=key, activation="relu", start="small")
        muon = Backprop(AnnealedMuon(STEPS, 0.1), 0.01, STEPS, BATCH, check_every=STEPS // 2)
        data = pad_rows(Data(x, y, weight, loss=KnownAbsoluteError()), self._most_windows)
        return dataclasses.replace(self, model=jax.device_get(fit(muon, net, data, key=key)[0]))

    def forecast(self, history: History, origins: Origins, steps: int) -> Forecasts:
        """The next `steps` values from each origin."""
        return self.continued(self.windows(history, origins), steps)

    def windows(self, history: History, origins: Origins) -> Windows:
        """What it reads at each origin."""
        values = np.append(np.full(self.memory, np.nan), filled(history.values))
        return values[origins[:, None] + np.arange(self.memory)]

    def continued(self, windows: Windows, steps: int) -> Forecasts:
        """The next `steps` values after each window, of whichever series."""
        assert self.model is not None
        for _ in range(-(-steps // self.block)):
            x, base, scale = self._scaled(windows[:, -self.memory :])
            changes = predict_rows(self.model, x)[:, : self.block]
            windows = np.hstack([windows, base + scale * changes])
        return windows[:, self.memory :][:, :steps]

    def advanced(self, history: History) -> "Across":
        """Itself, since it has no state but the latest values."""
        return self

    def responses(self, steps: int) -> Float[np.ndarray, "1 steps"]:
        """A network has no fixed response, so half of each error is taken to stay."""
        return np.append(1, np.full(steps - 1, 0.5))[None]

    @property
    def _most_windows(self) -> int:
        return MOST_CELLS // max(self.memory, INPUTS)

    def _examples(
        self, rng: np.random.Generator, histories: Sequence[History]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Inputs, targets and weights, under which each series counts alike on its own scale."""
        most, windows, targets, weights = max(self._most_windows // len(histories), 1), [], [], []
        for history in histories:
            values, origins = filled(history.values), history.origins(self.season + 2)
            origins = rng.permutation(origins[~np.isnan(history.values[origins])])[:most]
            windows.append(self.windows(history, origins))
            targets.append(history.ahead(origins, self.block))
            changes = np.abs(values[self.season :] - values[: -self.season])
            size = changes.sum() / max(len(values), 1)
            weights.append(np.full(len(origins), 1 / max(size * len(origins), 1e-300)))
        x, base, scale = self._scaled(np.vstack(windows))
        moves = scale[:, 0] > 0
        y = np.clip((np.vstack(targets) - base)[moves] / scale[moves], -FARTHEST, FARTHEST)
        weight = np.concatenate(weights)[moves] * scale[moves, 0]
        return x[moves], np.nan_to_num(y, nan=UNKNOWN), weight * len(y) / max(weight.sum(), 1e-300)

    def _scaled(self, windows: Windows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inputs; the seasonal-naive forecast; and the mean size of its errors so far."""
        known, season = ~np.isnan(windows), self.season
        changes = np.abs(windows[:, season:] - windows[:, :-season])
        counts = np.isfinite(changes).sum(axis=1, keepdims=True)
        scale = np.nansum(changes, axis=1, keepdims=True) / np.maximum(counts, 1)
        cycle = np.where(known[:, -season:], windows[:, -season:], windows[:, -1:])
        level = cycle.mean(axis=1, keepdims=True)
        unit = np.where(scale > 0, scale, 1)
        values = np.arcsinh(np.where(known, windows - level, 0) / unit / 2)
        filled_share, height = known.mean(axis=1, keepdims=True), np.arcsinh(level / unit) / 3 - 1
        padding = np.zeros((len(windows), -(self.memory + 2) % INPUTS))
        x = np.hstack([values, filled_share, height, padding])
        return x, cycle[:, np.arange(self.block) % season], scale
