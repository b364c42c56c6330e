import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.metrics import log_loss, r2_score

import evoboost as eb
from evoboost.boosting.evoboost import Evolved
from evoboost.boosting.newton import descent_and_curvature
from evoboost.core.trees import nodes_of

KEY = jax.random.key(0)


def planted(rows, seed, noise_columns=30):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.lognormal(3, 0.5, (rows, noise_columns + 2))).add_prefix("noise ")
    frame = frame.rename(columns={"noise 0": "water", "noise 1": "cement"})
    return frame, np.sin(2 * np.log(frame.water / frame.cement)) + rng.normal(0, 0.1, rows)


@pytest.fixture(scope="module")
def on_ratio():
    return eb.EvoBoostRegressor("evoboost").fit(*planted(600, 0))


def test_a_planted_ratio_is_found_among_thirty_noise_columns(on_ratio):
    assert sorted(on_ratio.formulas_.index[0].split()) == ["/", "cement", "water"]
    assert on_ratio.formulas_.sum() == pytest.approx(1)


def test_formulas_beat_the_columns_alone_on_new_rows(on_ratio):
    plain = eb.EvoBoostRegressor(eb.CrossFit(eb.EvoBoost(formulas=None))).fit(*planted(600, 0))
    new = planted(300, 1)
    assert 1 - on_ratio.score(*new) < 0.6 * (1 - plain.score(*new))


def test_a_saved_booster_predicts_and_explains_the_same(on_ratio, tmp_path):
    eb.save(on_ratio, tmp_path / "model")
    loaded, x = eb.load(tmp_path / "model"), planted(50, 2)[0]
    np.testing.assert_array_equal(loaded.predict(x), on_ratio.predict(x))
    pd.testing.assert_series_equal(loaded.formulas_, on_ratio.formulas_)


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_with_gaps_and_categories_match_scikit_learns_booster(classes):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=2500), "b": rng.normal(size=2500)})
    frame = frame.assign(b=frame.b.mask(frame.b > 1), c=pd.Categorical(rng.choice([*"uvw"], 2500)))
    score = (frame.a > 0) * (frame.c == "u") * 3 + frame.b.isna() * 3 + rng.normal(size=2500)
    y = np.digitize(score, [1.5, -0.3][: classes - 1])
    peer = HistGradientBoostingClassifier(max_depth=3, early_stopping=True, random_state=0)
    ours, theirs = (
        log_loss(y[500:], model.fit(frame[:500], y[:500]).predict_proba(frame[500:]))
        for model in (eb.EvoBoostClassifier("evoboost", effort=1), peer)
    )
    assert ours < 1.03 * theirs


@pytest.mark.parametrize("loss", [eb.SquaredError(), eb.CrossEntropy()])
def test_the_newton_step_has_the_slope_and_curvature_of_the_loss(loss):
    y, at = jnp.array([[1.0], [0.0]]), jnp.array([[0.3], [-0.9]])
    descent, curvature = descent_and_curvature(loss, at, y)
    p = 1 / (1 + np.exp(-1.2))
    classes = isinstance(loss, eb.CrossEntropy)
    expected = ([1 - p, p - 1], 2 * p * (1 - p)) if classes else ([0.7, 0.9], 1)
    np.testing.assert_allclose(descent[:, 0] / curvature, np.divide(*expected), rtol=1e-5)


def test_a_quantile_loss_is_honoured():
    x, y = planted(1500, 0, 0)
    model = eb.EvoBoostRegressor("evoboost", effort=1, loss=eb.Quantile(0.8)).fit(x[:500], y[:500])
    assert 0.72 < np.mean(y[500:] < model.predict(x[500:])) < 0.88


def test_validation_rows_stop_the_rounds_and_teach_nothing():
    rng, held = np.random.default_rng(0), np.arange(200) < 60
    x, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    report = eb.fit(eb.EvoBoost(200, patience=20), None, eb.Data(x, y, validation=held), key=KEY)[1]
    assert report.details["rounds"] == np.argmin(report.details["validation_history"]) + 1 < 60
    models = [
        eb.fit(eb.EvoBoost(30, patience=None), None, eb.Data(x, own, validation=held), key=KEY)[0]
        for own in (y, y + 5 * held)
    ]
    np.testing.assert_allclose(*(jax.vmap(model)(x) for model in models), atol=1e-6)


