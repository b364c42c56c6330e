import jax
import numpy as np
import pytest

import evoboost as eb
from evoboost.compiler import compiled
from evoboost.training.population_loss import fill_registers, population_loss, quick_tanh

RNG = np.random.default_rng(0)


def test_quick_tanh_has_float32_accuracy_and_keeps_nan():
    x = np.float32(np.outer([-1, 1], np.geomspace(1e-30, 1e30, 200_001)))
    np.testing.assert_allclose(quick_tanh(x), np.tanh(x.astype(float)), rtol=5e-7)
    np.testing.assert_allclose(quick_tanh(np.float32([np.inf, np.nan, 0])), [1, np.nan, 0], 5e-7)


@pytest.mark.parametrize(
    ("kind", "sizes", "options", "loss"),
    [
        (eb.MLP, (2, 5, 1), {}, eb.Huber()),
        (eb.MLP, (7, 4, 3), {}, eb.SquaredError()),
        (eb.MLP, (7, 4, 3), {"activation": "relu"}, eb.CrossEntropy()),
        (eb.MLP, (3, (4, 2), 2), {}, eb.SquaredError()),
        (eb.RBF, (3, 4, 2), {}, eb.SquaredError()),
    ],
)
def test_it_is_the_training_loss_in_blocks_of_rows(monkeypatch, kind, sizes, options, loss):
    monkeypatch.setattr("evoboost.loops.batches.CPU_CHUNK_BYTES", 500)
    shapes = jax.eval_shape(lambda: kind(*sizes, key=jax.random.key(0), **options))
    nets = jax.tree.map(lambda leaf: np.float32(RNG.normal(size=(3, *leaf.shape))), shapes)
    x, y = RNG.normal(size=(45, sizes[0])), RNG.dirichlet(np.ones(sizes[2]), 45)
    data = eb.Data(x, y, RNG.uniform(size=45), np.arange(45) % 5 == 0, loss=loss)

    @compiled
    def both(nets, data):
        rows = data.columns()
        quick = jax.vmap(population_loss, (0, None))(nets, fill_registers(rows))
        return quick, jax.vmap(rows.training_loss)(nets)

    np.testing.assert_allclose(*both(nets, data), rtol=1e-5)
