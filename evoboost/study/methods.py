"""From what a user lists to named scikit-learn estimators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from evoboost.estimators.base import EvoBoostEstimator
from evoboost.estimators.classifier import EvoBoostClassifier
from evoboost.estimators.regressor import EvoBoostRegressor
from evoboost.recipes.registry import RECIPES, find_recipe, method_name, numbered
from evoboost.study.peers import PEERS, PeerClassifier, PeerRegressor, peer_name
from evoboost.study.task import Task
from evoboost.tables.phrases import listing
from evoboost.training.base import Trainer

Methods = Sequence[Any] | Mapping[str, Any] | str


def name_methods(methods: Methods) -> dict[str, Any]:
    """The methods by name. In a list, a repeated name is numbered."""
    if isinstance(methods, Mapping):
        named = {str(name): method for name, method in methods.items()}
    else:
        listed = list(methods) if isinstance(methods, list | tuple) else [methods]
        named = dict(zip(numbered(list(map(_name_of, listed))), listed, strict=True))
    if not named:
        raise ValueError("methods is empty; give at least one recipe, trainer or estimator.")
    return named


def _name_of(method: Any) -> str:
    return method_name(method.method if isinstance(method, EvoBoostEstimator) else method)


def as_estimator(method: Any, task: Task, settings: dict[str, Any]) -> Any:
    """An unfitted copy of an estimator, or the estimator of a name, a trainer or a list."""
    if (name := peer_name(method)) and method not in RECIPES:
        return (PeerClassifier if task.has_classes else PeerRegressor)(name)
    if isinstance(method, str):
        _check_name(method)
    if isinstance(method, str | Trainer | list | tuple):
        method = (EvoBoostClassifier if task.has_classes else EvoBoostRegressor)(method, **settings)
    elif isinstance(method, type) or not (hasattr(method, "fit") and hasattr(method, "predict")):
        raise TypeError(
            "A method is a recipe's name, a trainer or a scikit-learn estimator, "
            f'such as "bp", LevenbergMarquardt() or Ridge(); got {method!r}.'
        )
    estimator = clone(method)
    for own in own_estimators(estimator):
        own._settings()  # a wrong setting is refused before any method is fitted
        own.set_params(progress=False)
    return estimator


def _check_name(name: str) -> None:
    try:
        find_recipe(name)
    except ValueError as fault:
        raise ValueError(f"{fault} The baselines are {listing(PEERS)}.") from None


def own_estimators(estimator: Any) -> list[EvoBoostEstimator]:
    """The evoboost estimators in `estimator`: itself, or those in a pipeline or other wrapper."""
    parts = (estimator, *estimator.get_params().values())
    return [part for part in parts if isinstance(part, EvoBoostEstimator)]


def seeded(estimator: Any, seed: int) -> Any:
    """A copy with every `random_state` drawn from `seed` and the number it was set to.

    So methods share their seeds, and with them their validation rows, unless told to differ.
    """
    states = {}
    for name, own in estimator.get_params().items():
        if name.rpartition("__")[2] == "random_state":
            entropy = [seed, own if isinstance(own, int | np.integer) else 0]
            states[name] = int(np.random.default_rng(entropy).integers(2**31))
    copy: Any = clone(estimator)
    return copy.set_params(**states)
