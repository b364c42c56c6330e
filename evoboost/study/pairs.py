"""The pairs that a comparison tests, and the verdict on each."""

import itertools
from collections.abc import Collection

import pandas as pd
from numpy.typing import ArrayLike

from evoboost.core.checks import check_choice


def pairs_to_test(noun: str, names: Collection[str], against: str | None) -> list[tuple[str, str]]:
    """Every pair of `names`, or each of the others with `against`, which is one of the `noun`s."""
    if against is None:
        return list(itertools.combinations(names, 2))
    check_choice(noun, against, names)
    return [(name, against) for name in names if name != against]


def with_verdicts(
    tests: pd.DataFrame, noun: str, first_wins: ArrayLike, level: float
) -> pd.DataFrame:
    """Add `significant` and `better` to tests whose pairs are the columns `noun` and `against`."""
    significant = tests["p_value"] <= level
    winner = tests[noun].where(first_wins, tests["against"])
    return tests.assign(significant=significant, better=winner.where(significant, ""))
