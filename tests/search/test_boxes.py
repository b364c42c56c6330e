from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evoboost as eb

KEY = jax.random.key(0)
PAIRS = [(0, 10), (20, 30)]
TWO = np.zeros(2, np.float32)


class Point(NamedTuple):
    x: object
    y: object


def distance(tree):
    return sum(jnp.sum((leaf - 12.0) ** 2) for leaf in jax.tree.leaves(tree))


def far_off(genes):
    return (genes[1] / 1.5e11 - 1) ** 2


def solve(template=TWO, search=None, loss=distance, **options):
    return eb.minimize(loss, template, search or eb.PSO(20), key=KEY, evaluations=3000, **options)


@pytest.mark.parametrize("name", ["bounds", "init"])
@pytest.mark.parametrize(
    ("template", "pairs"),
    [
        (TWO, PAIRS),
        (TWO, tuple(PAIRS)),
        (TWO, [list(pair) for pair in PAIRS]),
        (TWO, np.array(PAIRS)),
        (TWO, jnp.array(PAIRS)),
        (TWO, ((0, 0), (1, 5))),
        (TWO, ((0, None), (20, 30))),
        (TWO, dict(enumerate(PAIRS))),
        ([0.0, 0.0], PAIRS),
        ((0.0, 0.0), PAIRS),
        (np.zeros(1), PAIRS[:1]),
        (np.zeros(3), [*PAIRS, (1, 2)]),
        (np.zeros(3), np.array([*PAIRS, (1, 2)])),
        ({"x": 0.0, "y": 0.0}, PAIRS),
        ({"x": 0.0, "y": 0.0}, dict(zip("xy", PAIRS, strict=True))),
        (Point(TWO, TWO), Point(*np.array(PAIRS))),
    ],
)
def test_a_pair_for_each_gene_is_refused_with_the_fix(name, template, pairs):
    with pytest.raises(ValueError, match=rf"{name}.*tuple\(np.transpose\(pairs\)\)"):
        solve(template, **{name: pairs})


@pytest.mark.parametrize(
    ("template", "bounds", "answer"),
    [
        (TWO, tuple(np.transpose(PAIRS)), [10, 20]),
        (TWO, ([0, 20], [10, 30]), [10, 20]),
        (TWO, ((0, 0), (1, 1)), [1, 1]),
        (TWO, ((0, -1), (5, 3)), [5, 3]),
        (TWO, [0, 10], [10, 10]),
        (TWO, (0, (5, 6)), [5, 6]),
        ((0.0, 0.0), ((0, 20), (10, 30)), [10, 20]),
        (np.zeros(3), np.array([[0, 20, 1], [10, 30, 2]]), [10, 20, 2]),
    ],
)
def test_lower_and_upper_ends_are_honoured(template, bounds, answer):
    np.testing.assert_allclose(solve(template, bounds=bounds).best, answer, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"bounds": ({"n": None, "x": 0}, {"n": 20, "x": 20})},
        {"init": ({"n": 1, "x": 0}, {"n": 20, "x": 20})},
        {"start": {"n": 4, "x": 0}},
        {"bounds": (5, 20)},
        {"bounds": (0, 2)},
    ],
)
@pytest.mark.parametrize("count", [3, np.array([3, 3]), jnp.int32(3)])
def test_limits_that_an_integer_leaf_would_ignore_are_refused(options, count):
    with pytest.raises(ValueError, match=r"integer leaf .* not searched"):
        solve({"n": count, "x": 0.0}, **options)


@pytest.mark.parametrize("bounds", [(0, 10), ({"n": None, "x": 0}, {"n": 3, "x": 10})])
def test_an_integer_leaf_within_the_bounds_passes_through(bounds):
    assert solve({"n": 3, "x": 0.0}, bounds=bounds).best == {"n": 3, "x": 10}


@pytest.mark.parametrize("huge", [1e10, 1e30, np.finfo(np.float32).max])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_huge_bounds_are_refused_as_a_starting_box(huge, dtype):
    for bounds in [(-huge, huge), (0, huge), (-huge, np.inf), (-np.inf, huge), (5, [20, 1e30])]:
        with pytest.raises(ValueError, match=r"np.inf for no bound.*init="):
            solve(bounds=bounds, dtype=dtype)
    with pytest.raises(ValueError, match="taken from init"):
        solve(init=(-1e30, 1e30), dtype=dtype)


@pytest.mark.parametrize("search", [eb.PSO(20), eb.GA(20, mutation="non-uniform"), eb.G3()])
def test_huge_bounds_with_init_act_as_no_bounds(search):
    free = solve(search=search, init=(0, 20))
    for huge in (1e30, np.finfo(np.float32).max, np.finfo(np.float64).max):
        bounded = solve(search=search, init=(0, 20), bounds=(-huge, huge))
        np.testing.assert_array_equal(bounded.best, free.best)
    np.testing.assert_allclose(free.best, 12, atol=0.05)


@pytest.mark.parametrize(
    "options",
    [{"bounds": (1e9, 3e11)}, {"init": (0, 3e11)}, {"bounds": ([0, 1e11], np.inf)}],
)
def test_genes_that_really_are_large_are_searched(options):
    best = solve(loss=far_off, **options).best
    np.testing.assert_allclose(best[1], 1.5e11, rtol=1e-3)


def test_a_gene_that_init_would_freeze_is_refused():
    with pytest.raises(ValueError, match="could never move"):
        solve(init=([0, 1], [5, 1]))


def test_traced_bounds_that_would_be_refused_find_nothing():
    result = jax.vmap(lambda upper: solve(bounds=(0.0, upper)))(jnp.array([10, 1e30, -1]))
    assert result.found.tolist() == [True, False, False]
    assert result.best[0].tolist() == [10, 10]


@pytest.mark.parametrize("name", ["bounds", "init"])
@pytest.mark.parametrize(
    ("box", "message"),
    [(PAIRS, "transpose"), (np.array(PAIRS), "transpose"), ((-1e30, 1e30), "np.inf for no bound")],
)
def test_evolve_refuses_the_same(name, box, message):
    net, data = eb.MLP(2, 2, 1, key=KEY), eb.Data(np.eye(2), TWO)
    with pytest.raises(ValueError, match=message):
        eb.fit(eb.Evolve(eb.PSO(10), 100, **{name: box}), net, data, key=KEY)
