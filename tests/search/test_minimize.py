import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evoboost as eb
from evoboost.search.boxes import make_space

KEY = jax.random.key(0)
SWARM = eb.PSO(population=10)


def sphere(x):
    return jnp.sum(x**2)


def solve(loss=sphere, template=None, search=SWARM, key=KEY, evaluations=1000, **options):
    template = np.zeros(2, np.float32) if template is None else template
    return eb.minimize(loss, template, search, key=key, evaluations=evaluations, **options)


def test_searches_a_pytrees_floats_within_pytree_bounds():
    def loss(tree, goal):
        return jnp.sum((tree["w"] - goal) ** 2) + (tree["b"] - tree["count"]) ** 2

    template = {"w": np.zeros((1, 2)), "b": 0.0, "count": np.int32(3), "name": "kept"}
    others = {"count": None, "name": None}
    bounds = {"w": [-1, 0], "b": -np.inf, **others}, {"w": 1, "b": np.inf, **others}
    start = {"w": [0, 0], "b": 0, **others}
    best = solve(loss, template, bounds=bounds, args=-0.5, start=start).best
    np.testing.assert_allclose(best["w"], [[-0.5, 0]], atol=0.01)
    np.testing.assert_allclose(best["b"], 3, atol=0.01)
    assert (best["count"], best["name"]) == (3, "kept")


def test_searches_a_module_with_a_function_in_it():
    net = eqx.nn.MLP(1, 1, 2, 1, activation=jnp.tanh, key=KEY)
    result = solve(lambda net: (net(jnp.ones(1)) - 2) ** 2, net, start=net)
    np.testing.assert_allclose(result.best(jnp.ones(1)), 2, atol=0.01)


def test_init_comes_from_the_bounds_and_is_cut_to_them():
    bounds = [-np.inf, 3, -np.inf, -4], [np.inf, np.inf, -5, 8]
    space = make_space(np.zeros(4), None, bounds, "float32")
    assert (list(space.init_lower), list(space.init_upper)) == ([-1, 3, -7, -4], [1, 5, -5, 8])
    space = make_space((0.0, 0.0), ((-9, 1), (9, 2)), (-3, 3), "float32")
    assert (list(space.init_lower), list(space.init_upper)) == ([-3, 1], [3, 2])


def test_init_places_the_first_population_but_does_not_confine_the_search():
    result = solve(init=(4, 5))
    assert 32 <= result.history[0] <= 50
    assert result.loss < 1e-3


def test_stops_at_the_target_and_repeats_the_last_point():
    result = solve(target=1e-3)
    history, spent = np.asarray(result.history), np.asarray(result.history_evaluations)
    reached = np.argmax(history <= 1e-3)
    assert 0 < reached < len(history) - 1
    assert set(spent[reached:]) == {int(result.evaluations)} == {10 * (reached + 1)}
    assert set(history[reached:]) == {float(result.loss)}
    assert solve(target=1e9).evaluations == 10


def test_a_long_history_is_thinned_and_ends_at_the_result():
    result = solve(evaluations=10_020)  # 1001 steps: every third is kept, and the last
    np.testing.assert_array_equal(result.history_evaluations, [*range(10, 10_020, 30), 10_020])
    assert result.history[-1] == result.loss


def test_an_improved_candidate_replaces_the_scored_one_unless_it_is_invalid():
    def jump(x, goal):
        improved = jnp.where(x[0] < 0, goal, x)
        return jnp.where(x[0] < 0, -1.0, sphere(x)), improved

    def best(goal, bounds):
        args = np.float32(goal)
        return np.asarray(solve(jump, args=(args,), improves=True, bounds=bounds).best)

    assert list(best([0.25, 0.5], (-1, 1))) == [0.25, 0.5]
    for goal, limit in [([0, 7], 1), ([0, np.nan], 1), ([0, np.inf], np.inf)]:
        np.testing.assert_allclose(best(goal, (-limit, limit)), 0, atol=0.05)


class Broken(eb.RandomSearch):
    def ask(self, key, state, space, spent):
        return jnp.full((self.population, 2), jnp.array([jnp.nan, jnp.inf])), state


def test_the_best_is_finite_even_if_the_loss_rewards_nan():
    result = solve(lambda x: jnp.nansum(jnp.exp(-x) + 1), search=Broken(10), evaluations=20)
    assert np.isfinite(result.best).all()
    assert result.loss > 2


