"""Serialises a program without copying the objects that JAX compares by identity.

A stored program holds the types of its arrays, and JAX shares one object among equal types. A
copied layout or random generator in a loaded program would thus reach the user's own arrays, and
`jax.random.poisson`, for one, refuses a key of a copied generator.
"""

import contextvars
import copyreg
import pickle
from typing import Any

import jax.core
import numpy as np
from jax.experimental import serialize_executable
from jax.extend import random as generators
from jax.stages import Compiled

_serialising = contextvars.ContextVar("serialising", default=False)


def serialise(program: Compiled) -> bytes:
    """Bytes that `deserialize_and_load` opens with the loading process's own singletons."""
    # JAX's pickler can only be reached through the table that all picklers share.
    for singleton in _singletons().values():
        copyreg.pickle(type(singleton), _reduce)
    token = _serialising.set(True)
    try:
        return serialize_executable.serialize(program)[0]
    finally:
        _serialising.reset(token)


def _singletons() -> dict[str, object]:
    found = {name: own for name, own in vars(generators).items() if name.endswith("_prng_impl")}
    layout = getattr(jax.core.ShapedArray((), np.float32), "layout", None)  # new in JAX 0.12
    return found if layout is None else found | {"layout": layout}


def _singleton(name: str) -> object:
    return _singletons()[name]


def _reduce(part: Any) -> Any:
    """A singleton by its name. Outside `serialise` it is pickled as usual."""
    names = [name for name, singleton in _singletons().items() if singleton is part]
    if names and _serialising.get():
        return _singleton, (names[0],)
    return part.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
