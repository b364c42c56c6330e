"""The commands, and the process that runs one.

Each command imports its module only when it runs, so `--help` and usage errors need no JAX.
"""

import atexit
import functools
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from evoboost.cli.design_options import DesignOptions
from evoboost.cli.messages import say
from evoboost.cli.options import ForecastOptions, Roles
from evoboost.cli.shared_options import (
    COUNT,
    FILE,
    FOLDER,
    SHARE,
    column_option,
    coverage_option,
    goal_options,
    model_options,
    recipes_option,
    role_options,
    setting_options,
    table_options,
)
from evoboost.tables.options import MAX_CELLS, MAX_MEGABYTES, ReadOptions

if TYPE_CHECKING:
    from evoboost.tables.files import Source
    from evoboost.tables.table import Table

LIMITS = (
    f"TABLE is a CSV or other text file, an xlsx, xls or ods workbook, or a MAT file, of up to "
    f"{MAX_MEGABYTES} MB and {MAX_CELLS:,} cells. Without a header, columns are named 1, 2, 3."
)

# The keys of `study.peers.PEERS`, which `--help` would wait too long to import.
BASELINES = ("linear", "svr", "svm", "random-forest", "gradient-boosting")

Bundle = TypeVar("Bundle", ReadOptions, Roles, ForecastOptions, DesignOptions)


def take(bundle: type[Bundle], options: dict[str, Any]) -> Bundle:
    """Move the options that are fields of the dataclass `bundle` into one."""
    return bundle(**{field.name: options.pop(field.name) for field in fields(bundle)})


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were set; the library has the defaults of the rest."""
    return {name: value for name, value in options.items() if value is not None}


def open_file(path: Path, options: dict[str, Any]) -> "Source":
    """Commands call this before they import JAX, so a wrong or huge file is refused at once."""
    from evoboost.tables.files import open_source

    return open_source(path, take(ReadOptions, options))


def read(path: Path, names: Sequence[str], options: dict[str, Any]) -> "Table":
    """The file's table, which must have the columns `names`."""
    source = open_file(path, options)
    from evoboost.tables.layout import find_table

    table = find_table(source, names)
    say(*table.notes)
    for name in names:
        table.find(name)
    return table


@click.group(epilog=LIMITS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="evoboost")
def evoboost() -> None:
    """Fit small neural networks to a table, predict, compare methods and forecast."""


@evoboost.command(epilog=LIMITS)
@role_options
@click.option("--out", metavar="MODEL", type=FILE, required=True, help="The model file to write.")
@click.option("--figures", metavar="DIR", type=FOLDER, help="A folder for its scores and figures.")
@model_options
@recipes_option
@table_options
def fit(path: Path, **options: Any) -> None:
    """Fit a model, print its held-out scores and save it."""
    table = read(path, options["target"], options)
    from evoboost.cli.fit import fit_table

    fit_table(table, take(Roles, options), **given(options))


@evoboost.command(epilog=LIMITS)
@click.argument("model", type=FILE)
@column_option("--keep", "Copy a column, such as an ID, to the output.")
@coverage_option
@click.option("--probabilities", is_flag=True, help="Add the probability of each class.")
@table_options
def predict(model: Path, path: Path, **options: Any) -> None:
    """Print a saved model's predictions for a table, as CSV."""
    source = open_file(path, options)
    from evoboost.cli.predict import predict_table

    predict_table(model, source, **options)


@evoboost.command(epilog=LIMITS)
@role_options
@click.option(
    "--out",
    metavar="DIR",
    type=FOLDER,
    required=True,
    help="The folder for the tables and figures.",
)
@click.option(
    "--method",
    "methods",
    multiple=True,
    default=("bp", "ga-bp", "mea-bp", "mea-bp-adaboost"),
    show_default=True,
    help="A recipe to compare. Repeatable.",
)
@click.option(
    "--baseline",
    "baselines",
    type=click.Choice(BASELINES, case_sensitive=False),
    multiple=True,
    help="Add one of scikit-learn's models. Repeatable.",
)
@click.option(
    "--metric",
    "metrics",
    metavar="NAME",
    multiple=True,
    help="Also report one such as r, mse or auc. Repeatable.",
)
@click.option(
    "--rank-by", "metric", metavar="NAME", help="The metric to test. Default: rmse or accuracy."
)
@click.option("--seeds", type=click.IntRange(min=2), default=10, show_default=True, help="Runs.")
@setting_options
@recipes_option
@table_options
def compare(path: Path, **options: Any) -> None:
    """Compare methods over seeds, in tables and figures."""
    table = read(path, options["target"], options)
    from evoboost.cli.compare import compare_table

    compare_table(table, take(Roles, options), **given(options))


