"""The contract that every network keeps."""

import abc
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from evoboost.compiler.keys import cheap_key
from evoboost.core.data import Data
from evoboost.core.linalg import product
from evoboost.core.model import Model


class Linear(eqx.Module):
    """An affine layer, which is called on `[inputs, rows]` and gives `[outputs, rows]`.

    Args:
        weight: `[outputs, inputs]`.
        bias: `[outputs]`.

    Returns:
        A layer for a `Network`, such as its `readout`.

    Example:
        >>> layer = eb.Linear(jnp.array([[1.0, 2.0]]), jnp.array([10.0]))
        >>> layer(jnp.array([[3.0], [4.0]])).tolist()
        [[21.0]]
    """

    weight: Float[Array, "outputs inputs"]
    bias: Float[Array, " outputs"]

    @staticmethod
    def draw(key: PRNGKeyArray, inputs: int, outputs: int) -> "Linear":
        """A random layer.

        Args:
            key: draws the weights.
            inputs: the number of inputs.
            outputs: the number of outputs.

        Returns:
            A layer with uniform weights within ±0.5/√inputs, and biases of 0.

        Example:
            >>> eb.Linear.draw(key, inputs=2, outputs=8).weight.shape
            (8, 2)
        """
        weight = jax.random.uniform(cheap_key(key), (outputs, inputs), minval=-1, maxval=1)
        return Linear(weight * (0.5 / inputs**0.5), jnp.zeros(outputs))

    def redraw(self, key: PRNGKeyArray) -> "Linear":
        """A random layer of the same shape.

        Args:
            key: draws the weights.

        Returns:
            What `draw` gives for this layer's sizes.

        Example:
            >>> net.readout.redraw(key).weight.shape
            (1, 5)
        """
        outputs, inputs = self.weight.shape
        return Linear.draw(key, inputs, outputs)

    def after_scaling(
        self, centre: Float[Array, " inputs"], scale: Float[Array, " inputs"]
    ) -> Self:
        """Fold a scaling of the inputs into the layer.

        Args:
            centre: subtracted from each input.
            scale: divides each input after that.

        Returns:
            The layer that gives for x what this one gives for `(x - centre) / scale`.

        Example:
            >>> identity = eb.Linear(jnp.eye(1), jnp.zeros(1))
            >>> scaled = identity.after_scaling(centre=jnp.array([10.0]), scale=jnp.array([2.0]))
            >>> scaled(jnp.array([[16.0]])).item()
            3.0
        """
        weight = self.weight / scale[None]
        return type(self)(weight, self.bias - jnp.sum(weight * centre[None], axis=1))

    def __call__(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        return product(self.weight, x) + self.bias[:, None]


class Network(Model):
    """The base of networks: hidden features, then a linear `readout`. Every leaf is a float array.

    A subclass has a `readout` field and defines `feature_columns` and `draw`.

    Returns:
        A `Model` that every trainer can start from.

    Example:
        >>> class Sines(eb.Network):
        ...     layer: eb.Linear
        ...     readout: eb.Linear
        ...     def feature_columns(self, x):
        ...         return jnp.sin(self.layer(x))
        ...     def draw(self, key, data):
        ...         first, second = jax.random.split(key)
        ...         return Sines(self.layer.redraw(first), self.readout.redraw(second))
        >>> sines = Sines(eb.Linear.draw(key, 2, 8), eb.Linear.draw(key, 8, 1))
        >>> model, report = eb.fit(eb.LevenbergMarquardt(), sines, data, key=key)
        >>> bool(report.loss < 1e-3)
        True
    """

    readout: eqx.AbstractVar[Linear]

    @abc.abstractmethod
    def feature_columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "units rows"]:
        """The last hidden layer's values for many rows.

        Args:
            x: `[inputs, rows]`. No row's features may depend on another row.

        Returns:
            `[units, rows]`.

        Example:
            >>> net.feature_columns(X.T).shape
            (5, 200)
        """

    @abc.abstractmethod
    def draw(self, key: PRNGKeyArray, data: Data) -> Self:
        """Fresh weights, as `Restarts`, `Boost` and `Committee` take for each run.

        Args:
            key: draws the weights.
            data: the rows whose range the weights should suit. Validation rows are ignored.

        Returns:
            A network of the same shape.

        Example:
            >>> fresh = net.draw(jax.random.key(1), data)
            >>> bool(jnp.any(fresh.readout.weight == net.readout.weight))
            False
        """

    @property
    def separate_units(self) -> bool:
        """Whether row i of every hidden array affects unit i only.

        If so, Levenberg-Marquardt fits several outputs at the cost of one. A built-in network's
        subclass may mix its units, so it does not inherit a true value.
        """
        return False

    def features(self, x: Float[ArrayLike, " inputs"]) -> Float[Array, " units"]:
        """The last hidden layer's values for one row.

        Args:
            x: one row of inputs.

        Returns:
            A value for each hidden unit.

        Example:
            >>> net.features(X[0]).shape
            (5,)
        """
        return self.on_row(self.feature_columns, x)

    def columns(self, x: Float[Array, "inputs rows"]) -> Float[Array, "outputs rows"]:
        return self.readout(self.feature_columns(x))

    def search_box(self, data: Data) -> tuple[Self, Self]:
        """The range of weights from which `Evolve` draws its first population.

        Args:
            data: the rows to be fitted.

        Returns:
            Two networks of this shape: the least and the greatest weights. By default, ±1.

        Example:
            >>> lower, upper = net.search_box(data)
            >>> lower.readout.bias.item(), upper.readout.bias.item()
            (-1.0, 1.0)
        """
        return jax.tree.map(lambda w: -jnp.ones_like(w), self), jax.tree.map(jnp.ones_like, self)

    def with_readout(self, readout: Linear | None) -> Self:
        """The same hidden features with another readout.

        Args:
            readout: the new one. None leaves a tree of only the hidden weights.

        Returns:
            A copy of the network.

        Example:
            >>> constant = net.with_readout(eb.Linear(jnp.zeros((1, 5)), jnp.array([7.0])))
            >>> constant(X[0]).tolist()
            [7.0]
        """
        return eqx.tree_at(lambda net: net.readout, self, readout, is_leaf=lambda x: x is None)

    def with_outputs(self, outputs: int) -> Self:
        """The same hidden features for another number of outputs.

        Args:
            outputs: the new number.

        Returns:
            A copy of the network with a readout of zeros.

        Example:
            >>> net.with_outputs(3)(X[0]).tolist()
            [0.0, 0.0, 0.0]
        """
        units, dtype = self.readout.weight.shape[1], self.readout.weight.dtype
        return self.with_readout(
            Linear(jnp.zeros((outputs, units), dtype), jnp.zeros(outputs, dtype))
        )


def ends_linearly(net: object) -> bool:
    """Whether the outputs are just a `Linear` of the features, as fast paths assume."""
    if not isinstance(net, Network):
        return False
    return type(net).columns is Network.columns and type(net.readout) is Linear


def inverse_scale(log_scale: Array) -> Array:
    """1 / scale, limited so that extreme widths keep values and gradients finite in float32."""
    return jnp.exp(-jnp.clip(log_scale, -20, 40))
