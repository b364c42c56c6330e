"""Tries to rebuild the training rows from a saved default model.

Each attack gives candidate rows. A row counts as rebuilt if some candidate is within 5% of a
standard deviation of it in every feature. Rows that the model never saw are the control: an attack
that finds them as often has learnt where rows lie, not which were trained on.
"""

import argparse
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

import evoboost as eb
from evoboost.core.trees import nodes_of
from evoboost.networks.kernel import radial
from evoboost.networks.local_rbf import LocalRBF

TABLES = ("classification/hcv", "regression/concrete", "regression/auto_mpg", "regression/abalone")
MOST_ROWS = 1000
TOLERANCE = 0.05
STEPS = 1500


def unwarped(rbf: LocalRBF, part: str) -> np.ndarray:
    """The smooth or the rough centres as inputs. Each warp rises, so it can be inverted."""
    grid = np.linspace(-30, 30, 60_001, dtype=np.float32)
    warps = getattr(rbf.kernel.embed(rbf.ramps, np.tile(grid, (len(rbf.ramps.starts), 1))), part)
    centres = getattr(rbf.centres, part)[0]
    return np.transpose([np.interp(c, warp, grid) for c, warp in zip(centres, warps, strict=True)])


def explain_weights(rbf: LocalRBF, start: np.ndarray) -> np.ndarray:
    """Rows X and coefficients α with K(Z, Z)·weights = K(Z, X)·α, as the true ones have."""
    centres = jnp.stack([rbf.centres.smooth[0], rbf.centres.rough[0]])
    among = jnp.stack(radial(centres, centres))
    known = among @ jnp.stack([rbf.smooth_weights[0].T, rbf.rough_weights[0].T])
    whiten = jnp.linalg.inv(jnp.linalg.cholesky(among + 1e-3 * jnp.eye(among.shape[1])[None]))

    def mismatch(x: jax.Array) -> jax.Array:
        x = jnp.pad(x, [(0, 0), (0, len(rbf.ramps.starts) - x.shape[1])])
        across = jnp.stack(radial(centres, rbf.kernel.embed(rbf.ramps, x.T).radial))
        a, b = (jax.lax.collapse(whiten @ part, 0, 2) for part in (across, known))
        alpha = jnp.linalg.solve(a.T @ a + 1e-3 * jnp.eye(len(x)), a.T @ b)
        return jnp.sum((a @ jax.lax.stop_gradient(alpha) - b) ** 2)

    adam = optax.adam(optax.cosine_decay_schedule(0.02, STEPS))

    def step(carry: tuple, _: None) -> tuple[tuple, None]:
        change, state = adam.update(jax.grad(mismatch)(carry[0]), carry[1])
        return (carry[0] + change, state), None

    x = jnp.asarray(start, jnp.float32)
    return np.asarray(jax.lax.scan(step, (x, adam.init(x)), length=STEPS)[0][0])


def attacks(model: eb.EvoBoostRegressor, rows: int) -> dict[str, np.ndarray]:
    """Candidate rows by attack, for one who knows the code and the number of rows."""
    rbf, ranges = nodes_of(model.model_, LocalRBF)[0], model.support_.ranges
    width = model.support_.points.shape[1]  # the network's further inputs are padding
    centres = [unwarped(rbf, part)[:, :width] for part in ("smooth", "rough")]
    points = np.vstack([*centres, model.support_.points])
    means = KMeans(rows, n_init=1, random_state=0).fit(points).cluster_centers_
    around = points[KDTree(points).query(means, 30)[1]].mean(axis=1)
    found = {
        "read the centres": points,
        "average them": means,
        "undo their mixing": np.vstack([means + push * (means - around) for push in (0.5, 1, 2)]),
        "explain the weights": explain_weights(rbf, means),
    }
    return {name: snapped(ranges.clip(rows), ranges.typical) for name, rows in found.items()}


def snapped(rows: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """Features that take few values are rounded to the nearest of them."""
    columns = []
    for column, values in zip(rows.T, map(np.unique, typical.T), strict=True):
        nearest = values[np.abs(column[:, None] - values).argmin(axis=1)]
        columns.append(nearest if len(values) <= len(typical) // 3 else column)
    return np.transpose(columns)


def attack_table(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path).dropna().drop_duplicates().sample(frac=1, random_state=0)
    seen, unseen = np.array_split(np.arange(min(len(table), MOST_ROWS)), 2)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    kind = eb.EvoBoostClassifier if "classification" in str(path) else eb.EvoBoostRegressor
    with tempfile.TemporaryDirectory() as folder:
        eb.save(kind().fit(X.iloc[seen], y.iloc[seen]), Path(folder, "model"))
        model = eb.load(Path(folder, "model"))
    x, results = model.encoder_.transform(X), {}
    for name, candidates in attacks(model, len(seen)).items():
        worst = KDTree(candidates).query(x, p=np.inf)[0]
        results[path.stem, name] = {
            "rebuilt": np.mean(worst[seen] < TOLERANCE),
            "control": np.mean(worst[unseen] < TOLERANCE),
            "median worst miss": np.median(worst[seen]),
            "control's": np.median(worst[unseen]),
        }
    return pd.DataFrame(results).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds the tables' folders")
    args = parser.parse_args()
    results = pd.concat(attack_table(args.data / f"{name}.csv") for name in TABLES)
    print(results.to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
