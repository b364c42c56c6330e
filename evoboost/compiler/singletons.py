"""Keeps pickle from copying the objects that JAX compares by identity.

A stored program holds the types of its arrays, and JAX shares one object among equal types. A
copied layout or random generator in a loaded program would thus reach the user's own arrays, and
`jax.random.poisson`, for one, refuses a key of a copied generator.
"""

import copyreg
import functools
import pickle
import pkgutil
from typing import Any

import jax.core
import numpy as np
from jax.extend import random as generators


@functools.cache
def pickle_singletons_by_name() -> None:
    """From now on they are unpickled as the loading process's own."""
    copyreg.pickle(type(generators.threefry_prng_impl), _generator_by_name)
    if (layout := _usual_layout()) is not None:
        copyreg.pickle(type(layout), lambda _: (_usual_layout, ()))


def _generator_by_name(generator: Any) -> Any:
    for name, known in vars(generators).items():
        if known is generator:
            return pkgutil.resolve_name, (f"{generators.__name__}:{name}",)
    return generator.__reduce_ex__(pickle.DEFAULT_PROTOCOL)


def _usual_layout() -> object:
    """None before JAX 0.12, whose types have no layout."""
    return getattr(jax.core.ShapedArray((), np.float32), "layout", None)
