"""Whole numbers and categories, as the float genes that a search moves."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, PyTree

from evoboost.compiler.context import is_traced
from evoboost.core.trees import count_floats, is_frozen
from evoboost.search.boxes import Box, check_pair, is_integer, leaf_values


@dataclasses.dataclass(frozen=True, eq=False)
class Choice:
    """A leaf of `minimize`'s template that stands for one of several options, in no order.

    It takes no bounds: where they are pytrees, write None in its place.

    Args:
        options: numbers or arrays of one shape; with `jit=False`, anything.

    Returns:
        A leaf, in whose place the loss and `result.best` have one of the options.

    Example:
        >>> template = {"gauge": eb.Choice([0.8, 1.25, 2.0]), "length": 0.0}
        >>> def loss(part):
        ...     return (part["gauge"] - 1.2) ** 2 + part["length"] ** 2
        >>> float(eb.minimize(loss, template, key=key, evaluations=500).best["gauge"])
        1.25
    """

    options: Iterable[object]

    def __post_init__(self) -> None:
        ordered = isinstance(self.options, Iterable) and not isinstance(self.options, str | set)
        object.__setattr__(self, "options", tuple(self.options) if ordered else ())
        if not self.options:
            raise ValueError("Choice takes a list of one or more options.")


class Whole(eqx.Module):
    """An integer leaf. Its genes reach half a unit past the bounds, to give each value one unit."""

    lower: Float[Array, "..."]
    upper: Float[Array, "..."]
    dtype: np.dtype = eqx.field(static=True)

    def blank(self) -> Array:
        """A float leaf to stand in the template."""
        return self.lower

    def end(self, value: Any, side: int) -> Any:
        """The genes' limit for a lower (`side` -1) or an upper (1) end of a box."""
        xp: Any = jnp if is_traced(value) else np
        value = xp.asarray(side * np.inf if value is None else value, self.lower.dtype)
        return side * (xp.floor(side * value) + 0.5)

    def decode(self, genes: Array) -> Array:
        return jnp.clip(jnp.round(genes), self.lower, self.upper).astype(self.dtype)


class Category(eqx.Module):
    """A `Choice`. It has a gene for each option, and the largest gene wins."""

    values: Array

    def blank(self) -> np.ndarray:
        return np.zeros(len(self.values))

    def end(self, value: Any, side: int) -> float:
        return float(side)

    def decode(self, genes: Array) -> Array:
        return jnp.asarray(self.values)[jnp.argmax(genes)]


class Variables(eqx.Module):
    """What each leaf of a template is: a `Whole`, a `Category`, or None for any other."""

    kinds: tuple[Whole | Category | None, ...]

    @staticmethod
    def of(template: PyTree, bounds: Box | None, dtype: DTypeLike, jit: bool) -> "Variables | None":
        """The template's variables, or None if only floats are searched."""
        leaves = jax.tree.leaves(template, is_leaf=is_frozen)
        limits = _own_bounds(template, bounds)
        kinds = [_kind(leaf, own, dtype, jit) for leaf, own in zip(leaves, limits, strict=True)]
        return Variables(tuple(kinds)) if any(kind is not None for kind in kinds) else None

    def encode_template(self, template: PyTree) -> PyTree:
        """The template with float leaves in place of these variables."""
        leaves, structure = jax.tree.flatten(template, is_leaf=is_frozen)
        pairs = zip(self.kinds, leaves, strict=True)
        return structure.unflatten(leaf if kind is None else kind.blank() for kind, leaf in pairs)

    def encode_box(self, name: str, box: Box | None, template: PyTree) -> Box | None:
        """`bounds` or `init` for the encoded template."""
        if box is None:
            return None
        check_pair(name, box, template)
        leaves, structure = jax.tree.flatten(template, is_leaf=is_frozen)

        def encode(end: PyTree, side: int) -> PyTree:
            def encode_leaf(kind: Whole | Category | None, value: Any, leaf: Any) -> Any:
                if kind is not None:
                    return kind.end(value, side)
                # One number for all leaves is no limit on an integer that is not searched.
                return None if eqx.is_array_like(end) and is_integer(leaf) else value

            values = leaf_values(name, end, template)
            return structure.unflatten(map(encode_leaf, self.kinds, values, leaves))

        return encode(box[0], -1), encode(box[1], 1)

    def encode_start(self, start: PyTree, template: PyTree) -> PyTree:
        """A candidate as one of the encoded template."""
        leaves, structure = jax.tree.flatten(template, is_leaf=is_frozen)
        return structure.unflatten(
            _one_hot(leaf, value) if isinstance(leaf, Choice) else value
            for leaf, value in zip(leaves, leaf_values("start", start, template), strict=True)
        )

    def decode(self, encoded: PyTree) -> PyTree:
        """The candidate that the loss sees."""
        leaves, structure = jax.tree.flatten(encoded, is_leaf=is_frozen)
        pairs = zip(self.kinds, leaves, strict=True)
        return structure.unflatten(x if kind is None else kind.decode(x) for kind, x in pairs)


