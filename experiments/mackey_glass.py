"""Zhang and Liu's experiment: RBF networks predict the Mackey-Glass series six steps ahead."""

import jax
import numpy as np
from harness import Column, Experiment, options, trainer_of
from sklearn.linear_model import LinearRegression

import evoboost as eb
from evoboost import plots

UNITS = 25
LAGS = (18, 12, 6, 0)
HORIZON = 6
# One run costs 34 evaluations, and a search's 3000 least-squares fits cost 6000.
KMEANS_RESTARTS = 176


def mackey_glass() -> np.ndarray:
    """x(0) to x(1200) of dx/dt = 0.2x(t−17)/(1 + x(t−17)¹⁰) − 0.1x(t), as in `mgdata.dat`."""
    x, h = [1.2], 0.1
    for i in range(12_000):
        # The standard file holds this value, one step short of 17, through all four stages.
        delayed = x[i - 169] if i > 169 else 0.0
        inflow = 0.2 * delayed / (1 + delayed**10)
        k1 = inflow - 0.1 * x[i]
        k2 = inflow - 0.1 * (x[i] + h / 2 * k1)
        k3 = inflow - 0.1 * (x[i] + h / 2 * k2)
        k4 = inflow - 0.1 * (x[i] + h * k3)
        x.append(x[i] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(x[::10])


def windows() -> tuple[np.ndarray, np.ndarray]:
    """The four lagged values and x(t+6), for t = 118 to 1117."""
    series, t = mackey_glass(), np.arange(118, 1118)
    return np.column_stack([series[t - lag] for lag in LAGS]), series[t + HORIZON]


def methods(quick: bool, settings: dict[str, int]) -> dict[str, object]:
    """Each way to place the units, without and with the Levenberg-Marquardt polish."""
    network = eb.RBF(len(LAGS), UNITS, 1, key=jax.random.key(0), widths="input")
    kmeans = eb.Restarts(trainer_of("kmeans-rbf"), 2 if quick else KMEANS_RESTARTS)
    polished = eb.Chain(kmeans, trainer_of("g3-rbf", **settings).trainers[-1])
    found: dict[str, object] = {
        name: eb.EvoBoostRegressor(trainer, network=network, dtype="float64")
        for name, trainer in {"k-means restarts": kmeans, "k-means restarts + LM": polished}.items()
    }
    for search in ("G3",) if quick else ("GA", "PSO", "G3"):
        recipe = f"{search.lower()}-rbf"
        found[search] = eb.EvoBoostRegressor(recipe, UNITS, **settings | {"steps": 0})
        found[f"{search} + LM"] = eb.EvoBoostRegressor(recipe, UNITS, **settings)
    if not quick:
        found["k-means once"] = eb.EvoBoostRegressor("kmeans-rbf", UNITS)
    return found | {"linear": LinearRegression(), "last value": Column(-1)}


def main() -> None:
    experiment = Experiment(options("mackey_glass", __doc__).parse_args())
    x, y = windows()
    result = experiment.compare(
        "mackey_glass",
        methods(experiment.quick, experiment.settings) | experiment.own_methods(),
        x,
        y,
        splits=[(range(500), range(500, 1000))],
        equal_budget=[] if experiment.quick else ["G3 + LM"],
    )
    curves = {name: runs for name, runs in result.records.items() if name.endswith("+ LM")}
    experiment.figure("convergence", plots.convergence(curves, log_x=True))
    predicted = result.records["G3 + LM"][0].prediction.values
    experiment.figure(
        "residuals", plots.residuals(y[500:], predicted, name="x(t+6)", title="g3-rbf")
    )


if __name__ == "__main__":
    main()
