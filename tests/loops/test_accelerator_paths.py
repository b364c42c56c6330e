"""The forms that loops take on an accelerator, run and inspected on whatever device there is."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evoboost as eb
from evoboost.compiler.keys import split_key
from evoboost.loops import control, iterate, launch, map_runs
from evoboost.loops.batches import waits_for_host

KEY = jax.random.key(0)
NET = eb.MLP(2, 3, 1, key=KEY)
DATA = eb.Data(np.ones((20, 2), np.float32), np.ones(20, np.float32))


@pytest.fixture
def accelerator(monkeypatch):
    monkeypatch.setattr(control, "on_cpu", lambda: False)


class Tally(NamedTuple):
    total: jax.Array
    done: jax.Array


def add_one(state, limit):
    return Tally(state.total + 1, state.total + 1 >= limit)


def total(limit, steps):
    return iterate(add_one, Tally(jnp.int32(0), jnp.bool_(False)), limit, steps=steps).total


@pytest.mark.parametrize("steps", [5, 32, 40])
def test_blocks_of_steps_stop_exactly_where_single_steps_do(accelerator, steps):
    limits = jnp.array([1, 15, 16, 17, 35, 99])
    run = jax.vmap(lambda limit: total(limit, steps))
    assert run(limits).tolist() == np.minimum(limits, steps).tolist()
    assert f"length={control.BLOCK_STEPS}" in str(jax.make_jaxpr(run)(limits))


def test_no_step_of_backprop_or_of_the_generator_waits_for_the_host():
    trainer, rows = eb.Backprop(steps=20, batch_size=4), DATA.columns()
    state = jax.eval_shape(trainer._start, NET, rows)
    assert not waits_for_host(
        lambda state: trainer._train_until_check(state, KEY, NET, rows), state
    )
    assert not any(loop in str(jax.make_jaxpr(split_key)(KEY)) for loop in ("while", "scan"))
    assert waits_for_host(lambda limit: total(limit, 5), 3)


def test_runs_that_need_no_host_go_side_by_side(accelerator):
    calls = []

    def run(number):
        calls.append(number)
        return 2 * number

    def doubled(on_host):
        calls.clear()
        items = (np.arange(9, dtype=np.int32),)
        return launch(lambda: map_runs(run, items, on_host=on_host), chunked=True), len(calls)

    (apart, one_each), (together, traces) = doubled(True), doubled(False)
    chex.assert_trees_all_equal(apart, together)
    assert traces < one_each == 9
