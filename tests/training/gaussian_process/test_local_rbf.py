import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from scipy.stats import zscore
from sklearn.gaussian_process.kernels import Matern

import evoboost as eb
from evoboost.core.model import predict_rows
from evoboost.networks.kernel import CUSP, NOISE_FLOOR, NOISE_VARIANCE, ROUGH_VARIANCE, Kernel
from evoboost.training import cell_solves, gaussian_process
from evoboost.training.cell_solves import MISSED_AS_NOISE, solve_cells
from evoboost.training.cells import tile

NEW = np.random.default_rng(2).normal(size=(48, 2))
embed = jax.jit(Kernel.embed)


KEY = jax.random.key(0)


def solve(kernel, ramps, data, units):
    data = data if data.groups is not None else data.replace(groups=np.arange(len(data.x)))
    return solve_cells(KEY, kernel, ramps, data, np.arange(len(data.x)), units)


@pytest.fixture
def posterior(kernel, ramps):
    """The textbook mean of a Gaussian process with scikit-learn's Matérn functions.

    Given `centres`, each is replaced by its Nyström approximation on them.
    """
    variances = np.exp(np.asarray(kernel.variance)) * [1, ROUGH_VARIANCE]

    def matern(a, b, nu):
        distance = np.sqrt(cdist(a.T, b.T, "sqeuclidean") + CUSP)
        return Matern(nu=nu)(distance.reshape(-1, 1), [[0]]).reshape(distance.shape)

    def part(rows, centres, nu):
        if centres is None:
            return matern(rows, rows, nu)
        among = matern(centres, centres, nu) + NOISE_FLOOR * np.eye(centres.shape[1])
        return matern(rows, centres, nu) @ np.linalg.solve(among, matern(centres, rows, nu))

    def predict(data, x, centres=(None, None)):
        smooth, rough, additive = jax.device_get(embed(kernel, ramps, np.r_[data.x, x].T))
        linear = additive.T @ additive
        radial = variances[0] * part(smooth, centres[0], 2.5) + variances[1] * part(
            rough, centres[1], 0.5
        )
        seen, prior = np.flatnonzero(data.weight), radial + linear
        root, shared = np.sqrt(data.weight[seen]), expit(float(kernel.shared))
        together = data.groups[seen, None] == data.groups[seen]
        noise = NOISE_VARIANCE * np.exp(2 * float(kernel.noise)) / np.outer(root, root)
        noise *= shared * together + (1 - shared) * np.eye(len(seen))
        noise += np.diag(NOISE_FLOOR * (variances.sum() + linear[seen, seen]))
        noise += np.diag(MISSED_AS_NOISE * (variances.sum() - radial[seen, seen]))
        alpha = np.linalg.solve(prior[np.ix_(seen, seen)] + noise, data.y[seen])
        return prior[len(data.x) :, seen] @ alpha

    return predict


def centres_of(model, cell=0):
    return np.asarray(model.centres.smooth[cell]), np.asarray(model.centres.rough[cell])


def test_one_cell_is_the_posterior_mean_on_its_centres_and_near_the_exact_one(
    kernel, ramps, table, posterior
):
    model, _ = solve(kernel, ramps, table, 48)
    predicted, exact = predict_rows(model, NEW), posterior(table, NEW)
    np.testing.assert_allclose(predicted, posterior(table, NEW, centres_of(model)), atol=1e-7)
    assert np.median(np.abs(predicted - exact)) < 0.05 * exact.std()


def test_held_out_predictions_are_those_of_refits_without_the_group(
    kernel, ramps, table, posterior
):
    model, held_out = solve(kernel, ramps, table, 48)
    for row in range(44):
        others = table.replace(weight=table.weight * (table.groups != table.groups[row]))
        expected = posterior(others, table.x, centres_of(model))[row]
        np.testing.assert_allclose(held_out[row], expected, atol=1e-7)
    assert np.isnan(held_out[44:]).all()