def test_a_researchers_own_operators_make_the_formulas_under_jit():
    def always_a_product(key, genomes, odds):
        return jnp.broadcast_to(jnp.array([2, 3, 0, 0, 3, 0, 0]), genomes.shape)

    x = np.random.default_rng(0).normal(size=(300, 12))
    formulas = eb.Formulas(immigration=0.0, crossover_rate=0.0, mutation=always_a_product)
    booster, data = eb.EvoBoost(20, formulas=formulas), eb.Data(x, x[:, 2] * x[:, 3])
    model = jax.jit(lambda key: booster(key, None, data)[0])(KEY)
    assert eb.formula_shares(model, "abcdefghijkl")["c * d"] > 0.8


def test_the_best_formulas_help_a_small_network():
    x, y = planted(1400, 0, 4)
    trainer = eb.WithFormulas(eb.LevenbergMarquardt(), eb.MLP(8, 3, 1, key=KEY), count=2)
    model = eb.EvoBoostRegressor(trainer).fit(x[:400], y[:400])
    assert r2_score(y[400:], model.predict(x[400:])) > 0.93


@pytest.mark.parametrize("method", ["bp", eb.Ridge()])
def test_importances_let_scikit_learn_select_columns(method):
    x = np.random.default_rng(0).normal(size=(200, 4))
    y, model = 2 * x[:, 1] - x[:, 3], eb.EvoBoostRegressor(method)
    np.testing.assert_allclose(model.fit(x, y).feature_importances_, [0, 0.8, 0, 0.2], atol=0.07)
    for selector in RFE(model, n_features_to_select=2), SelectFromModel(model, threshold=0.05):
        assert selector.fit(x, y).get_support().tolist() == [False, True, False, True]


def test_mirrored_formulas_count_as_one(on_ratio):
    assert len({"water / cement", "cement / water"} & {*on_ratio.formulas_.index}) == 1


def test_forty_rows_still_leave_some_to_judge_the_formulas():
    model = eb.EvoBoostRegressor("evoboost", effort=1).fit(*planted(40, 0, 2))
    assert nodes_of(model.model_, Evolved)[0].gains.max() > 0.5


def test_the_last_fit_runs_a_little_longer_than_the_folds_and_counts_half(on_ratio):
    ensemble, folds = on_ratio.model_.model, on_ratio.report_.parts.details["rounds"]
    assert ensemble.votes.tolist() == [1, 1, 1, 1, 1, 5]
    rounds = ensemble.members.ensemble.votes.sum(axis=1)
    assert rounds.tolist() == [*folds, min(np.ceil(1.1 * folds.mean()), 1500)]


def test_a_pair_of_categories_that_only_matter_together_is_found_and_named():
    names = ["alloy", "kiln", *(f"idle {n}" for n in range(30))]
    frame = pd.DataFrame(np.random.default_rng(0).choice([*"AB"], (600, 32)), columns=names)
    model = eb.EvoBoostRegressor("evoboost").fit(frame, 1.0 * (frame.alloy == frame.kiln))
    best = model.formulas_.index[0]
    assert "[alloy is " in best and "[kiln is " in best and "idle" not in best


@pytest.mark.parametrize("outputs", [1, 3, 5])
def test_a_long_sum_of_step_networks_is_the_sum_of_its_members(outputs):
    rng = np.random.default_rng(0)
    genomes, x = rng.integers(5, size=(40, 5, 7)), jnp.asarray(rng.normal(size=(5, 50)))
    nets = eb.StepNet(
        *map(jnp.asarray, (genomes, rng.normal(size=(40, 5)), rng.normal(size=(40, 32, outputs))))
    )
    votes = jnp.asarray(rng.random(40) * (np.arange(40) < 21))
    expected = jnp.einsum("n,nor->or", votes, jax.vmap(lambda net: net.columns(x))(nets))
    np.testing.assert_allclose(eb.Ensemble(nets, votes, "sum").columns(x), expected, atol=1e-5)
