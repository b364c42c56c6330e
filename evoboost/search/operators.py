"""The contracts of the operators that `GA` and `G3` are made of, and the checks that keep them."""

from collections.abc import Callable, Collection
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from evoboost.core.checks import check_choice
from evoboost.search.base import Genes, Losses, Population, Space

Members = Int[Array, " count"]
Selection = Callable[[PRNGKeyArray, Losses, int], Members]
Crossover = Callable[[PRNGKeyArray, Genes, Genes], tuple[Genes, Genes]]
Mutation = Callable[[PRNGKeyArray, Genes, Space, Float[Array, ""]], Genes]
Generation = Callable[[PRNGKeyArray, Genes, int], Genes]
Update = Callable[[PRNGKeyArray, Population, Population], Population]


@jax.tree_util.register_static
class OperatorName(str):
    """The name of a built-in operator. It is no leaf, so `jax.jit` accepts a search that has it.

    The field that holds it cannot be static, because an operator's rates must be leaves.
    """


def name_or_operator(value: str | Callable[..., object]) -> str | Callable[..., Any]:
    """The converter of a field that holds either. Equinox shows its argument's type in `help`."""
    return OperatorName(value) if isinstance(value, str) else value


def check_operator(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse anything but one of the built-in `choices` or a callable that is not a class."""
    if isinstance(value, str):
        check_choice(name, value, choices)
    elif isinstance(value, type) or not callable(value):
        raise TypeError(
            f"{name} must be a function, a callable instance or one of {list(choices)}; "
            f"got {value!r}."
        )


def check_genes(name: str, genes: object, shape: tuple[int, ...]) -> None:
    """Refuse an operator's result unless it is an array of this shape. Others would broadcast."""
    if getattr(genes, "shape", None) != shape:
        raise ValueError(
            f"{name} must return a [candidates, genes] array of shape {shape}, "
            f"got {describe(genes)}."
        )


def pick(name: str, operator: Selection, key: PRNGKeyArray, losses: Losses, count: int) -> Members:
    """The indices that a selection or replacement operator gives, checked."""
    indices = operator(key, losses, count)
    has_shape = getattr(indices, "shape", None) == (count,)
    if not (has_shape and jnp.issubdtype(indices.dtype, jnp.integer)):
        raise ValueError(f"{name} must return {count} integer indices, got {describe(indices)}.")
    return indices


def describe(result: object) -> str:
    """The types and shapes of a result, such as `(float32[5, 3], None)`, for an error message."""
    if isinstance(result, tuple | list):
        return f"({', '.join(map(describe, result))})"
    shape = getattr(result, "shape", None)
    return repr(result) if shape is None else f"{getattr(result, 'dtype', '')}{list(shape)}"
