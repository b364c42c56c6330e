"""GA-BP against BP with the lecture slides' settings, on substitutes for their private data."""

from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import optax
import pandas as pd
from harness import Experiment, options
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline

import evoboost as eb
from evoboost import plots

SLIDES_GA = eb.GA(
    population=300,
    selection="roulette",
    crossover="arithmetic",
    mutation="non-uniform",
    crossover_rate=0.7,
    mutation_rate=0.2,
)
RATE, HIDDEN, COMPONENTS, TRAINING_ROWS = 0.7, 9, 14, 550
# The slides give no budgets and no momentum.
EVALUATIONS, STEPS, MOMENTUM = 30_000, 2000, 0.9
STEP_COST = 3.1  # a gradient, and a loss every ten steps
SLIDES_METHODS = ("BP", "GA-BP", "BP, as many evaluations")


class OnIndicators(ClassifierMixin, BaseEstimator):
    """Classifies as the slides do: by squared error on one output for each class."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        self.estimator_ = clone(self.estimator).fit(X, y[:, None] == self.classes_)
        self.report_ = self.estimator_.report_
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.estimator_.predict(X).argmax(axis=1)]


def slides_methods(inputs: int, outputs: int, quick: bool) -> dict[str, eb.EvoBoostRegressor]:
    """Gradient descent on logistic units with no early stop: alone, after the GA, and longer."""
    evaluations, steps = (600, 100) if quick else (EVALUATIONS, STEPS)

    def descent(steps: int) -> eb.Backprop:
        return eb.Backprop(optax.sgd, RATE, steps, options={"momentum": MOMENTUM})

    trainers = (
        descent(steps),
        eb.Chain(eb.Evolve(SLIDES_GA, evaluations), descent(steps)),
        descent(steps + round(evaluations / STEP_COST)),
    )
    network = eb.MLP(inputs, HIDDEN, outputs, key=jax.random.key(0), activation="logistic")
    return {
        name: eb.EvoBoostRegressor(trainer, network=network, validation_fraction=0)
        for name, trainer in zip(SLIDES_METHODS, trainers, strict=True)
    }


def convergence_table(result: eb.Comparison) -> pd.DataFrame:
    """Each method's final training loss, and the evaluations it takes to reach BP's median."""
    best = {m: [np.min(run.history) for run in result.records[m]] for m in SLIDES_METHODS}
    goal, rows = np.median(best["BP"]), []
    for name, losses in best.items():
        needed = [
            np.min(np.where(run.history <= goal, run.history_evaluations, np.inf))
            for run in result.records[name]
        ]
        rows.append(
            {
                "method": name,
                "median_loss": np.median(losses),
                "worst_loss": np.max(losses),
                "runs_reaching_goal": np.isfinite(needed).sum(),
                "fewest_evaluations": np.min(needed),
                "median_evaluations": np.quantile(needed, 0.5, method="lower"),
            }
        )
    return pd.DataFrame(rows)


def run(experiment: Experiment, name: str, methods: dict, x: Any, y: Any, **options: Any) -> None:
    """One substitute's test scores and training curves."""
    result = experiment.compare(name, methods, x, y, equal_budget=["GA-BP"], **options)
    experiment.table(f"{name}_convergence", convergence_table(result))
    curves = {method: result.records[method] for method in SLIDES_METHODS}
    experiment.figure(f"{name}_convergence", plots.convergence(curves, log_x=True))


def main() -> None:
    parser = options("ga_bp", __doc__)
    parser.add_argument(
        "--csv", type=Path, help="concrete slump: ends with seven inputs and three targets"
    )
    arguments = parser.parse_args()
    slump = pd.read_csv(arguments.csv).to_numpy(float) if arguments.csv else None
    experiment = Experiment(arguments)
    x, y = load_digits(return_X_y=True)
    methods = {
        name: make_pipeline(PCA(COMPONENTS), OnIndicators(method))
        for name, method in slides_methods(COMPONENTS, 5, experiment.quick).items()
    }
    for name, method in experiment.own_methods(eb.EvoBoostClassifier).items():
        methods[name] = make_pipeline(PCA(COMPONENTS), method)
    splits = StratifiedShuffleSplit(experiment.seeds, train_size=TRAINING_ROWS, random_state=0)
    run(experiment, "digits", methods, x[y >= 5], y[y >= 5], splits=splits)
    if slump is not None:
        methods = slides_methods(7, 3, experiment.quick) | experiment.own_methods()
        run(experiment, "slump", methods, slump[:, -10:-3], slump[:, -3:], metric="rmse")


if __name__ == "__main__":
    main()
