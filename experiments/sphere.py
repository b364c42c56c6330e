"""Zhu et al.'s first experiment: networks with five hidden units learn y = x1² + x2²."""

import numpy as np
from harness import Experiment, options

import evoboost as eb
from evoboost import plots

RECIPES = ("bp", "mea-bp", "bp-adaboost", "mea-bp-adaboost")
HIDDEN = 5
TEST_FRACTION = 0.05


def sphere() -> tuple[np.ndarray, np.ndarray]:
    """2000 uniform points in [−5, 5]², and their squared lengths."""
    x = np.random.default_rng(0).uniform(-5, 5, (2000, 2))
    return x, np.sum(x**2, axis=1)


def main() -> None:
    experiment = Experiment(options("sphere", __doc__, seeds=10).parse_args())
    methods = {name: eb.EvoBoostRegressor(name, HIDDEN, **experiment.settings) for name in RECIPES}
    x, y = sphere()
    split = {"test_fraction": TEST_FRACTION, "metric": "mae"}
    methods |= experiment.own_methods()
    result = experiment.compare("sphere", methods, x, y, equal_budget=[RECIPES[-1]], **split)
    curves = {name: runs for name, runs in result.records.items() if "bp" in name}
    experiment.figure("convergence", plots.convergence(curves))
    predicted = result.records["mea-bp-adaboost"][0].prediction.values
    figure = plots.residuals(y[result.splits[0].test], predicted, name="y", title="mea-bp-adaboost")
    experiment.figure("residuals", figure)


if __name__ == "__main__":
    main()
