import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

import evoboost as eb
from evoboost.networks.kernel import CUSP, NOISE_VARIANCE, Kernel, _squared_distance
from evoboost.networks.ramps import Ramps
from evoboost.training.evidence import Evidence, likelihood_gradient

KEY = jax.random.key(0)


def test_the_gradient_matches_finite_differences(kernel, ramps, table):
    start, rebuild = ravel_pytree(kernel)
    x, y, weight = table.x[:44].T, table.y[:44].T, table.weight[:44]

    @jax.jit
    def covariance(numbers):
        return rebuild(numbers).covariance(
            rebuild(numbers).embed(ramps, x), weight, table.groups[:44]
        )

    def loss(numbers):
        return -multivariate_normal(cov=covariance(numbers)).logpdf(y * np.sqrt(weight)).sum()

    grad = jax.jit(likelihood_gradient)(kernel, ramps, table)
    expected = approx_fprime(np.asarray(start), loss, 1e-6)
    np.testing.assert_allclose(ravel_pytree(grad)[0], expected, rtol=1e-3, atol=1e-3)


def choose_kernel(x, y, weight=None):
    data = eb.Data(x.astype(np.float32), y.astype(np.float32), weight, groups=np.arange(len(x)))
    return jax.device_get(
        Evidence(np.int64(60), 96)(KEY, Ramps.fit(data.x[data.weight > 0], 3), data)
    )


def noisy_wave():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2))
    return x, np.sin(3 * x[:, 0]) + rng.normal(0, 0.4, 400)


def deviation(kernel):
    return np.sqrt(NOISE_VARIANCE) * np.exp(kernel.noise)


def test_blocks_find_the_noise_and_the_input_that_matters():
    kernel = choose_kernel(*noisy_wave())
    assert 0.34 < deviation(kernel) < 0.46
    assert kernel.relevance[0, 0] > kernel.relevance[0, 1] + 1


def test_blocks_skip_rows_of_weight_zero():
    x, y = noisy_wave()
    counted = np.arange(400) % 4 == 0
    kernel = choose_kernel(x, np.where(counted, y, 1e6), counted.astype(np.float32))
    assert 0.3 < deviation(kernel) < 0.5


def test_a_covariance_that_fails_to_factorise_does_not_end_the_search(monkeypatch):
    monkeypatch.setattr("evoboost.networks.kernel.NOISE_FLOOR", 1e-9)  # too low for float32
    x, y = (part[:10].repeat(5, axis=0).astype(np.float32) for part in noisy_wave())
    data = eb.Data(
        x, y, np.full(50, 1e9, np.float32), groups=np.arange(50)
    )  # repeated rows with almost no noise
    ramps, rows = Ramps.fit(data.x[data.weight > 0], 3), data
    assert np.isnan(jax.jit(likelihood_gradient)(Kernel.start(ramps), ramps, rows).noise)
    kernel = Evidence(20, 50)(KEY, ramps, rows)
    assert 0.5 < np.abs(ravel_pytree(kernel)[0]).max() < 10


@pytest.mark.parametrize("rows", [1, 20])
def test_neighbours_far_from_the_origin_keep_their_distances(rows):
    x = np.random.default_rng(0).normal([[700], [-300], [0]], size=(3, 20)).astype(np.float32)
    found = jax.jit(_squared_distance)(x[:, :rows], x)
    np.testing.assert_allclose(found, cdist(x.T[:rows], x.T, "sqeuclidean") + CUSP, atol=1e-3)


def test_an_input_that_only_names_groups_stays_within_the_limit_on_narrowness(monkeypatch):
    rng = np.random.default_rng(0)
    group = rng.integers(200, size=400)
    monkeypatch.setattr("evoboost.networks.kernel.MOST_LOG_SCALE", 1.0)
    data = eb.Data(
        np.float32(group[:, None] / 60 - 1.7),
        np.float32(rng.normal(size=200)[group]),
        groups=np.arange(400),
    )
    kernel = Evidence(31, 400)(
        KEY, Ramps.fit(data.x[data.weight > 0], 11), data
    )  # no other test's shapes
    assert np.max(kernel.scale[:, None] + kernel.relevance) == pytest.approx(1.0)


def test_columns_of_zeros_change_neither_the_start_nor_the_prior():
    x = np.random.default_rng(0).normal(size=(20, 1)).astype(np.float32)

    @jax.jit
    def start(ramps, x):
        kernel = Kernel.start(ramps)
        rows = kernel.embed(ramps, x.T)
        return kernel.covariance(rows, np.ones(20), np.arange(20)), kernel.penalty(ramps)

    plain, padded = (start(Ramps.fit(own, 3), own) for own in (x, np.pad(x, [(0, 0), (0, 5)])))
    np.testing.assert_allclose(padded[0], plain[0], atol=1e-4)
    assert plain[1] == padded[1] == 0
