"""G3 to 1e-20 on the 20-gene ellipsoid. pymoo gets the same number of evaluations."""

import argparse
from collections.abc import Iterator

import numpy as np
from g3_known_answers import GENES, ellipsoid, solve
from pymoo.algorithms.soo.nonconvex.g3pcx import G3PCX
from pymoo.optimize import minimize

from races.numpy_peers import Batched
from races.race import Race, laps


def run(args: argparse.Namespace) -> Iterator[Race]:
    ours = round(np.median([int(solve(ellipsoid, seed).evaluations) for seed in range(args.seeds)]))
    problem = Batched(lambda x: x**2 @ np.arange(1, GENES + 1), GENES, -10, 10)

    def pymoo_run(seed: int) -> float:
        start = np.random.default_rng(seed).uniform(-10, -5, (100, GENES))
        return minimize(problem, G3PCX(sampling=start), ("n_eval", ours), seed=seed).F[0]

    lap = laps({"ours": lambda seed: solve(ellipsoid, seed).loss, "pymoo": pymoo_run}, args.seeds)
    yield Race("G3, ellipsoid", "pymoo G3PCX", lap["ours"], lap["pymoo"])
