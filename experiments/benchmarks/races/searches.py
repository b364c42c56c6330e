"""Whole searches over a network's weights: 100 generations, and the least loss found."""

import argparse
import functools
from collections.abc import Callable, Iterator

import jax
from jaxtyping import Array

import evoboost as eb
from races import numpy_peers
from races.evosax_peers import best_rates, evosax_run
from races.race import Race, laps
from races.task import SLIDES, Task

TASKS = [SLIDES, Task(200, 1900, 2, 5, 1), Task(200, 1000, 8, 16, 1), Task(200, 10000, 8, 32, 1)]
UNTUNED = [Task(50, 60, 5, 4, 1), Task(120, 2500, 24, 10, 3), Task(64, 200, 400, 6, 1)]
CHUNKS = (30, 100, 300)  # those tried for the hand-tuned loss


def evoboost_run(search: eb.Search, task: Task) -> Callable[[int], Array]:
    net = eb.MLP(task.inputs, task.hidden, task.outputs, key=jax.random.key(0))
    data, trainer = eb.Data(*task.table()), eb.Evolve(search, task.evaluations)
    return lambda seed: eb.fit(trainer, net, data, key=jax.random.key(seed))[1].loss


def against_evosax(name: str, task: Task, seeds: int) -> Iterator[Race]:
    search = getattr(eb, name)(population=task.population)
    peer = functools.partial(evosax_run(name, task), rates=best_rates(name, task))
    lap = laps({"ours": evoboost_run(search, task), "evosax": peer}, seeds)
    series = f"{name} against evosax" if task in TASKS else ""
    yield Race(f"{name}, {task}", "evosax, flax MLP", lap["ours"], lap["evosax"], series)


def against_the_rest(name: str, task: Task, seeds: int) -> Iterator[Race]:
    case, rates = f"{name}, {task}", best_rates(name, task)
    ours = {"ours": evoboost_run(getattr(eb, name)(population=task.population), task)}
    for borrows, peer in (
        (False, "evosax, hand-tuned loss"),
        (True, "the same, with evoboost's generator and XLA options"),
    ):
        runs = {str(chunk): evosax_run(name, task, chunk, borrows) for chunk in CHUNKS}
        lap = laps(
            ours | {c: functools.partial(run, rates=rates) for c, run in runs.items()}, seeds
        )
        yield Race(case, peer, lap["ours"], min(lap[chunk] for chunk in runs))
    runs = {
        peer: functools.partial(run, name, task) for peer, run in numpy_peers.PEERS[name].items()
    }
    lap = laps(ours | runs, min(seeds, 3))
    yield from (Race(case, peer, lap["ours"], lap[peer]) for peer in runs)


def run(args: argparse.Namespace) -> Iterator[Race]:
    for name in ("GA", "PSO"):
        for task in TASKS + UNTUNED:
            yield from against_evosax(name, task, args.seeds if task.rows < 5000 else 3)
        yield from against_the_rest(name, SLIDES, args.seeds)
