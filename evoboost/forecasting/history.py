"""A series and its exogenous columns on an even timeline."""

import dataclasses

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from evoboost.forecasting.covariates import Categories, PastOnly, Table
from evoboost.forecasting.timeline import Timeline

Values = Float[np.ndarray, " times"]
Origins = Int[np.ndarray, " origins"]
"""Forecasts are made from origins. Origin t knows `values[:t]` and forecasts from `values[t]`."""
Forecasts = Float[np.ndarray, "origins steps"]

MIN_VALUES = 3
RECENT = 20_000  # the season and the structure are chosen on at most this many of the newest values


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """A series, oldest first, with NaN where a value or a whole date is missing.

    Attributes:
        values: the series.
        exogenous: a row for each value.
        names: those of the exogenous columns.
        timeline: the times of the series, from its very first value.
        label: the name of the series.
        dropped: how many older values have been dropped, as they are before saving.
        categories: the labels of the user's columns that `exogenous` holds as indicators.
        holidays: the region whose holidays are the last exogenous column.
        past_only: the exogenous columns that are not known in advance.
    """

    values: Values
    exogenous: Table
    names: tuple[str, ...] | None
    timeline: Timeline
    label: str | None = None
    dropped: int = 0
    categories: Categories | None = None
    holidays: str | None = None
    past_only: PastOnly | None = None

    @property
    def end(self) -> int:
        """The number of times so far, the dropped ones included."""
        return self.dropped + len(self.values)

    @property
    def table(self) -> Table:
        """The series and then the exogenous columns."""
        return np.column_stack([self.values, self.exogenous])

    @property
    def final_gap(self) -> int:
        """How many of the newest values are missing."""
        return int(np.argmin(np.isnan(self.values[::-1])))

    @property
    def observed(self) -> Bool[np.ndarray, " times"]:
        """Where the value is known and, unless that leaves under half, its exogenous row too."""
        known = ~np.isnan(self.values)
        complete = known & ~np.isnan(self.exogenous).any(axis=1)
        return complete if 2 * complete.sum() >= known.sum() else known

    def times(self, steps: int = 0) -> pd.Index:
        """The time of each value, and then of `steps` more."""
        return self.timeline.index(self.end + steps)[self.dropped :]

    def until(self, end: int) -> "History":
        """What was known at origin `end`."""
        return dataclasses.replace(self, values=self.values[:end], exogenous=self.exogenous[:end])

    def without(self, cells: Bool[np.ndarray, "times columns"]) -> "History":
        """With those cells of `table` missing."""
        return self.with_table(np.where(cells, np.nan, self.table))

    def with_table(self, table: Table) -> "History":
        """With another series and exogenous columns from the same time on."""
        return dataclasses.replace(self, values=table[:, 0].copy(), exogenous=table[:, 1:].copy())

    def with_fading_refitted(self) -> "History":
        """With the means that the `past_only` columns fade toward taken from these rows alone."""
        if self.past_only is None:
            return self
        fading = PastOnly.fit(self.exogenous, self.past_only.columns.tolist())
        return dataclasses.replace(self, past_only=fading)

    def tail(self, count: int) -> "History":
        """Only what a forecast that reads `count` values needs."""
        start = max(len(self.values) - self.final_gap - count - bool(self.past_only), 0)
        start = min(start, len(self.values) - self.final_gap - 1)
        # A gap at the start is interpolated from the known cell before it, which must be kept.
        firsts = start - np.argmin(np.isnan(self.table[start::-1]), axis=0)
        kept, first = self.without(np.arange(len(self.values))[:, None] < firsts), int(firsts.min())
        values, exogenous = kept.values[first:].copy(), kept.exogenous[first:].copy()
        return dataclasses.replace(
            self, values=values, exogenous=exogenous, dropped=self.dropped + first
        )

    def followed_by(self, table: Table) -> "History":
        """With more rows of the series and its exogenous columns."""
        return self.with_table(np.vstack([self.table, table]))

    def origins(self, start: int) -> Origins:
        """The origins from `start` on that directly follow a known value."""
        origins = np.arange(max(start, 1), len(self.values))
        return origins[~np.isnan(self.values[origins - 1])]

    def training_origins(self, start: int, lags: int) -> Origins:
        """The origins from `start` on that have a known target.

        Those with a gap in their last `lags` values are left out, unless they are the majority.
        """
        origins = self.origins(start)
        origins = origins[self.observed[origins]]
        complete = origins[~np.isnan(windows(self.values, origins, lags)).any(axis=1)]
        return complete if 2 * len(complete) >= len(origins) else origins

    def ahead(self, origins: Origins, steps: int) -> Float[np.ndarray, "origins steps"]:
        """The values that followed each origin; NaN where unknown or past the end."""
        padded = np.append(self.values, np.full(steps, np.nan))
        return padded[origins[:, None] + np.arange(steps)]

    def exogenous_at(
        self, times: Int[np.ndarray, "*shape"], origins: Int[np.ndarray, "*#shape"] | None = None
    ) -> Float[np.ndarray, "*shape columns"]:
        """Exogenous rows, with gaps filled and the first and last repeated beyond the ends.

        Columns that are `past_only` are a step late, and forecast after `origins`.
        """
        table = np.array([filled(column) for column in self.exogenous.T])
        rows = table.reshape(-1, len(self.values)).T.take(times, axis=0, mode="clip")
        if fading := self.past_only:
            origins = times if origins is None else origins
            rows[..., fading.columns] = fading.before(self.exogenous, times, origins)
        return rows


def filled(values: Values) -> Values:
    """Gaps filled by linear interpolation.

    An origin directly follows a known value, so no gap before it is filled from after it.
    """
    known = np.flatnonzero(~np.isnan(values))
    if len(known) in (0, len(values)):
        return np.nan_to_num(values) if len(known) == 0 else values
    return np.interp(np.arange(len(values)), known, values[known])


def windows(values: Values, origins: Origins, length: int) -> Float[np.ndarray, "origins length"]:
    """The `length` values before each origin, newest first."""
    return values.take(origins[:, None] - 1 - np.arange(length), mode="clip")