def test_float64_on_request_without_a_global_switch():
    result = solve(lambda x: jnp.sum((x - 0.1) ** 2), evaluations=5000, dtype="float64")
    np.testing.assert_allclose(np.asarray(result.best), 0.1, atol=1e-12, rtol=0)
    assert jnp.zeros(1).dtype == np.float32


def test_float32_genes_stay_so_among_float64_rates():
    with jax.enable_x64(True):
        result = solve(search=eb.PSO(10, inertia=np.float64(0.7)))
    assert result.best.dtype == result.loss.dtype == np.float32


def test_jit_and_vmap_over_keys_rates_and_bounds_match_single_runs():
    def run(key, inertia, lower):
        search = eb.PSO(10, inertia=inertia)
        return solve(search=search, key=key, bounds=(lower, 2.0), target=1e-3).history

    keys, rates, lowers = jax.random.split(KEY, 3), [0.4, 0.7, 0.9], [-1.0, -2.0, 0.5]
    together = jax.jit(jax.vmap(run))(keys, np.float32(rates), np.float32(lowers))
    alone = [run(*each) for each in zip(keys, rates, lowers, strict=True)]
    np.testing.assert_allclose(together, alone, rtol=1e-2, atol=1e-5)
    assert len({float(history[-1]) for history in alone}) == 3


def test_an_interrupt_in_progress_stops_the_run():
    fractions = []

    def interrupt(fraction):
        fractions.append(fraction)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        solve(evaluations=10**9, progress=interrupt)
    assert sum(fractions) < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": 3}, "loss must be a function"),
        ({"loss": lambda x: x}, r"one number, got shape \(2,\)"),
        ({"loss": lambda x: None}, "one real number, got NoneType"),
        ({"loss": lambda x: (x[0], x)}, "one real number, got tuple"),
        ({"loss": lambda x: 1j * x[0]}, "one real number, got complex"),
        ({"loss": lambda x: x @ jnp.ones(3)}, r"failed on a candidate with the shapes \[\(2,\)\]"),
        ({"loss": lambda x: np.linalg.norm(x)}, "must use jax.numpy"),
        ({"improves": True}, r"must return \(value, improved candidate\)"),
        ({"improves": True, "loss": lambda x: (x[0], x[:1])}, "improved candidate has the shapes"),
        ({"template": np.zeros(2, int)}, "no float leaves"),
        ({"search": eb.GA}, "search must be a Search"),
        ({"evaluations": 9}, "at least 10, got 9"),
        ({"evaluations": 1e3}, "whole number"),
        ({"evaluations": 2**31}, "at most 2,147,483,647"),
        ({"bounds": 1}, "bounds must be a pair"),
        ({"bounds": (1, -1)}, "lower end of bounds"),
        ({"bounds": (np.nan, 1)}, "not NaN"),
        ({"bounds": (np.zeros(3), 1)}, "bounds does not match"),
        ({"template": {"a": 0.0}, "bounds": ({"b": 0.0}, 1)}, "bounds does not match"),
        ({"bounds": (-3e38, 3e38)}, "finite width"),
        ({"init": (0, np.inf)}, "finite width"),
        ({"init": (1, 1)}, "no width"),
        ({"init": (2, 3), "bounds": (0, 1)}, "outside the bounds"),
        ({"start": np.zeros(3)}, "start does not match"),
        ({"start": [0, np.nan]}, "start must be finite"),
        ({"start": [0, 2], "bounds": (0, 1)}, "inside the bounds"),
        ({"target": np.nan}, "target must be one number"),
        ({"dtype": "float16"}, "Unknown dtype"),
        ({"progress": True}, "progress must be a function"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        solve(**options)


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        (eb.GA, {"selection": "best"}, "Unknown selection 'best'"),
        (eb.GA, {"mutation_rate": 1.5}, "mutation_rate .* at most 1"),
        (eb.GA, {"population": 5, "elites": 5}, "population .* at least 6"),
        (eb.MEA, {"scatter": 0.0}, "scatter .* above 0"),
        (eb.MEA, {"group_size": 2.5}, "group_size must be a whole number"),
        (eb.PSO, {"inertia": np.nan}, "inertia must be a finite number"),
        (eb.G3, {"generation": eb.PCX}, "generation must be a plan"),
        (eb.G3, {"generation": eb.UNDX(), "parents": 2}, "parents .* at least 3"),
        (eb.PCX, {"along": -0.1}, "along .* at least 0"),
    ],
)
def test_impossible_settings_are_refused_at_construction(kind, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        kind(**settings)


def test_sizes_may_be_numpy_integers():
    assert solve(search=eb.PSO(np.int64(10)), evaluations=np.int64(1000)).evaluations == 1000
