import numpy as np
import pandas as pd
import pytest

import evoboost as eb
from evoboost.designing.brief import read_brief
from evoboost.designing.sums import find_sums


def mixes(seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(100 * rng.dirichlet([4, 4, 4], 27), columns=["a", "b", "c"])


def fit(table):
    y = 0.5 * table["a"] + 0.1 * table["c"]
    return eb.EvoBoostRegressor(eb.Ridge()).fit(table, y.to_numpy()), y.to_numpy()


@pytest.mark.parametrize("decimals", [0, 1, 2, 15])
def test_a_total_is_found_despite_rounding_gaps_and_other_columns(decimals):
    for seed in range(20):
        others = np.random.default_rng(seed + 99).uniform(0, [50, 1, 1], (27, 3)).round()
        x = np.column_stack([mixes(seed).round(decimals), others])
        x[3, 1] = x[5:, 3] = np.nan
        (found,) = find_sums(x, np.zeros((0, 6)))
        assert found.weights.tolist() == [1, 1, 1, 0, 0, 0]
        assert found.total == pytest.approx(100)


def test_unrelated_columns_have_no_sum_and_exact_ones_may_have_any_weights():
    rng = np.random.default_rng(0)
    for _ in range(50):
        assert not find_sums(rng.integers(0, 12, (10, 5)).astype(float), np.zeros((0, 5)))
    x = rng.random((20, 3))
    x[:, 2] = 0.3 * x[:, 0] + 7
    (found,) = find_sums(x, np.zeros((0, 3)))
    np.testing.assert_allclose(
        [*found.weights, found.total], found.total / 7 * np.r_[-0.3, 0, 1, 7]
    )


@pytest.mark.parametrize("total", [100, 90])
@pytest.mark.parametrize("decimals", [1, 15])
def test_a_stated_total_leaves_the_other_sums(total, decimals):
    table = mixes().eval("ab = a + b").round(decimals)
    limits = {"constraints": f"a + b + c == {total}"}
    _, (_, rule) = read_brief(fit(table)[0], table, {"y": "max"}, **limits).constraints
    row = {"a": 20.0, "b": 30.0, "c": total - 50.0}
    assert rule(row | {"ab": 50.0}) <= 0 < rule(row | {"ab": 51.0})


def test_suggestions_and_extrapolated_designs_keep_a_rounded_total():
    table = mixes().round(1)
    table.loc[3, "b"] = np.nan
    model, y = fit(table)
    runs = eb.suggest(model, table, y, {"y": "max"}, count=2)
    bold = eb.design(model, table, {"y": "max"}, extrapolate=True, evaluations=1000)
    np.testing.assert_allclose(pd.concat([runs, bold])[["a", "b", "c"]].sum(axis=1), 100, atol=0.01)
