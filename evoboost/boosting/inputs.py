"""What a booster may read in a round: the columns and the living formulas, and their fitness."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from evoboost.boosting.breeding import Formulas, Odds, breed, draw_by, random_pairs
from evoboost.networks.formulas import FIRST, LEFT, OUTER, Genomes, evaluate, plain_columns

COLUMN_MEMORY = 0.98
EVEN_SHARE = 0.4  # of the odds, which all inputs get whatever their fitness
GROWN_SHARE = 0.25  # of the candidates, for the formulas that have lived through a round
# Formulas are many, and so fit noise more easily than columns. Their gains count for less.
PAIR_HANDICAP, LONG_HANDICAP = 0.9, 0.8


class Inputs(NamedTuple):
    """The columns, then the formulas. `newborn` has the places of the last round's children."""

    values: Float[Array, "inputs rows"]
    genomes: Genomes
    column_fitness: Float[Array, " columns"]
    formula_fitness: Float[Array, " formulas"]
    newborn: Int[Array, " children"]

    @staticmethod
    def start(
        key: PRNGKeyArray, x: Float[Array, "columns rows"], settings: Formulas | None
    ) -> "Inputs":
        """With random pairs as the first formulas. A column of zeros is never offered."""
        is_used = jnp.any(x != 0, axis=1)
        is_used = is_used.at[0].set(is_used[0] | ~jnp.any(is_used))  # there must be one to offer
        fitness = jnp.where(is_used, 0, -jnp.inf).astype(x.dtype)
        population, children = (settings.population, settings.children) if settings else (0, 0)
        formulas = random_pairs(key, population, _odds(fitness))
        return Inputs(
            values=jnp.concatenate([x, evaluate(formulas, x)]),
            genomes=jnp.concatenate([plain_columns(jnp.arange(len(x))), formulas]),
            column_fitness=fitness,
            formula_fitness=jnp.zeros(population, x.dtype),
            newborn=jnp.arange(children, dtype=jnp.int32),
        )

    def offer(self, shares: Float[Array, " candidates"]) -> Int[Array, " candidates"]:
        """An input for each uniform share: the newborn formulas, and the rest by their fitness."""
        grown = round(GROWN_SHARE * len(shares)) if len(self.newborn) else 0
        newborn = self.newborn[: len(shares) // 2]
        formulas = jnp.concatenate([newborn, draw_by(_odds(self.formula_fitness), shares[:grown])])
        columns = draw_by(_odds(self.column_fitness), shares[len(formulas) :])
        return jnp.concatenate([columns, len(self.column_fitness) + formulas])

    def handicap(self, offered: Int[Array, " candidates"]) -> Float[Array, " candidates"]:
        """The factor on each candidate's gain."""
        is_pair, is_long = (self.genomes[offered, gene] != FIRST for gene in (LEFT, OUTER))
        factors = jnp.where(is_long, LONG_HANDICAP, jnp.where(is_pair, PAIR_HANDICAP, 1))
        return factors.astype(self.values.dtype)

    def after_round(
        self,
        key: PRNGKeyArray,
        used: Int[Array, " units"],
        gains: Float[Array, " units"],
        settings: Formulas | None,
    ) -> "Inputs":
        """Credits the inputs that were used, and replaces the least fit formulas by children."""
        count = len(self.column_fitness)
        earned = jnp.zeros(len(self.genomes), gains.dtype).at[used].add(gains)
        columns = COLUMN_MEMORY * self.column_fitness + earned[:count]
        if settings is None:
            return self._replace(column_fitness=columns)
        fitness = settings.memory * self.formula_fitness + earned[count:]
        places, children = breed(key, settings, self.genomes[count:], fitness, _odds(columns))
        return Inputs(
            values=self.values.at[count + places].set(evaluate(children, self.values)),
            genomes=self.genomes.at[count + places].set(children),
            column_fitness=columns,
            formula_fitness=fitness.at[places].set(0),
            newborn=places,
        )


def _odds(fitness: Float[Array, " inputs"]) -> Odds:
    root, is_used = jnp.sqrt(jnp.maximum(fitness, 0)) + 1e-20, fitness != -jnp.inf
    even = EVEN_SHARE / jnp.sum(is_used, dtype=root.dtype)
    return jnp.where(
        is_used, even + (1 - EVEN_SHARE) * root / jnp.sum(jnp.where(is_used, root, 0)), 0
    )
