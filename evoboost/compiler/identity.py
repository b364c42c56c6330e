"""Names a call of evoboost's own code in a way that holds across processes, without tracing it."""

import contextlib
import functools
import hashlib
import inspect
import io
import itertools
import marshal
import operator
import pickle
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

# A version number stands for the code of these packages, and `code_in_memory` for evoboost's.
LIBRARIES = ("equinox", "jax", "numpy", "optax")
KNOWN = frozenset({"builtins", "evoboost", "functools", "jaxlib", *LIBRARIES})

ANNOTATIONS = types.GenericAlias, types.UnionType
NAMED_CODE = type, types.FunctionType, type(functools.cache(len))  # pickled by their names alone

# Set once evoboost's code has changed in this process. JAX may then reuse traces of the old code.
edited = threading.Event()
_digests: dict[str, "_Digest"] = {}


def name_of_call(call: object) -> bytes | None:
    """Bytes that only this call has; None if it holds a user's own class or function."""
    with contextlib.suppress(Exception):  # pickle has several errors for what it cannot name
        pickler = _OfKnownCode(file := io.BytesIO())
        pickler.fast = True  # otherwise the bytes depend on which equal parts are one object
        pickler.dump(call)
        return file.getvalue()
    return None


def code_in_memory() -> dict[str, str]:
    """A digest of each loaded module of evoboost, and the version of each loaded library.

    It is not taken from the files, since a notebook may patch a module or outlive an edit.
    """
    loaded = sys.modules.copy()
    own = {name: module for name, module in loaded.items() if name.startswith("evoboost.")}
    versions = {name: loaded[name].__version__ for name in LIBRARIES if name in loaded}
    return versions | {name: _module_digest(module) for name, module in own.items()}


class _OfKnownCode(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        named: Any = obj if isinstance(obj, NAMED_CODE) else type(obj)
        package = named.__module__.partition(".")[0]
        # Pickle cannot name these types, nor the annotations that a bound method carries.
        if (
            package in ("jaxtyping", "typing")
            or isinstance(obj, ANNOTATIONS)
            or obj is types.FunctionType
        ):
            return str, (repr(obj),)
        if package not in KNOWN:
            raise pickle.PicklingError(f"{obj!r} may do something else in another process.")
        return NotImplemented


def _functions(value: object) -> list[types.FunctionType]:
    """A decorator's own code says nothing of the function inside it, so both are given."""
    value = value.fget if isinstance(value, property) else value
    if isinstance(value, type) or not callable(value):
        return []
    return [own for own in (value, inspect.unwrap(value)) if isinstance(own, types.FunctionType)]


def _definitions(value: object) -> Iterator[types.CodeType | str]:
    """The code and the defaults of the functions in a value, and the text of its constants."""
    if isinstance(value, int | float | str | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif isinstance(value, frozenset):
        yield from sorted(map(repr, value))
    elif isinstance(value, tuple | list):
        yield from itertools.chain.from_iterable(map(_definitions, value))
    for function in _functions(value):
        defaults = function.__defaults__, list((function.__kwdefaults__ or {}).values())
        yield from (function.__code__, *_definitions(defaults))


def _parts(module: types.ModuleType) -> list:
    """A module's functions and constants, and what its classes and its tables hold."""
    parts: list = [
        part for key, part in vars(module).copy().items() if key.isupper() or callable(part)
    ]
    classes = [own for own in parts if isinstance(own, type) and own.__module__ == module.__name__]
    members = [member for own in classes for member in vars(own).values()]
    # A table that was made from a set has another order in each process.
    tables = [(own, sorted(own, key=str)) for own in parts if type(own) is dict]
    entries = [part for own, keys in tables for key in keys for part in (key, own[key])]
    return parts + members + entries


class _Digest(NamedTuple):
    """It holds until a part is replaced, or the code inside a function, as a notebook may do."""

    text: str
    parts: list[object]
    functions: list[types.FunctionType]
    codes: list[types.CodeType]

    @staticmethod
    def of(parts: list[object]) -> "_Digest":
        # Later formats of marshal depend on how often each part is referred to.
        text = hashlib.sha256(marshal.dumps(list(_definitions(parts)), 2)).hexdigest()
        functions = [function for part in parts for function in _functions(part)]
        return _Digest(text, parts, functions, [function.__code__ for function in functions])

    def holds_for(self, parts: list[object]) -> bool:
        now = [*parts, *(function.__code__ for function in self.functions)]
        then = [*self.parts, *self.codes]
        return len(now) == len(then) and all(map(operator.is_, now, then))


def _module_digest(module: types.ModuleType) -> str:
    parts, before = _parts(module), _digests.get(module.__name__)
    if before is not None and before.holds_for(parts):
        return before.text
    _digests[module.__name__] = digest = _Digest.of(parts)
    if before is not None and before.text != digest.text:
        edited.set()
    return digest.text
