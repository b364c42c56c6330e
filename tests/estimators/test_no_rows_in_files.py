import jax
import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy.spatial.distance import cdist

import evoboost as eb
from evoboost.core.trees import nodes_of
from evoboost.networks.local_rbf import LocalRBF

RNG = np.random.default_rng(0)
ROWS = RNG.standard_t(4, size=(61, 7))
TARGETS = np.sin(ROWS[:, 0]) + ROWS[:, 1:].sum(axis=1) / 3 + RNG.normal(0, 0.1, 61)


def nearness(points, rows):
    """Each row's distance to the nearest point, over that to the nearest other row."""
    return cdist(rows, points).min(axis=1) / np.sort(cdist(rows, rows), axis=1)[:, 1]


@pytest.fixture(params=[1, 4], ids=["once", "four replicates"])
def saved(request, tmp_path):
    def fit(method):
        x, y = np.tile(ROWS, (request.param, 1)), np.tile(TARGETS, request.param)
        x = x + (request.param > 1) * np.random.default_rng(1).normal(0, 0.005, x.shape)
        model = eb.EvoBoostRegressor(method, steps=0, evaluations=200).fit(x, y)
        eb.save(model, tmp_path / "model")
        return eb.load(tmp_path / "model"), safetensors.numpy.load_file(tmp_path / "model"), y

    return fit


def test_a_default_file_holds_no_row_plain_or_warped_and_no_target(saved):
    model, tensors, y = saved("auto")
    x, rbf = model._encode(ROWS), jax.device_get(nodes_of(model.model_, LocalRBF)[0])
    padded = np.pad(x, [(0, 0), (0, model.model_.extra)])
    warped = jax.jit(type(rbf.kernel).embed)(rbf.kernel, rbf.ramps, padded.T.astype(np.float32))
    warped = jax.device_get(warped)
    for part in ("smooth", "rough"):
        centres, rows = getattr(rbf.centres, part)[0][:7].T, getattr(warped, part)[:7].T
        near = nearness(centres / rows.std(axis=0), rows / rows.std(axis=0))
        assert near.min() > 0.1 and np.median(near) > 0.4
    for array in tensors.values():
        for table in (array, array.T) if array.ndim == 2 else ():
            if table.shape[1] in (7, padded.shape[1]):
                assert min(nearness(table[:, :7], rows).min() for rows in (x, ROWS)) > 0.1
            if len(table) >= len(y):  # in the rows' order, errors or predictions would tell targets
                assert all(
                    abs(np.corrcoef(own[: len(y)], y)[0, 1]) < 0.5
                    for own in table.T
                    if np.ptp(own[: len(y)])
                )
    assert np.all(np.diff(model.spread_.quantiles.sizes[:, 0]) >= 0)
    assert model.report_.held_out is None


@pytest.mark.parametrize("method", ["kmeans-rbf", "pso-rbf"])
def test_no_recipe_keeps_a_centre_that_is_one_row(method, saved):
    model = saved(method)[0]
    assert nearness(model.model_.centres, model._encode(ROWS)).min() > 0.15


def test_only_exact_k_means_does():
    network = eb.RBF(7, 25, 1, key=jax.random.key(0))
    model = eb.EvoBoostRegressor(eb.KMeans(exact=True), network=network).fit(ROWS, TARGETS)
    assert nearness(model.model_.centres, model._encode(ROWS)).min() < 1e-4


@pytest.mark.parametrize(("columns", "levels"), [(10, 6), (30, 2)])
def test_rounding_the_stand_ins_gives_few_rows_of_categories_back(columns, levels):
    answers = np.random.default_rng(0).integers(levels, size=(300, columns))
    frame = pd.DataFrame(answers).add_prefix("question ").astype("category")
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(frame, answers.sum(axis=1))
    x, sources = model._encode(frame), model.encoder_.sources
    rounded = [
        answers[cdist(model.support_.points[:, own], x[:, own]).argmin(axis=1), column]
        for column, own in enumerate(sources == np.arange(columns)[:, None])
    ]
    assert len({*zip(*rounded, strict=True)} & {*map(tuple, answers)}) <= 6
