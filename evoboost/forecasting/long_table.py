"""Many series in one long table, with a row for each series and time."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from evoboost.core.checks import warn_about_data
from evoboost.estimators.inputs import as_frame
from evoboost.forecasting.timeline import refuse_repeats
from evoboost.tables.phrases import first_few

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")
Rows = tuple[pd.Series, pd.DataFrame | None]
"""One series, and its exogenous rows."""

MOST_NAMED = 5


class Layout(NamedTuple):
    """The names of a long table's columns. Without an `id`, it holds one series."""

    id: str | None
    time: str
    target: str
    exogenous: tuple[str, ...] = ()

    @staticmethod
    def of(table: Any, id: str, time: str, target: str, exogenous: Any) -> "Layout | None":
        """The layout, or None for anything but a table of several columns."""
        names = list(getattr(table, "columns", ()))
        if len(names) < 2:
            return None
        for name, setting in (time, "time_column"), (target, "target_column"):
            if name not in names:
                raise ValueError(
                    f"The series must be one column of numbers, or a table with the column "
                    f"{name!r}; {setting} names another. It has {names}."
                )
        exogenous = [exogenous] if isinstance(exogenous, str) else exogenous
        if exogenous is not None and not (
            isinstance(exogenous, list | tuple) and all(name in names for name in exogenous)
        ):
            raise ValueError(f"With a table, exogenous lists some of its columns, {names}.")
        if {id, time, target} & {*(exogenous or ())}:
            raise ValueError("exogenous names the column of the ids, the times or the target.")
        return Layout(id if id in names else None, time, target, tuple(exogenous or ()))

    def split(self, table: Any) -> dict[Hashable, Rows]:
        """Each series by its id, in the order of their first rows."""
        frame = self._indexed(table, [self.target, *self.exogenous])
        values, columns = frame[self.target], frame.loc[:, list(self.exogenous)]
        return {
            name: (values.iloc[rows], columns.iloc[rows] if self.exogenous else None)
            for name, rows in self._rows(frame).items()
        }

    def split_future(self, table: Any) -> dict[Hashable, pd.DataFrame]:
        """Each series' future exogenous rows."""
        frame = self._indexed(table, [])
        return {name: frame.iloc[rows] for name, rows in self._rows(frame).items()}

    def join(
        self, parts: Mapping[Hashable, tuple[pd.Index, dict[str, np.ndarray]]]
    ) -> pd.DataFrame:
        """A long table from each series' times and columns."""
        times, columns = zip(*parts.values(), strict=True)
        ids, stamps = repeated_ids(parts, times)
        table = {self.time: stamps}
        table |= {name: np.concatenate([own[name] for own in columns]) for name in columns[0]}
        return pd.DataFrame(table if self.id is None else {self.id: ids} | table)

    def _indexed(self, table: Any, needed: list[str]) -> pd.DataFrame:
        if not hasattr(table, "columns"):
            raise ValueError(f"Give a table with the column {self.time!r}, as in fit.")
        frame = as_frame(table)
        for name in filter(None, [self.id, self.time, *needed]):
            if name not in frame:
                raise ValueError(f"The table lacks the column {name!r}.")
        if self.id and frame[self.id].hasnans:
            raise ValueError(f"The {self.id} of row {frame[self.id].isna().argmax()} is missing.")
        times = frame[self.time]
        if times.dtype.kind == "O" and isinstance(times.iloc[0], str):
            try:
                times = pd.to_datetime(times, format="ISO8601")
            except ValueError as error:
                raise ValueError(
                    f"{self.time!r} is text but not ISO dates. Read the file with read_table, or "
                    "parse the column with pd.to_datetime and its format."
                ) from error
        return frame.set_axis(pd.Index(times))

    def _rows(self, frame: pd.DataFrame) -> dict[Hashable, np.ndarray]:
        """The rows of each series, oldest first."""
        order = frame.index.argsort(kind="stable")
        if self.id is None:
            refuse_repeats(frame.index, " If the table holds many series, name their id_column.")
            return {self.target: order}
        codes, names = pd.factorize(frame[self.id])
        order = order[np.argsort(codes[order], kind="stable")]
        starts = np.cumsum(np.bincount(codes))[:-1]
        return dict(zip(names.tolist(), np.split(order, starts), strict=True))


def with_absent_numbers(series: pd.Series, exogenous: pd.DataFrame | None) -> Rows:
    """Where a table's times are whole numbers, such as years, an absent one is a missing value."""
    times = series.index
    if times.dtype.kind not in "iu" or len(times) < 2:
        return series, exogenous
    refuse_repeats(times)
    whole = pd.RangeIndex(times[0], times[-1] + 1, int(np.gcd.reduce(np.diff(times))))
    if len(whole) > 2 * len(times):
        raise ValueError("The times are numbers that do not rise in even steps.")
    return series.reindex(whole), None if exogenous is None else exogenous.reindex(whole)


def for_each(
    function: Callable[[Key], Result], names: Iterable[Key]
) -> tuple[dict[Key, Result], dict[Key, str]]:
    """Each series' result, and why the others have none."""
    results, reasons = {}, {}
    for name in names:
        try:
            results[name] = function(name)
        except (ValueError, FloatingPointError) as error:
            reasons[name] = str(error)
    return results, reasons


def report_failures(reasons: Mapping[Hashable, str], succeeded: int) -> None:
    """A warning that names the series left out, or an error if no other is left."""
    named = [f"{name!r}: {reason}" for name, reason in reasons.items()]
    listed = first_few(named, MOST_NAMED, " ")
    if reasons and not succeeded:
        raise ValueError(next(iter(reasons.values())) if len(reasons) == 1 else listed)
    if reasons:
        warn_about_data(f"Left out {len(reasons)} of the series. {listed}")


def repeated_ids(names: Iterable[Hashable], times: Sequence[pd.Index]) -> tuple[pd.Index, pd.Index]:
    """The id and the time of each row, given each series' times."""
    ids = pd.Index(list(names), tupleize_cols=False).repeat([*map(len, times)])
    return ids, times[0].append(list(times[1:]))
