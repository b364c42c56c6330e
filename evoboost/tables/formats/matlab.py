"""MAT files: the numeric variables or the fields of a struct that have one length, side by side."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa
import scipy.io

from evoboost.tables.arrow import Text
from evoboost.tables.files import Source
from evoboost.tables.formats.sheet import Sheet, as_cells, reporting_damage, spell_numbers
from evoboost.tables.formats.structs import read_struct
from evoboost.tables.options import check_cells
from evoboost.tables.phrases import fold, listing, quote

NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")
# The network toolbox keeps samples in columns. Fewer rows than this are inputs, not samples.
FEW_ROWS = 10

Shapes = dict[str, tuple[int, ...]]
Listed = list[tuple[str, tuple[int, ...], str]]
"""Each variable's name, shape and class."""


def read_matlab(source: Source, names: Sequence[str]) -> Sheet:
    """The variable that the options name as the sheet, or all that share the usual length."""
    path = source.path
    if source.content[:10] == b"MATLAB 7.3":
        raise ValueError(
            f"{path}: version 7.3 is not read; load it in MATLAB and save it again with "
            "save('data.mat', '-v7')"
        )
    with reporting_damage(path, "MAT file"):
        listed = scipy.io.whosmat(io.BytesIO(source.content))
        structs = _structs_to_read(source, listed)
        if structs:
            found = _fields(source, *read_struct(source, structs, [v[0] for v in listed]), names)
        else:
            found = _variables(source, listed, names)
    columns: dict[str, Text] = {}
    for name, matrix in found.matrices.items():
        if np.iscomplexobj(matrix):
            raise ValueError(f"{path}: the variable {quote(name)} holds complex numbers")
        parts = matrix.T if len(matrix) == found.length else matrix
        titles = _column_names(name, len(parts), len(found.matrices))
        columns |= zip(
            titles, (_spelled(part, source.options.decimal) for part in parts), strict=True
        )
    others = [name for name, shape, kind in listed if math.prod(shape) > 1 or kind == "struct"]
    unused = [name for name in others if name not in found.variables and not source.options.sheet]
    unused += found.unused_fields
    doubt = f"Left out {listing(unused)}, of another length or type (--sheet picks a variable)."
    cells, description = as_cells(list(columns.values())), f"variables {listing(found.variables)}"
    return Sheet(cells, description, names=list(columns), doubts=(doubt,) if unused else ())


class _Found(NamedTuple):
    """Matrices with `length` samples each, and the file's variables that they come from."""

    matrices: dict[str, np.ndarray]
    length: int
    variables: list[str]
    unused_fields: Sequence[str] = ()


def _structs_to_read(source: Source, listed: Listed) -> list[str]:
    """None beside a matrix of samples, where a struct holds settings such as mapminmax's."""
    if any(max(shape) >= FEW_ROWS for shape in _matrices(source, listed).values()):
        return []
    wanted = source.options.sheet
    return [name for name, _, kind in listed if kind == "struct" and wanted in (None, name)]


def _variables(source: Source, listed: Listed, names: Sequence[str]) -> _Found:
    if not (shapes := _matrices(source, listed)):
        _refuse(source, listed)
    length, used = _sharing_a_length(source, shapes, names)
    variables = scipy.io.loadmat(io.BytesIO(source.content), variable_names=used)
    return _Found({name: variables[name] for name in used}, length, used)


def _fields(
    source: Source, variable: str, fields: dict[str, np.ndarray], names: Sequence[str]
) -> _Found:
    shapes = {name: own.shape for name, own in fields.items() if own.ndim == 2 and own.size > 1}
    if not shapes:
        raise ValueError(f"{source.path}: no field of the struct {quote(variable)} is a column")
    length, used = _sharing_a_length(source, shapes, names)
    unused = [
        f"{variable}.{name}" for name, own in fields.items() if name not in used and own.size != 1
    ]
    return _Found({name: fields[name] for name in used}, length, [variable], unused)


def _sharing_a_length(
    source: Source, shapes: Shapes, names: Sequence[str]
) -> tuple[int, list[str]]:
    length = _sample_count(shapes, names)
    used = [name for name, shape in shapes.items() if length in shape]
    check_cells(source.path, sum(math.prod(shapes[name]) for name in used))
    return length, used


def _matrices(source: Source, listed: Listed) -> Shapes:
    """The shapes of the numeric vectors and matrices that the options allow."""
    return {
        name: shape
        for name, shape, kind in listed
        if kind.startswith(NUMERIC_CLASSES) and len(shape) == 2 and math.prod(shape) > 1
        if source.options.sheet in (None, name) and not name.startswith("__")
    }


def _refuse(source: Source, listed: Listed) -> NoReturn:
    named = f" named {quote(source.options.sheet)}" if source.options.sheet else ""
    found = ", ".join(f"{quote(name)} ({kind})" for name, _, kind in listed[:12]) or "nothing"
    raise ValueError(
        f"{source.path}: no numeric matrix or struct{named}, but {found}; save the numbers as a "
        "matrix, or a table with writetable"
    )


def _spelled(values: np.ndarray, decimal: str | None) -> Text:
    if values.dtype.kind == "U":
        return pa.chunked_array([pa.array(values.tolist(), pa.string())])
    return spell_numbers(pa.array(values.astype(float), from_pandas=True), decimal)


def _sample_count(shapes: Shapes, names: Sequence[str]) -> int:
    """Which length counts the samples: that of a named vector, or else of the most variables."""
    if len(set(shapes.values())) == 1:
        rows, columns = next(iter(shapes.values()))
        return columns if rows < min(FEW_ROWS, columns) else rows
    wanted = set(map(fold, names))

    def score(length: int) -> tuple[int, bool, int, int]:
        sharing = [name for name, shape in shapes.items() if length in shape]
        return (
            len(wanted.intersection(map(fold, sharing))),
            length >= FEW_ROWS,
            len(sharing),
            length,
        )

    return max({length for shape in shapes.values() for length in shape} - {1}, key=score)


def _column_names(variable: str, count: int, variables: int) -> list[str]:
    """A vector has its own name. A matrix's columns are numbered, after its name if need be."""
    if count == 1:
        return [variable]
    return [f"{variable} {n}" if variables > 1 else str(n) for n in range(1, count + 1)]
