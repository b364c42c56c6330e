"""Do several strong predictors beat one at no cost in time, as Zhu et al. claim?

Their rule for combining them is lost, so both readings run: replicas, and bands of the target.
"""

from pathlib import Path

import pandas as pd
from harness import Experiment, options, trainer_of
from sklearn.datasets import make_friedman1
from sphere import HIDDEN, TEST_FRACTION, sphere

import evoboost as eb


def methods(rounds: int = 10, members: int = 5, **settings: int) -> dict[str, eb.EvoBoostRegressor]:
    """One boosted ensemble, both readings of several, and one with as many networks as replicas."""
    weak = trainer_of("mea-bp", **settings)
    strong = eb.Boost(weak, rounds)
    trainers = {
        "one": strong,
        "replicas": eb.Committee(strong, members, "median"),
        "bands": eb.Bands(strong),
        "one, boosted longer": eb.Boost(weak, rounds * members),
    }
    return {name: eb.EvoBoostRegressor(trainer, HIDDEN) for name, trainer in trainers.items()}


def main() -> None:
    parser = options("strong_predictors", __doc__)
    parser.add_argument(
        "--csv", type=Path, help="numbers with the target last, in place of Friedman's function"
    )
    arguments = parser.parse_args()
    if arguments.csv:
        table = pd.read_csv(arguments.csv).to_numpy(float)
        noisy = table[:, :-1], table[:, -1]
    else:
        noisy = make_friedman1(500, noise=1.0, random_state=0)
    experiment = Experiment(arguments)
    compared = methods(**experiment.settings)
    experiment.compare(
        "noisy", compared | experiment.own_methods(), *noisy, equal_budget=["replicas"]
    )
    if not experiment.quick:  # the sphere's own experiment has its restarts
        split = {"test_fraction": TEST_FRACTION, "metric": "mae"}
        experiment.compare("sphere", compared, *sphere(), equal_budget=False, **split)


if __name__ == "__main__":
    main()
