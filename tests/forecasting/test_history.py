import numpy as np
import pandas as pd
import polars as pl
import pytest

from evoboost.forecasting.reading import read_history

VALUES = np.arange(40.0)
DAYS = pd.date_range("2024-01-01", periods=40)
KEPT = np.delete(np.arange(40), [3, 17, 18])


@pytest.mark.parametrize(
    "series",
    [
        list(range(40)),
        VALUES[:, None],
        pd.Series(VALUES, dtype="Int64"),
        pd.DataFrame({"a": VALUES}),
        pl.Series(VALUES),
        pd.Series(VALUES, DAYS.date)[::-1],
        pd.Series(VALUES, pd.period_range("2000Q1", periods=40, freq="Q"))[::-1],
        pd.Series(VALUES, pd.to_timedelta(VALUES, "min")),
    ],
)
def test_every_form_of_a_series_reads_the_same(series):
    np.testing.assert_array_equal(read_history(series).values, VALUES)


@pytest.mark.parametrize("freq", ["5min", "D", "B", "W-WED", "4W", "MS", "ME", "BME", "QE", "YS"])
def test_shuffled_dates_with_gaps_find_their_places_and_continue(freq):
    dates = pd.date_range("1990-03-01", periods=45, freq=freq)
    history = read_history(pd.Series(KEPT, dates[KEPT]).sample(frac=1, random_state=0))
    np.testing.assert_array_equal(history.values, np.where(np.isin(VALUES, KEPT), VALUES, np.nan))
    assert list(history.timeline.index(45)) == list(dates)


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2020-01-15", periods=45, freq=pd.DateOffset(months=1)),
        pd.date_range("2024-03-01", periods=45, freq="D", tz="Europe/Berlin"),
        pd.date_range("2024-03-30", periods=45, freq="h", tz="Europe/Berlin"),
    ],
)
def test_mid_months_and_clock_changes_continue(dates):
    assert list(read_history(pd.Series(KEPT, dates[KEPT])).timeline.index(45)) == list(dates)


@pytest.mark.parametrize("known", [slice(0, 5), slice(0, 30), slice(5, 30), slice(4, 7)])
@pytest.mark.parametrize(
    ("zone", "changed", "freq"),
    [
        ("America/Santiago", "2023-09-03", "D"),  # skips midnight
        ("America/Santiago", "2023-09-03", "W-SUN"),
        ("America/Asuncion", "2023-10-01", "MS"),
        ("America/Havana", "2023-11-05", "D"),  # repeats midnight
        ("Europe/Berlin", "2024-03-31 02:30", "D"),
    ],
)
def test_dates_continue_through_a_time_that_the_clock_skips_or_repeats(zone, changed, freq, known):
    start = pd.date_range(end=changed, periods=6, freq=freq)[0]
    local = pd.date_range(start, periods=40, freq=freq)
    dates = local.tz_localize(zone, ambiguous=np.ones(40, bool), nonexistent="shift_forward")
    history = read_history(pd.Series(VALUES, dates)[known])
    np.testing.assert_array_equal(history.values, VALUES[known])
    assert list(history.timeline.index(40 - known.start)) == list(dates[known.start :])


def test_years_continue():
    history = read_history(pd.Series(VALUES, np.arange(1900, 2100, 5)))
    assert history.timeline.index(41)[-1] == 2100


def test_none_and_masked_values_are_missing():
    for series in ([*VALUES, None], np.ma.masked_equal([*VALUES, -999], -999)):
        np.testing.assert_array_equal(read_history(series).values, [*VALUES, np.nan])


def test_exogenous_rows_follow_dates_or_else_the_rows_of_the_series():
    series = pd.Series(VALUES, DAYS)
    for exogenous in (series.sample(frac=1, random_state=0), VALUES[::-1]):
        np.testing.assert_array_equal(read_history(series[::-1], exogenous).exogenous[:, 0], VALUES)


def test_no_training_window_reaches_into_a_gap():
    history = read_history(np.where(VALUES == 20, np.nan, VALUES))
    assert set(range(3, 40)) - set(history.training_origins(3, lags=3)) == {20, 21, 22, 23}


@pytest.mark.parametrize(
    ("series", "exogenous", "message"),
    [
        (VALUES[:2], None, "2 values"),
        (VALUES.reshape(20, 2), None, "one column"),
        ([*VALUES, "many"], None, "must hold numbers"),
        ([*VALUES, np.inf], None, "infinite at 40"),
        (pd.Series(DAYS), None, "dates belong in the index"),
        (pd.Series(VALUES, DAYS.astype(str)), None, "pd.to_datetime"),
        (pd.Series(VALUES, 2000 - VALUES), None, "does not rise in even steps"),
        (pd.Series(KEPT, 1900 + KEPT), None, "does not rise in even steps"),
        (pd.Series(VALUES, DAYS[:20].repeat(2)), None, "2024-01-01 .* more than once"),
        (pd.Series(VALUES, DAYS.where(VALUES != 4)), None, "date of row 4 is missing"),
        (pd.Series(VALUES, DAYS + pd.to_timedelta(VALUES**2, "s")), None, "not evenly spaced"),
        (VALUES, VALUES[1:], "40 rows but exogenous has 39"),
        (VALUES, VALUES * np.nan, "has no value"),
        (pd.Series(VALUES, VALUES + 1), pd.Series(VALUES, VALUES + 2), "different indexes"),
    ],
)
def test_what_could_be_misread_is_refused(series, exogenous, message):
    with pytest.raises(ValueError, match=message):
        read_history(series, exogenous)
