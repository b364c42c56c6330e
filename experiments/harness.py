"""What the experiments share: their options, and a folder of tables, figures and settings."""

import argparse
import json
import platform
import time
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import pandas as pd
from joblib import cpu_count
from matplotlib.figure import Figure
from sklearn.base import BaseEstimator, RegressorMixin

import evoboost as eb
from evoboost import plots
from evoboost.study import tables

PACKAGES = ("evoboost", "jax", "equinox", "optax", "numpy", "scipy", "pandas", "scikit-learn")
UNPRINTED = ["r2", "log_loss", "cpu_seconds", "compile_seconds"]
QUICK_SEEDS = 2
# Small enough that compiling is all that a quick run costs.
QUICK_SETTINGS = {"evaluations": 400, "steps": 20, "rounds": 2, "members": 2}


def options(name: str, description: str | None, seeds: int = 30) -> argparse.ArgumentParser:
    """A parser with the options that every experiment takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--seeds", type=int, default=seeds, help="runs of each method (%(default)s)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("results", name), help="output folder (%(default)s)"
    )
    parser.add_argument(
        "--quick", action="store_true", help="two seeds and tiny budgets, to check that it runs"
    )
    return parser


def trainer_of(recipe: str, **settings: Any) -> Any:
    """A recipe's trainer for regression, to build its variants from."""
    return eb.make_recipe(
        recipe, eb.Data([[0.0]], [0.0]), key=jax.random.key(0), **settings
    ).trainer


class Column(RegressorMixin, BaseEstimator):
    """A baseline that predicts one of the inputs unchanged."""

    def __init__(self, position: int) -> None:
        self.position = position

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.position]


class Experiment:
    """Runs comparisons, prints their tables, and keeps everything in the output folder."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.quick: bool = arguments.quick
        self.seeds: int = min(arguments.seeds, QUICK_SEEDS) if self.quick else arguments.seeds
        self.settings: dict[str, Any] = QUICK_SETTINGS if self.quick else {}
        self.out: Path = arguments.out
        self.out.mkdir(parents=True, exist_ok=True)
        self.record = {
            "arguments": vars(arguments) | {"seeds": self.seeds},
            "python": platform.python_version(),
            "versions": {p.name: p.version for p in distributions() if p.name in PACKAGES},
            "machine": f"{platform.platform()}, {cpu_count()} cores, {jax.default_backend()}",
            "comparisons": {},
        }

    def own_methods(self, kind: type = eb.EvoBoostRegressor) -> dict[str, Any]:
        """evoboost's own methods at their defaults. A quick run has only a short `evoboost`."""
        if self.quick:
            return {"evoboost": kind("evoboost", rounds=20)}
        return {name: kind(name) for name in ("evoboost", "auto")}

    def compare(self, name: str, methods: dict, X: Any, y: Any, **options: Any) -> eb.Comparison:
        """`eb.compare`, with its summary, paired tests, runs and figure saved under `name`."""
        print(
            f"\n{name}: {len(methods)} methods and their controls, {self.seeds} seeds", flush=True
        )
        kept = self.out / ("quick_runs" if self.quick else "runs") / name
        comparison = eb.compare(methods, X, y, self.seeds, checkpoint=kept, **options)
        for table in ("tests", "runs"):
            comparison.to_csv(self.out / f"{name}_{table}.csv", table)
        self.table(name, comparison.summary().reset_index())
        described = {label: _describe(method) for label, method in methods.items()}
        self.record["comparisons"][name] = {"rows": len(y), "methods": described, **options}
        self.record["cpu_seconds"] = round(time.process_time())
        text = json.dumps(self.record, indent=2, default=str)
        (self.out / "settings.json").write_text(text + "\n", encoding="utf-8")
        self.figure(name, plots.comparison(comparison))
        return comparison

    def table(self, name: str, frame: pd.DataFrame) -> None:
        """Print a table, and save it as CSV and Markdown."""
        (self.out / f"{name}.csv").write_text(tables.to_csv(frame), encoding="utf-8")
        (self.out / f"{name}.md").write_text(tables.to_markdown(frame), encoding="utf-8")
        shown = frame.drop(columns=UNPRINTED, errors="ignore")
        print(shown.to_string(index=False, float_format="{:.4g}".format, na_rep=""), flush=True)

    def figure(self, name: str, figure: Figure) -> None:
        """Save a figure."""
        figure.savefig(self.out / f"{name}.png", dpi=150, bbox_inches="tight")
        print(f"Wrote {self.out / name}.png")


def _describe(method: Any) -> Any:
    if not hasattr(method, "get_params"):
        return method
    return {"class": type(method).__name__} | method.get_params()
