"""Chooses a kernel's widths, warps and noise by the evidence (the marginal likelihood)."""

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from evoboost.compiler import compiled
from evoboost.compiler.keys import cheap_key
from evoboost.core.checks import check_count, size_field
from evoboost.core.data import Data
from evoboost.core.linalg import gram, inverse_root
from evoboost.core.trees import choose, flatten
from evoboost.loops import iterate
from evoboost.networks.kernel import JITTER_STEP, MAX_JITTER, Kernel
from evoboost.networks.ramps import Ramps

# There are few steps and they are in logarithms, so Adam's are long and its memory is short.
FIRST_RATE, LAST_RATE = 0.25, 0.03
MOMENTUM, VARIANCE_MOMENTUM = 0.7, 0.9


class _State(eqx.Module):
    settings: Float[Array, " settings"]  # the kernel as one vector, which compiles faster
    optimiser: optax.OptState
    jitter: Float[Array, ""]
    step: Int[Array, ""]
    done: Bool[Array, ""]


class Evidence(eqx.Module):
    """Adam on the marginal likelihood of `block` rows at a time, which bounds a step's cost."""

    steps: int = size_field()
    block: int = size_field()

    def __check_init__(self) -> None:
        check_count("steps", self.steps, 0)
        check_count("block", self.block)

    def __call__(self, key: PRNGKeyArray, ramps: Ramps, data: Data) -> Kernel:
        state = iterate(self._step, self._start(ramps), key, ramps, data, steps=self.steps)
        return _kernel(state.settings, ramps)

    def _optimiser(self) -> optax.GradientTransformation:
        rate = optax.linear_schedule(FIRST_RATE, LAST_RATE, self.steps)
        return optax.adam(rate, b1=MOMENTUM, b2=VARIANCE_MOMENTUM)

    @compiled
    def _start(self, ramps: Ramps) -> _State:
        settings = flatten(Kernel.start(ramps))[0]
        jitter, step = jnp.ones((), settings.dtype), jnp.zeros((), jnp.int32)
        return _State(settings, self._optimiser().init(settings), jitter, step, jnp.array(False))

    def _step(self, state: _State, key: PRNGKeyArray, ramps: Ramps, rows: Data) -> _State:
        kernel = _kernel(state.settings, ramps)
        chosen = self._choose(key, state.step, kernel, ramps, rows)
        block = rows.take(chosen)
        in_block, in_all = (jnp.sum(part.weight > 0, dtype=rows.x.dtype) for part in (block, rows))
        likelihood = flatten(likelihood_gradient(kernel, ramps, block, state.jitter))[0]
        grad = likelihood + in_block / in_all * flatten(jax.grad(Kernel.penalty)(kernel, ramps))[0]
        change, optimiser = self._optimiser().update(grad, state.optimiser)
        # Without more noise, a block that failed to factorise would fail at every later step.
        settings, optimiser, jitter = choose(
            jnp.isfinite(grad**2).all(),
            (eqx.apply_updates(flatten(kernel)[0], change), optimiser, state.jitter),
            (state.settings, state.optimiser, JITTER_STEP * state.jitter),
        )
        return _State(settings, optimiser, jitter, state.step + 1, jitter > MAX_JITTER)

    def _choose(
        self, key: PRNGKeyArray, step: Array, kernel: Kernel, ramps: Ramps, rows: Data
    ) -> Array | slice:
        """By turns a random block, which shows the trend, and a neighbourhood, for the detail."""
        if len(rows.weight) <= self.block:
            return slice(None)
        counted, key = rows.weight > 0, jax.random.fold_in(cheap_key(key), step)
        lottery = jnp.where(counted, jax.random.uniform(key, counted.shape, rows.x.dtype), -1)
        embedded = kernel.embed(ramps, rows.x.T)
        place = jnp.concatenate([embedded.smooth, embedded.rough])
        nearness = -jnp.sum((place - place[:, jnp.argmax(lottery), None]) ** 2, axis=0)
        priority = jnp.where(step % 2 == 0, lottery, nearness)
        return jax.lax.top_k(jnp.where(counted, priority, -jnp.inf), self.block)[1]


@compiled
def _kernel(settings: Float[Array, " settings"], ramps: Ramps) -> Kernel:
    return flatten(Kernel.start(ramps))[1](settings).limited()


def likelihood_gradient(
    kernel: Kernel, ramps: Ramps, rows: Data, jitter: Array | float = 1.0
) -> Kernel:
    """The gradient of the negative log marginal likelihood, summed over the targets.

    With respect to the covariance C it is (C⁻¹ − ααᵀ)/2 for each target, where α = C⁻¹y.
    That is cheaper than differentiating through the factorisation.
    """
    covariance, pull_back = jax.vjp(
        lambda k: k.covariance(
            k.embed(ramps, rows.x.T), rows.weight, jnp.asarray(rows.groups), jitter
        ),
        kernel,
    )
    root = inverse_root(covariance)
    precision = gram(root, root)
    alpha = gram(precision, rows.y.T * jnp.sqrt(rows.weight)[None])
    return pull_back((rows.y.shape[1] * precision - gram(alpha, alpha)) / 2)[0]
