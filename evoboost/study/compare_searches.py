"""`compare_searches`: several searches on several problems, from many seeds and at one budget."""

import dataclasses
from collections.abc import Mapping, Sequence

import equinox as eqx
import jax
from jax.typing import DTypeLike
from jaxtyping import PRNGKeyArray

from evoboost.compiler import compiled
from evoboost.core.checks import check_choice, check_count, check_kind, check_rate
from evoboost.core.trees import enable_precision
from evoboost.recipes.papers import SEARCHES
from evoboost.recipes.registry import numbered
from evoboost.search.base import Search
from evoboost.search.driver import Driver, Result
from evoboost.search.preparation import prepare
from evoboost.search.problem import Problem
from evoboost.study.functions import FUNCTIONS, Benchmark, benchmark, name_of
from evoboost.study.search_comparison import SearchComparison

# A search, its name as in the recipes, or "default" or None for the one that `minimize` chooses.
SearchLike = Search | str | None
ProblemLike = Benchmark | str


def compare_searches(
    searches: Sequence[SearchLike] | Mapping[str, SearchLike],
    problems: Sequence[ProblemLike] | Mapping[str, ProblemLike] | None = None,
    seeds: int = 30,
    *,
    evaluations: int = 10_000,
    genes: int = 10,
    level: float = 0.05,
    dtype: DTypeLike = "float64",
    random_state: int = 0,
) -> SearchComparison:
    """Run each search on each problem. A search's seeds run together, as one vmapped program.

    Args:
        searches: a list, or a dict by name. Each is a search, a name such as "gwo", or "default".
        problems: a list, or a dict by name. Each is a `Benchmark` or the name of a shifted and
            rotated `benchmark`; by default, all of those.
        seeds: the runs of each search on each problem.
        evaluations: the budget of every run.
        genes: the size of the problems that are given by name.
        level: the accepted chance of a false claim on one problem.
        dtype: "float64" or "float32".
        random_state: decides the runs' keys, which are the same for every search.

    Returns:
        A `SearchComparison`, with the tables and tests. `plots.convergence` draws it.

    Example:
        >>> result = eb.compare_searches(["de", "gwo"], ["sphere"], seeds=5, evaluations=5000)
        >>> result.tests()["better"].tolist()
        ['de']
    """
    check_count("seeds", seeds, 2)
    check_rate("level", level, high=1, above=True)
    check_count("random_state", random_state, 0)
    named = {name: _search(given) for name, given in _named("searches", searches).items()}
    tasks = _named("problems", list(FUNCTIONS) if problems is None else problems)
    with enable_precision(dtype):
        # Everything is checked before the first run.
        plans = {
            label: {
                name: _plan(search, _benchmark(task, genes), evaluations, dtype)
                for name, search in named.items()
            }
            for label, task in tasks.items()
        }
        keys = jax.random.split(jax.random.key(random_state), seeds)
        records = {
            label: {name: jax.device_get(_run_seeds(keys, *plan)) for name, plan in row.items()}
            for label, row in plans.items()
        }
    return SearchComparison(records, level)


def _named(kind: str, given: object) -> dict[str, object]:
    if isinstance(given, Benchmark) or not isinstance(given, Mapping | list | tuple):
        given = [given]
    if not given:
        raise ValueError(f"{kind} is empty.")
    names = map(str, given) if isinstance(given, Mapping) else map(_name_of, given)
    items = given.values() if isinstance(given, Mapping) else given
    return dict(zip(numbered(list(names)), items, strict=True))


def _name_of(item: object) -> str:
    if item is None or isinstance(item, str):
        return item or "default"
    return name_of(item) if isinstance(item, Benchmark) else type(item).__name__


def _search(given: object) -> Search | None:
    if isinstance(given, str):
        check_choice("search", given.lower(), ["default", *SEARCHES])
        return None if given.lower() == "default" else SEARCHES[given.lower()]()
    if given is not None:
        check_kind("Each search", given, Search, "GA()")
    return given  # pyright: ignore[reportReturnType]


def _benchmark(given: object, genes: int) -> Benchmark:
    if isinstance(given, str):
        return benchmark(given.lower(), genes)
    check_kind("Each problem", given, Benchmark, "Benchmark(loss, template, bounds), or a name")
    return given  # pyright: ignore[reportReturnType]


def _plan(
    search: Search | None, task: Benchmark, evaluations: int, dtype: DTypeLike
) -> tuple[Driver, Problem]:
    driver, problem, _ = prepare(
        search=search, evaluations=evaluations, dtype=dtype, **task._asdict()
    )
    # Runs are ranked by one loss, so even a search for fronts is given one.
    return driver, dataclasses.replace(problem, several=False)


@compiled
def _run_seeds(keys: PRNGKeyArray, driver: Driver, problem: Problem) -> Result:
    """The searches' last states are dropped, since they can be far larger than the results."""
    results = eqx.filter_vmap(lambda key: driver(key, problem))(keys)
    return dataclasses.replace(results, state=None)
