"""Pools: the weights of a stack's members, fitted to their held-out predictions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy.optimize import nnls

from evoboost.boosting.combiners import probability_mean
from evoboost.core.data import Data
from evoboost.core.losses import CrossEntropy, SquaredError
from evoboost.core.model import Model, Predictor, Table, columns_of, predict_rows
from evoboost.training.backprop import Backprop
from evoboost.training.levenberg_marquardt import LevenbergMarquardt

SHARING_RIDGE = 1e-3  # makes members with the same errors share equally
POOL_STEPS = 600


class Average(Model):
    """Maps the members' joined outputs to a weighted mean, with weights for each output."""

    weights: Float[Array, "members outputs"]
    offset: Float[Array, " outputs"] | None = None

    @property
    def shares(self) -> Float[np.ndarray, " members"]:
        """How much each member counts."""
        return np.mean(np.asarray(self.weights), axis=1)

    def columns(self, x: Float[Array, "joined rows"]) -> Float[Array, "outputs rows"]:
        weights = self.weights[:, :, None]
        mean = jnp.sum(jnp.where(weights > 0, weights * x.reshape(*self.weights.shape, -1), 0), 0)
        return mean if self.offset is None else mean + self.offset[:, None]


class Mixture(Model):
    """Maps the members' joined scores to the log of a weighted mean of their probabilities.

    A sharpness for each member and a bias for each class calibrate those probabilities.
    """

    log_shares: Float[Array, " members"]
    log_sharpness: Float[Array, " members"]
    bias: Float[Array, " classes"]

    @property
    def shares(self) -> Float[np.ndarray, " members"]:
        """How much each member counts."""
        odds = np.exp(np.asarray(self.log_shares))
        return odds / odds.sum()

    def columns(self, x: Float[Array, "joined rows"]) -> Float[Array, "classes rows"]:
        scores = x.reshape(len(self.log_shares), len(self.bias), -1)
        logits = jnp.exp(self.log_sharpness)[:, None, None] * scores + self.bias[None, :, None]
        return probability_mean(logits, jnp.exp(self.log_shares)[:, None, None])


Pool = Average | Mixture


class Blend(Model):
    """Unlike models, and the pool that combines their outputs."""

    members: tuple[Predictor, ...]
    pool: Pool

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        return self.pool.columns(jnp.concatenate([columns_of(model)(x) for model in self.members]))

    def _in_parts(self, x: Table) -> Table | None:
        if type(self) is not Blend or not isinstance(self.pool, Pool):
            return None
        counted = np.asarray(self.pool.shares) != 0
        outputs = [predict_rows(model, x) for model in itertools.compress(self.members, counted)]
        joined = np.zeros((len(x), len(counted), outputs[0].shape[1]))
        joined[:, counted] = np.stack(outputs, axis=1)
        return predict_rows(self.pool, joined.reshape(len(x), -1))


def fit_pool(key: PRNGKeyArray, data: Data, contending: Bool[np.ndarray, " members"]) -> Pool:
    """The pool of least loss. `data.x` joins all members' predictions."""
    if isinstance(data.loss, CrossEntropy):
        return fit_mixture(key, data)
    if isinstance(data.loss, SquaredError):
        return fit_average(data, contending)
    return fit_shifted_average(key, data)


def fit_average(data: Data, contending: Bool[np.ndarray, " members"]) -> Average:
    """The contending members' `least_squares_shares`."""
    x, y, weight = (np.asarray(part, np.float64) for part in (data.x, data.y, data.weight))
    errors = (x.reshape(len(y), -1, y.shape[1]) - y[:, None]) * np.sqrt(weight)[:, None, None]
    weights = np.zeros(errors.shape[1:], data.y.dtype)
    weights[contending] = least_squares_shares(errors[:, contending])
    return Average(jax.device_put(weights))


def least_squares_shares(
    errors: Float[np.ndarray, "rows members outputs"],
) -> Float[np.ndarray, "members outputs"]:
    """For each output, the weights of least squared error that are not negative and add up to 1."""
    return np.stack([_simplex_minimum(own) for own in np.moveaxis(errors, 2, 0)], axis=1)


def _simplex_minimum(errors: Float[np.ndarray, "rows members"]) -> Float[np.ndarray, " members"]:
    """The u ≥ 0 of least ‖errors·u‖² + (Σu − 1)² is a multiple of the weights sought."""
    sizes = np.maximum(np.linalg.norm(errors, axis=0), 1e-15)
    scale = sizes.min() / sizes  # gives each column the norm 1, however poor its member is
    system = np.vstack([errors / sizes, SHARING_RIDGE * np.eye(len(sizes)), scale])
    shares = scale * nnls(system, np.append(np.zeros(len(system) - 1), 1))[0]
    return shares / shares.sum()


class _LogitAverage(Model):
    """An `Average` in a form that any trainer can move without leaving the simplex."""

    logits: Float[Array, "members outputs"]
    offset: Float[Array, " outputs"]

    def average(self) -> Average:
        return Average(jax.nn.softmax(self.logits, axis=0), self.offset)

    def columns(self, x: Float[Array, "joined rows"]) -> Float[Array, "outputs rows"]:
        return self.average().columns(x)


def fit_shifted_average(key: PRNGKeyArray, data: Data) -> Average:
    """The average under any loss. Its offset corrects the members that fitted the mean instead."""
    outputs = data.y.shape[1]
    shapes = (data.x.shape[1] // outputs, outputs), outputs
    start = _LogitAverage(*jax.device_put([np.zeros(shape, data.x.dtype) for shape in shapes]))
    return Backprop(_fading_adam, 0.2, POOL_STEPS)(key, start, data)[0].average()


def _fading_adam(rate: float) -> optax.GradientTransformation:
    """The rate falls ten-thousandfold, so that the offset settles however small the errors are."""
    type_of_rate = jnp.result_type(rate)
    return optax.adam(lambda step: rate * 1e-4 ** (jnp.asarray(step, type_of_rate) / POOL_STEPS))


def fit_mixture(key: PRNGKeyArray, data: Data) -> Mixture:
    """The mixture of least log loss, held toward equal shares."""
    classes = data.y.shape[1]
    sizes = data.x.shape[1] // classes, data.x.shape[1] // classes, classes
    start = Mixture(*jax.device_put([np.zeros(size, data.x.dtype) for size in sizes]))
    return LevenbergMarquardt(steps=20, decay=0.5)(key, start, data)[0]
