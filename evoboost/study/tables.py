"""Tables as text, CSV, Markdown and LaTeX, in which no name is read as a formula or markup."""

import re
from collections.abc import Callable

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, LaTeX would read either as an option of the \\ that ends the row above.
    | {"[": "{[}", "*": "{*}"}
)


def to_csv(frame: pd.DataFrame, is_value: Callable[[str], bool] = lambda _: False) -> str:
    """Every digit, with an apostrophe before text that starts like a spreadsheet's formula.

    `is_value` exempts text that stands for a value, such as a "-5" copied from another table.
    """

    def escape_formula(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        apostrophe = "'" if cell.startswith(FORMULA_STARTS) and not is_value(cell) else ""
        return apostrophe + re.sub("\r\n?", "\n", cell)  # pandas would not quote a lone \r

    return (
        frame.map(escape_formula)
        .rename(columns=escape_formula)
        .to_csv(index=False, lineterminator="\n")
    )


def to_text(frame: pd.DataFrame) -> str:
    """Aligned columns with four significant digits, for a terminal."""
    return frame.to_string(float_format="{:.4g}".format, na_rep="")


def to_markdown(frame: pd.DataFrame) -> str:
    """A pipe table with four significant digits."""
    header, *body = _cells(frame, lambda text: re.sub(r"([\\`*_\[\]<>|&~$!:@])", r"\\\1", text))
    rule = ["---:" if numeric else "---" for numeric in _numeric(frame)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *body))


def to_latex(frame: pd.DataFrame) -> str:
    """A `tabular` with four significant digits, for the booktabs package."""
    header, *body = (
        " & ".join(row) + r" \\" for row in _cells(frame, lambda t: t.translate(LATEX))
    )
    columns = "".join("r" if numeric else "l" for numeric in _numeric(frame))
    start, end = rf"\begin{{tabular}}{{{columns}}}", r"\end{tabular}"
    return "\n".join([start, r"\toprule", header, r"\midrule", *body, r"\bottomrule", end, ""])


def _numeric(frame: pd.DataFrame) -> list[bool]:
    return [dtype.kind in "fiu" for dtype in frame.dtypes]


def _cells(frame: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    def show(cell: str | float) -> str:
        if bool(pd.isna(cell)):
            return ""
        if isinstance(cell, float):
            return f"{cell:.0f}" if 1000 <= abs(cell) < 1e12 else f"{cell:.4g}"
        return escape(" ".join(str(cell).split()))

    header = [str(name).replace("_", " ") for name in frame.columns]
    return [list(map(show, row)) for row in (header, *frame.itertuples(index=False))]
