"""Dates and times of day as people write them. One spelling has to fit a whole column."""

import functools
import math
import re
import unicodedata

import pandas as pd

DAY = 86_400
# CST and IST are absent, since each stands for several zones.
ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2}
ZONE_HOURS |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "EST": -5, "EDT": -4}
ZONE_HOURS |= {"MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
OFFSET = re.compile(r"([-+])(\d\d?)(?::?(\d\d))?$")
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?"
ZONE = rf" ?(?:(?:UTC|GMT)?[-+]\d\d?(?::?\d\d)?|{'|'.join(ZONE_HOURS)})"
DAY_AND_TIME = re.compile(
    rf"(?P<day>.*?)(?:(?:[T _,-]+|(?<=\d{{4}}):|(?<=日))(?P<time>{CLOCK})(?P<zone>{ZONE})?)?",
    re.DOTALL,
)
# A time without colons after a whole date: 13.30, 13-30-00, 13h30, 13时30分, 1330, 13, 1 PM.
LOOSE_TIME = re.compile(
    r"^((?:\d{1,4}[-/._年](?:\d\d?|[A-Za-z]{3})[-/._月]\d{1,4}日?|\d{8})(?:[T _:-]+|(?<=日)))"
    r"(\d\d?)(?:[-._h时点]?(\d\d)(?:[-._m分]?(\d\d))?)?[hms时点分秒]?"
    rf"((?: ?[AaPp][Mm])?(?:{ZONE})?)$"
)
# The end of an interval such as "01.05.2024 13:00 - 01.05.2024 14:00", which goes by its start.
INTERVAL_END = re.compile(rf"(?<=:\d\d)(?: [-–~] .*{CLOCK}|~{CLOCK})$")
TIME = re.compile(
    r"(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?(?:Z|\+\d\d:\d\d)?"
)
ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?")
FIELD_BREAK = re.compile(r"[-/.,_ 年月日]+")
FIELDS = re.compile(r"(\d{1,4}|[^\W\d]{3,9})(-(\d{1,4}|[^\W\d]{3,9})){1,2}|\d{8}")
QUARTER = re.compile(r"^(?=.*(\d{4}))(?:\d{4}-?)?Q([1-4])(?:-\d{4})?$")
# Dropped before parsing: a weekday in front, the "st" of 1st and the "t" of Sept.
SURPLUS = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*-|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE
)
RUN_TOGETHER = re.compile(r"^(\d\d?)([A-Za-z]{3})(\d{4})$")
MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
LONGEST_DATE = 50
TWO_DIGIT_YEARS_SPAN = pd.Timedelta(days=80 * 365)
MONTH_AND_YEAR = "%b-%y"

# Spellings that can be mistaken for each other, under the --date-order that selects them.
ORDERS = {
    "dmy": ("%d-%m-%Y", "%d-%m-%y", "%d-%b-%y"),
    "mdy": ("%m-%d-%Y", "%m-%d-%y"),
    "ymd": ("%y-%m-%d",),
}
UNMISTAKABLE = (
    *("%Y-%m-%d", "%Y%m%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"),
    *("%Y-%m", "%m-%Y", "%b-%Y", "%B-%Y", "%Y-%b", MONTH_AND_YEAR),
)
SPELLINGS = (*UNMISTAKABLE, *(spelling for group in ORDERS.values() for spelling in group))


def readings(cells: pd.Series, order: str | None = None) -> dict[str, pd.Series]:
    """The spellings that read the most cells, each with its dates and NaT where it fails.

    An `order` rules out the spellings of the others. Times with a zone come back in UTC.
    """
    if len(cells) and all(map(ISO.fullmatch, cells)):  # the usual spelling, read much faster
        dates = pd.to_datetime(cells, format="ISO8601", errors="coerce")
        if not dates.hasnans:
            return {"%Y-%m-%d": dates}
    parts = pd.DataFrame(
        map(functools.cache(_split), cells), cells.index, ["day", "time", "zone"], dtype=object
    )
    if not any(parts["day"]):
        return {}
    spellings = (*UNMISTAKABLE, *ORDERS[order]) if order else SPELLINGS
    days = {s: pd.to_datetime(parts["day"], format=s, errors="coerce") for s in spellings}
    if not _steps_by_month(days[MONTH_AND_YEAR]):
        del days[MONTH_AND_YEAR]
    most = max(dates.count() for dates in days.values())
    return {s: _add_time(dates, parts) for s, dates in days.items() if dates.count() == most > 0}


