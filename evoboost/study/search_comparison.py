"""The result of `compare_searches`: its runs, their summary and the rank tests."""

import dataclasses
import functools
import math

import numpy as np
import pandas as pd
from jaxtyping import Float

from evoboost.core.checks import check_choice
from evoboost.search.driver import Result
from evoboost.study.exports import Exports
from evoboost.study.pairs import pairs_to_test, with_verdicts
from evoboost.study.statistics import friedman, holm, places, rank_sum
from evoboost.study.tables import to_text

TEST_COLUMNS = ["problem", "search", "against", "chance_of_lower", "p_raw", "p_value"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class SearchComparison(Exports):
    """Several searches' runs on the same problems. A run that found nothing has the loss +inf.

    Attributes:
        records: by problem and then by search, a `Result` with a leading axis of seeds.
        level: the accepted chance of a false claim on one problem.

    Returns:
        What `compare_searches` returns. Printing it shows its `summary` and `ranks`.

    Example:
        >>> result = eb.compare_searches(["de", "gwo"], ["sphere"], seeds=5, evaluations=5000)
        >>> result.records["sphere"]["de"].best.shape
        (5, 10)
    """

    records: dict[str, dict[str, Result]]
    level: float

    @functools.cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each problem, search and seed: the last loss, and the evaluations spent."""
        return pd.DataFrame(
            {"problem": problem, "search": name, "seed": seed, "loss": float(loss)}
            | {"feasible": math.isfinite(loss), "evaluations": int(result.evaluations[seed])}
            for problem, row in self.records.items()
            for name, result in row.items()
            for seed, loss in enumerate(result.loss)
        )

    @property
    def friedman_p(self) -> float:
        """The p-value of Friedman's test that the searches rank alike; NaN with one problem."""
        return friedman(self._places)

    def summary(self) -> pd.DataFrame:
        """The table that papers print, indexed by problem and search.

        Returns:
            The last losses' `mean`, `std`, `best`, `median` and `worst`; the share of `feasible`
            runs; the search's `rank` on the problem, by its runs' mean rank among all runs; and the
            corrected p-value against the search of rank 1.

        Example:
            >>> result = eb.compare_searches(["de", "gwo"], ["sphere"], seeds=5, evaluations=5000)
            >>> result.summary()["rank"].tolist()
            [1.0, 2.0]
        """
        groups = self.runs.groupby(["problem", "search"], sort=False)
        columns = {"mean": "mean", "std": "std", "best": "min", "median": "median", "worst": "max"}
        table = pd.DataFrame(groups["loss"].agg(**columns))
        table["feasible"] = groups["feasible"].mean()
        table["rank"] = self._places.ravel()
        # Any search could have come out best, so the correction has to cover every pair.
        tests = self.tests().itertuples(index=False)
        p_values = {(problem, frozenset((a, b))): p for problem, a, b, _, _, p, *_ in tests}
        table["p_vs_best"] = [
            p_values.get((problem, frozenset((name, self._names[np.argmin(ranks)]))), math.nan)
            for problem, ranks in zip(self.records, self._places, strict=True)
            for name in self._names
        ]
        return table

    def tests(self, against: str | None = None) -> pd.DataFrame:
        """Wilcoxon's rank-sum tests between the searches, on each problem.

        Args:
            against: a search to test each other one against; by default every pair is tested.

        Returns:
            A row for each problem and pair. `chance_of_lower` is the chance that a run of `search`
            ends lower than one of `against`, with ties as halves. `p_value` is `p_raw` after Holm's
            correction within the problem, and `better` names the winner where it is at most the
            level.

        Example:
            >>> result = eb.compare_searches(["de", "gwo"], ["sphere"], seeds=5, evaluations=5000)
            >>> result.tests(against="de")["chance_of_lower"].tolist()
            [0.0]
        """
        pairs, rows = pairs_to_test("search", self._names, against), []
        for problem, results in self.records.items():
            found = [rank_sum(*(np.asarray(results[name].loss) for name in pair)) for pair in pairs]
            corrected = holm(np.array([p_raw for _, p_raw in found]))
            rows += [(problem, *a, *b, p) for a, b, p in zip(pairs, found, corrected, strict=True)]
        table = pd.DataFrame(rows, columns=pd.Index(TEST_COLUMNS))
        return with_verdicts(table, "search", table["chance_of_lower"] > 0.5, self.level)

    def ranks(self, against: str | None = None) -> pd.DataFrame:
        """A row for each search, over all problems, best first.

        Args:
            against: the search that wins and losses are counted against; by default the best.

        Returns:
            The `mean_rank` of Friedman's test, and on how many problems `tests(against)` finds the
            search better (`wins`), neither (`ties`) or worse (`losses`).

        Example:
            >>> result = eb.compare_searches(["de", "gwo"], ["sphere"], seeds=5, evaluations=5000)
            >>> result.ranks().loc["gwo"].tolist()
            [2.0, 0.0, 0.0, 1.0]
        """
        index = pd.Index(self._names, name="search")
        table = pd.DataFrame({"mean_rank": self._places.mean(axis=0)}, index)
        table = table.sort_values("mean_rank", kind="stable")
        tests = self.tests(str(table.index[0]) if against is None else against)
        winners = {"wins": tests["search"], "ties": "", "losses": tests["against"]}
        for name, winner in winners.items():
            table[name] = (tests["better"] == winner).groupby(tests["search"]).sum().astype(float)
        return table

    def __repr__(self) -> str:
        return f"{to_text(self.summary())}\n\n{to_text(self.ranks())}"

    def _table(self, name: str) -> pd.DataFrame:
        check_choice("table", name, ("summary", "tests", "ranks", "runs"))
        if name in ("summary", "ranks"):
            return (self.summary() if name == "summary" else self.ranks()).reset_index()
        return self.tests() if name == "tests" else self.runs

    @property
    def _names(self) -> list[str]:
        return list(next(iter(self.records.values())))

    @functools.cached_property
    def _places(self) -> Float[np.ndarray, "problems searches"]:
        losses = [[result.loss for result in row.values()] for row in self.records.values()]
        return np.array([places(np.array(table)) for table in losses])
