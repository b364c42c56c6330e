"""`compare`: many seeds of several methods on the same splits, beside their controls."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sklearn
from numpy.typing import ArrayLike

from evoboost.compiler.context import current_mesh
from evoboost.core.checks import check_choice, check_count, check_rate, warn_about_data
from evoboost.estimators.bars import progress_bar
from evoboost.estimators.base import EvoBoostEstimator
from evoboost.estimators.inputs import Inputs
from evoboost.estimators.storage import FilePath
from evoboost.estimators.wild import warn_of_rows
from evoboost.loops.devices import Devices, on_devices
from evoboost.loops.jobs import run_in_turn, run_together
from evoboost.loops.progress import portion, watch
from evoboost.study.checkpoints import RunFolder, began_in_format_1
from evoboost.study.comparison import Comparison
from evoboost.study.controls import baselines, budget_of, equal_budget_restarts
from evoboost.study.layout import Layout, find_layout
from evoboost.study.methods import Methods, as_estimator, name_methods, own_estimators
from evoboost.study.metrics import USUAL, Metrics, choose_metrics
from evoboost.study.runs import Run, run_once
from evoboost.study.splits import Split, Splits, make_splits, resolve
from evoboost.study.task import Task, make_task


def compare(
    methods: Methods,
    X: Inputs,
    y: ArrayLike,
    seeds: int = 30,
    *,
    splits: Splits = "auto",
    test_fraction: float = 0.2,
    folds: int = 5,
    groups: ArrayLike | None = None,
    task: str | None = None,
    metric: str | None = None,
    metrics: Metrics = (),
    level: float = 0.05,
    baseline: bool = True,
    equal_budget: bool | Sequence[str] = True,
    random_state: int = 0,
    timed_runs: int = 3,
    devices: Devices = None,
    checkpoint: FilePath | None = None,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Fit every method on the same splits under many seeds, and test the differences.

    Args:
        methods: recipes' names, trainers or scikit-learn estimators; a list, or a dict by name. A
            list among them is one method, which stacks its items. The names "linear", "svr",
            "random-forest" and "gradient-boosting" stand for scikit-learn's models.
        X: the inputs, in any form that the methods take.
        y: targets or labels.
        seeds: runs of each method, rounded up so that every split is used equally often.
        splits: "random" (a new split for each run), "kfold" (reshuffled after each pass), "time"
            (the newest rows test), a scikit-learn splitter, or a list of `(train, test)` rows.
            "auto" is "time" where a column of dates orders the rows, and otherwise "random".
        test_fraction: the share of test rows in random and time splits.
        folds: the k of "kfold".
        groups: each row's group. Random and k-fold splits keep groups whole, as they do equal and
            nearly equal rows.
        task: "regression" or "classification"; by default what the estimators or `y` suggest.
        metric: what to rank and test by; by default "rmse" or "accuracy", and for several targets
            "nrmse", which has no units.
        metrics: further ones to report: names such as "r" and "max_error", or functions of
            `(actual, predicted)`; a list, or a dict by name.
        level: the accepted chance of any false claim of a difference.
        baseline: add the training mean or commonest class and, by time, the previous row.
        equal_budget: add restarts of plain BP with as many evaluations as the costliest
            method or, given names, as each of those.
        random_state: the source of the splits and seeds.
        timed_runs: how many runs of each evoboost method are made one at a time and timed. The
            rest share the cores, and their seconds are NaN.
        devices: a count, "all" or a list: the devices that share the seeds. Runs then overlap,
            so their seconds are not comparable with those of runs made one at a time.
        checkpoint: a folder that keeps each finished run. Calling again skips those runs, and
            refuses any that were made with other data or settings.
        progress: show a bar in a terminal or a notebook.
        settings: for the recipes and trainers among `methods`, such as `hidden=5`.

    Returns:
        The `Comparison`, with its `summary`, `tests` and every run.

    Example:
        >>> from sklearn.linear_model import Ridge
        >>> eb.compare(["bp", Ridge()], X, y, seeds=3, equal_budget=False).summary().rmse.idxmin()
        'bp'
    """
    check_count("seeds", seeds)
    check_count("random_state", random_state, 0)
    check_count("timed_runs", timed_runs, 0)
    check_rate("level", level, high=0.5, above=True)
    named = name_methods(methods)
    rows, metric = _with_metrics(make_task(X, y, task, named.values(), groups), metric, metrics)
    estimators = {name: as_estimator(method, rows, settings) for name, method in named.items()}
    _check_settings(settings, named, estimators)
    candidates = _budget_candidates(equal_budget, estimators)
    options = {"test_fraction": test_fraction, "folds": folds, "random_state": random_state}
    layout = find_layout(rows)
    if checkpoint is not None and isinstance(splits, str) and groups is None:
        layout = _layout_to_resume(checkpoint, estimators, rows, layout, splits, options)
    splits = resolve(splits, rows, layout)
    shared = make_splits(splits, rows, layout, seeds, **options)
    plan = _plan(shared, seeds, random_state)
    by_time = isinstance(splits, str) and splits == "time"
    records: dict[str, list[Run]] = {}
    unfitted: dict[str, tuple[Any, Task]] = {}

    def run_all(name: str, estimator: Any, seen: Task = rows, variant: str = "") -> list[Run]:
        folder = None
        if checkpoint is not None:
            folder = RunFolder(checkpoint, name + variant, estimator, seen, plan)
        with on_devices(devices), progress_bar(name, progress) as bar, watch(bar):
            return _run_all(name, estimator, seen, plan, folder, timed_runs)

    def run_control(name: str, control: Any) -> list[Run]:
        # More seeds can change the budget, and with it the control whose runs are kept.
        return run_all(name, control, variant=f" × {own_estimators(control)[0].restarts}")

    for name, estimator in estimators.items():
        unfitted[name], records[name] = (estimator, rows), run_all(name, estimator)
    for matched in _budget_holders(candidates, records, only_costliest=equal_budget is True):
        name = _unused(f"bp-restarts (budget of {matched})", records)
        run = functools.partial(run_control, name)
        control, runs = equal_budget_restarts(
            estimators[matched], records[matched], rows, shared[0], run
        )
        unfitted[name], records[name] = (control, rows), runs
    if baseline:
        for label, trivial in baselines(rows, layout.oldest_first if by_time else None).items():
            name = _unused(label, records)
            unfitted[name], records[name] = trivial, run_all(name, *trivial)
    wild = np.unique(np.concatenate([run.wild_rows for runs in records.values() for run in runs]))
    warn_of_rows(X, {"some fits found a gross error; test scores still count it": wild})
    split_by = splits if isinstance(splits, str) else "given"
    return Comparison(records, shared, rows, metric, level, split_by, unfitted)


