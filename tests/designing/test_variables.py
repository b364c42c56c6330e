import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import evoboost as eb
from evoboost.designing.box import Box
from evoboost.designing.brief import read_brief
from evoboost.designing.nearness import Caution, real_rows

rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "dose": np.where(np.arange(60) == 3, np.nan, rng.uniform(1, 2, 60)),
        "heat": np.resize([20, 40, 80], 60),
        "kind": pd.Categorical(rng.choice(["lime", "clay", "ash"], 60)),
        "stirred": rng.random(60) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(60), "D"),
        "batch": [f"b{number}" for number in range(60)],
        "mass": [f"{value:.2f} kg" for value in rng.uniform(5, 9, 60)],
        "age": 28.0,
    }
)
MODEL = eb.EvoBoostRegressor(eb.Ridge()).fit(X, X["heat"] + 9 * X["kind"].cat.codes)


def brief(goals=None, model=MODEL, table=X, **options):
    return read_brief(model, table, goals or {"y": "max"}, **options)


def test_every_kind_of_column_is_searched_in_its_own_values_and_predicted_alike(float64):
    asked = brief(bounds={"kind": ["lime", "ash"], "heat": (None, 60)})
    genes = np.random.default_rng(1).random((200, 8))
    x = np.asarray(jax.jit(jax.vmap(Box.of(asked.variables).decode))(genes))
    rows = asked.inputs(x)
    assert (rows["dose"].min(), rows["dose"].max()) == (X["dose"].min(), X["dose"].max())
    assert rows["heat"].dtype == float and (rows["heat"].min(), rows["heat"].max()) == (20, 60)
    assert set(rows["kind"]) == {"lime", "ash"} and rows["kind"].dtype == X["kind"].dtype
    assert set(rows["stirred"]) == {False, True} and rows["stirred"].dtype == bool
    assert set(rows["day"]) == {X["day"].max()} and set(rows["age"]) == {28}
    assert rows["mass"].between(5, 9).all()
    found = jax.jit(jax.vmap(asked.function))(x)
    np.testing.assert_allclose(found[:, 0], MODEL.predict(rows), atol=1e-4)


def test_whole_numbers_follow_the_table_unless_the_user_says_otherwise():
    def whole(**options):
        return {v.name for v in brief(**options).variables if v.whole and v.labels is None}

    assert whole() == {"stirred", "age"}
    assert "heat" in whole(whole=["heat"]) & whole(fixed={"heat": 20})
    assert "heat" not in whole(fixed={"heat": 20.5})
    assert whole(whole=["mass"]) == {"mass"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goals": {"strenght": "max"}}, "'strenght' is not one of the columns"),
        ({"goals": {"y": "most"}}, '"max", "min" or a number'),
        ({"goals": {"kind": "max"}}, "holds categories"),
        ({"fixed": {"y": 1}}, "fixed names 'y'; the inputs are"),
        ({"fixed": {"heat": "warm"}}, "finite number"),
        ({"fixed": {"kind": "sand"}}, "knows no 'sand' in 'kind'"),
        ({"fixed": {"heat": 1}, "bounds": {"heat": (1, 2)}}, "both"),
        ({"bounds": {"heat": (50, 40)}}, "leave no room"),
        ({"bounds": {"heat": 50}}, r"\(lower, upper\)"),
        ({"bounds": {"dose": (1.2, 1.4)}, "whole": ["dose"]}, "no whole number"),
        ({"constraints": "kind != 'sand'"}, "no label 'sand'"),
    ],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        brief(**options)


def test_moving_a_column_that_never_varied_warns():
    with pytest.warns(eb.DataWarning, match="'age' never varied"):
        brief(fixed={"age": 90})


