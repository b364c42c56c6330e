"""Checks of settings, which raise before anything is compiled."""

import contextlib
import contextvars
import math
import numbers
import warnings
from collections.abc import Collection, Iterator
from typing import Any

import equinox as eqx
import numpy as np

from evoboost.compiler.context import is_traced


class DataWarning(UserWarning):
    """Says how doubtful cells or rows were handled, such as a code that was read as missing.

    Returns:
        A warning category, for `warnings.filterwarnings`.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True, action="always") as said:
        ...     model = eb.EvoBoostRegressor("bp").fit(X, np.where(np.arange(200) == 7, -999, y))
        >>> said[0].category is eb.DataWarning, model.wild_rows_.tolist()
        (True, [7])
    """


# Python's warning filters are shared by all threads, so fits that run side by side cannot use them.
_quiet = contextvars.ContextVar("quiet", default=False)


def warn_about_data(message: str) -> None:
    """Give a `DataWarning`, except inside `quietly`."""
    if not _quiet.get():
        warnings.warn(message, DataWarning, stacklevel=3)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For work on rows that the user has been told about, or never sees."""
    token = _quiet.set(True)
    try:
        yield
    finally:
        _quiet.reset(token)


def size_field(*, optional: bool = False, **options: Any) -> Any:
    """A static field for a count, which may be one of NumPy's integers, as in a grid search.

    A count that may be None has that default, or is marked `optional`.
    """
    optional = optional or options.get("default", 0) is None
    # In a class's signature, Equinox shows the type that the converter takes, not the field's.
    return eqx.field(static=True, converter=_int_or_none if optional else _int, **options)


def _int(value: int) -> int:
    return int(value) if isinstance(value, np.integer) else value


def _int_or_none(value: int | None) -> int | None:
    return None if value is None else _int(value)


def check_count(name: str, value: object, minimum: int = 1) -> None:
    """Refuse anything but a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}.")


def check_rate(
    name: str, value: object, low: float = 0.0, high: float = math.inf, *, above: bool = False
) -> None:
    """Refuse a rate outside `[low, high]`, or `(low, high]` with `above`. Traced rates pass."""
    if is_traced(value):
        return
    rate = np.asarray(value)
    is_number = rate.dtype.kind in "fiu" and np.isfinite(rate).all()
    if not (is_number and np.all((rate > low if above else rate >= low) & (rate <= high))):
        limits = f"above {low:g}" if above else f"of at least {low:g}"
        if high < math.inf:
            limits += f" and at most {high:g}"
        raise ValueError(f"{name} must be a finite number {limits}, got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse a name that is not among `choices`."""
    if value not in tuple(choices):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"Unknown {name} {value!r}; choose one of {listed}.")


def check_kind(name: str, value: object, kind: type, example: str) -> None:
    """Refuse a part of the wrong kind, such as a class where an instance belongs."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a {kind.__name__}, such as {example}; got {value!r}.")