def _with_metrics(task: Task, metric: str | None, further: Metrics) -> tuple[Task, str]:
    """The task with all its metrics, and the one to rank by."""
    unit_free = ["nrmse"] if len(task.targets) > 1 else []
    metric = metric or (unit_free or USUAL[task.kind])[0]
    chosen = choose_metrics(task.kind, unit_free, further)
    if metric not in chosen:
        chosen = choose_metrics(task.kind, unit_free, further, metric)
    task = dataclasses.replace(task, metrics=chosen)
    task.higher_is_better(metric)  # refuses one that cannot rank, before any fit
    return task, metric


def _layout_to_resume(
    checkpoint: FilePath,
    estimators: dict[str, Any],
    task: Task,
    layout: Layout,
    splits: str,
    options: dict[str, Any],
) -> Layout:
    """Checkpoints in format 1 split row by row, and such a comparison goes on as it began."""
    numbers = np.arange(len(task.y))
    by_row = Layout(numbers, numbers, None)
    earlier, present = (make_splits(splits, task, own, 1, **options) for own in (by_row, layout))
    first = _plan(earlier, 1, options["random_state"])[0]
    if not began_in_format_1(checkpoint, estimators, task, first):
        return layout
    if not np.array_equal(earlier[0].test, present[0].test):
        warn_about_data(
            f"The runs in {checkpoint} were split without regard to repeated rows, dates or coded "
            "targets, so their scores may flatter. A new checkpoint folder gets today's splits."
        )
    return by_row


def _check_settings(settings: dict[str, Any], named: dict, estimators: dict) -> None:
    if settings and not any(
        isinstance(estimators[name], EvoBoostEstimator)
        and not isinstance(method, EvoBoostEstimator)
        for name, method in named.items()
    ):
        raise TypeError(
            f"compare has no argument {next(iter(settings))!r}. Settings go to recipes' names and "
            "trainers, and there is none among the methods; an estimator keeps its own."
        )


def _budget_candidates(equal_budget: bool | Sequence[str], estimators: dict) -> list[str]:
    """The methods that may get a control of equal budget."""
    own = [name for name, estimator in estimators.items() if own_estimators(estimator)]
    if isinstance(equal_budget, bool):
        return own if equal_budget else []
    names = [equal_budget] if isinstance(equal_budget, str) else list(equal_budget)
    for name in names:
        check_choice("evoboost method in equal_budget", name, own)
    return names


def _budget_holders(
    candidates: list[str], records: dict[str, list[Run]], only_costliest: bool
) -> list[str]:
    """The methods that get a control: those that counted their evaluations."""
    budgets = {name: budget for name in candidates if (budget := budget_of(records[name])) > 0}
    return sorted(budgets, key=budgets.__getitem__)[-1:] if only_costliest else list(budgets)


def _unused(name: str, records: dict[str, list[Run]]) -> str:
    """A control never replaces the user's method of the same name."""
    return _unused(name + "'", records) if name in records else name


def _plan(splits: list[Split], seeds: int, random_state: int) -> list[tuple[Split, int]]:
    """Each run's split and seed. More seeds leave the earlier runs as they were."""
    passes = splits * math.ceil(seeds / len(splits))
    drawn = np.random.SeedSequence(random_state).generate_state(len(passes))
    return list(zip(passes, drawn.tolist(), strict=True))


def _run_all(
    name: str,
    estimator: Any,
    task: Task,
    plan: list[tuple[Split, int]],
    folder: RunFolder | None,
    timed_runs: int,
) -> list[Run]:
    """A method's runs: the first ones alone and timed, then the rest side by side."""
    if current_mesh() is not None:  # each run has a device to itself
        alone, timed = 0, len(plan)
    elif isinstance(estimator, EvoBoostEstimator):
        alone = timed = timed_runs
    else:  # other libraries use the cores in their own way, and may not be safe in threads
        alone = timed = len(plan)
    config = sklearn.get_config()  # scikit-learn's settings do not pass to other threads

    def run(number: int) -> Run:
        make = functools.partial(run_once, estimator, task, *plan[number], is_timed=number < timed)
        try:
            with sklearn.config_context(**config):
                finished = make() if folder is None else folder.keep(number, make)
                return finished.scored(task, plan[number][0])
        except Exception as error:
            error.add_note(f"In run {number} of the method {name!r}.")
            raise

    jobs = [functools.partial(run, number) for number in range(len(plan))]
    with portion(min(alone / len(jobs), 1)):
        runs = run_in_turn(jobs[:alone])
    if alone < len(jobs):
        with portion(1 - alone / len(jobs)):
            runs += run_together(jobs[alone:])
    return runs