@evoboost.command(epilog=LIMITS)
@click.option("--target", metavar="COLUMN", required=True, help="The series to continue.")
@click.option("--steps", type=click.IntRange(1, 100_000), required=True, help="Rows to forecast.")
@click.option("--lags", type=COUNT, help="How many past values the model sees.")
@column_option("--exogenous", "Use a column that is known in advance.")
@column_option("--past-only", "Use a column that is known only up to now.")
@click.option("--holidays", metavar="REGION", help="Allow for public holidays, as in US or DE-BY.")
@click.option("--id", metavar="COLUMN", help="The column that tells many series apart.")
@click.option("--date", metavar="COLUMN", help="The column that orders the rows. Default: found.")
@click.option("--file-order", is_flag=True, help="Take the rows as they are, oldest first.")
@coverage_option
@click.option("--backtest/--no-backtest", default=True, help="Score beside baselines. Default: on.")
@model_options
@table_options
def forecast(path: Path, **options: Any) -> None:
    """Print the next values of a series, as CSV."""
    table = read(path, [options["target"], *options["exogenous"], *options["past_only"]], options)
    from evoboost.cli.forecast import forecast_table

    forecast_table(table, take(ForecastOptions, options), given(options))


@evoboost.command(epilog=LIMITS)
@goal_options
@click.option("--extrapolate", is_flag=True, help="Also search far from the table's rows.")
@click.option("--caution", type=click.FloatRange(0), help="In standard deviations. Default: 1.")
@click.option("--coverage", type=SHARE, help="Of the intervals. Default: 0.9.")
@click.option("--plot", type=FILE, help="Draw the front in a new .png, .pdf or .svg file.")
@table_options
def design(model: Path, path: Path, plot: Path | None, **options: Any) -> None:
    """Print the inputs that best meet some goals under a model of TABLE, as CSV."""
    request, source = take(DesignOptions, options), open_file(path, options)
    from evoboost.cli.design import design_table

    design_table(model, source, request, given(options), plot)


@evoboost.command(epilog=LIMITS)
@goal_options
@click.option("--count", type=COUNT, help="The number of experiments. Default: 5.")
@table_options
def suggest(model: Path, path: Path, **options: Any) -> None:
    """Print the next experiments to run, given those in TABLE, as CSV."""
    request, source = take(DesignOptions, options), open_file(path, options)
    from evoboost.cli.design import suggest_table

    suggest_table(model, source, request, given(options))


@evoboost.command()
@click.argument("model", type=FILE)
@click.option("--out", metavar="FILE", type=FILE, required=True, help="A .m, .xlsx or .onnx file.")
def export(model: Path, out: Path) -> None:
    """Write a saved model as a MATLAB function, a workbook or ONNX."""
    from evoboost.cli.export import export_model

    export_model(model, out)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. A user's mistake is told in one line."""
    try:
        return evoboost.main(arguments or ["--help"], "evoboost", standalone_mode=False) or 0
    except click.ClickException as mistake:
        say(f"Error: {mistake.format_message()}")
        return mistake.exit_code
    except OSError as fault:
        say(f"Error: {fault.filename}: {fault.strerror}" if fault.filename else f"Error: {fault}")
    except (ValueError, FloatingPointError, MemoryError) as fault:
        say(f"Error: {fault}")
    return 1


def main() -> None:
    """Set up the process, which a library must not do, and run the command."""
    # Python would hold back a KeyboardInterrupt until JAX had finished compiling.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    warnings.showwarning = lambda message, *_, **__: _say_once(f"Warning: {message}")
    # The libraries' objects live to the end; searching them for cycles takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    status = run(sys.argv[1:])
    if status:  # At exit, Python would retry a failed write and report it a second time.
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


# A command fits more than once, and each fit warns of the same cells.
_say_once = functools.cache(say)
