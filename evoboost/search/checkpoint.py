"""A paused search, and the check that it resumes on the problem that it began with."""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from evoboost.core.fingerprint import fingerprint
from evoboost.search.base import Genes, Losses
from evoboost.search.problem import Problem

PROBES = 4
Probe = Callable[[Genes], Losses]


class Checkpoint(eqx.Module):
    """A search's carried state, a digest of its settings and data, and a few of its losses.

    Two loss functions cannot be compared, so their values at a few fixed points (`probes`) are.
    """

    run: PyTree  # the driver's `Run`
    probes: Float[Array, " probes"]
    digest: str = eqx.field(static=True)

    @staticmethod
    def of(settings: PyTree, key: PRNGKeyArray, problem: Problem, probe: Probe) -> "Checkpoint":
        """What identifies this search, with no run yet."""
        data = problem.args, problem.space, problem.target, problem.improves
        return Checkpoint(None, probe(_probe_points(problem)), fingerprint((settings, key, data)))

    def check_matches(self, other: "Checkpoint", problem: Problem, probe: Probe) -> None:
        """Refuse to resume as `other`, unless that is the same search of the same problem."""
        if self.digest != other.digest:
            raise ValueError(
                "This checkpoint was made with another search, key, budget, template, box, "
                "target or args. Resume with the arguments of the first call."
            )
        same = np.allclose(self.probes, other.probes, rtol=1e-5, atol=0)
        if not np.isfinite(np.asarray(self.probes)).any() and not problem.improves:
            # Infinite probes agree for many losses, so the best candidate is scored again too.
            same &= np.allclose(probe(self.run.best.genes), self.run.best.losses, 1e-3, 0)
        if not same:
            raise ValueError("This checkpoint was made with another loss, or other data inside it.")


def _probe_points(problem: Problem) -> Genes:
    # Points that do not depend on how a version of JAX draws random numbers.
    lower, width = np.asarray(problem.space.init_lower), np.asarray(problem.space.width)
    shares = np.random.default_rng(0).random((PROBES, len(lower)))
    return jnp.asarray(lower + shares.astype(lower.dtype) * width)
