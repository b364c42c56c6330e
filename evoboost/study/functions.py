"""Problems to compare searches on, and the classic test functions, shifted and rotated."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree
from scipy.stats import ortho_group

from evoboost.core.checks import check_choice, check_count, check_rate
from evoboost.core.linalg import product
from evoboost.search.boxes import Box
from evoboost.search.problem import Constraints, Objective

Point = Float[Array, " genes"]


def sphere(z: Point) -> Array:
    return jnp.sum(z**2)


def ellipsoid(z: Point) -> Array:
    return jnp.sum(jnp.logspace(0, 6, len(z), dtype=z.dtype) * z**2)


def schwefel(z: Point) -> Array:
    """Schwefel's problem 1.2."""
    return jnp.sum(jnp.cumsum(z) ** 2)


def rosenbrock(z: Point) -> Array:
    """With z = x − 1, which puts the minimum at the origin like the others'."""
    return jnp.sum(100 * (z[:-1] * (z[:-1] + 2) - z[1:]) ** 2 + z[:-1] ** 2)


def rastrigin(z: Point) -> Array:
    return jnp.sum(z**2 + 10 * (1 - jnp.cos(2 * jnp.pi * z)))


def ackley(z: Point) -> Array:
    funnel = -20 * jnp.expm1(-0.2 * jnp.sqrt(jnp.mean(z**2)))
    return funnel - jnp.e * jnp.expm1(jnp.mean(jnp.cos(2 * jnp.pi * z) - 1))


def griewank(z: Point) -> Array:
    periods = jnp.sqrt(jnp.arange(1, len(z) + 1, dtype=z.dtype))
    return jnp.sum(z**2) / 4000 + (1 - jnp.prod(jnp.cos(z / periods)))


# Each function, with the bound of its usual box. All have the minimum 0 at the origin.
FUNCTIONS: dict[str, tuple[Callable[[Point], Array], float]] = {
    "sphere": (sphere, 100.0),
    "ellipsoid": (ellipsoid, 100.0),
    "schwefel": (schwefel, 100.0),
    "rosenbrock": (rosenbrock, 30.0),
    "rastrigin": (rastrigin, 5.12),
    "ackley": (ackley, 32.0),
    "griewank": (griewank, 600.0),
}


class Benchmark(NamedTuple):
    """A problem for `compare_searches`. The fields are `minimize`'s arguments of the same names.

    Args:
        loss: a JAX function that returns one number.
        template: the candidates' structure and shapes.
        bounds: `(lower, upper)`, or None.
        args: further arguments of the loss and the constraints.
        constraints: returns numbers that are all at most 0 for a feasible candidate.
        init: `(lower, upper)` of the first population; by default the bounds.

    Returns:
        A named tuple of those.

    Example:
        >>> bowl = eb.Benchmark(lambda x: jnp.sum((x - 1) ** 2), np.zeros(3), bounds=(-5, 5))
        >>> result = eb.compare_searches([eb.PSO()], {"bowl": bowl}, seeds=3, evaluations=2000)
        >>> bool(result.runs["loss"].max() < 0.001)
        True
    """

    loss: Objective
    template: PyTree
    bounds: Box | None = None
    args: tuple = ()
    constraints: Constraints | None = None
    init: Box | None = None


def benchmark(
    name: str, genes: int = 10, *, shift: float = 0.8, rotate: bool = True, instance: int = 0
) -> Benchmark:
    """A classic test function of R(x − o), with a random optimum o and a random rotation R.

    A search that drifts to the origin, or that moves one gene at a time, is flattered by a function
    that is not shifted or not rotated.

    Args:
        name: "sphere", "ellipsoid", "schwefel", "rosenbrock", "rastrigin", "ackley" or "griewank".
        genes: how many, at least 2.
        shift: o is uniform in this share of the box; 0 leaves it at the origin.
        rotate: whether to apply R.
        instance: the seed of o and R.

    Returns:
        A `Benchmark` whose least loss is 0, at the o that is its first argument.

    Example:
        >>> problem = eb.benchmark("rastrigin", genes=5)
        >>> float(problem.loss(problem.args[0], *problem.args)), problem.bounds
        (0.0, (-5.12, 5.12))
    """
    check_choice("test function", name, FUNCTIONS)
    check_count("genes", genes, 2)
    check_rate("shift", shift, high=1)
    check_count("instance", instance, 0)
    number, bound = list(FUNCTIONS).index(name), FUNCTIONS[name][1]
    rng = np.random.default_rng([instance, number])
    optimum = shift * bound * rng.uniform(-1, 1, genes)
    rotation = ortho_group.rvs(genes, random_state=rng) if rotate else np.eye(genes)
    args = optimum, rotation, np.array(number, np.int32)
    return Benchmark(_moved, np.zeros(genes), (-bound, bound), args)


def name_of(problem: Benchmark) -> str:
    """What to call a problem in a table."""
    if problem.loss is _moved:
        return list(FUNCTIONS)[problem.args[-1]]
    return getattr(problem.loss, "__name__", "problem")


def _moved(x: Point, optimum: Point, rotation: Array, number: Array) -> Array:
    """The function's number is an argument, so that a search is compiled once for all of them."""
    z = product(rotation, x - optimum)
    return jax.lax.switch(number, [function for function, _ in FUNCTIONS.values()], z)
