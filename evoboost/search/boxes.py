"""Reads a user's `bounds`, `init` and `start` as numbers for each gene, or refuses them."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PyTree

from evoboost.compiler.context import is_traced
from evoboost.core.trees import float_shapes, is_float, is_frozen
from evoboost.search.base import Space

# `(lower, upper)`. Each end is a number or a pytree like the template.
Box = tuple[PyTree[ArrayLike], PyTree[ArrayLike]]
PerGene = Float[Array, " genes"]

# A search resolves only a fraction of its starting box. Bounds this many times wider than their
# distance from zero (or than 1) mostly stand for "no bound", and starting in them finds nothing.
WIDEST_BOUNDS = 1e10
# A user who gives `init` means it, so that is refused only beyond the resolution of float64.
WIDEST_INIT = 1e16
# Beyond this size, a box of width 2 holds too few float32 numbers to search in.
LARGE_BOUND = 1e6

PAIRS_ADVICE = (
    "For one (min, max) pair a gene, as in SciPy, pass tuple(np.transpose(pairs)). A pytree of "
    "pairs becomes two pytrees, (lower, upper)."
)


def make_space(template: PyTree, init: Box | None, bounds: Box | None, dtype: DTypeLike) -> Space:
    """Limits for each gene from numbers or pytrees.

    Traced limits cannot raise an error. Bad ones make every gene NaN, so that nothing is found.
    """
    xp: Any = jnp if is_traced((init, bounds)) else np
    lower, upper = _box("bounds", (-np.inf, np.inf) if bounds is None else bounds, template, dtype)
    _check_integers_inside(bounds, template)
    with np.errstate(over="ignore", invalid="ignore"):
        if init is None:
            low = xp.where(xp.isfinite(lower), lower, _free_lower_end(xp, upper))
            high = xp.where(xp.isfinite(upper), upper, -_free_lower_end(xp, -lower))
        else:
            low, high = _box("init", init, template, dtype)
        space = Space(lower, upper, xp.maximum(low, lower), xp.minimum(high, upper))
        searchable = _is_searchable(xp, space, WIDEST_BOUNDS if init is None else WIDEST_INIT)
        if xp is jnp:
            return jax.tree.map(lambda end: jnp.where(searchable, end, jnp.nan), space)
        _check_starting_box(space, searchable, "bounds" if init is None else "init")
    return space


def planted_genes(start: PyTree, template: PyTree, space: Space) -> PerGene:
    """The genes of the candidate `start`, checked."""
    genes = _per_gene("start", start, template, space.lower.dtype)
    if not is_traced((genes, space)) and not np.all(
        np.isfinite(np.asarray(genes)) & (space.lower <= genes) & (genes <= space.upper)
    ):
        raise ValueError("start must be finite and inside the bounds.")
    return genes


def _free_lower_end(xp: Any, upper: PerGene) -> PerGene:
    """Where the starting box begins without a lower bound: at -1, or further below `upper`."""
    return xp.where(upper < -LARGE_BOUND, 2 * upper, xp.minimum(upper, 1) - 2)


def _is_searchable(xp: Any, space: Space, widest: float) -> Array:
    low, high = space.init_lower, space.init_upper
    scale = xp.maximum(1, xp.maximum(low, -high))
    # Searches sum squared distances, which must not overflow.
    limit = xp.minimum(widest * scale, np.sqrt(np.finfo(low.dtype).max) / 1000)
    return xp.all((low <= high) & (high - low < limit))


def _check_starting_box(space: Space, searchable: Array, source: str) -> None:
    width = space.width[0]
    if np.any(width < 0):
        raise ValueError("init lies outside the bounds.")
    if not searchable:
        raise ValueError(
            f"The starting box, taken from {source}, is {np.max(width):.3g} wide: a search needs a "
            "finite width that it can resolve. Write np.inf for no bound, and give the range in "
            "which you expect the answer as init=(lower, upper). If that range is as wide, "
            "search a logarithm or a scaled value."
        )
    if np.any((width == 0) & (space.lower < space.upper)):
        raise ValueError(
            "init has no width inside the bounds, so a gene could never move. To begin at a point, "
            "use start; to fix a gene, give it equal bounds."
        )


def check_pair(name: str, box: Any, template: PyTree) -> None:
    """Refuse a box unless it can only be read as `(lower, upper)`."""
    if not _has_two_items(box) or (hasattr(box, "_fields") and type(box) is type(template)):
        raise ValueError(f"{name} must be a pair (lower, upper). {PAIRS_ADVICE}")
    if _may_be_two_pairs(box, template):
        raise ValueError(
            f"The 2 by 2 numbers of {name} could be (lower, upper) or a (min, max) pair for each "
            f"of two genes. Write (lower, upper) as a tuple of lists or arrays. {PAIRS_ADVICE}"
        )


def leaf_values(name: str, values: PyTree, template: PyTree) -> list[Any]:
    """A value for each leaf of the template, from a number, an array or a pytree like it."""
    structure = jax.tree.structure(template, is_leaf=is_frozen)
    if eqx.is_array_like(values):
        return [values] * structure.num_leaves
    try:
        return structure.flatten_up_to(values)
    except (TypeError, ValueError) as error:
        raise _mismatch(name, template) from error


def _mismatch(name: str, template: PyTree) -> ValueError:
    return ValueError(
        f"{name} does not match the template's structure and shapes {float_shapes(template)}."
        + ("" if name == "start" else f" {PAIRS_ADVICE}")
    )


def _box(name: str, box: Any, template: PyTree, dtype: DTypeLike) -> tuple[PerGene, PerGene]:
    check_pair(name, box, template)
    lower, upper = (_per_gene(name, end, template, dtype) for end in box)
    if not is_traced((lower, upper)) and not np.all(lower <= upper):
        raise ValueError(
            f"Each lower end of {name} must be at most its upper end, and not NaN or None; "
            "write np.inf for no bound."
        )
    return lower, upper


def _has_two_items(value: Any) -> bool:
    is_array = eqx.is_array(value) and value.ndim > 0
    return (is_array or isinstance(value, tuple | list)) and len(value) == 2


def _may_be_two_pairs(box: Any, template: PyTree) -> bool:
    """Whether the box is 2 × 2 numbers in a form that SciPy's users write for two genes."""
    if not all(_has_two_items(end) and all(map(_is_number, end)) for end in box):
        return False
    if not isinstance(box, tuple):
        return True
    if isinstance(template, tuple) or not all(isinstance(end, tuple) for end in box):
        return False
    if is_traced(box):
        return True
    widths = [np.inf if a is None or b is None else b - a for a, b in box]
    return min(widths) >= 0 and max(widths) > 0


