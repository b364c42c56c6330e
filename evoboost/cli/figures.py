"""The figures that `evoboost fit` and `evoboost compare` have in common."""

from typing import Any

from evoboost import plots
from evoboost.cli.dataset import Dataset
from evoboost.cli.folders import Figures, Folder, figure_files
from evoboost.study.comparison import Comparison
from evoboost.study.tables import to_csv

BANDS = (0.1, 0.2)
FIGURES = ("convergence", "fitness", "predictions", "samples", "importances", "hidden")


def shared_files(prefix: str) -> list[str]:
    """The files that `draw_shared` may write."""
    names = (*figure_files(*FIGURES, "dependence{target}"), "hidden.csv")
    return [f"{prefix}-{name}" for name in names]


def numbered_targets(result: Comparison) -> dict[str, str]:
    """Each target's name, by the ending that its files get: none where there is only one."""
    names = result.task.targets
    return {f"-target{n}" * (len(names) > 1): name for n, name in enumerate(names, start=1)}


def draw_shared(
    folder: Folder, prefix: str, result: Comparison, method: str, model: Any, dataset: Dataset
) -> None:
    """How the methods trained, what `method` predicted on one split, and what `model` reads."""
    for figures in (_of_runs(result, method), _of_model(result, method, model, dataset)):
        folder.draw((f"{prefix}-{name}", figure) for name, figure in figures)
    if hasattr(model, "hidden_sweep_"):
        folder.write(f"{prefix}-hidden.csv", to_csv(model.hidden_sweep_.reset_index()))


def _of_runs(result: Comparison, method: str) -> Figures:
    first_runs = [runs[0] for runs in result.records.values()]
    if any(len(run.history) for run in first_runs):
        yield "convergence", plots.convergence(result)
    if any(run.search is not None for run in first_runs):
        yield "fitness", plots.fitness(result)
    test, train = result.predictions(method), result.predictions(method, rows="train")
    title = f"{method}, first split" if len(result.splits) > 1 else method
    if result.task.has_classes:
        yield "predictions", plots.confusion_matrix(*test, title=title)
    else:
        yield "predictions", plots.predicted_vs_actual(*test, train=train, bands=BANDS, title=title)
        yield "samples", plots.by_sample(*test, title=f"{title}: test rows")


def _of_model(result: Comparison, method: str, model: Any, dataset: Dataset) -> Figures:
    """Only a baseline lacks importances. It was fitted on the first split, whose rows test it."""
    test = result.splits[0].test
    has_own = hasattr(model, "feature_importances_")
    rows = () if has_own else (dataset.inputs.iloc[test], dataset.target.iloc[test])
    yield "importances", plots.importances(model, *rows, title=method)
    if hasattr(model, "hidden_sweep_"):
        yield "hidden", plots.hidden_sweep(model, title=method)
    if result.task.has_classes and not hasattr(model, "predict_proba"):
        return
    for ending, name in numbered_targets(result).items():
        target = name if ending else None
        figure = plots.partial_dependence(model, dataset.inputs, target=target, title=method)
        yield f"dependence{ending}", figure