def test_a_value_between_two_levels_is_near_their_rows_but_one_beyond_them_is_not():
    table = pd.DataFrame({"dose": np.linspace(0, 1, 60), "heat": X["heat"]})
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(table, table.sum(axis=1))

    def excess(heat):
        asked = brief(model=model, table=table, fixed={"heat": heat})
        caution = Caution.of(asked, real_rows(asked), np.ones((60, 1)), 1)
        features = model.encoder_.scaler.transform(np.array([[0.5, heat]]))[0]
        return jax.jit(Caution.believe)(caution, features, np.zeros(1)).excess

    assert excess(60) < 0 < excess(100)


@pytest.mark.parametrize(
    "equations",
    [
        lambda x: jnp.array([x.sum() - 30]),
        lambda x: jnp.array([x.sum() - 8, 2 * x.sum() - 16]),
        lambda x: jnp.array([x.sum() - 20, x[0] / x[1] - 0.5]),
    ],
)
def test_designs_land_on_their_equations_inside_the_box(equations, float64):
    box = Box(np.ones(5), np.full(5, 9.0), np.arange(5) == 4)
    genes = np.random.default_rng(0).random((100, 5))
    x = np.asarray(jax.jit(jax.vmap(lambda own: box.decode(own, equations)))(genes))
    assert x.min() >= 1 and x.max() <= 9 and np.all(x[:, 4] % 1 == 0)
    assert np.mean(np.abs(jax.vmap(equations)(x)).max(axis=1) < 1e-11) >= 0.9


def test_a_design_may_move_along_a_curve_of_rows_but_not_as_far_across_it():
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    ring = pd.DataFrame({"a": np.cos(angles), "b": np.sin(angles)})
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(ring, np.cos(angles))
    asked = brief(model=model, table=ring)
    caution = Caution.of(asked, real_rows(asked), np.ones((60, 1)), 1)
    along = np.column_stack([np.cos(angles + 0.05), np.sin(angles + 0.05)])
    points = model.encoder_.scaler.transform(np.vstack([along, 1.05 * ring]))
    near = jax.jit(lambda own: jax.vmap(own.believe)(points, np.zeros((120, 1))).excess < 0)
    assert near(caution)[:60].mean() > 0.5 and not near(caution)[60:].any()
    assert near(caution.loosened()).all()


def test_an_equation_on_a_target_holds_to_a_hundredth_of_its_spread():
    ((_, rule),) = brief(constraints="y + 1e6 == 1e6 + 50").constraints
    assert rule.tolerance * rule.size == pytest.approx(MODEL.predict(X).std() / 100, rel=1e-3)


def test_on_a_grid_a_design_may_lie_between_the_rows():
    grid = pd.DataFrame(np.indices((5, 5, 5)).reshape(3, -1).T / 2, columns=["a", "b", "c"])
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(grid, grid.sum(axis=1))
    asked = brief(model=model, table=grid)
    caution = Caution.of(asked, real_rows(asked), np.ones((125, 1)), 1)
    points = model.encoder_.scaler.transform(np.random.default_rng(0).uniform(0, 2, (200, 3)))
    beliefs = jax.jit(lambda own: jax.vmap(own.believe)(points, np.zeros((200, 1))))(caution)
    assert np.mean(beliefs.excess < 0) > 0.9


@pytest.mark.parametrize("dtype", [int, float])
def test_a_few_levels_are_continuous_but_flags_and_counts_are_whole(dtype):
    levels = {"coded": [-1, 0, 1], "ends": [-1, 1], "heat": [100, 150, 200], "flag": [0, 1]}
    levels["count"] = [*range(1, 9)]
    table = pd.DataFrame({k: np.resize(v, 24) for k, v in levels.items()}).astype(dtype)
    model = eb.EvoBoostRegressor(eb.Ridge()).fit(table, table.sum(axis=1))

    def whole(**options):
        return {v.name for v in brief(model=model, table=table, **options).variables if v.whole}

    assert whole() == {"flag", "count"}
    assert whole(bounds={"count": (1.5, 4)}) == {"flag"}
    assert whole(whole=["coded"]) == {"coded"}
