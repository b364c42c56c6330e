"""Training by a search over a network's weights."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray, PyTree

from evoboost.compiler import compiled
from evoboost.compiler.keys import split_key
from evoboost.core.checks import size_field
from evoboost.core.data import Columns, Data
from evoboost.core.model import Predictor
from evoboost.core.trees import precision_of
from evoboost.networks.base import Network
from evoboost.search.base import Search
from evoboost.search.boxes import Box, make_space
from evoboost.search.driver import Driver, Result
from evoboost.search.problem import Problem
from evoboost.training.base import Report, Trainer, check_local, check_network, tally
from evoboost.training.least_squares import SOLVE_COST, solve_readout
from evoboost.training.population_loss import fill_registers, population_loss


class Evolve(Trainer[Predictor]):
    """Searches for the weights of least training loss. The given network is a first candidate.

    Args:
        search: such as `GA()` or `MEA()`.
        evaluations: the most candidates to score.
        init: `(lower, upper)` of the first population; by default the network's `search_box`.
        bounds: `(lower, upper)` numbers that every weight stays within; by default none.
        project: search only the hidden layer, and solve each candidate's readout.
        local: a trainer, such as a few LM steps, after which each candidate is scored.
        keep: whether a candidate keeps its locally trained weights (Lamarckian) or only their
            score (Baldwinian). The model returned is trained either way.

    Returns:
        A trainer. `report.details` has the number of `candidates` scored, and the search's `state`
        and `trace`.

    Example:
        >>> model, report = eb.fit(eb.Evolve(eb.PSO(), evaluations=1000), net, data, key=key)
        >>> int(report.details["candidates"]), bool(report.loss < report.history[0])
        (1000, True)
    """

    search: Search
    evaluations: int = size_field(default=5000)
    init: Box | None = None
    bounds: Box | None = None
    project: bool = eqx.field(static=True, default=False)
    local: Trainer | None = None
    keep: bool = eqx.field(static=True, default=True)

    def __check_init__(self) -> None:
        # These are built only to check the settings. A box of arrays needs the network's shape.
        Driver(self.search, self.evaluations)
        if all(map(np.isscalar, jax.tree.leaves((self.init, self.bounds)))):
            make_space(0.0, self.init, self.bounds, "float32")
        if self.local is not None:
            check_local(self.local)
            if self.keep and self.bounds is not None:
                raise ValueError("Local training ignores bounds: drop them, or set keep=False.")

    def __call__(self, key: PRNGKeyArray, net: Predictor, data: Data) -> tuple[Predictor, Report]:
        if self.project:
            check_network(net, "Variable projection")
        search_key, problem = self._make_problem(key, net, data)
        result = Driver(self.search, self.evaluations)(search_key, problem, problem.template)
        return self._finish(result, *problem.args)

    @compiled
    def _make_problem(
        self, key: PRNGKeyArray, net: Predictor, data: Data
    ) -> tuple[PRNGKeyArray, Problem]:
        search_key, local_key = split_key(key)
        init = self.init
        if init is None and self.bounds is None and isinstance(net, Network):
            init = tuple(map(self._genes_of, net.search_box(data)))
        genes = self._genes_of(net)
        space = make_space(genes, init, self.bounds, precision_of(net))
        rows = fill_registers(data.columns())
        args = (local_key, net, rows, None if self.local is None else data)
        return search_key, Problem(self._fitness, genes, args, space, improves=self._is_lamarckian)

    @property
    def _is_lamarckian(self) -> bool:
        return self.local is not None and self.keep

    def _genes_of(self, net: Predictor) -> PyTree:
        return check_network(net, "Evolve").with_readout(None) if self.project else net

    def _fitness(self, genes: PyTree, *args: PyTree) -> Array | tuple[Array, PyTree]:
        net, loss, _ = self._decode_and_score(genes, *args, train=True)
        return (loss, self._genes_of(net)) if self._is_lamarckian else loss

    def _decode_and_score(
        self,
        genes: PyTree,
        key: PRNGKeyArray,
        net: Predictor,
        rows: Columns,
        data: Data | None,
        train: bool,
    ) -> tuple[Predictor, Array, ArrayLike]:
        """The network that the genes stand for, its training loss, and the cost of both."""
        if self.project:
            readout = check_network(net, "Evolve").readout
            net, prediction = solve_readout(genes.with_readout(readout), rows)
            loss, cost = rows.score(prediction)[0], SOLVE_COST
        else:
            net, loss, cost = genes, population_loss(genes, rows), 1
        if self.local is not None and data is not None and train:
            net, report = self.local(key, net, data)
            return net, report.loss, cost + report.evaluations
        return net, loss, cost

    @compiled
    def _finish(
        self, result: Result, key: PRNGKeyArray, net: Predictor, rows: Columns, data: Data | None
    ) -> tuple[Predictor, Report]:
        # The best genes hold their local training only if it was kept, and projected genes never
        # hold the trained readout. Otherwise that training is repeated here.
        train = self.project or not self.keep
        model = self._decode_and_score(result.best, key, net, rows, data, train=train)[0]
        # Local training may stop early, so costs differ. Each candidate is counted at the cost of
        # the given network.
        cost = self._decode_and_score(self._genes_of(net), key, net, rows, data, train=True)[2]
        spent = tally(jnp.multiply, result.history_evaluations, cost)
        details = {"candidates": result.evaluations, "state": result.state, "trace": result.trace}
        return model, Report(*rows.losses(model), result.history, spent, ~result.found, details)
