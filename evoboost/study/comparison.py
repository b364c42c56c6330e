"""The result of `compare`: its runs, their summary and the paired tests."""

import dataclasses
import functools
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd

from evoboost.core.checks import check_choice
from evoboost.study.estimates import Estimates
from evoboost.study.exports import Exports
from evoboost.study.pairs import pairs_to_test, with_verdicts
from evoboost.study.runs import Run
from evoboost.study.single_runs import SingleRuns
from evoboost.study.splits import Split
from evoboost.study.statistics import holm
from evoboost.study.tables import to_text
from evoboost.study.task import Task

TEST_COLUMNS = ["method", "against", "difference", "low", "high", "p_raw"]


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Comparison(SingleRuns, Exports):
    """Several methods' runs on the same splits.

    Attributes:
        records: each method's `Run`s, with their predictions and training curves.
        splits: the distinct splits. Run i uses split i modulo their number.
        task: the rows.
        metric: what methods are ranked and tested by.
        level: the accepted chance of a false claim; intervals cover 1 − level.
        split_by: how the rows were split: "random", "kfold", "time" or "given".
        methods: each method's unfitted estimator, and the task as that method saw it.

    Returns:
        What `compare` returns. Printing it shows its `summary`.

    Example:
        >>> from sklearn.linear_model import LinearRegression
        >>> result = eb.compare({"line": LinearRegression()}, X, X[:, 0] + y, seeds=5)
        >>> len(result.records["line"]), result.metric
        (5, 'rmse')
    """

    records: dict[str, list[Run]]
    splits: list[Split]
    task: Task
    metric: str
    level: float
    split_by: str
    methods: dict[str, tuple[Any, Task]]

    @functools.cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each method and run: its split, seed, test and training scores, and costs."""
        return pd.DataFrame(
            {"method": name, "run": number, "split": number % len(self.splits), "seed": run.seed}
            | run.scores
            | {f"train_{metric}": score for metric, score in run.train_scores.items()}
            | {"evaluations": run.evaluations}
            | run.timing._asdict()
            for name, runs in self.records.items()
            for number, run in enumerate(runs)
        )

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """A row for each method, indexed by name, in the order given.

        Args:
            metric: the one to give an interval and tests for; by default the comparison's own.

        Returns:
            The mean of every metric on the test rows, and as `train_NAME` on the training rows;
            for `metric` also the confidence interval, the median and the corrected p-value against
            the best method; the mean costs of a fit; and the total seconds of compilation. With
            several targets, a metric that has units gets a column for each, such as `rmse (slump)`.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> result = eb.compare({"line": LinearRegression()}, X, X[:, 0] + y, seeds=5)
            >>> result.summary()["rmse"].idxmin()
            'line'
        """
        metric = self._metric(metric)
        methods = self.runs.groupby("method", sort=False)
        means = self._means
        intervals = [self._estimates.of(metric, name).interval(self.level) for name in self.records]
        table = pd.DataFrame({metric: means[metric]})
        table[[f"{metric}_low", f"{metric}_high"]] = np.clip(intervals, *self.task.range_of(metric))
        table[f"{metric}_median"] = methods[metric].median()
        table["p_vs_best"] = self._against_best(metric)
        for name in dict.fromkeys([metric, *self.task.metrics]):
            is_averaged = len(self.task.targets) == 1 or self.task.is_unit_free(name)
            if is_averaged or name == metric:
                table[[name, f"train_{name}"]] = means[[name, f"train_{name}"]]
            if not is_averaged:
                for target, one in self._targets.items():
                    table[f"{name} ({target})"] = one._means[name]
        table["evaluations"] = means["evaluations"]
        for name in ("seconds", "cpu_seconds"):
            table[name] = methods[name].mean()  # of the runs that were timed
        table["compile_seconds"] = methods["compile_seconds"].sum(min_count=1)
        return table

    def tests(self, metric: str | None = None, against: str | None = None) -> pd.DataFrame:
        """Paired tests of the differences between methods.

        Args:
            metric: by default the comparison's own.
            against: a method to test each other one against; by default every pair is tested.

        Returns:
            A row for each pair. `difference` is `method`'s mean less `against`'s, between `low` and
            `high`. `p_value` is `p_raw` after Holm's correction over the table's rows, and `better`
            names the winner where it is at most the level.

        Example:
            >>> from sklearn.linear_model import LinearRegression
            >>> result = eb.compare({"line": LinearRegression()}, X, X[:, 0] + y, seeds=5)
            >>> result.tests(against="line")["better"].tolist()  # beside the training mean
            ['line']
        """
        metric = self._metric(metric)
        rows = []
        for pair in pairs_to_test("method", self.records, against):
            estimate = self._estimates.of(metric, *pair)
            rows.append((*pair, estimate.mean, *estimate.interval(self.level), estimate.p_value))
        table = pd.DataFrame(rows, columns=pd.Index(TEST_COLUMNS))
        table["p_value"] = holm(np.asarray(table["p_raw"], float))
        first_wins = (table["difference"] > 0) == self.task.higher_is_better(metric)
        return with_verdicts(table, "method", first_wins, self.level)

    def scores(self) -> pd.DataFrame:
        """The table of a paper: each metric's mean on the training rows and on the test rows.

        Returns:
            A row for each method, with columns such as `train_rmse` and `test_rmse`. With several
            targets, a row for each target and method.

        Example:
            >>> result = eb.compare(["linear"], X, X[:, 0] + y, seeds=3)
            >>> list(result.scores())[:2]
            ['train_rmse', 'test_rmse']
        """
        if len(self.task.targets) > 1:
            return pd.concat({n: c.scores() for n, c in self._targets.items()}, names=["target"])
        return pd.DataFrame(
            {
                f"{side}_{name}": self._means[prefix + name]
                for name in self.task.metrics
                for side, prefix in (("train", "train_"), ("test", ""))
            }
        )

    def target(self, name: str | int) -> "Comparison":
        """The same runs, judged on one of several targets.

        Args:
            name: the target's name, or its place counted from 0.

        Returns:
            A `Comparison` in that target's units, with its own tables, tests and figures.

        Example:
            >>> result = eb.compare(["linear"], X, np.column_stack([y, 100 * y]), seeds=3)
            >>> first, second = (result.target(n).summary().rmse["linear"] for n in (0, 1))
            >>> round(second / first)
            100
        """
        names = self.task.targets
        check_choice("target", name, names if isinstance(name, str) else range(len(names)))
        own = name if isinstance(name, str) else names[name]
        return self if len(names) == 1 else self._targets[own]

    def ranking(self, metric: str | None = None) -> list[str]:
        """The methods from best to worst, by their mean test scores.

        Args:
            metric: by default the comparison's own.

        Returns:
            Their names, controls included.

        Example:
            >>> eb.compare(["linear"], X, X[:, 0] + y, seeds=3).ranking()
            ['linear', 'baseline (mean)']
        """
        metric = self._metric(metric)
        means = np.asarray(self._means[metric])
        order = np.argsort(-means if self.task.higher_is_better(metric) else means, kind="stable")
        return [list(self.records)[place] for place in order]

    def __repr__(self) -> str:
        return to_text(self.summary())

    def _metric(self, metric: str | None) -> str:
        check_choice("metric", metric or self.metric, self.task.metrics)
        return metric or self.metric

    @functools.cached_property
    def _means(self) -> pd.DataFrame:
        # A metric that is NaN in some run has no mean: skipping that run would mislead.
        methods = self.runs.groupby("method", sort=False)
        return pd.DataFrame(methods.agg(lambda column: column.mean(skipna=False)))

    @functools.cached_property
    def _targets(self) -> dict[str, "Comparison"]:
        return {name: self._of_target(number) for number, name in enumerate(self.task.targets)}

    def _of_target(self, number: int) -> "Comparison":
        task, splits = self.task.of_target(number), itertools.cycle(self.splits)
        records = {
            name: [run.of_target(number).scored(task, next(splits)) for run in runs]
            for name, runs in self.records.items()
        }
        metric = "rmse" if self.metric == "nrmse" else self.metric  # they rank one target alike
        return dataclasses.replace(self, records=records, task=task, metric=metric)

    def _table(self, name: str) -> pd.DataFrame:
        check_choice("table", name, ("summary", "scores", "tests", "runs"))
        if name in ("summary", "scores"):
            return (self.summary() if name == "summary" else self.scores()).reset_index()
        return self.tests() if name == "tests" else self.runs

    def _against_best(self, metric: str) -> list[float]:
        # Any method could have come out best, so the correction has to cover every pair.
        names, tests = list(self.records), self.tests(metric)
        best = self.ranking(metric)[0]
        pairs = map(frozenset, zip(tests["method"], tests["against"], strict=True))
        p_values = dict(zip(pairs, tests["p_value"], strict=True))
        return [p_values.get(frozenset((name, best)), math.nan) for name in names]

    @functools.cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self.records, self.splits, self.task)
