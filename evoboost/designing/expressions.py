"""Arithmetic over named columns, as pytrees that NumPy or JAX evaluates."""

import abc
from collections.abc import Iterable, Mapping, Sequence
from types import ModuleType

import equinox as eqx
from jaxtyping import ArrayLike

LabelNames = tuple[str | None, ...]


class Label:
    """A cell of a column of categories, which can only be compared with a label by == and !=."""

    def __init__(self, column: str, labels: LabelNames, place: ArrayLike) -> None:
        self.column, self.labels, self.place = column, labels, place

    def __eq__(self, label: object) -> ArrayLike:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.place == self._place_of(label)

    def __ne__(self, label: object) -> ArrayLike:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.place != self._place_of(label)

    def _place_of(self, label: object) -> int:
        if str(label) not in self.labels:
            known = ", ".join(map(repr, self.labels))
            raise ValueError(f"Column {self.column!r} has no label {label!r}; it has {known}.")
        return self.labels.index(str(label))


Row = Mapping[str, ArrayLike | Label]
"""The inputs and predicted targets of one design, or of several, by name."""


def row_of(
    inputs: Mapping[str, LabelNames | None],
    x: Iterable[ArrayLike],
    targets: Sequence[str],
    y: Iterable[ArrayLike],
) -> Row:
    """From the values of each input and target. `inputs` has the labels of those with any."""
    row = {
        name: values if labels is None else Label(name, labels, values)
        for (name, labels), values in zip(inputs.items(), x, strict=True)
    }
    return row | dict(zip(targets, y, strict=True))


class Expression(eqx.Module):
    """A formula. Its numbers are leaves, so other numbers reuse a compiled program."""

    @abc.abstractmethod
    def __call__(self, row: Row, xp: ModuleType) -> ArrayLike:
        """The value, computed by `xp`, which is NumPy or `jax.numpy`."""

    @property
    def names(self) -> frozenset[str]:
        """The columns that it reads."""
        return frozenset()


class Constant(Expression):
    """A number."""

    value: float

    def __call__(self, row: Row, xp: ModuleType) -> ArrayLike:
        return self.value


class Name(Expression):
    """The number in a column."""

    name: str = eqx.field(static=True)

    def __call__(self, row: Row, xp: ModuleType) -> ArrayLike:
        return row[self.name]  # pyright: ignore[reportReturnType]

    @property
    def names(self) -> frozenset[str]:
        return frozenset([self.name])


class HasLabel(Name):
    """1 where a column of categories has the label, and 0 elsewhere."""

    label: str = eqx.field(static=True)

    def __call__(self, row: Row, xp: ModuleType) -> ArrayLike:
        return xp.where(row[self.name] == self.label, 1.0, 0.0)


class Operation(Expression):
    """A function that NumPy and JAX both have under this name, such as "add"."""

    function: str = eqx.field(static=True)
    operands: tuple[Expression, ...]

    def __call__(self, row: Row, xp: ModuleType) -> ArrayLike:
        return getattr(xp, self.function)(*(operand(row, xp) for operand in self.operands))

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(operand.names for operand in self.operands))