def test_each_cell_is_the_posterior_of_its_rows(kernel, ramps, table, posterior, monkeypatch):
    cells = []
    monkeypatch.setattr(cell_solves, "tile", lambda *args: cells.extend(tile(*args)) or cells)
    model, held_out = solve(kernel, ramps, table, 23)
    predicted, exact = predict_rows(model, NEW), posterior(table, NEW)
    assert len(cells) == 4
    assert np.median(np.abs(predicted - exact)) < 0.1 * exact.std()
    assert np.isfinite(held_out[:44]).all()
    for number, (cell, near) in enumerate(cells):
        inside = np.all((cell.lower < NEW) & (cell.upper >= NEW), axis=1)
        expected = posterior(table.take(near), NEW, centres_of(model, number))
        np.testing.assert_allclose(predicted[inside], expected[inside], atol=1e-7)


def test_ties_leave_no_empty_cell_and_no_row_without_an_error(kernel, ramps):
    side = np.arange(48) >= 40
    y = np.c_[np.linspace(-1, 1, 48), 2.0 * side]  # sorted, so the first rows are no fair sample
    model, held_out = solve(kernel, ramps, eb.Data(np.c_[side, side], y), 23)
    assert len(model.lower) == 2
    np.testing.assert_allclose(held_out[:40], np.tile(y[:40].mean(0), (40, 1)), atol=0.12)
    np.testing.assert_allclose(predict_rows(model, np.full((48, 2), 1.01))[0, 1], 2, atol=0.1)


@pytest.mark.parametrize("levels", [1, 2, 5, 1000])
def test_cells_tile_the_space_and_hold_their_own_rows(levels):
    rng = np.random.default_rng(levels)
    x, counted = rng.integers(levels, size=(3, 500)).astype(float), rng.random(500) > 0.2
    anywhere = np.c_[x, rng.uniform(-levels, 2 * levels, (3, 500))].T
    cells = tile(x, x, counted, 40)
    inside = [np.all((c.lower < anywhere) & (anywhere <= c.upper), axis=1) for c, _ in cells]
    np.testing.assert_array_equal(np.sum(inside, axis=0), 1)
    for (cell, near), mask in zip(cells, inside, strict=True):
        np.testing.assert_array_equal(cell.own, np.flatnonzero(mask[:500] & counted))
        assert len(set(near)) == 40
        assert counted[near].all()
        assert 0 < np.isin(near, cell.own).sum() == min(len(cell.own), 40)


def test_with_refits_a_target_has_no_part_in_its_own_prediction(table, float64, monkeypatch):
    key, trainer = jax.random.key(0), eb.GaussianProcess(20, 48, 48, 3, refit=True)
    folds = gaussian_process.deal_folds(key, table)  # which depend on the order of the targets
    monkeypatch.setattr(gaussian_process, "deal_folds", lambda *_: folds)
    changed = table.replace(y=table.y + 5 * (np.arange(48) == 17)[:, None])
    before, after = (trainer(key, None, d)[1].held_out for d in (table, changed))
    np.testing.assert_allclose(after[17], before[17], atol=1e-8)
    assert np.abs(after - before)[:44].max() > 0.1


def test_a_long_table_is_sampled_from_the_rows_that_count(table, float64, monkeypatch):
    monkeypatch.setattr(gaussian_process, "MAX_ROWS", 48)
    weight = np.arange(144) % 3 == 1
    long, key = eb.Data(table.x.repeat(3, 0), table.y.repeat(3, 0), weight), jax.random.key(0)
    report = eb.GaussianProcess(20, 48, 48, 3)(key, None, long)[1]
    np.testing.assert_array_equal(np.isfinite(report.held_out[:, 0]), weight)


def test_without_noise_rounding_does_not_shift_the_predictions():
    series = [1.2] * 18
    for _ in range(900):  # Mackey and Glass's equation, in whole steps
        series.append(0.9 * series[-1] + 0.2 * series[-18] / (1 + series[-18] ** 10))
    windows = np.lib.stride_tricks.sliding_window_view(np.float32(zscore(series)), 25)[-756:, ::6]
    x, y = windows[:, :4], windows[:, 4]
    data = eb.Data(x[:500], y[:500])
    for key in jax.random.split(jax.random.key(0), 3):
        model = eb.fit(eb.GaussianProcess(), None, data, key=key)[0]
        assert abs(np.median(predict_rows(model, x[500:])[:, 0] - y[500:])) < 3e-3