def looks_like_date(cell: str) -> bool:
    """Whether a cell has the shape of a date or of a time of day."""
    day = _split(cell)[0]
    fields = [field for field in day.split("-") if not field.isdigit()]
    is_day = bool(day) and len(fields) < 2 and all(map(MONTH.match, fields))
    return is_day or bool(TIME.fullmatch(cell))


def zone_offsets(cells: pd.Series) -> pd.Series:
    """The seconds by which each cell's zone is ahead of UTC."""
    return pd.Series([_offset(_split(cell)[2]) for cell in cells], cells.index)


def order_of(spelling: str) -> str | None:
    """The `--date-order` of a spelling, if it could be mistaken for another."""
    return next((order for order, group in ORDERS.items() if spelling in group), None)


def lacks_century(spelling: str, dates: pd.Series) -> bool:
    """Whether two-digit years seem to cross from 68 to 69, which are read as 2068 and 1969."""
    return "%y" in spelling and dates.max() - dates.min() > TWO_DIGIT_YEARS_SPAN


def parse_times(cells: pd.Series) -> pd.Series:
    """Times such as 08:30 or 8:30:15 PM in seconds since midnight; NaN for any other cell."""
    return pd.Series(map(functools.cache(_parse_time), cells), cells.index, float, cells.name)


def _parse_time(cell: str) -> float:
    if not (found := TIME.fullmatch(cell)):
        return math.nan
    hours, minutes, seconds, half = found.groups()
    hours = int(hours) % 12 + 12 * (half in "Pp") if half else int(hours)
    return 3600 * hours + 60 * int(minutes) + float(seconds or 0)


def _split(cell: str) -> tuple[str, str, str]:
    """The day with its fields joined by hyphens, the time of day, and its zone."""
    text = unicodedata.normalize("NFKC", cell) if len(cell) <= LONGEST_DATE else ""
    found = DAY_AND_TIME.fullmatch(LOOSE_TIME.sub(_with_colons, INTERVAL_END.sub("", text)))
    assert found is not None
    day = FIELD_BREAK.sub("-", found["day"]).removesuffix("-")
    day = RUN_TOGETHER.sub(r"\1-\2-\3", SURPLUS.sub("", day))
    day = QUARTER.sub(lambda quarter: f"{quarter[1]}-{3 * int(quarter[2]) - 2}", day)
    return day if FIELDS.fullmatch(day) else "", found["time"] or "", found["zone"] or ""


def _with_colons(loose: re.Match[str]) -> str:
    day, hours, minutes, seconds, suffix = loose.groups()
    return f"{day}{hours}:{minutes or '00'}:{seconds or '00'}{suffix}"


def _steps_by_month(dates: pd.Series) -> bool:
    """Tell Excel's Jan-24, Feb-24 from Jan 24, Jan 25, which are days without a year."""
    months, years = dates.dropna().dt.month, dates.dropna().dt.year
    return (months.diff() != 0).sum() >= (years.diff() != 0).sum()


def _add_time(days: pd.Series, parts: pd.DataFrame) -> pd.Series:
    """Days plus their times of day. The hour that ends at 24:00 ends on the next day."""
    if not any(parts["time"]):
        return days
    seconds = parse_times(parts.loc[:, "time"]).mask(parts["time"] == "", 0)
    microseconds = (1e6 * seconds.where(seconds <= DAY)).round()
    dates = days + pd.to_timedelta(microseconds, unit="us")
    if not any(parts["zone"]):
        return dates
    offsets = pd.to_timedelta(parts.loc[:, "zone"].map(_offset), unit="s")
    return (dates - offsets).dt.tz_localize("UTC")


def _offset(zone: str) -> int:
    """The seconds by which a zone such as "+02:00" or "CEST" is ahead of UTC."""
    if found := OFFSET.search(zone):
        sign, hours, minutes = found.groups()
        return int(f"{sign}1") * (3600 * int(hours) + 60 * int(minutes or 0))
    return 3600 * ZONE_HOURS.get(zone.strip(), 0)
