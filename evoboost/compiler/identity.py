"""Names a call of evoboost's own code in a way that holds across processes, without tracing it."""

import contextlib
import hashlib
import inspect
import io
import itertools
import marshal
import operator
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

# A version number stands for the code of these packages, and `code_in_memory` for evoboost's.
LIBRARIES = ("equinox", "jax", "numpy", "optax")
KNOWN = frozenset({"builtins", "evoboost", "functools", "jaxlib", *LIBRARIES})

ANNOTATIONS = types.GenericAlias, types.UnionType

_digests: dict[str, tuple[list, str]] = {}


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
        named = obj if isinstance(obj, type | types.FunctionType) else type(obj)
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


def _definitions(value: object) -> Iterator[types.CodeType | str]:
    """The code of the functions in a value, and the text of its numbers and strings."""
    if isinstance(value, int | float | str | np.generic):
        yield repr(value)
    elif isinstance(value, tuple):
        yield from itertools.chain.from_iterable(map(_definitions, value))
    elif isinstance(value, property):
        yield from _definitions(value.fget)
    elif not isinstance(value, type) and callable(value):
        # A decorator's own code says nothing of the function inside it.
        for function in (value, inspect.unwrap(value)):
            if isinstance(function, types.FunctionType):
                yield from (function.__code__, *_definitions(function.__defaults__))


def _module_digest(module: types.ModuleType) -> str:
    """Of a module's functions, classes and constants. It is kept until one of them is replaced."""
    name = module.__name__
    parts = [part for key, part in vars(module).copy().items() if key.isupper() or callable(part)]
    own = [vars(part) for part in parts if isinstance(part, type) and part.__module__ == name]
    tables = [part for part in parts if type(part) is dict]
    parts += [part for holder in (*own, *tables) for part in holder.values()]
    seen, digest = _digests.get(name, ([], ""))
    if len(seen) != len(parts) or not all(map(operator.is_, seen, parts)):
        # Later formats of marshal depend on how often each part is referred to.
        digest = hashlib.sha256(marshal.dumps(list(_definitions(tuple(parts))), 2)).hexdigest()
        _digests[name] = parts, digest
    return digest
