import copy

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import evoboost as eb
from evoboost.forecasting.profiles import seasonal_profile
from evoboost.forecasting.smoothing_scans import Rates, States, follow


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def dated(values, spacing, start="2020-01-06", **options):
    return pd.Series(values, pd.date_range(start, periods=len(values), freq=spacing, **options))


def test_the_scan_is_simple_exponential_smoothing():
    values, zero = noise(300).cumsum(), np.zeros(1)
    rates = Rates(zero + 0.3, zero, zero, zero, zero + 1, zero, zero)
    path = follow(
        values[:, None], 99, (1, 1), States(values[:1], zero, zero, np.zeros((2, 1))), rates
    )
    np.testing.assert_allclose(path[:, 0, 0], pd.Series(values).ewm(alpha=0.3, adjust=False).mean())


@pytest.mark.parametrize("count", [24, 31, 60])
def test_a_profile_is_recovered_from_a_trend_and_dropped_from_noise(count):
    shape = noise(12) - noise(12).mean()
    line = 0.7 * np.arange(count) + np.resize(shape, count)
    np.testing.assert_allclose(seasonal_profile(line[None], 12)[0], shape, atol=1e-9)
    assert (
        seasonal_profile(noise((200, count)), 12).std() < (count // 12) ** -0.5 / 3
    )  # of the means' own


@pytest.mark.parametrize("method", ["auto", "linear"])
@pytest.mark.parametrize("count", [3, 4, 5, 6, 8, 11, 19])
def test_a_handful_of_values_is_forecast(count, method):
    series = 100 + 5 * np.arange(count) + noise(count)
    forecaster = eb.Forecaster(method=method).fit(series)
    (lower, upper), forecast = forecaster.predict_interval(3), forecaster.predict(3)
    assert np.all((series[-1] - 1 < forecast) & (forecast < series[-1] + 25))
    assert np.all((lower < forecast) & (forecast < upper))


def test_a_settlement_curve_levels_off():
    short = dated(50 * (1 - np.exp(-np.arange(1, 13) / 4)), "MS")
    assert 47 < eb.Forecaster().fit(short).predict(24)[-1] < 55
    curve = 80 * (1 - np.exp(-np.arange(1, 21) / 5))
    np.testing.assert_allclose(
        eb.Forecaster().fit(curve[:14] + 0.1 * noise(14)).predict(6), curve[14:], rtol=0.06
    )


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_a_late_spurt_is_not_taken_for_exponential_growth(method):
    for seed in range(5):
        series = 1000 * np.exp(np.cumsum(np.r_[[0.03] * 20, [0.25] * 4] + 0.04 * noise(24, seed)))
        assert (
            eb.Forecaster(method=method).fit(dated(series, "YS")).predict(6)[-1] < 2.5 * series[-1]
        )


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_the_sign_of_a_series_is_kept_until_it_changes(method):
    falling = 62 - 2 * np.arange(30) + 0.5 * noise(30)
    for sign in (1, -1):
        forecaster = eb.Forecaster(method=method).fit(sign * falling)
        assert (
            np.min(sign * np.array([forecaster.predict(20), *forecaster.predict_interval(20)])) == 0
        )
    assert forecaster.update([1, 3, 5]).predict(20)[-1] > 0


def test_dates_give_the_season_and_no_other_period_is_found():
    series = 50 + 5 * np.resize(noise(17), 70) + noise(70, 1)
    assert eb.Forecaster().fit(series).season_ == 17
    assert set(eb.Forecaster().fit(dated(series, "QS")).seasons_) <= {4}
    assert eb.Forecaster().fit(dated(50 + 5 * np.resize(noise(4), 12), "QS")).season_ == 4


def test_a_season_that_grows_with_the_level_keeps_growing():
    time = np.arange(144)
    truth = (100 + 3 * time) * (1 + 0.25 * np.sin(np.pi * time / 6))
    forecaster = eb.Forecaster().fit(dated(truth * (1 + 0.01 * noise(144)), "MS")[:120])
    assert np.abs(forecaster.predict(24) / truth[120:] - 1).mean() < 0.03
    lower, upper = forecaster.predict_interval(24)
    assert np.all(upper - forecaster.predict(24) > forecaster.predict(24) - lower)


def office(times):
    return 20 + 80.0 * ((times.hour >= 8) & (times.hour < 18) & (times.day_of_week < 5))


@pytest.mark.parametrize("end", ["2024-03-29", "2024-04-03", "2024-10-25", "2024-10-27 01:00"])
def test_an_office_keeps_its_hours_and_weekends_across_a_clock_change(end):
    start = pd.Timestamp(end, tz="UTC") - pd.Timedelta(weeks=4)
    times = pd.date_range(start.tz_convert("Europe/Berlin"), periods=5 * 168, freq="h")
    series = pd.Series(office(times) + noise(len(times)), times)
    forecaster = eb.Forecaster().fit(series[:-168])
    assert set(forecaster.seasons_) == {24, 168}
    assert forecaster.future_index(168).equals(times[-168:])
    np.testing.assert_allclose(forecaster.predict(168), office(times[-168:]), atol=5)


def test_days_are_forecast_and_updated_in_a_zone_that_skips_midnight():
    days = pd.date_range("2023-07-20", periods=60)
    days = days.tz_localize("America/Santiago", nonexistent="shift_forward")
    series = pd.Series(np.where(days.day_of_week < 5, 100, 20) + 0.1 * noise(60), days)
    forecaster = eb.Forecaster().fit(series[:40])
    assert list(forecaster.future_index(20)) == list(days[40:])
    np.testing.assert_allclose(forecaster.update(series[40:50]).predict(10), series[50:], atol=1)


def test_update_forecasts_as_a_backtest_does_without_refitting():
    series = dated(100 + noise(70).cumsum() + np.resize([9, 0, -3, -6], 70), "QS")
    expected = eb.Forecaster().backtest(series, 4, start=60, folds=1).forecasts["forecaster"]
    forecaster = eb.Forecaster().fit(series[:60]).update(series[60:63]).update(series.iloc[63])
    np.testing.assert_allclose(forecaster.predict(4), expected[4])
    assert forecaster.update(series[66:68]).future_index(1)[0] == series.index[68]
    for later, message in [(series[67:], "not new"), (series[68:].shift(9, "D"), "spacing")]:
        with pytest.raises(ValueError, match=message):
            forecaster.update(later)
    with pytest.warns(eb.DataWarning, match="-999"):
        assert abs(forecaster.update([-999]).predict(1)[0] - series.iloc[69]) < 5


def test_categories_and_gaps_in_exogenous_columns():
    shift = np.random.default_rng(0).choice(["day", "night", "off"], 70)
    known = pd.DataFrame({"shift": shift, "heat": np.arange(70) / 10})
    series = 50 + known["shift"].map({"day": 0, "night": 9, "off": -7}) + 0.1 * noise(70)
    known.loc[[5, 30], "shift"], known.loc[[9, 65], "heat"] = None, np.nan
    forecaster = eb.Forecaster().fit(series[:60], known[:60])
    with pytest.warns(eb.DataWarning, match="'heat' is missing at 65"):
        np.testing.assert_allclose(forecaster.predict(10, known[60:]), series[60:], atol=0.6)


def test_a_column_known_only_up_to_now_helps_one_step_and_never_leaks():
    volume = pd.DataFrame({"volume": noise(200, 1)})
    series = 50 + 3 * volume.volume.shift(1, fill_value=0) + 0.1 * noise(200)
    forecaster = eb.Forecaster(past_only=["volume"]).fit(series[:150], volume[:150])
    np.testing.assert_allclose(forecaster.predict(3), [series[150], 50, 50], atol=0.7)
    errors = forecaster.backtest(series, 2, exogenous=volume, folds=1).by_step()["forecaster"]
    assert errors[1] < 0.2 and errors[2] > 2.3


def test_a_holiday_is_expected():
    series = dated(100 + noise(720), "D", "2023-01-11")
    days = ["01-01", "05-01", "10-03", "12-25", "12-26"]
    is_off = series.index.strftime("%m-%d").isin(days) | series.index.isin(
        pd.to_datetime(
            [
                "2023-04-07",
                "2023-04-10",
                "2023-05-18",
                "2023-05-29",
                "2024-03-29",
                "2024-04-01",
                "2024-05-09",
                "2024-05-20",
            ]
        )
    )
    forecaster = eb.Forecaster(holidays="DE").fit((series - 30 * is_off)[:480])
    np.testing.assert_allclose(forecaster.predict(30), 100 - 30 * is_off[480:510], atol=2)


@pytest.mark.parametrize("memory", [0, 0.7, 1])
@pytest.mark.parametrize("count", [15, 60])
def test_intervals_cover_far_ahead_of_a_short_series(memory, count):
    covered = []
    for seed in range(40):
        series = dated(100 + lfilter([1], [1, -memory], noise(count + 12, seed)), "YS", "1900")
        lower, upper = eb.Forecaster().fit(series[:count]).predict_interval(12)
        covered.append((lower <= series[count:]) & (series[count:] <= upper))
    assert 0.83 < np.mean(covered) < 0.99  # a few values of noise cannot rule out a trend


def test_a_random_walk_shows_no_skill_and_a_new_length_compiles_nothing(compilations):
    walk = noise(900).cumsum()
    assert abs(eb.Forecaster().backtest(walk, start=300).summary().skill["forecaster"]) < 0.015
    eb.Forecaster().fit(dated(walk[:90], "MS")).predict_interval(5)
    compilations.clear()
    for count, spacing in [(12, "YS"), (41, "QS"), (130, "MS"), (201, "D")]:
        eb.Forecaster().fit(dated(walk[:count], spacing)).predict_interval(count // 8)
    assert compilations == []


def test_values_on_every_other_date_set_the_pace():
    series = dated(np.where(np.arange(80) % 2, np.nan, np.arange(80)), "15min")
    with pytest.warns(eb.DataWarning, match="slower pace"):
        np.testing.assert_allclose(eb.Forecaster().fit(series).predict(2), [80, 82], atol=0.01)


def test_updates_of_a_copy_resist_errors_and_follow_a_new_level():
    forecaster = copy.deepcopy(eb.Forecaster().fit(dated(100 + noise(60).cumsum(), "MS")))
    level = forecaster.predict(1)
    with pytest.warns(eb.DataWarning, match="4321"):
        assert forecaster.update([4321, level[0]]).predict(1) == pytest.approx(level, abs=1)
    with pytest.warns(eb.DataWarning):
        for value in 250 + noise(8):
            forecaster.update([value])
    assert forecaster.predict(1) == pytest.approx(250, abs=8)
    assert len(forecaster.wild_times_) == 1


def test_a_model_of_logarithms_follows_a_series_to_zero():
    forecaster = eb.Forecaster().fit(dated(5 + 0.3 * noise(60).cumsum(), "MS"))
    assert forecaster.update([4, 3, 2, 1, *[0] * 12]).predict(1) < 0.2


def test_intervals_keep_up_with_exponential_growth():
    covered = []
    for seed in range(12):
        series = dated(100 * 1.02 ** np.arange(156) * np.exp(0.05 * noise(156, seed)), "MS")
        lower, upper = eb.Forecaster().fit(series[:120]).predict_interval(36)
        covered.append(((lower <= series[120:]) & (series[120:] <= upper))[-12:])
    assert np.mean(covered) > 0.8


def test_a_code_in_a_column_known_only_up_to_now_leaves_no_trace():
    volume = pd.Series(noise(100, 1), name="volume")
    series = 100 + 3 * volume.shift(1, fill_value=0) + 0.1 * noise(100)
    with pytest.warns(eb.DataWarning):
        forecaster = eb.Forecaster(past_only="volume").fit(
            series, volume.mask(volume.index == 40, -9999)
        )
    assert forecaster.predict(3)[2] == pytest.approx(100, abs=1)


@pytest.mark.parametrize("slope", [0, 2])
def test_an_exact_series_gets_intervals_once_it_varies(slope):
    series = 50 + slope * np.arange(90) + noise(90) * (np.arange(90) >= 40)
    forecaster, covered = eb.Forecaster().fit(series[:40]).update(series[40:50]), []
    for value in series[50:]:
        lower, upper = forecaster.predict_interval(1)
        covered.append(lower < value < upper)
        forecaster.update([value])
    assert np.mean(covered) > 0.75
