"""A quick test of whether a network has anything to learn from the linear part's errors."""

import numpy as np

from evoboost.forecasting.history import History
from evoboost.forecasting.hybrid import Hybrid
from evoboost.training.ridge import fit_ridge

LEAST_ROWS, MOST_ROWS = 50, 4000
UNITS = 96
# A gain must be this share of the squared error, and as much as that of so many rows.
LEAST_GAIN, LEAST_ROWS_GAINED = 0.01, 20
PENALTIES = np.logspace(-4, 1, 6)


def nonlinear_gain(linear: Hybrid, history: History) -> float:
    """The share of the squared error that random units explain in left-out rows; 0 if small."""
    origins = history.training_origins(linear.memory, linear.lags)[-MOST_ROWS:]
    if len(origins) < LEAST_ROWS:
        return 0.0
    x, errors = linear.inputs(history, origins, 0), linear.errors(history, origins, 1)
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300)
    rng, inputs = np.random.default_rng(0), x.shape[1]
    # Each unit reads about two inputs, and the newest lags most often.
    odds = np.where(np.arange(inputs) < linear.lags, 1 / np.arange(1, inputs + 1), 0.5)
    is_read = rng.random((inputs, UNITS)) < 2 * odds[:, None] / odds.sum()
    units = np.tanh(x @ (is_read * rng.normal(size=is_read.shape)) + rng.normal(size=UNITS))
    ridge = fit_ridge(units, errors, np.ones(len(x)), np.arange(len(x)), PENALTIES)
    gain = 1 - np.mean((errors - ridge.held_out) ** 2) / max(errors.var(), 1e-300)
    is_clear = errors.any() and gain > max(LEAST_GAIN, LEAST_ROWS_GAINED / len(x))
    return float(gain) if is_clear else 0.0
