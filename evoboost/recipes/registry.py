"""Recipes by name: the built-in ones and a user's own."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from jaxtyping import PRNGKeyArray

from evoboost.boosting.stack import Stack
from evoboost.core.checks import check_kind
from evoboost.core.data import Data
from evoboost.recipes.auto import auto
from evoboost.recipes.base import Recipe, Request
from evoboost.recipes.evoboost import evoboost
from evoboost.recipes.papers import ENDINGS, EVOLVED, PAPERS, SEARCHES
from evoboost.training.base import Trainer

Build = Callable[[Request], Recipe | Trainer]
Method = str | Trainer | Sequence[str | Trainer]

BUILT_IN: dict[str, Build] = {"auto": auto, "evoboost": evoboost, **PAPERS}
RECIPES = dict(BUILT_IN)
RESERVED = {*BUILT_IN, "linear"}  # the last is a method of `Forecaster`


def register_recipe(name: str, build: Build) -> None:
    """Give a method of your own a name, for the estimators, `compare` and `Forecaster`.

    Args:
        name: any but a built-in recipe's. Registering it again replaces the recipe. It also
            replaces one that the rule for names gives, such as "ssa-bp".
        build: maps a `Request` to a `Recipe`, or to a trainer for the request's `mlp()`.

    Returns:
        Nothing. An estimator takes the name along to joblib's workers; a saved model needs none.

    Example:
        >>> def extreme_learning_machine(request):
        ...     return eb.Recipe(request.mlp(), eb.LeastSquares(1e-4))
        >>> eb.register_recipe("random-features", extreme_learning_machine)
        >>> eb.EvoBoostRegressor("random-features", hidden=40).fit(X, y).score(X, y) > 0.95
        True
    """
    check_kind("name", name, str, '"my-ga-bp"')
    if name.lower() in RESERVED:
        raise ValueError(f"{name!r} is a built-in method; give your recipe another name.")
    if isinstance(build, Trainer) or not callable(build):
        raise TypeError("build must be a function of a request, such as lambda request: trainer.")
    RECIPES[name] = build


def make_recipe(method: Method, data: Data, *, key: PRNGKeyArray, **settings: Any) -> Recipe:
    """The parts that an estimator would train, to run with `fit` or to take apart.

    Args:
        method: a recipe's name, in any letter case; a trainer, which gets an MLP; or a list of
            those, to stack.
        data: standardised rows.
        key: draws the networks.
        settings: as for the estimators, such as `hidden=5` or `effort=1`.

    Returns:
        The `Recipe`.

    Example:
        >>> members = eb.make_recipe("auto", data, key=key).trainer.members
        >>> list(members)
        ['rbf', 'evoboost', 'mlp 1', 'mlp 2', 'linear']
        >>> without_mlps = eb.Stack({name: members[name] for name in ("rbf", "linear")})
    """
    check_method(method)
    if isinstance(method, list | tuple):
        parts = [make_recipe(part, data, key=key, **settings) for part in method]
        members = dict(zip(numbered(list(map(method_name, method))), parts, strict=True))
        return Recipe(None, Stack(members), max(part.dtype for part in parts))  # pyright: ignore[reportArgumentType]
    request = Request(key, data, settings)
    built = find_recipe(method)(request) if isinstance(method, str) else method
    if isinstance(built, Trainer):
        return Recipe(request.mlp() if built.needs_network else None, built)
    check_kind(f"The result of the recipe {method!r}", built, Recipe, "Recipe(network, trainer)")
    return built  # pyright: ignore[reportReturnType]


def check_method(method: object) -> None:
    """Refuse anything but a recipe's name, a trainer or a list of those."""
    if isinstance(method, list | tuple) and method:
        for part in method:
            check_method(part)
    elif not isinstance(method, Trainer):
        find_recipe(method)


def find_recipe(name: object) -> Build:
    """The recipe of exactly this name, or else of this name in any letter case."""
    if isinstance(name, str):
        known = EVOLVED | {each.lower(): build for each, build in RECIPES.items()}
        if build := RECIPES.get(name) or known.get(name.lower()):
            return build
    raise ValueError(
        f"Unknown method {name!r}; choose one of {', '.join(map(repr, RECIPES))}, or a search "
        f"({', '.join(SEARCHES)}) followed by one of {', '.join(f'-{end}' for end in ENDINGS)}."
    )


def ignores_zero_columns(method: Method) -> bool:
    """Whether columns of zeros do not hinder the method, so that a table may be padded."""
    return isinstance(method, str) and find_recipe(method) in (auto, evoboost)


def method_name(method: object) -> str:
    """What to call a method in a table or beside a progress bar."""
    if isinstance(method, list | tuple):
        return " + ".join(map(method_name, method))
    return method if isinstance(method, str) else type(method).__name__


def numbered(names: Sequence[str]) -> list[str]:
    """The names, with a number after each repeat."""
    seen, distinct = Counter(), []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct
