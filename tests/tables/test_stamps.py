import pandas as pd
import pytest

import evoboost as eb
from evoboost.tables.stamps import find_time_column, ordered_times


@pytest.fixture
def times_of(table_of):
    def read(name, cells):
        table = table_of(f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells))
        found = find_time_column(table, "y")
        return found and ordered_times(table, found, table.cells.index)[0]

    return read


@pytest.mark.parametrize(
    ("name", "cells", "rows"),
    [
        ("when", ["2021/10/2", "2021/9/30", "2021/9/29"], [4, 3, 2]),
        ("when", ["13.01.2024", "02.02.2024", "14.01.2024"], [2, 4, 3]),
        ("Year", ["2002", "2001", "2000"], [4, 3, 2]),
        ("when", ["1 Oct 2024", "30 Sept 2024", "29 Sept 2024"], [4, 3, 2]),
        ("année", ["2002", "2001", "2000"], [4, 3, 2]),
        ("trade_dt", ["20240103", "20240102", "20231229"], [4, 3, 2]),
        ("time (s)", ["10", "09", "08"], [4, 3, 2]),
        ("date", ["45308", "45307", "45306"], [4, 3, 2]),
        ("date,time", ["2024-01-02,0:00", "2024-01-01,23:00", "2024-01-01,9:00"], [4, 3, 2]),
    ],
)
def test_rows_come_oldest_first(times_of, name, cells, rows):
    assert list(times_of(name, cells).index) == rows


def test_other_numbers_do_not_order_the_rows(times_of):
    assert times_of("response time", ["3", "2", "1"]) is None
    assert times_of("visits", ["2010", "1987", "1950"]) is None


def test_unknown_spelling_under_any_name_is_not_taken_as_oldest_first(times_of):
    with pytest.raises(ValueError, match=r"row 2.*not a date in a known spelling"):
        times_of("KW", ["2024-W02", "2024-W01"])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["2024-01-01", "2024-01-02", "2024-01-02"], "row 4.*repeats an earlier row"),
        (["2024-01-01", "", "2024-01-03"], "row 3.*the date is missing"),
        (["3 Dez 2024", "2 Dez 2024"], "row 2.*not a date in a known spelling"),
        (["1", "3", "2"], "neither rise nor fall"),
    ],
)
def test_doubtful_order_is_refused(times_of, cells, message):
    with pytest.raises(ValueError, match=message):
        times_of("date", cells)


HOURS = pd.date_range("2024-05-13 01:00", periods=72, freq="h")


def hour_ending(time, pattern):
    """The stamp of an hour that ends at `time`, where midnight is hour 24 of the day before."""
    start = time - pd.Timedelta(hours=1)
    return start.strftime(pattern).format(start.hour + 1)


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("when", "%Y-%m-%d_%H:%M"),
        ("when", "%Y.%m.%d %H.%M"),
        ("when", "%Y-%m-%d-%H-%M-%S"),
        ("when", "%Y_%m_%d_%H_%M"),
        ("when", "%d/%m/%Y %Hh%M"),
        ("when", "%Y-%m-%d %H"),
        ("when", "%m/%d/%Y %I %p"),
        ("when", "%Y%m%d%H"),
        ("when", "%Y%m%d%H%M"),
        ("when", "%Y%m%d %H%M"),
        ("when", "%Y%m%dT%H%M%S"),
        ("when", "%Y%m%d:%H%M"),
        ("when", "%d/%b/%Y:%H:%M:%S"),
        ("when", "%Y年%m月%d日%H时%M分"),
        ("when", "%d.%m.%Y %H:%M - %d.%m.%Y %H:59"),
        ("date,site,time", "%Y-%m-%d,A,%H:%M"),
        ("time,date", "%H:%M,%Y-%m-%d"),
        ("date,hour", "%Y%m%d,%H"),
        ("date,time", "%Y-%m-%d,%H%M"),
        ("Datum,Uhrzeit", "%d.%m.%Y,%H.%M"),
        ("date,period", "%Y-%m-%d,%H:%M-%H:59"),
        ("year,month,day,hour", "%Y,%m,%d,%H"),
        ("Day,Month,Year,Hour,Minute", "%d,%b,%Y,%H,%M"),
        ("YEAR,DOY,HR", "%Y,%j,%H"),
        ("年,月,日,时", "%Y,%m,%d,%H"),
        ("when", "%Y-%m-%d {:02}:00"),
        ("when", "%m/%d/%Y {}:00"),
        ("when", "%Y%m%d{:02}"),
        ("date,time", "%Y-%m-%d,{}:00"),
        ("date,Hour Ending", "%Y-%m-%d,{}"),
        ("date,HE", "%Y-%m-%d,HE{:02}"),
        ("year,month,day,hour", "%Y,%m,%d,{}"),
        (None, "%Y,%m,%d,%H"),
    ],
)
def test_stamps_as_loggers_write_them(read, header, pattern):
    stamps = [hour_ending(t, pattern) if "{" in pattern else t.strftime(pattern) for t in HOURS]
    lines = [f"{stamp},{number % 7}" for number, stamp in enumerate(stamps)]
    table = read("\n".join([f"{header},y", *lines] if header else lines), date=True)
    assert list(table.index) == list(HOURS)
    assert list(table.iloc[:, -1]) == [number % 7 for number in range(72)]


def test_midnight_at_the_end_of_its_date(read):
    stamps = [hour_ending(time, "%Y-%m-%d {}:00").replace(" 24:", " 0:") for time in HOURS]
    assert list(read("\n".join(["when", *stamps]), date=True).index) == list(HOURS)


@pytest.mark.parametrize(
    ("header", "pattern", "frequency"),
    [("year,month", "%Y,%m", "MS"), ("year,month", "%Y,%B", "MS"), ("period", "%Y%m", "MS")],
)
def test_months_in_parts(times_of, header, pattern, frequency):
    months = pd.date_range("2021-11-01", periods=30, freq=frequency)
    assert list(times_of(header, months.strftime(pattern))) == list(months)


def test_parts_that_spell_no_date_are_refused(times_of):
    with pytest.raises(ValueError, match="row 3: year, month, day spell no date"):
        times_of("year,month,day", ["2023,2,28", "2023,2,29"])
    with pytest.raises(ValueError, match=r"row 3.*'25' is not an hour"):
        times_of("date,hour", ["2023-11-05,24", "2023-11-05,25"])


@pytest.mark.parametrize("pattern", ["%Y-%m-%dT%H:%M%z", "%d %b %Y %H:%M %Z"])
@pytest.mark.parametrize(
    ("zone", "start"), [("Europe/Paris", "2024-10-26"), ("America/Toronto", "2024-03-09")]
)
def test_offsets_that_change_keep_the_local_clock(times_of, zone, start, pattern):
    hours = pd.date_range(start, periods=72, freq="h", tz=zone)
    times = times_of("when", hours.strftime(pattern))
    assert list(times) == list(hours)
    assert list(times.dt.hour) == list(hours.hour)


def test_the_hour_that_local_clocks_repeat_is_left_out(read):
    hours = pd.date_range("2024-10-26", periods=72, freq="h", tz="Europe/Paris").tz_localize(None)
    with pytest.warns(eb.DataWarning, match="row 29, repeated as the clocks went back"):
        table = read("\n".join(["when", *hours.astype(str)]), date=True)
    assert list(table.index) == list(hours.unique())
