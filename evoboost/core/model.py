"""What every network and ensemble is: a pytree that maps a row of inputs to a row of outputs."""

import abc
import functools
from collections.abc import Callable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Float, PyTree

from evoboost.compiler import compiled
from evoboost.compiler.context import is_traced
from evoboost.core.trees import enable_precision, float_leaves, nodes_of
from evoboost.loops.batches import largest_array_bytes, map_rows
from evoboost.loops.jobs import run_here

Predictor = Callable[[Float[Array, " inputs"]], Float[Array, " outputs"]]
"""Any pytree that maps one row to its outputs: a `Model`, an `equinox.nn.MLP` and so on."""

Table = Float[np.ndarray, "rows n"]

# Tables are predicted in blocks of one of three lengths, so that few programs are compiled.
SHORT_BLOCK, MIDDLE_BLOCK, LONG_BLOCK = 32, 256, 2048


class Model(eqx.Module):
    """The base of networks and ensembles: a pytree that is called on one row of inputs.

    A subclass defines `columns`, which does many rows at once.

    Returns:
        A model. `model(row)` gives a row's outputs, and `jax.vmap(model)(table)` a table's.

    Example:
        >>> class Scaled(eb.Model):
        ...     factor: jax.Array
        ...     def columns(self, x):
        ...         return self.factor * x
        >>> Scaled(jnp.array(2.0))([1.0, 3.0]).tolist()
        [2.0, 6.0]
    """

    @abc.abstractmethod
    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        """The outputs for many rows, which lie on the last axis because that is fastest on a CPU.

        Args:
            x: `[inputs, rows]`, the transpose of a table.

        Returns:
            `[outputs, rows]`.

        Example:
            >>> net.columns(X.T).shape
            (1, 200)
        """

    def __call__(self, x: Float[ArrayLike, " inputs"]) -> Float[Array, " outputs"]:
        return self.on_row(self.columns, x)

    def on_row(self, function: Callable[[Array], Array], x: Float[ArrayLike, " inputs"]) -> Array:
        """Apply a function of many rows to one row, in the precision of the model's weights.

        Args:
            function: takes `[inputs, rows]`, and keeps the rows on the last axis.
            x: one row of inputs.

        Returns:
            The function's result without its last axis.

        Example:
            >>> net.on_row(net.layers[0], X[0]).shape
            (5,)
        """
        if np.ndim(x) != 1:
            raise ValueError(
                f"A model takes one row, got shape {np.shape(x)}; "
                "use jax.vmap(model)(x) for a table."
            )
        dtype = float_leaves(self)[0].dtype
        if is_traced(x) and getattr(x, "dtype", None) != dtype:
            check_precision(dtype)
        with enable_precision(dtype):
            return function(jnp.asarray(x, dtype)[:, None])[..., 0]

    def _in_parts(self, x: Table) -> Table | None:
        """`predict_rows` by way of the parts, whose programs training has compiled; or None."""
        return None

    # JAX unpickles a float64 array as float32, so the weights travel as NumPy arrays.
    def __getstate__(self) -> dict[str, PyTree]:
        return jax.device_get(vars(self))

    def __setstate__(self, state: dict[str, PyTree]) -> None:
        arrays, rest = eqx.partition(state, eqx.is_array)
        with enable_precision(np.float64):
            vars(self).update(eqx.combine(jax.device_put(arrays), rest))


def check_precision(dtype: DTypeLike) -> None:
    """Refuse float64 inside a `jit` that has already rounded its arguments to float32."""
    if np.dtype(dtype) != np.float64 or jax.config.read("jax_enable_x64"):
        return
    if is_traced(jax.lax.neg(1.0)):  # under `jit` even a constant is traced, but not under `vmap`
        raise ValueError(
            "jit rounds its arguments to float32, but this needs float64. "
            "Call the jitted function inside `with jax.enable_x64(True):`."
        )


def predict_columns(
    model: Predictor, x: Float[Array, "inputs rows"]
) -> Float[Array, "outputs rows"]:
    """The outputs of any callable pytree for many rows, a block of rows at a time."""
    predict = columns_of(model)
    return map_rows(predict, x, bytes_per_row(predict, x))


@compiled
def _predict_block(
    model: Predictor, x: Float[np.ndarray, "inputs rows"]
) -> Float[Array, "outputs rows"]:
    return predict_columns(model, jnp.asarray(x))


class Padded(Model):
    """A model that was trained with columns of zeros after the inputs, to share its programs.

    Args:
        model: reads the inputs and then the zeros.
        extra: the number of zeros.

    Returns:
        A `Model` of the inputs alone. The `model_` of `auto` and of `evoboost` is one.

    Example:
        >>> padded = eb.Padded(eb.MLP(6, 5, 1, key=key), extra=4)
        >>> padded(jnp.ones(2)).shape
        (1,)
    """

    model: Predictor
    extra: int = eqx.field(static=True)

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        return columns_of(self.model)(jnp.pad(x, [(0, self.extra), (0, 0)]))


class Cancelling(Model):
    """A model whose large weights cancel, so that float32 would leave it only four digits."""


def with_precise_parts(model: Predictor) -> tuple[Predictor, np.dtype]:
    """The model with its `Cancelling` parts in float64, and the precision that it then needs."""
    if not nodes_of(model, Cancelling):
        return model, float_leaves(model)[0].dtype

    def precise(part: PyTree) -> PyTree:
        if not isinstance(part, Cancelling):
            return part
        return jax.tree.map(lambda leaf: np.asarray(leaf, np.float64), part)

    parts = jax.tree.map(precise, model, is_leaf=lambda part: isinstance(part, Cancelling))
    return parts, np.dtype(np.float64)


def predict_rows(model: Predictor, x: Table) -> Table:
    """The outputs for a NumPy table, as float64. Tables of any length share a few programs."""
    if isinstance(model, Padded):
        return predict_rows(model.model, np.pad(x, [(0, 0), (0, model.extra)]))
    if len(x) <= 2 * SHORT_BLOCK:
        return _predict_blocks(model, x, SHORT_BLOCK)
    if isinstance(model, Model) and (outputs := model._in_parts(x)) is not None:
        return outputs
    return _predict_blocks(model, x, MIDDLE_BLOCK if len(x) <= 2 * LONG_BLOCK else LONG_BLOCK)


def _predict_blocks(model: Predictor, x: Table, block: int) -> Table:
    rows = len(x)
    columns = np.zeros((x.shape[1], rows + -rows % block), float_leaves(model)[0].dtype)
    model, precision = with_precise_parts(model)

    def predict(start: int) -> np.ndarray:
        return np.asarray(_predict_block(model, columns[:, start : start + block]))

    jobs = [functools.partial(predict, start) for start in range(0, rows, block)]
    with np.errstate(over="ignore"), enable_precision(precision):
        columns[:, :rows] = x.T
        parts = run_here(jobs) if block == LONG_BLOCK else [job() for job in jobs]
    return np.concatenate(parts, axis=-1, dtype=np.float64)[:, :rows].T


def columns_of(model: Predictor) -> Callable[[Array], Array]:
    """`model.columns`, also for a callable pytree that takes only one row."""
    return model.columns if isinstance(model, Model) else jax.vmap(model, 1, 1)


def bytes_per_row(function: Callable[[Array], Array], x: Float[Array, "inputs rows"]) -> int:
    """The working memory that each row adds to a function of columns."""
    return largest_array_bytes(lambda columns: function(columns), x) // x.shape[1]
