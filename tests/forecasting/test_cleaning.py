import numpy as np
import pandas as pd
import pytest

import evoboost as eb
from evoboost.core.checks import DataWarning, warn_about_data
from evoboost.forecasting.cleaning import wild_cells

TIME = np.arange(240)
DAYS = pd.date_range("2024-01-01", periods=240)
NOISE = np.random.default_rng(0).normal(size=240)
SIGNAL = 20 + 0.05 * TIME + 4 * np.sin(np.pi * TIME / 6)
SERIES = pd.Series(SIGNAL + 0.3 * NOISE, DAYS)


def linear():
    return eb.Forecaster(method="linear")


def spoilt(values, positions, wild=-999.0):
    values = values.copy()
    getattr(values, "iloc", values)[positions] = wild
    return values


def flagged(*columns):
    return np.flatnonzero(wild_cells(np.column_stack(columns)).any(axis=1)).tolist()


@pytest.mark.parametrize(
    ("positions", "wild"),
    [
        ([0], -999),
        ([100], -999),
        ([100], 263.1),
        ([220], 1e12),
        ([223], -999),
        ([223], 512.3),
        ([222, 223], [-999, 812]),
        ([20, 90, 91, 219], [1e6, -999, -513, 4000]),
        ([*range(5, 200, 9), *range(218, 224)], -200),
    ],
)
def test_wild_values_are_named_and_change_neither_forecast_nor_interval(positions, wild):
    with pytest.warns(DataWarning, match=f"the series: .* at {DAYS[positions[0]].date()}"):
        forecaster = linear().fit(spoilt(SERIES[:224], positions, wild))
    assert list(forecaster.wild_times_) == list(DAYS[positions])
    assert list(forecaster.future_index(16)) == list(DAYS[224:])
    np.testing.assert_allclose(forecaster.predict(16), SIGNAL[224:], atol=0.25)
    assert np.diff(forecaster.predict_interval(16), axis=0).max() < 1.6


def test_a_forecast_across_final_codes_is_the_later_part_of_one_from_before_them():
    walk = 50 + NOISE.cumsum()
    with pytest.warns(DataWarning):
        coded = linear().fit([*walk, -999, -999, -999])
    expected = np.array(linear().fit(walk).predict_interval(8))[:, 3:]
    np.testing.assert_allclose(coded.predict_interval(5), expected, rtol=0.01)


@pytest.mark.parametrize("settings", [{}, {"strategy": "direct", "horizon": 2}])
def test_a_network_forecasts_across_a_wild_newest_value(settings):
    with pytest.warns(DataWarning):
        forecaster = eb.Forecaster(2, "bp", **settings).fit(spoilt(SERIES[:200], [199]))
    np.testing.assert_allclose(forecaster.predict(2), SIGNAL[200:202], atol=0.5)


@pytest.mark.parametrize("position", [100, 223, 230])
def test_a_wild_exogenous_cell_is_named_in_the_past_and_in_the_future(position):
    heat = pd.DataFrame({"heat": 15 + 5 * np.sin(TIME / 5) + 0.05 * NOISE[::-1]}, DAYS)
    series, given = 3 * heat.heat + 0.1 * NOISE, spoilt(heat, [position])
    with pytest.warns(DataWarning, match=f"column 'heat': -999 at {DAYS[position].date()}"):
        forecast = linear().fit(series[:224], given[:224]).predict(16, given[224:])
    np.testing.assert_allclose(forecast, series[224:], atol=0.6)


def test_planned_exogenous_values_may_leave_their_range():
    known = np.column_stack([10 + 0.1 * NOISE[:20], np.arange(20) ** 1.5])
    planned = np.column_stack([np.full(200, 15), np.arange(20, 220) ** 1.5])
    forecaster = eb.Forecaster(1, "linear", season=None).fit(known.sum(axis=1), known)
    np.testing.assert_allclose(forecaster.predict(200, planned), planned.sum(axis=1))


