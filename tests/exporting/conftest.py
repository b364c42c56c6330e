"""An awkward table, and models of every exportable kind. `.ci/exports.py` uses them too."""

import copy
import datetime

import jax
import numpy as np
import pandas as pd
import pytest

import evoboost as eb
from evoboost.boosting.bands import Gated
from evoboost.boosting.one_vs_rest import ClassModels
from evoboost.boosting.pools import Average, Blend, Mixture
from evoboost.core.checks import quietly
from evoboost.core.model import Padded
from evoboost.networks.mlp import ACTIVATIONS
from evoboost.networks.rbf import KERNELS

LABELS = ["=1+1", "it's", 'say "x"', "two\nlines", "水泥", "a*", "A*", "007", "_x0041_", "{u}#"]
RNG = np.random.default_rng(0)


@pytest.fixture(scope="session")
def table():
    """Inputs of every kind with names that could be taken for code, and two targets."""
    rng, rows = np.random.default_rng(0), 150
    X = pd.DataFrame(
        {
            "=A1+1": 1e7 + rng.normal(size=rows),
            "水灰比": np.where(np.arange(rows) % 20 == 0, -999, rng.uniform(0.3, 0.6, rows)),
            "x'); disp(1)\n%{": pd.Categorical(rng.choice(np.array([*LABELS, None]), rows)),
            "many": [f"site {n}" for n in rng.integers(0, 35, rows)],
            "flag": rng.uniform(size=rows) < 0.5,
            "same": 4.0,
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "h"),
            "clock": [datetime.time(*map(int, pair)) for pair in rng.integers(0, 24, (rows, 2))],
        }
    )
    X.loc[[3, 4], "when"] = pd.NaT
    signal = X["=A1+1"] - 1e7 + X["flag"] + rng.normal(0, 0.1, rows)
    return X, pd.DataFrame({"@强度": 40 + 9 * signal, "slump": 1e-3 * np.abs(signal)})


@pytest.fixture(scope="session")
def new_rows(table):
    """Training rows, and rows with gaps, an unseen label, a new code and a far value."""
    X = table[0].iloc[:40].astype({"x'); disp(1)\n%{": object})
    X.iloc[1, 0], X.iloc[2, 1], X.iloc[5, 1], X.iloc[6, 1] = np.nan, np.nan, 9999.9, 3.0
    X.iloc[7, 2], X.iloc[8, 3], X.iloc[9, 3], X.iloc[10, 7] = "new", "SITE 1", None, None
    return X


@pytest.fixture(scope="session")
def regressor(table):
    with quietly():
        return eb.EvoBoostRegressor(eb.Ridge(), robust=False).fit(*table)


@pytest.fixture(scope="session")
def classifier(table):
    X, y = table
    labels = np.array(["=low", "it's", "高"])[np.digitize(y.iloc[:, 0], [40, 50])]
    with quietly():
        return eb.EvoBoostClassifier(eb.Ridge(), robust=False).fit(X, labels)


def drawn(kind, shape, *stacked, **options):
    """A network with random weights, or some stacked. Nothing is compiled."""
    inputs, outputs = shape
    hidden = options.pop("hidden", 3)
    net = jax.eval_shape(lambda: kind(inputs, hidden, outputs, key=jax.random.key(0), **options))
    net = jax.tree.map(lambda leaf: RNG.normal(0, 0.3, (*stacked, *leaf.shape)).astype("f"), net)
    if kind is eb.RBF:  # or no row would be near a centre
        net.log_widths[:] += 2
    return net


def ensemble(shape, combiner, votes=(0.5, 0, 1.5, 1, 0.7)):
    return eb.Ensemble(drawn(eb.MLP, shape, len(votes)), np.float32(votes), combiner)


def nested(shape, count):
    votes = RNG.uniform(size=(count, 3)).astype("f")
    return eb.Ensemble(drawn(eb.MLP, shape, count, 3), votes, "mean", boosted=True)


def two_networks(shape):
    return drawn(eb.MLP, shape), drawn(eb.WaveletNet, shape)


FOR_NUMBERS = {
    **{a: lambda s, a=a: drawn(eb.MLP, s, hidden=(3, 2), activation=a) for a in ACTIVATIONS},
    **{k: lambda s, k=k: drawn(eb.RBF, s, kernel=k) for k in KERNELS},
    "widths for each input": lambda s: drawn(eb.RBF, s, widths="input"),
    "one wavelet": lambda s: drawn(eb.WaveletNet, s, hidden=1),
    **{c: lambda s, c=c: ensemble(s, c) for c in ("sum", "mean", "median")},
    "tied median": lambda s: ensemble(s, "median", [1] * 4),
    "long median": lambda s: ensemble(s, "median", RNG.uniform(size=26)),
    "committee of boosters": lambda s: eb.Ensemble(nested(s, 3), np.ones(3, "f"), "median"),
    "padded": lambda s: Padded(drawn(eb.MLP, (s[0] + 2, s[1])), 2),
    "bands": lambda s: Gated(drawn(eb.MLP, s, 3), drawn(eb.MLP, (s[0], 3))),
    "stack": lambda s: Blend(
        two_networks(s), Average(np.float32([[0.2, 1], [0.8, 0]]), np.float32([1, 2]))
    ),
}
FOR_CLASSES = {
    **{c: lambda s, c=c: ensemble(s, c) for c in ("vote", "probability", "median_probability")},
    "one for each class": lambda s: ClassModels(nested((s[0], 2), 3)),
    "stack of classifiers": lambda s: Blend(
        two_networks(s), Mixture(*(RNG.normal(size=n).astype("f") for n in (2, 2, 3)))
    ),
}


@pytest.fixture(scope="session", params=[*FOR_NUMBERS, *FOR_CLASSES])
def each_model(request, regressor, classifier):
    is_regressor = request.param in FOR_NUMBERS
    estimator = copy.copy(regressor if is_regressor else classifier)
    shape = len(estimator.encoder_.sources), 2 if is_regressor else 3
    estimator.model_ = (FOR_NUMBERS | FOR_CLASSES)[request.param](shape)
    return estimator
