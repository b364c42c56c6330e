"""The evenly spaced times that the index of a series lies on."""

import dataclasses
import functools
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from pandas.tseries.offsets import BaseOffset, Day, Tick

MIN_FILLED = 0.05  # the least share of a calendar's dates that must be present
MIN_SHARE_OF_DATES = 0.9  # with fewer present, a calendar is not guessed from the values
# Values in every other row fill half of the rows, and a little more in a short table.
MAX_SHARE_OF_FINER_GRID = 0.6
MAX_DAYS_OFF = 6  # how far a monthly reading may lie from its usual day
MONTHS_ON_DAY = re.compile(r"(\d+) months on day (\d+)")
AS_ROWS = "If each row is simply the next step, oldest first, pass series.to_numpy()."


@dataclasses.dataclass(frozen=True)
class Numbering:
    """Times that are numbers, such as years or row positions."""

    start: float = 0
    step: float = 1

    def index(self, count: int) -> pd.Index:
        """The first `count` times."""
        return pd.Index(self.start + self.step * np.arange(count))


@dataclasses.dataclass(frozen=True)
class Calendar:
    """Dates at a pandas frequency, at one like "3 months on day 30", or so many months apart.

    Days and longer steps keep their time on the local clock of the `zone`.
    """

    start: str
    frequency: str | int
    zone: str | None

    def index(self, count: int) -> pd.Index:
        """The first `count` times."""
        return _dates(self, count).copy()


@functools.lru_cache(256)  # pandas steps through months in Python, and many series share dates
def _dates(calendar: Calendar, count: int) -> pd.DatetimeIndex:
    start, offset, zone = pd.Timestamp(calendar.start), _offset(calendar.frequency), calendar.zone
    start = start.tz_convert(zone) if zone and start.tz else start
    if zone is None or _is_duration(offset):
        return pd.date_range(start, periods=count, freq=offset)
    # A time that the clock skips moves to just after the change. A repeated one is its first pass.
    local = pd.date_range(start.tz_localize(None), periods=count, freq=offset)
    return local.tz_localize(zone, ambiguous=np.ones(count, bool), nonexistent="shift_forward")


Timeline = Numbering | Calendar


def place(index: pd.Index) -> tuple[Timeline, np.ndarray]:
    """The timeline of an index, and the position of each row on it."""
    dates = as_dates(index)
    if dates is not None:
        return _place_dates(dates)
    if isinstance(index, pd.TimedeltaIndex):
        index = index.total_seconds()
    if not pd.api.types.is_numeric_dtype(index):
        raise ValueError(
            f"The index holds {index[0]!r}, which is neither a date nor a number. "
            f"Parse it with pd.to_datetime. {AS_ROWS}"
        )
    # Uneven numbers could be times with gaps, or row labels left over from sorting or filtering.
    # The two cannot be told apart, so both are refused.
    spacing = np.diff(index.to_numpy(float))
    if not (np.all(spacing > 0) and np.allclose(spacing, spacing[0], rtol=1e-4, atol=0)):
        raise ValueError(
            "The index does not rise in even steps. If it is the time, use series.sort_index() "
            f"and mark absent times with series.reindex(...). {AS_ROWS}"
        )
    start, second = index[:2].tolist()
    return Numbering(start, second - start), np.arange(len(index))


def place_after(timeline: Timeline, end: int, index: pd.Index) -> np.ndarray:
    """How many steps after the first `end` times each time of an index lies."""
    dates, known = as_dates(index), timeline.index(end + 1)
    times = index if dates is None else dates
    if isinstance(times, pd.TimedeltaIndex):
        times = times.total_seconds()
    if (dates is None) == isinstance(timeline, Calendar):
        raise ValueError("Give the new values an index like that of the series, or as a list.")
    refuse_repeats(times)
    if times.min() <= known[-2]:
        raise ValueError(f"{times.min()} is not new: the series already runs to {known[-2]}.")
    steps = (times.max() - known[-2]) / np.diff(known[-6:]).min()
    if steps * MIN_FILLED > len(times) + end:
        raise ValueError(f"{times.max()} is too long after the series, which ends at {known[-2]}.")
    following = timeline.index(end + 2 * int(steps) + 2)[end:]
    if isinstance(timeline, Calendar):
        is_monthly = MONTHS_ON_DAY.fullmatch(str(timeline.frequency))
        slack = pd.Timedelta(days=MAX_DAYS_OFF if is_monthly else 0)
    else:
        slack = 1e-4 * timeline.step
    positions = following.get_indexer(times, "nearest", tolerance=slack)
    if positions.min() < 0:
        raise ValueError(f"{times[positions.argmin()]} does not fit the spacing of the series.")
    return positions


