"""An ensemble's prediction on the rows as it grows, at a cost that is linear in the rounds."""

import dataclasses
import math

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from evoboost.boosting.combiners import MERGES, Combiner, check_combiner, combine
from evoboost.boosting.median import Combined, Predictions
from evoboost.compiler.capacity import check_memory
from evoboost.core.data import Data

MOST_RECOMBINATIONS = 100


class Running(eqx.Module):
    """The votes so far and the prediction that they give, which is 0 before the first.

    A sum or a mean is updated from the new member alone. A median or a user's combiner needs
    every member's prediction, so those are stored in `members`. Combining them after every round
    would take quadratic time, so beyond `MOST_RECOMBINATIONS` rounds it is done about that many
    times, at even intervals. In between, `prediction` is out of date and `is_current` is false.
    """

    combiner: str | Combiner = eqx.field(static=True)
    prediction: Combined
    votes: Float[Array, " rounds"]
    total: Float[Array, ""]
    voters: Int[Array, ""]
    members: Predictions | None
    is_current: Bool[Array, ""]

    @staticmethod
    def start(combiner: str | Combiner, rounds: int, data: Data) -> "Running":
        """An ensemble without members, with room for `rounds`."""
        check_combiner(combiner)
        prediction, members = jnp.zeros_like(data.y.T), None
        if combiner not in MERGES:
            what = f"Boosting {len(data.y):,} rows for {rounds:,} rounds"
            check_memory(3 * rounds * data.y.nbytes, what, "Lower rounds.")
            members = jnp.zeros((rounds, *prediction.shape), prediction.dtype)
        votes, voters = jnp.zeros(rounds, prediction.dtype), jnp.zeros((), jnp.int32)
        return Running(combiner, prediction, votes, votes[0], voters, members, jnp.ones((), bool))

    def add(
        self, index: Int[Array, ""], member: Combined, vote: Float[Array, ""], last: Bool[Array, ""]
    ) -> "Running":
        """Add the prediction of round `index`. A vote of 0 leaves the result as it was."""
        vote = vote.astype(self.votes.dtype)
        votes, total = self.votes.at[index].set(vote), self.total + vote
        grown = dataclasses.replace(self, votes=votes, total=total, voters=self.voters + (vote > 0))
        if self.members is None:
            merged = MERGES[self.combiner](self.prediction, self.total, self.voters, member, vote)
            return dataclasses.replace(
                grown, prediction=jnp.where(vote > 0, merged, self.prediction)
            )
        members, stride = (
            self.members.at[index].set(member),
            math.ceil(len(votes) / MOST_RECOMBINATIONS),
        )
        due = (grown.voters > 0) & (last | (self.voters == 0) | (index % stride == 0))
        prediction = jax.lax.cond(
            due, lambda: combine(self.combiner, members, votes), lambda: self.prediction
        )
        return dataclasses.replace(
            grown, prediction=prediction, members=members, is_current=due | (grown.voters == 0)
        )