REAL = {
    "level shift": lambda rng: rng.normal(size=240) + 500 * (TIME > 100),
    "shift in the last two": lambda rng: rng.normal(size=240) + 500 * (TIME > 237),
    "shift in the last one": lambda rng: rng.normal(100, size=240) + 40 * (TIME > 238),
    "seasonal spikes": lambda rng: rng.normal(10, size=240) + 500 * (TIME % 52 == 40),
    "two yearly peaks": lambda rng: rng.normal(100, size=240) + 200 * (TIME % 110 == 70),
    "promotions": lambda rng: rng.normal(50, size=240) + 80 * np.isin(TIME, [9, 70, 95, 201]),
    "intermittent": lambda rng: rng.geometric(0.3, 240) * (rng.random(240) < 0.1),
    "one sale": lambda rng: 40.0 * (rng.integers(240) == TIME),
    "returns": lambda rng: rng.standard_t(2.5, 240),
    "claims": lambda rng: rng.lognormal(0, 1.5, 240),
    "growth": lambda rng: np.exp(0.05 * TIME + 0.1 * rng.normal(size=240)),
    "doubling": lambda rng: rng.uniform(1, 2) * 2.0 ** TIME[:30],
}


@pytest.mark.parametrize("kind", REAL)
def test_real_behaviour_is_kept(kind):
    assert not any(flagged(REAL[kind](np.random.default_rng(seed))) for seed in range(20))


@pytest.mark.parametrize("kind", ["seasonal spikes", "intermittent", "returns", "promotions"])
def test_an_error_is_found_among_real_extremes(kind):
    values = REAL[kind](np.random.default_rng(0)).astype(float)
    assert flagged(spoilt(values, [130], -9876.5)) == [130]


def test_a_lone_code_is_found_in_a_series_that_swings_by_more():
    assert flagged(spoilt(5000 + 1000 * NOISE, [239])) == [239]


def test_a_spike_that_an_exogenous_column_explains_is_kept():
    event = 1.0 * (TIME == 100)
    assert flagged(SERIES + 300 * event) == [100]
    assert flagged(SERIES + 300 * event, event) == []
    assert flagged(spoilt(NOISE, [100]), spoilt(NOISE[::-1], [100])) == [100]


@pytest.mark.parametrize("positions", [[50], [200], [180, 181, 182, 210, 239]])
def test_wild_values_do_not_swamp_a_backtest(positions):
    clean = linear().backtest(SERIES, 3)
    with pytest.warns(DataWarning):
        result = linear().backtest(spoilt(SERIES, positions), 3)
    assert list(result.origins) == list(clean.origins)
    np.testing.assert_allclose(result.summary().rmse, clean.summary().rmse, rtol=0.2)


def test_a_backtest_cleans_the_past_of_an_origin_without_its_future():
    lone = spoilt(SERIES.to_numpy(), [180], 300.0)
    shifted = np.where(TIME > 180, 300 + NOISE, lone)
    with pytest.warns(DataWarning):
        one = linear().backtest(lone, 3)
    other = linear().backtest(shifted, 3)
    for name, forecasts in one.forecasts.items():
        early = one.origins <= 181
        np.testing.assert_array_equal(forecasts[early], other.forecasts[name][early])
    assert other.forecasts["last value"][other.origins == 182, 0] == shifted[181]


class Complaining(eb.EvoBoostRegressor):
    def fit(self, X, y):
        warn_about_data("row 3 is odd")
        return super().fit(X, y)

    def predict(self, X):
        warn_about_data("row 3 is odd")
        return super().predict(X)


def test_the_inner_regressors_warnings_are_not_shown(recwarn):
    eb.Forecaster(2, Complaining("bp"), strategy="direct", horizon=1).fit(SERIES[:200]).predict(1)
    assert [warning for warning in recwarn if warning.category is DataWarning] == []
