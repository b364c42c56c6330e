"""A network or an ensemble as steps: the one description behind the .m and .xlsx exports."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import numpy as np

from evoboost.boosting.bands import Gated
from evoboost.boosting.ensemble import Ensemble
from evoboost.boosting.one_vs_rest import ClassModels
from evoboost.boosting.pools import Average, Blend
from evoboost.core.model import Padded, Predictor
from evoboost.core.trees import enable_precision, take
from evoboost.estimators.encoding import FARTHEST
from evoboost.exporting.interface import Interface
from evoboost.exporting.steps import (
    Distances,
    Formula,
    Join,
    Layer,
    LogSoftmax,
    Matrix,
    Median,
    Step,
    Vector,
    Winner,
)
from evoboost.networks.base import Linear, inverse_scale
from evoboost.networks.mlp import MLP
from evoboost.networks.rbf import RBF
from evoboost.networks.wavelet import WaveletNet
from evoboost.training.ridge import LinearModel

ACTIVATIONS = {
    "tanh": "tanh({u})",
    "logistic": "(1 + tanh({u} / 2)) / 2",
    "relu": "max({u}, 0)",
    "gelu": "{u} * (1 + tanh(sqrt(2 / pi()) * {u} * (1 + 0.044715 * {u} * {u}))) / 2",
    "silu": "{u} * (1 + tanh({u} / 2)) / 2",
    "softplus": "max({u}, 0) + log(1 + exp(-abs({u})))",
    "identity": "{u}",
}
KERNELS = {
    "gaussian": "exp(-{u} / 2)",
    "matern": "(1 + sqrt(3 * {u})) * exp(-sqrt(3 * {u}))",
    "exponential": "exp(-sqrt({u}))",
}
MORLET = "cos(1.75 * {u}) * exp(-{u} * {u} / 2)"


def describe(model: Predictor, interface: Interface) -> Step:
    """The last step: the targets in the user's units, or the probability of each class."""
    features = Step("features", len(interface.mean))
    limited = f"max(min(({{u}} - {{mean}}) * {{factor}}, {FARTHEST:.0f}), -{FARTHEST:.0f})"
    scaled = _formula("scaled", limited, features, mean=interface.mean, factor=interface.factor)
    outputs = _model(jax.device_get(model), scaled, "")
    if (scaler := interface.target_scaler) is None:
        return _probabilities(outputs, "probability")
    return _formula(
        "targets", "{u} * {scale} + {mean}", outputs, scale=scaler.scale, mean=scaler.mean
    )


def _model(model: Predictor, x: Step, prefix: str) -> Step:
    """A subclass may compute something else, so only the exact classes are known."""
    if type(model) not in DESCRIPTIONS:
        _refuse(f"a part of the class {type(model).__name__}")
    return DESCRIPTIONS[type(model)](model, x, prefix)


def _refuse(part: str) -> NoReturn:
    raise ValueError(
        f"This model has {part}. A MATLAB function or a workbook holds only MLP, RBF and wavelet "
        "networks and their ensembles. Export it to .onnx, or fit a method such as ga-bp."
    )


def _mlp(net: MLP, x: Step, prefix: str) -> Step:
    for number, layer in enumerate(net.layers, start=1):
        x = _layer(f"{prefix}hidden{number}", layer, x, ACTIVATIONS[net.activation])
    return _layer(f"{prefix}output", net.readout, x)


def _rbf(net: RBF, x: Step, prefix: str) -> Step:
    radii = np.broadcast_to(_scales(net.log_widths), net.centres.shape)
    squared = Distances(f"{prefix}distance", len(radii), x, _floats(net.centres), radii)
    hidden = _formula(f"{prefix}hidden", KERNELS[net.kernel], squared)
    return _layer(f"{prefix}output", net.readout, hidden)


def _wavelets(net: WaveletNet, x: Step, prefix: str) -> Step:
    shifted = _layer(f"{prefix}projection", net.projection, x)
    dilated = _formula(f"{prefix}dilated", "{u} / {by}", shifted, by=_scales(net.log_dilations))
    return _layer(f"{prefix}output", net.readout, _formula(f"{prefix}hidden", MORLET, dilated))


def _ensemble(model: Ensemble, x: Step, prefix: str) -> Step:
    used = np.flatnonzero(np.asarray(model.votes) > 0)
    word, name = "round" if model.boosted else "member", f"{prefix}combined"
    members = [_model(model.member(i), x, f"{prefix}{word}{i + 1}_") for i in used.tolist()]
    votes = _floats(model.votes)[used]
    shares = votes / votes.sum()
    match model.combiner:
        case "sum":
            return _weighted_sum(name, members, votes)
        case "mean":
            return _weighted_sum(name, members, shares)
        case "median":
            return _median(name, members, shares)
        case "vote":
            winners = [Winner(f"{own.name}_winner", own.width, own) for own in members]
            return _weighted_sum(name, winners, votes / len(votes))
        case "probability":
            return _mean_probability(name, members, shares)
        case "median_probability":
            return _median(name, list(map(_log_softmax, members)), shares)
    _refuse("a combiner that is a Python function")


