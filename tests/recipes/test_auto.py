import jax
import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

import evoboost as eb
from evoboost.boosting.evoboost import Evolved
from evoboost.compiler import compiled
from evoboost.core.model import predict_columns, predict_rows
from evoboost.core.trees import nodes_of
from evoboost.estimators.batches import pad_rows, pad_table

KEY = jax.random.key(0)
X, X_NEW = np.split(np.random.default_rng(0).uniform(-1.7, 1.7, (2090, 3)), [90])
NOISE, NEW_NOISE = np.split(np.random.default_rng(1).normal(0, 0.2, 2090), [90])


def curve(x):
    return np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2]


def line(x):
    return x @ [1, -0.5, 0.2]


def rmse(predicted, y):
    return np.sqrt(np.mean((np.ravel(predicted) - y) ** 2))


def fit_auto(data, effort=1, **options):
    network, trainer, _ = eb.make_recipe("auto", data, key=KEY, effort=effort)
    return eb.fit(trainer, network, data, key=KEY, **options)


def quick(y, weight=None, x=X):
    return eb.EvoBoostRegressor(effort=1).fit(x, y, weight)


@pytest.fixture(scope="module")
def model():
    return eb.EvoBoostRegressor().fit(X, curve(X) + NOISE)


def test_it_beats_ridge_on_a_curve(model):
    ridge = RidgeCV().fit(X, curve(X) + NOISE).predict(X_NEW)
    assert rmse(model.predict(X_NEW), curve(X_NEW)) < 0.2 * rmse(ridge, curve(X_NEW))
    assert sum(member.share for member in model.choices_.members) == pytest.approx(1)


def test_a_table_of_about_the_same_size_and_width_compiles_nothing(model, compilations):
    model.predict(X_NEW[:9]), model.predict(X_NEW[:99]), compilations.clear()
    x = np.column_stack([X, X_NEW[:90, :2]])[:70]
    other = eb.EvoBoostRegressor().fit(x, (curve(X) + NOISE)[:70])
    other.predict(x[:9]), other.predict(x)
    assert compilations == []


def test_no_formula_reads_the_padding(model):
    (booster,) = nodes_of(model.model_, Evolved)
    assert model.model_.extra == 3
    assert booster.ensemble.members.formulas[..., :4].max() == 2


def test_short_middle_and_long_tables_get_the_predictions_of_the_model_itself(model):
    x = np.tile(model._encode(X_NEW[:50]), (90, 1))
    expected = compiled(predict_columns)(model.model_, np.float32(x[:50].T)).T
    for rows in (50, 300, 4500):
        found = predict_rows(model.model_, x[:rows])
        np.testing.assert_allclose(found[-50:], expected, atol=2e-3)
        np.testing.assert_allclose(found[-50:], predict_rows(model.model_, x[:50]), atol=1e-5)


def test_over_several_tables_intervals_cover_and_errors_are_honest():
    covered, stated = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1.7, 1.7, (1090, 3))
        y = curve(x) + rng.normal(0, 0.2, 1090)
        model = eb.EvoBoostRegressor().fit(x[:90], y[:90])
        lower, upper = model.predict_interval(x[90:])
        covered.append((lower < y[90:]) & (y[90:] < upper))
        stated.append(model.choices_.error * y[:90].std() / rmse(model.predict(x[90:]), y[90:]))
    assert 0.86 < np.mean(covered) < 0.95
    assert 0.85 < np.mean(stated) < 1.15


def test_far_inputs_give_finite_predictions(model):
    assert np.isfinite(model.predict(np.tile([[1e300, -1e300, 0]], (100, 1)))).all()


def test_it_equals_ridge_on_a_line():
    y, y_new = line(X) + NOISE, line(X_NEW) + NEW_NOISE
    ridge = RidgeCV().fit(X, y).predict(X_NEW)
    assert rmse(quick(y).predict(X_NEW), y_new) < 1.03 * rmse(ridge, y_new)


def test_weights_say_which_rows_to_trust():
    spoilt = np.arange(90) % 4 == 0
    model = quick(curve(X) + 20 * NOISE * spoilt, np.where(spoilt, 1e-6, 1))
    assert rmse(model.predict(X_NEW), curve(X_NEW)) < 0.25


def test_a_constant_target_and_identical_rows_give_the_mean():
    np.testing.assert_allclose(quick(np.full(90, 7.0)).predict(X_NEW), 7)
    np.testing.assert_allclose(quick(NOISE, x=0 * X).predict(X_NEW), NOISE.mean(), atol=2e-3)


@pytest.mark.parametrize("rows", [1, 2, 5, 9])
def test_tiny_tables_get_the_linear_member_alone(rows):
    model = quick(line(X[:rows]), x=X[:rows])
    assert [member.name for member in model.choices_.members] == ["linear"]
    assert len(model.spread_.quantiles.sizes) == (rows if rows > 1 else 0)
    if rows != 2:  # two rows say nothing about the penalty
        np.testing.assert_allclose(model.predict(X[:rows]), line(X[:rows]), atol=1e-4)


def test_classes_with_one_row_or_none_get_little_probability():
    labels = np.r_[2, curve(X[1:]) > 0]
    data = pad_rows(eb.Data(X, np.eye(4)[labels], loss=eb.CrossEntropy()))
    probabilities = np.exp(predict_rows(fit_auto(data)[0], X_NEW))
    assert np.mean(probabilities.argmax(axis=1) == (curve(X_NEW) > 0)) > 0.8
    assert probabilities[:, 2:].mean() < 0.02


def test_float64_several_targets_and_ignored_rows():
    ignored = (np.arange(90) > 80)[:, None]
    table = eb.Data(X, np.c_[curve(X), line(X)], ~ignored[:, 0])
    wild = table.replace(x=np.where(ignored, 1e300, table.x), y=np.where(ignored, 1e300, table.y))
    (model, report), (_, other) = (fit_auto(data, 2, dtype="float64") for data in (table, wild))
    assert {leaf.dtype.name for leaf in jax.tree.leaves(model)} == {"float64", "int32"}
    np.testing.assert_array_equal(np.isnan(report.held_out), ignored.repeat(2, axis=1))
    np.testing.assert_array_equal(report.held_out, other.held_out)
    assert report.details["error"] < 0.7 * report.details["errors"][-1]


def test_the_default_is_nothing_but_its_stack_on_a_padded_table(model, monkeypatch):
    monkeypatch.setattr("evoboost.estimators.methods.ignores_zero_columns", lambda method: True)
    data = pad_table(eb.Data(model._encode(X), curve(X)))
    stack = eb.Stack(eb.make_recipe("auto", data, key=KEY).trainer.members)
    rebuilt = eb.EvoBoostRegressor(stack).fit(X, curve(X) + NOISE)
    np.testing.assert_array_equal(rebuilt.predict_interval(X_NEW), model.predict_interval(X_NEW))
    assert rebuilt.choices_ == model.choices_


def test_progress_adds_up_and_an_interrupt_stops_the_fit():
    data, seen = pad_rows(eb.Data(X, curve(X))), []
    fit_auto(data, progress=seen.append)
    assert sum(seen) == pytest.approx(1)
    seen.clear()

    def interrupt(fraction):
        seen.append(fraction)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_auto(data, progress=interrupt)
    assert len(seen) <= 2  # one for each member that was running


def test_bad_requests_are_refused():
    data = eb.Data(X, curve(X))
    with pytest.raises(ValueError, match="effort"):
        fit_auto(data, 4)
    with pytest.raises(ValueError, match="dtype"):
        fit_auto(data, dtype="float16")
