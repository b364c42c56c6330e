"""Writes a described model as one function for MATLAB or Octave, which needs no toolbox."""

import re
from collections.abc import Iterator, Sequence
from importlib import resources

import numpy as np
from numpy.typing import ArrayLike

from evoboost.exporting.interface import Category, Input, Interface, Quantity, Unused
from evoboost.exporting.steps import (
    HALF,
    Distances,
    Formula,
    Join,
    Layer,
    LogSoftmax,
    Median,
    Step,
    Winner,
    in_order,
)
from evoboost.tables.missing import customary_codes

HELPERS = resources.files("evoboost.exporting").joinpath("helpers.m").read_text(encoding="utf-8")
FUNCTION_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,62}")
KEYWORDS = {
    *("break", "case", "catch", "classdef", "continue", "do", "else", "elseif", "end", "for"),
    *("function", "global", "if", "otherwise", "parfor", "persistent", "return", "spmd"),
    *("switch", "try", "until", "while"),
}
CALLED_FUNCTIONS = {
    *("abs", "cos", "exp", "log", "max", "min", "mod", "pi", "sin", "sqrt", "tanh"),
    *("native2unicode", "uint8"),
}
KINDS = {
    "number": "number",
    "date": "date, as a datetime or a datenum",
    "time": "time of day, as a duration or a fraction of a day",
}


def matlab_function(name: str, interface: Interface, last: Step) -> str:
    """The text of the file `name`.m."""
    _check_name(name)
    results = "[label, probability]" if interface.classes else "Y"
    body = [*_inputs(interface.inputs)]
    for step in in_order(last)[1:]:
        body += _statements(step)
    lines = [f"function {results} = {name}(X)", *_help(name, interface), "", *body]
    return "\n".join([*lines, *_results(interface, last), "end", "", HELPERS])


def _check_name(name: str) -> None:
    if not FUNCTION_NAME.fullmatch(name):
        raise ValueError(
            f"MATLAB calls a function by its file's name, and {name!r} is not a valid one. Use up "
            "to 63 ASCII letters, digits and underscores, with a letter first, such as my_model.m."
        )
    if name in {*KEYWORDS, *CALLED_FUNCTIONS, *re.findall(r"(\w+)\(", HELPERS)}:
        raise ValueError(f"The exported code needs the name {name!r} itself. Try {name}_model.m.")


def _help(name: str, interface: Interface) -> Iterator[str]:
    yield f"%{name.upper()} Predicts with a model that evoboost fitted."
    yield "%   X has a sample in each row. It is a matrix or a cell array with these columns in"
    yield "%   order, or a table or a struct that has them by name. NaN and '' are gaps."
    for number, column in enumerate(interface.inputs, start=1):
        yield f"%     {number}. {column.name!r}: {_kind(column)}"
    if interface.classes:
        yield f"%   label is each row's most probable {interface.targets[0]!r}."
    yield f"%   {'probability' if interface.classes else 'Y'} has these columns:"
    for number, label in enumerate(interface.classes or interface.targets, start=1):
        yield f"%     {number}. {label!r}"


def _kind(column: Input) -> str:
    if isinstance(column, Quantity):
        return KINDS[column.kind] + (f", in {column.unit!r}" if column.unit else "")
    return "not used" if isinstance(column, Unused) else "category"


def _inputs(inputs: Sequence[Input]) -> Iterator[str]:
    yield f"names = {_texts([column.name for column in inputs])};"
    yield "X = split_columns(X, names);"
    if any(isinstance(column, Quantity) and column.limits for column in inputs):
        yield "% Far outside the range of a column, these numbers mean that the value is missing."
        yield f"usual_codes = {_numbers(customary_codes())};"
    yield "features = [];"
    for number, column in enumerate(inputs, start=1):
        yield f"% {column.name!r}"
        yield from _features(column, f"X{{{number}}}, names{{{number}}}")
    yield ""


def _features(column: Input, cells: str) -> Iterator[str]:
    if isinstance(column, Unused):
        yield "features = [features, zeros(numel(X{1}), 1)];"
    elif isinstance(column, Category):
        yield f"labels = {_texts(column.labels)};"
        yield f"encoded = {_numbers(column.table)};"
        yield f"features = [features, encoded(1 + read_labels({cells}, labels), :)];"
    else:
        yield f"u = read_{column.kind}s({cells});"
        if column.codes:
            yield f"u(ismember(u, {_numbers(column.codes)})) = NaN;"
        if column.limits:
            below, above = column.limits
            yield f"u(ismember(u, usual_codes) & (u < {below!r} | u > {above!r})) = NaN;"
        formulas, fills = zip(*column.features, strict=True)
        values = ", ".join(_formula(formula, u="u") for formula in formulas)
        yield f"features = [features, fill_gaps([{values}], {_numbers(fills)})];"


def _statements(step: Step) -> Iterator[str]:
    match step:
        case Formula():
            names = {}
            for key, value in step.operands.items():
                names[key] = value.name if isinstance(value, Step) else f"{key}_"
                if not isinstance(value, Step):
                    yield f"{key}_ = {_numbers(value)};"
            value = _formula(step.formula, **names)
        case Layer():
            yield f"W = {_numbers(step.weight)};"
            yield f"b = {_numbers(step.bias)};"
            yield f"u = {step.source.name} * W' + b;"
            value = _formula(step.formula, u="u")
        case Distances():
            yield f"centres = {_numbers(step.centres)};"
            yield f"radii = {_numbers(step.radii)};"
            value = f"squared_distances({step.source.name}, centres, radii)"
        case Join():
            value = "[" + ", ".join(f"{own.name}(:, {i + 1})" for own, i in step.picks) + "]"
        case LogSoftmax():
            value = f"log_softmax({step.source.name})"
        case Winner():
            value = f"double(first_largest({step.source.name}) == (1:{step.width}))"
        case Median():
            yield f"shares = {_numbers(step.shares)};"
            value = f"weighted_median({step.source.name}, shares, {HALF!r})"
        case _:
            raise TypeError(f"Unknown step {type(step).__name__}.")
    yield f"{step.name} = {value};"


def _results(interface: Interface, last: Step) -> list[str]:
    if not (classes := interface.classes):
        return [f"Y = {last.name};"]
    listed = _texts(list(map(str, classes))) if isinstance(classes[0], str) else _numbers(classes)
    return [f"classes = {listed}';", f"label = classes(first_largest({last.name}));"]


def _formula(formula: str, **operands: str) -> str:
    return formula.replace("*", ".*").replace("/", "./").format(**operands)


def _numbers(values: ArrayLike) -> str:
    rows = np.atleast_2d(np.asarray(values, np.float64)).tolist()
    lines = (", ".join(repr(value).removesuffix(".0") for value in row) for row in rows)
    return "[" + "\n    ".join(lines) + "]"


def _texts(texts: Sequence[str]) -> str:
    return "{" + ", ".join(map(_text, texts)) + "}"


def _text(text: str) -> str:
    """Anything but plain ASCII is spelled as bytes, which no line break or locale can garble."""
    if text.isascii() and text.isprintable():
        return "'" + text.replace("'", "''") + "'"
    return f"native2unicode(uint8({list(text.encode())}), 'UTF-8')"