def _padded(model: Padded, x: Step, prefix: str) -> Step:
    if not model.extra:
        return _model(model.model, x, prefix)
    copy = np.eye(x.width + model.extra, x.width)
    layer = Linear(copy, np.zeros(len(copy)))  # pyright: ignore[reportArgumentType]
    return _model(model.model, _layer(f"{prefix}padded", layer, x), prefix)


def _one_for_each_class(model: ClassModels, x: Step, prefix: str) -> Step:
    members = _stacked(model.members, x, f"{prefix}class")
    return _join(f"{prefix}logits", [(_log_softmax(member), 1) for member in members])


def _gated(model: Gated, x: Step, prefix: str) -> Step:
    shares = _probabilities(_model(model.gate, x, f"{prefix}gate_"), f"{prefix}gate")
    parts = [
        _formula(
            f"{own.name}_part",
            "{u} * {share}",
            own,
            share=_join(f"{own.name}_share", [(shares, band)]),
        )
        for band, own in enumerate(_stacked(model.experts, x, f"{prefix}band"))
    ]
    return _weighted_sum(f"{prefix}combined", parts, np.ones(len(parts)))


def _blend(model: Blend, x: Step, prefix: str) -> Step:
    members = [_model(own, x, f"{prefix}method{i}_") for i, own in enumerate(model.members, 1)]
    pool, name = model.pool, f"{prefix}blend"
    if isinstance(pool, Average):
        offset = 0 if pool.offset is None else _floats(pool.offset)
        return _weighted_sum(name, members, _floats(pool.weights), offset)
    logits = [
        _formula(
            f"{own.name}_calibrated",
            "{u} * {gain} + {bias}",
            own,
            gain=gain,
            bias=_floats(pool.bias),
        )
        for own, gain in zip(members, np.exp(_floats(pool.log_sharpness))[:, None], strict=True)
    ]
    return _mean_probability(name, logits, _floats(pool.shares))


DESCRIPTIONS: dict[type, Callable[[Any, Step, str], Step]] = {
    MLP: _mlp,
    RBF: _rbf,
    WaveletNet: _wavelets,
    LinearModel: lambda model, x, prefix: _layer(f"{prefix}output", model.linear, x),
    Ensemble: _ensemble,
    ClassModels: _one_for_each_class,
    Gated: _gated,
    Blend: _blend,
    Padded: _padded,
}


def _stacked(members: Predictor, x: Step, prefix: str) -> list[Step]:
    count = len(jax.tree.leaves(members)[0])
    return [_model(take(members, i), x, f"{prefix}{i + 1}_") for i in range(count)]


def _weighted_sum(
    name: str, members: Sequence[Step], votes: Vector | Matrix, offset: Vector | float = 0
) -> Step:
    """`votes` has a number for each member, or a row with one for each output."""
    width = members[0].width
    votes = np.broadcast_to(votes.reshape(len(members), -1), (len(members), width))
    bias = np.broadcast_to(_floats(offset), width)
    sums = [
        Layer(f"{name}{j + 1}", 1, answers, votes[None, :, j], bias[j, None])
        for j, answers in enumerate(_by_output(name, members))
    ]
    return _side_by_side(name, sums)


def _median(name: str, members: Sequence[Step], shares: Vector) -> Step:
    answers = _by_output(name, members)
    return _side_by_side(
        name, [Median(f"{name}{j}", 1, own, shares) for j, own in enumerate(answers, 1)]
    )


def _mean_probability(name: str, members: Sequence[Step], shares: Vector) -> Step:
    probabilities = [_probabilities(own, f"{own.name}_probability") for own in members]
    return _formula(
        f"{name}_log", "log(max({u}, 1e-300))", _weighted_sum(name, probabilities, shares)
    )


def _by_output(name: str, members: Sequence[Step]) -> list[Step]:
    """For each output, all members' values of it."""
    outputs = range(members[0].width)
    return [_join(f"{name}{j + 1}_of", [(member, j) for member in members]) for j in outputs]


def _side_by_side(name: str, singles: Sequence[Step]) -> Step:
    return singles[0] if len(singles) == 1 else _join(name, [(step, 0) for step in singles])


def _probabilities(logits: Step, name: str) -> Step:
    return _formula(name, "exp({u})", _log_softmax(logits))


def _log_softmax(logits: Step) -> Step:
    return LogSoftmax(f"{logits.name}_logp", logits.width, logits)


def _join(name: str, picks: Sequence[tuple[Step, int]]) -> Step:
    return Join(name, len(picks), tuple(picks))


def _formula(name: str, formula: str, u: Step, **operands: Step | Vector) -> Step:
    return Formula(name, u.width, formula, {"u": u, **operands})


def _layer(name: str, layer: Linear, x: Step, formula: str = "{u}") -> Step:
    if type(layer) is not Linear:
        _refuse(f"a layer of the class {type(layer).__name__}")
    return Layer(name, len(layer.bias), x, _floats(layer.weight), _floats(layer.bias), formula)


def _scales(logs: jax.Array) -> np.ndarray:
    with enable_precision(np.float64):
        return 1 / np.asarray(inverse_scale(jax.device_put(_floats(logs))))


def _floats(values: jax.typing.ArrayLike) -> np.ndarray:
    return np.asarray(values, np.float64)