def _is_number(value: Any) -> bool:
    return value is None or (eqx.is_array_like(value) and np.ndim(value) == 0)


def _per_gene(name: str, values: PyTree, template: PyTree, dtype: DTypeLike) -> PerGene:
    """One number for each gene, from a number, an array or a pytree like the template."""
    xp: Any = jnp if is_traced(values) else np
    leaves = jax.tree.leaves(template, is_leaf=is_frozen)
    parts, shared = leaf_values(name, values, template), eqx.is_array_like(values)
    try:
        with np.errstate(over="ignore"):  # a bound beyond the range of float32 is no bound
            genes = [
                xp.broadcast_to(xp.asarray(part, dtype), np.shape(leaf)).ravel()
                for part, leaf in zip(parts, leaves, strict=True)
                if is_float(leaf)
            ]
    except (TypeError, ValueError) as error:
        raise _mismatch(name, template) from error
    if not shared and any(map(_asks_to_change_an_integer, parts, leaves)):
        raise _integer_error(f"{name} gives other values to")
    return xp.concatenate(genes)


def _asks_to_change_an_integer(part: Any, leaf: Any) -> bool:
    if not is_integer(leaf) or part is None or is_traced((part, leaf)):
        return False
    return bool(np.any(np.isfinite(part) & np.not_equal(part, leaf)))


def _check_integers_inside(bounds: Box | None, template: PyTree) -> None:
    """A bound given as one number covers every leaf, so no integer leaf may lie outside it."""
    if bounds is None or is_traced(bounds):
        return
    integers = filter(is_integer, jax.tree.leaves(template, is_leaf=is_frozen))
    integers = [leaf for leaf in integers if not is_traced(leaf)]
    ends = list(zip(bounds, (np.less, np.greater), strict=True))
    if any(np.any(beyond(n, end)) for n in integers for end, beyond in ends if _is_number(end)):
        raise _integer_error("bounds exclude the value of")


def is_integer(leaf: Any) -> bool:
    """Whether a leaf is a whole number or an array of them."""
    return (
        eqx.is_array_like(leaf)
        and not isinstance(leaf, bool)
        and jnp.issubdtype(jnp.result_type(leaf), jnp.integer)
    )


def _integer_error(fault: str) -> ValueError:
    return ValueError(
        f"{fault} an integer leaf of the template that is not searched. To search it, give bounds "
        "as pytrees like the template, with both of its ends. To keep it fixed, give pytrees with "
        "None in its place."
    )
