"""What the compiled search scores: a design's goals and constraints under the model."""

import abc
from collections.abc import Callable
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from evoboost.designing.box import Box, Design
from evoboost.designing.constraints import Comparison, Custom, is_equation
from evoboost.designing.expressions import LabelNames, Row, row_of
from evoboost.designing.goals import Goal
from evoboost.estimators.pure import PureRegressor

Features = Float[Array, " features"]
Targets = Float[Array, " targets"]

# In standard deviations of a target: how far float32 predictions may differ between programs.
MODEL_ROUNDING = 1e-4


class Belief(NamedTuple):
    """What to expect of a design, how far off that may be, and how far it is beyond the data."""

    mean: Targets
    deviation: Targets
    excess: Float[Array, ""]


class Attitude(eqx.Module):
    """How a search treats what the model does not know: with caution, or with curiosity."""

    @abc.abstractmethod
    def believe(self, features: Features, prediction: Targets) -> Belief:
        """The belief about one encoded design."""

    @abc.abstractmethod
    def score(
        self, x: Design, losses: Float[Array, " goals"], doubts: Float[Array, " goals"]
    ) -> Float[Array, " objectives"]:
        """What to minimise, given each goal's expected loss and its standard deviation."""


class Verdict(NamedTuple):
    """A design and its scores. It is feasible if no violation is above 0."""

    x: Design
    objectives: Float[Array, " objectives"]
    violations: Float[Array, " rules"]


class Problem(eqx.Module):
    """Turns genes into a design, and scores that.

    Attributes:
        labels: for each input the names of its labels, or None if it holds numbers.
        active: the rules in force, and last whether a design must be near the data.
        margin: the standard deviations by which a prediction must clear a constraint.
    """

    function: PureRegressor
    box: Box
    inputs: tuple[str, ...] = eqx.field(static=True)
    labels: tuple[LabelNames | None, ...] = eqx.field(static=True)
    targets: tuple[str, ...] = eqx.field(static=True)
    goals: tuple[Goal, ...]
    rules: tuple[Comparison | Custom, ...]
    active: Bool[np.ndarray, " rules+1"]
    attitude: Attitude
    margin: float

    def __call__(self, genes: Design) -> Verdict:
        x = self.box.decode(genes, self._gaps if self._equations else None)
        prediction = self.function(x)
        belief = self.attitude.believe(self.function.features(x[:, None])[:, 0], prediction)
        losses, doubts = self._with_doubt(self._losses, x, belief.mean, belief.deviation)
        slack = self.margin * belief.deviation + MODEL_ROUNDING * self.function.targets.scale
        values, risks = self._with_doubt(self._violations, x, prediction, slack)
        has_safe_side = jnp.array([not is_equation(rule) for rule in self.rules], bool)
        violations = jnp.append(values + jnp.where(has_safe_side, risks, 0), belief.excess)
        violations = jnp.where(self.active, jnp.nan_to_num(violations, nan=jnp.inf), 0)
        return Verdict(x, self.attitude.score(x, losses, doubts), violations)

    def _with_doubt(
        self, function: Callable[[Row], Array], x: Design, mean: Targets, deviation: Targets
    ) -> tuple[Array, Array]:
        """A function's values, and how far they move when the targets are one deviation off."""
        shifts = jnp.diag(deviation)
        targets = mean[None] + jnp.concatenate([jnp.zeros_like(shifts[:1]), shifts, -shifts])
        values = jax.vmap(lambda own: function(self._row(x, own)))(targets)
        changes = jnp.nan_to_num(jnp.abs(values[1:] - values[:1]), posinf=0)
        return values[0], jnp.linalg.norm(jnp.maximum(*jnp.split(changes, 2)), axis=0)

    def _losses(self, row: Row) -> Float[Array, " goals"]:
        return jnp.array([goal(row, jnp) for goal in self.goals], float)

    def _violations(self, row: Row) -> Float[Array, " rules"]:
        return jnp.array([rule(row) for rule in self.rules], float)

    @property
    def _equations(self) -> dict[int, Comparison]:
        """The equations among the inputs alone, which are solved and not searched for."""
        return {
            number: rule
            for number, rule in enumerate(self.rules)
            if is_equation(rule) and rule.difference.names.isdisjoint(self.targets)
        }

    def _gaps(self, x: Design) -> Float[Array, " equations"]:
        row = self._row(x, jnp.zeros(len(self.targets)))
        return jnp.array(
            [jnp.where(self.active[n], rule.gap(row), 0) for n, rule in self._equations.items()]
        )

    def _row(self, x: Design, targets: Targets) -> Row:
        return row_of(dict(zip(self.inputs, self.labels, strict=True)), x, self.targets, targets)
