import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evoboost as eb
from evoboost.search import pareto

KEY = jax.random.key(0)


def zdt1(x, least):
    g = 1 + 9 * jnp.mean(x[1:])
    return x[0], g * (1 - jnp.sqrt(x[0] / g))


def at_least(x, least):
    return least - x[0]


def solve(least, loss=zdt1, **options):
    options |= {"key": KEY, "evaluations": 4000, "bounds": (0, 1), "args": least}
    return eb.minimize(loss, jnp.zeros(4), eb.NSGA2(30), constraints=at_least, **options)


def test_fronts_and_crowding_of_known_points():
    losses = jnp.array([[0.0, 4], [1, 2], [3, 1], [4, 0], [2, 3], [1, 2], [5, 5]])
    fronts = jax.jit(pareto.front_numbers)(losses, 7)
    assert fronts.tolist() == [0, 0, 0, 0, 2, 1, 3]
    assert jax.jit(pareto.crowding)(losses, fronts)[:4].tolist() == [np.inf, 1.5, 1.25, np.inf]


def test_a_lead_by_a_rounding_error_does_not_outweigh_a_large_loss():
    losses = jnp.array([[0.0, 1e6], [1, 0], [-1e-7, 3e6], [np.inf, np.inf]])
    numbers = jax.jit(lambda share: pareto.front_numbers(pareto.tilted(losses, share), 4))
    assert numbers(0.0).tolist() == [0, 0, 0, 1] and numbers(0.001).tolist() == [0, 0, 1, 2]


def test_equal_losses_at_a_fronts_end_do_not_all_count_as_its_end():
    losses = jnp.array([[0.0, 0, 3], [0, 1, 2], [0, 2, 1], [0, 3, 0], [1, 0.5, 0.5]])
    assert np.isfinite(jax.jit(pareto.crowding)(losses, jnp.zeros(5, int))[1:3]).all()


@pytest.mark.parametrize("least", [0.0, 0.5])
def test_the_front_is_the_known_one_within_the_constraints(least):
    result = solve(least)
    first, second = np.asarray(result.loss).T
    assert result.feasible and result.best.shape == (30, 4)
    np.testing.assert_array_equal(first, result.best[:, 0])
    # A poor child that nothing dominates yet may be on the front, so the mean distance is tested.
    assert np.mean(np.abs(second - 1 + np.sqrt(first))) < 0.01
    assert least <= first[0] < least + 0.01 and first[-1] > 0.99
    assert 0 < np.diff(first).min() <= np.diff(first).max() < 0.15
    # The least losses ever seen may belong to points that gave up far more in the other loss.
    ends = np.array([first[0], second[-1]])
    assert np.all((ends - 0.001 <= result.history[-1]) & (result.history[-1] <= ends))


def test_without_a_feasible_point_the_front_is_the_nearest_one():
    result = solve(3.0)
    assert not result.feasible and result.loss.tolist() == [[np.inf, np.inf]]
    assert result.best[0, 0] == 1
    np.testing.assert_allclose(result.violation, 2, rtol=1e-5)


def test_a_front_of_whole_numbers_has_each_point_once_and_repeats_the_last_under_vmap():
    def run(key):
        losses = lambda n: jnp.stack([n, jnp.where(n == 0, jnp.nan, (n - 3) ** 2)])  # noqa: E731
        return eb.minimize(losses, 0, eb.NSGA2(6), key=key, evaluations=300, bounds=(0, 9))

    assert run(KEY).best.tolist() == [1, 2, 3]
    both = jax.vmap(run)(jax.random.split(KEY))
    assert both.best.tolist() == [[1, 2, 3, 3, 3, 3]] * 2 and both.found.tolist() == [True, True]


def test_a_matrix_of_losses_is_refused():
    with pytest.raises(ValueError, match="one number for each objective"):
        solve(0.0, lambda x, _: x.reshape(2, 2))


def test_sorting_two_objectives_agrees_with_comparing_all_pairs():
    losses = np.random.default_rng(0).integers(12, size=(5, 60, 2)).astype(np.float32)
    losses[losses == 11] = np.inf

    def ranked(losses):
        fronts = pareto.front_numbers(pareto.tilted(losses, 0.25), 40)
        return pareto.front_numbers(losses, 60), fronts, pareto.order_by(fronts, losses[:, 0])

    with_a_constant = np.pad(losses, [(0, 0), (0, 0), (0, 1)])  # three are compared by pairs
    by_sorting, by_pairs = map(jax.jit(jax.vmap(ranked)), (losses, with_a_constant))
    np.testing.assert_array_equal(by_sorting, by_pairs)
