"""A random generator that is cheap enough to draw a whole population in every generation.

On a CPU, JAX's default generator costs as much as scoring the candidates. This one hashes a
counter with a few integer operations. It is no cipher.

Parts hand each other only JAX's ordinary keys, on which all of `jax.random` works. A built-in part
takes `cheap_key(key)` for its own draws. Both kinds of key are two words, so converting is free.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.random import define_prng_impl
from jaxtyping import Array, ArrayLike, PRNGKeyArray, UInt32

Words = UInt32[Array, " 2"]

# Arbitrary odd constants that keep the uses of one key apart.
_DRAW, _HIGH, _SPLIT, _FOLD = map(np.uint32, (0x9E3779B9, 0x3C6EF373, 0xA54FF53B, 0x510E527F))
LEAST_INLINED = 4096  # a draw this large is faster computed where it is used than stored


def cheap_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """A key of the cheap generator, made from a key of any kind. Use it in place of `key`."""
    words = jax.random.key_data(key)
    words = words if words.shape == (2,) else jax.random.bits(key, (2,), jnp.uint32)
    return jax.random.wrap_key_data(words, impl=_GENERATOR)


def from_words(words: UInt32[ArrayLike, "*keys 2"]) -> PRNGKeyArray:
    """The ordinary keys with this `jax.random.key_data`."""
    return jax.random.wrap_key_data(jnp.asarray(words), impl="threefry2x32")


def split_key(key: PRNGKeyArray, count: int = 2) -> PRNGKeyArray:
    """`jax.random.split` by the cheap generator. It gives ordinary keys, to hand to other parts."""
    return from_words(jax.random.key_data(jax.random.split(cheap_key(key), count)))


def fold_key(key: PRNGKeyArray, number: ArrayLike) -> PRNGKeyArray:
    """`jax.random.fold_in` in the same way."""
    return from_words(jax.random.key_data(jax.random.fold_in(cheap_key(key), number)))


def numpy_generator(key: PRNGKeyArray) -> np.random.Generator:
    """NumPy's generator, seeded by a key, for work on the host."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))


def host_keys(key: PRNGKeyArray, count: int) -> list[PRNGKeyArray]:
    """`split_key` for work on the host. NumPy does it, so that nothing compiles."""
    sequence = np.random.SeedSequence(np.asarray(jax.random.key_data(key)).tolist())
    return [from_words(child.generate_state(2)) for child in sequence.spawn(count)]


def _mix(x: Array) -> Array:
    """A bijection in which each input bit flips half of the output (Wellons's lowbias32)."""
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        x = lax.mul(
            lax.bitwise_xor(x, lax.shift_right_logical(x, np.uint32(shift))), np.uint32(factor)
        )
    return lax.bitwise_xor(x, lax.shift_right_logical(x, np.uint32(16)))


def _hash(
    first: Array, second: Array, counter: Array, use: np.uint32, inline: bool = False
) -> Array:
    hashed = _mix(_mix(counter + _mix(first ^ use)) ^ second)
    # XLA fuses plain arithmetic into every kernel that reads the result. Each kernel would then
    # recompute the whole chain of splits behind its key, which compiles for minutes. Only a large
    # draw is left to fuse (`inline`), because nothing is derived from it.
    return hashed if inline else lax.optimization_barrier(hashed)


def _counters(shape: tuple[int, ...]) -> Array:
    return lax.iota(np.uint32, math.prod(shape)).reshape(shape)


@jax.jit(static_argnums=2, inline=True)
def _child(words: Words, counter: Array, use: np.uint32) -> Array:
    first, second = (jnp.broadcast_to(w, (*counter.shape, 2)) for w in (words, words[::-1]))
    lanes = lax.broadcasted_iota(np.uint32, first.shape, counter.ndim)
    return _hash(first + lanes * _HIGH, second, counter[..., None], use)


def _bits(words: Words, width: int, shape: tuple[int, ...]) -> Array:
    counters, inline = _counters(shape), math.prod(shape) >= LEAST_INLINED
    bits = _hash(words[0], words[1], counters, _DRAW, inline).astype(f"uint{width}")
    if width < 64:
        return bits
    return bits | _hash(words[1], words[0], counters, _HIGH, inline).astype(bits.dtype) << 32


def _seed(seed: Array) -> Words:
    return jax.random.key_data(jax.random.key(seed, impl="threefry2x32"))


def _split(words: Words, shape: tuple[int, ...]) -> Array:
    return _child(words, _counters(shape), _SPLIT)


def _fold_in(words: Words, number: ArrayLike) -> Words:
    return _child(words, jnp.asarray(number, jnp.uint32), _FOLD)


_GENERATOR = define_prng_impl(
    key_shape=(2,),
    seed=_seed,
    split=_split,
    random_bits=_bits,
    fold_in=_fold_in,
    name="evoboost",
    tag="cheap",
)
