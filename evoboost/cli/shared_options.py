"""The click types and options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
FOLDER = click.Path(file_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def option_group(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, in the order that the help lists them."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def column_option(name: str, purpose: str, *, required: bool = False) -> Decorator:
    """An option that names a column, and may be given again for more."""
    return click.option(
        name, metavar="COLUMN", multiple=True, required=required, help=f"{purpose} Repeatable."
    )


def hidden_units(text: str) -> int | str:
    """The value of `--hidden`."""
    if text != "auto" and not (text.isdecimal() and int(text) > 0):
        raise click.BadParameter(f"{text!r} is neither a positive whole number nor auto.")
    return text if text == "auto" else int(text)


seed_option = click.option(
    "--seed", "random_state", type=click.IntRange(0, 2**32 - 1), help="Default: 0."
)
table_options = option_group(
    click.argument("path", metavar="TABLE", type=FILE),
    click.option("--encoding", help="Of a text file, such as big5. Default: detected."),
    click.option("--sheet", help="Or a MAT variable. Default: the first with the named columns."),
    click.option(
        "--header",
        metavar="ROW",
        type=click.IntRange(min=0),
        help="The row of column names, or 0 for none. Default: found.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="Default: detected."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="Of 01/02/03."),
    click.option("--missing", multiple=True, help="Text that means no value. Repeatable."),
)
role_options = option_group(
    column_option("--target", "The column to predict.", required=True),
    click.option(
        "--task",
        type=click.Choice(["regression", "classification"]),
        help="Default: classification for text or a few whole numbers.",
    ),
    column_option("--ignore", "Leave out a column."),
    column_option("--text", "Read a column as categories."),
    column_option("--number", "Read a column as numbers."),
    click.option("--group", metavar="COLUMN", help="Its rows are held out together. Not an input."),
)
setting_options = option_group(
    click.option(
        "--hidden",
        type=hidden_units,
        metavar="N|auto",
        help="The number of hidden or RBF units; auto chooses it by held-out error.",
    ),
    click.option("--effort", type=click.IntRange(1, 3), help="How long auto works. Default: 2."),
    seed_option,
)
model_options = option_group(
    click.option("--method", help="A recipe, such as bp, ga-bp or g3-rbf. Default: auto."),
    setting_options,
)
recipes_option = click.option(
    "--recipes",
    metavar="MODULE",
    multiple=True,
    help="Run a Python module or file that registers your recipes. Repeatable.",
)
coverage_option = click.option(
    "--coverage", type=SHARE, help="Add an interval with this coverage, such as 0.9."
)
goal_options = option_group(
    click.argument("model", type=FILE),
    column_option("--max", "Make a target, an input or a formula of them large."),
    column_option("--min", "Make one small."),
    click.option("--aim", metavar="COLUMN=N", multiple=True, help="Bring one near N. Repeatable."),
    click.option("--fix", metavar="COLUMN=VALUE", multiple=True, help="Hold an input. Repeatable."),
    click.option(
        "--bound",
        metavar="COLUMN=LOW:HIGH",
        multiple=True,
        help="Its range, or labels with commas between. Default: the table's. Repeatable.",
    ),
    column_option(
        "--whole", "Only these take whole numbers. Default: flags, and counts of over five levels."
    ),
    click.option("--constraint", multiple=True, help='Such as "a / b <= 0.5". Repeatable.'),
    seed_option,
)
