"""How exogenous columns become numbers: categories, holidays and columns known only up to now."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from evoboost.core.checks import warn_about_data
from evoboost.tables.describing import FEW_LABELS

Table = Float[np.ndarray, "times columns"]
Categories = dict[str, tuple[str, ...]]
"""For each column of labels, its commonest ones. The first has no indicator."""

HOLIDAY = "public holiday"


@dataclasses.dataclass(frozen=True, eq=False)
class PastOnly:
    """Columns that are known only up to the origin. After it they fade toward their means."""

    columns: Int[np.ndarray, " columns"]
    means: Float[np.ndarray, " columns"]
    persistence: Float[np.ndarray, " columns"]

    @staticmethod
    def fit(table: Table, columns: Sequence[int]) -> "PastOnly":
        """`persistence` is each column's correlation with its previous value."""
        frame = pd.DataFrame(table[:, columns])
        centred = (frame - frame.mean()).fillna(0).to_numpy()
        before, after = centred[:-1], centred[1:]
        slope = np.sum(before * after, axis=0) / np.maximum(np.sum(before**2, axis=0), 1e-300)
        return PastOnly(np.array(columns), frame.mean().to_numpy(), np.clip(slope, 0, 1))

    def before(
        self, table: Table, times: Int[np.ndarray, "*shape"], origins: Int[np.ndarray, "*#shape"]
    ) -> Float[np.ndarray, "*shape columns"]:
        """Their values one step before each time, as far as can be told at each origin."""
        latest = pd.DataFrame(table[:, self.columns] - self.means).ffill().fillna(0).to_numpy()
        known = np.minimum(times, origins)
        fading = self.persistence ** (times - known)[..., None]
        return self.means + fading * latest.take(known - 1, axis=0, mode="clip")


def find_categories(frame: pd.DataFrame) -> Categories:
    """The columns that hold labels, and not numbers written as text."""
    return {
        str(name): tuple(_as_text(cells.dropna()).value_counts().index[:FEW_LABELS])
        for name, cells in frame.items()
        if isinstance(cells.dtype, pd.CategoricalDtype)
        or (cells.dtype.kind == "O" and _is_mostly_words(cells.dropna()))
        if cells.notna().any()
    }


def with_indicators(frame: pd.DataFrame, categories: Categories) -> pd.DataFrame:
    """Each column of labels as indicators, named such as "shift is night". A gap stays one."""
    columns = []
    for name, cells in frame.items():
        if (labels := categories.get(str(name))) is None:
            columns.append(cells)
            continue
        text = _as_text(cells)
        if len(labels) < FEW_LABELS and len(new := text.loc[cells.notna() & ~text.isin(labels)]):
            warn_about_data(f"{name!r} was never {new.iloc[0]!r}; that is read as {labels[0]!r}.")
        indicators = {f"{name} is {label}": 1.0 * (text == label) for label in labels[1:]}
        columns += [own.where(cells.notna()).rename(key) for key, own in indicators.items()]
    return pd.concat(columns, axis=1) if columns else frame.iloc[:, :0]


def source_of(name: str, categories: Categories | None) -> str:
    """The user's column that a column or an indicator comes from."""
    sources = {
        f"{own} is {label}": own for own, labels in (categories or {}).items() for label in labels
    }
    return sources.get(name, name)


def _as_text(cells: pd.Series) -> pd.Series:
    """The label 1 is the same when a gap has turned it into 1.0."""
    return cells.astype(str).str.removesuffix(".0")


def _is_mostly_words(cells: pd.Series) -> bool:
    """A stray word among many different numbers is an error, and makes no column of labels."""
    distinct = cells.drop_duplicates()
    return bool(2 * np.sum(pd.isna(pd.to_numeric(distinct, errors="coerce"))) >= len(distinct))
