"""The tables of docs/speed.md, from the races that were kept."""

import pandas as pd
from scipy.stats import gmean

from evoboost.study.tables import to_markdown

DUEL = ["case", "peer", "speed-up", "seconds", "first call", "error", "peer's error"]


def tables(races: pd.DataFrame) -> str:
    """A section for each part."""
    return "\n".join(
        f"## {part}\n\n{(catalogue if part == 'catalogue' else duels)(own)}"
        for part, own in races.groupby("part", sort=False)
    )


def duels(races: pd.DataFrame) -> str:
    """A row for each race, and the geometric mean of each series."""
    means = races.groupby("series")["speed-up"].agg(gmean)
    notes = "".join(f"\nGeometric mean, {series}: {mean:.3g}.\n" for series, mean in means.items())
    return to_markdown(races[DUEL].dropna(axis=1, how="all")) + notes


def catalogue(races: pd.DataFrame) -> str:
    """A table for each figure, with a row for each method and a column for each input."""
    races = races.join(races["case"].str.extract(r"(?P<method>.*?), (?P<input>.*)"))
    peer, text = races.drop_duplicates("input"), []
    for figure in ("seconds", "first call", "error"):
        theirs = peer.assign(method=peer["peer"], **{figure: peer[f"peer's {figure}"]})
        table = pd.concat([races, theirs]).pivot_table(figure, "method", "input", sort=False)
        text.append(to_markdown(table.rename_axis(figure).reset_index()))
    return "\n".join(text)