def at_pace_of_values(times: pd.Index, is_known: np.ndarray) -> np.ndarray:
    """Which of some sorted times to keep, if the values come at a slower, even pace than they."""
    known, every = np.flatnonzero(is_known), np.ones(len(times), bool)
    if len(known) < 3 or len(known) > MAX_SHARE_OF_FINER_GRID * (known[-1] - known[0] + 1):
        return every
    try:
        timeline, positions = place(times[known])
    except ValueError:
        return every
    slots = positions.max() + 1
    kept = times.isin(timeline.index(slots + len(times) - known[-1]))
    return kept if len(known) >= MIN_SHARE_OF_DATES * slots and kept[known].all() else every


def refuse_repeats(times: pd.Index, advice: str = "") -> None:
    """Raise an error that names the first time which two rows share."""
    if times.has_duplicates:
        raise ValueError(f"The time {times[times.duplicated()][0]} appears more than once.{advice}")


def as_dates(index: pd.Index) -> pd.DatetimeIndex | None:
    """An index of dates or periods as timestamps; None for any other."""
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    is_dated = index.inferred_type in ("datetime64", "datetime", "date")
    return pd.DatetimeIndex(index) if is_dated else None


def _place_dates(dates: pd.DatetimeIndex) -> tuple[Calendar, np.ndarray]:
    if dates.hasnans:
        raise ValueError(f"The date of row {np.argmax(dates.isna())} is missing.")
    refuse_repeats(dates)
    zone = getattr(dates.tz, "key", None) or getattr(dates.tz, "zone", None)
    local = _on_local_clock(dates) if zone else dates
    for frequency in _frequencies(dates.sort_values().freqstr, local):
        offset = _offset(frequency)
        times = dates if _is_duration(offset) else local
        positions = pd.date_range(times.min(), times.max(), freq=offset).get_indexer(times)
        if positions.min() >= 0 and times.is_unique:
            return Calendar(str(times.min()), frequency, zone), positions
    if monthly := _place_by_month(local, zone):
        return monthly
    raise ValueError(
        f"The dates are not evenly spaced, even allowing for gaps. Use series.resample. {AS_ROWS}"
    )


def _on_local_clock(dates: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Without the zone. A day's only date gets back its usual time, if the clock skipped that."""
    local = dates.tz_localize(None).to_series()
    days = local.dt.normalize()
    usual = days + (local - days).mode().iloc[0]
    zoned = usual.dt.tz_localize(dates.tz, ambiguous=np.ones(len(dates), bool), nonexistent="NaT")
    return pd.DatetimeIndex(local.mask(zoned.isna() & ~days.duplicated(keep=False), usual))


def _place_by_month(
    dates: pd.DatetimeIndex, zone: str | None
) -> tuple[Calendar, np.ndarray] | None:
    """One reading a month, or every few months, on or near the same day of the month."""
    local = dates.tz_localize(None).to_series()
    months = np.asarray(12 * local.dt.year + local.dt.month, int)
    days, steps = local.dt.day, np.diff(np.sort(months))
    day = int(days.mode().max())
    step = int(np.gcd.reduce(steps))
    if steps.min() == 0 or np.median(steps) > step or (days - day).abs().max() > MAX_DAYS_OFF:
        return None
    start = dates.to_series().min().normalize() + pd.DateOffset(day=day)
    calendar = Calendar(str(start), f"{step} months on day {day}", zone)
    return calendar, (months - months.min()) // step


def _frequencies(stated: str | None, dates: pd.DatetimeIndex) -> Iterator[str]:
    """The spacings that dates may have: the one that their index states, then the coarsest."""
    if stated and not stated.startswith("<"):  # a DateOffset has no short name
        yield stated
    local = dates.tz_localize(None).sort_values().to_series()  # there, every day has 24 hours
    spacing = pd.TimedeltaIndex(local.diff().dropna())
    usual = spacing.to_series().mode().iloc[0]
    if spacing.mean() * MIN_FILLED > usual:
        return
    if usual.days >= 28:
        months = round(usual.days / 30.44)
        yield from (f"{months}{anchor}" for anchor in ("MS", "ME", "BMS", "BME"))
        yield f"{months} months on day {local.dt.day.max()}"
    if usual.days == 1 and local.dt.day_of_week.max() < 5:
        yield "B"
    if usual.days:
        yield f"{usual.days}D"
    yield to_offset(usual).freqstr


def _offset(frequency: str | int) -> BaseOffset:
    if not isinstance(frequency, str):
        return pd.DateOffset(months=frequency)
    # Without its day, a step from 30 January to 28 February would stay on the 28th ever after.
    if found := MONTHS_ON_DAY.fullmatch(frequency):
        return pd.DateOffset(months=int(found[1]), day=int(found[2]))
    return to_offset(frequency)


def _is_duration(offset: BaseOffset) -> bool:
    """Whether a step is hours or less, which count elapsed time across a clock change."""
    return isinstance(offset, Tick) and not isinstance(offset, Day)
