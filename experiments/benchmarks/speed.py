"""evoboost beside its peers, cold and warm. Prints the tables behind docs/speed.md."""

import argparse
import importlib
import warnings
from pathlib import Path

import pandas as pd
from races.race import Race
from races.report import tables
from sklearn.exceptions import ConvergenceWarning
from timing import machine

PARTS = ("searches", "g3", "lm", "boosting", "cold", "reuse", "catalogue")


def as_row(race: Race) -> dict[str, object]:
    return {
        "case": race.case,
        "peer": race.peer,
        "speed-up": race.theirs.seconds / race.ours.seconds,
        "seconds": race.ours.seconds,
        "peer's seconds": race.theirs.seconds,
        "first call": race.ours.first,
        "peer's first call": race.theirs.first,
        "error": race.ours.error,
        "peer's error": race.theirs.error,
        "series": race.series,
    }


def run_part(part: str, args: argparse.Namespace) -> None:
    rows = []
    for race in importlib.import_module(f"races.{part}").run(args):
        rows.append(as_row(race))
        print(*(v if isinstance(v, str) else f"{v:.3g}" for v in rows[-1].values()), sep=" | ")
    pd.DataFrame(rows).assign(part=part).to_csv(args.out / f"{part}.csv", index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds regression/")
    parser.add_argument("--out", type=Path, default=Path("results/speed"))
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="by default all")
    sizes = ("tiny", "usual", "wide", "large")
    parser.add_argument("--sizes", nargs="+", choices=sizes, default=sizes, help="of the catalogue")
    parser.add_argument("--seeds", type=int, default=9)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", ConvergenceWarning)  # the peers' iterations are their budgets
    print(machine())
    for part in args.parts:
        run_part(part, args)
    kept = [path for part in PARTS if (path := args.out / f"{part}.csv").exists()]
    print(tables(pd.concat(map(pd.read_csv, kept), ignore_index=True)))


if __name__ == "__main__":
    main()