def _own_bounds(template: PyTree, bounds: Box | None) -> Iterable[tuple[Any, Any] | None]:
    """Each leaf's bounds. Two numbers for all leaves bound integers only if there are no floats."""
    if bounds is not None:
        check_pair("bounds", bounds, template)
    if bounds is None or (all(map(eqx.is_array_like, bounds)) and count_floats(template)):
        return [None] * len(jax.tree.leaves(template, is_leaf=is_frozen))
    return zip(*(leaf_values("bounds", end, template) for end in bounds), strict=True)


def _kind(
    leaf: Any, bounds: tuple[Any, Any] | None, dtype: DTypeLike, jit: bool
) -> Whole | Category | None:
    if isinstance(leaf, Choice):
        # Without jit the program finds an option's position, and the host looks the option up.
        return Category(_stacked(leaf) if jit else jnp.arange(len(tuple(leaf.options))))
    if not is_integer(leaf) or bounds is None or any(end is None for end in bounds):
        return None
    if not is_traced(bounds) and all(np.isinf(end).all() for end in bounds):
        return None
    return _whole(leaf, bounds, dtype)


def _whole(leaf: Any, bounds: tuple[Any, Any], dtype: DTypeLike) -> Whole:
    xp: Any = jnp if is_traced(bounds) else np
    try:
        lower, upper = (xp.broadcast_to(xp.asarray(end, dtype), np.shape(leaf)) for end in bounds)
    except ValueError as error:
        raise ValueError(
            f"bounds does not match an integer leaf's shape {np.shape(leaf)}."
        ) from error
    lower, upper = xp.ceil(lower), xp.floor(upper)
    whole = jnp.result_type(leaf)
    # Floats hold every half unit only up to this size.
    largest = min(2 ** (np.finfo(dtype).nmant - 1), np.iinfo(whole).max)  # pyright: ignore
    least = max(-largest, np.iinfo(whole).min)
    if xp is np:
        ends = np.stack([lower, upper])
        if not np.all(lower <= upper):
            raise ValueError(f"The bounds {bounds} of an integer leaf hold no whole number.")
        if np.any(np.isfinite(ends) & ((ends < least) | (ends > largest))):
            raise ValueError(
                f"An integer leaf of {whole} searched in {np.dtype(dtype)} needs bounds between "
                f'{least:,} and {largest:,}. Use a wider integer type, or dtype="float64".'
            )
    return Whole(xp.maximum(lower, least), xp.minimum(upper, largest), whole)


def _stacked(choice: Choice) -> Array:
    try:
        return jnp.asarray(np.array(choice.options))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"A compiled loss takes only numbers, or arrays of one shape, as the options of "
            f"{choice}. Give their positions, Choice(range(n)), or pass jit=False."
        ) from error


def _one_hot(choice: Choice, value: object) -> np.ndarray:
    chosen = np.array([np.array_equal(option, value) for option in choice.options])  # pyright: ignore
    if not chosen.any():
        raise ValueError(f"start has {value!r}, which is no option of {choice}.")
    return np.where(chosen, 0.5, -0.5)
