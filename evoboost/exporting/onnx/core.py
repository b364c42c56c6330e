"""Traces a core model into a graph, and checks the translation in onnxruntime."""

import equinox as eqx
import jax
import numpy as np
import onnxruntime
from jax.extend.core import ClosedJaxpr  # pyright: ignore

from evoboost.core.model import SHORT_BLOCK, Predictor, columns_of, predict_rows, with_precise_parts
from evoboost.core.trees import enable_precision, float_leaves
from evoboost.exporting.onnx.graph import Graph, declare, integers
from evoboost.exporting.onnx.translation import Translator

# The check is for faults of translation, on random rows, where a model may magnify rounding.
TOLERANCE = 1e-3


def add_core_model(node: Graph, model: Predictor, x: str, features: int) -> str:
    """`[rows, outputs]` for `[rows, features]`, both in float64."""
    dtype = float_leaves(model)[0].dtype
    precise, precision = with_precise_parts(model)
    with enable_precision(precision):
        arrays, rest = eqx.partition(precise, eqx.is_array)
        function = columns_of(eqx.combine(jax.device_put(arrays), rest))
        program = jax.make_jaxpr(function)(np.zeros((features, SHORT_BLOCK), dtype))
        try:
            _check(model, program, features)
        except NotImplementedError as missing:
            raise ValueError(f"This model cannot be exported to ONNX: it uses {missing}.") from None
        return _in_blocks(node, program, x)


def _in_blocks(node: Graph, program: ClosedJaxpr, x: str) -> str:
    """A program takes a fixed number of rows, on its last axis, so the graph loops over blocks."""
    arrays: list = [*program.in_avals, *program.out_avals]
    (takes,), (gives,) = types = [[(own.dtype, own.shape)] for own in arrays]
    rows = node("Shape", x, end=1)
    missing = node("Mod", node("Neg", rows), integers([SHORT_BLOCK]))
    pads = node("Concat", integers([0, 0]), missing, integers([0]), axis=0)
    padded = node("Pad", node.cast(x, takes[0]), pads)
    blocks = node("Transpose", node.reshape(padded, [-1, *takes[1][::-1]]), perm=[0, 2, 1])
    body = node.body(lambda block: Translator(node).run(program, [block]), *types)
    results = node("Transpose", node("Scan", blocks, body=body, num_scan_inputs=1), perm=[0, 2, 1])
    table = node.reshape(results, [-1, gives[1][0]])
    return node.cast(node("Slice", table, integers([0]), rows), float)


def _check(model: Predictor, program: ClosedJaxpr, features: int) -> None:
    """A user's own network may use an operation in a way that is translated wrongly."""
    rows, node = np.random.default_rng(0).normal(size=(SHORT_BLOCK, features)), Graph()
    expected, result = predict_rows(model, rows), _in_blocks(node, program, "x")
    alone = node.model([declare("x", float, rows.shape)], [declare(result, float, expected.shape)])
    try:
        session = onnxruntime.InferenceSession(
            alone.SerializeToString(), providers=["CPUExecutionProvider"]
        )
        found = np.asarray(session.run(None, {"x": rows})[0])
    except Exception as fault:  # onnxruntime's errors have no base class of their own
        raise NotImplementedError(f"something that onnxruntime refuses ({fault})") from fault
    if not np.allclose(found, expected, TOLERANCE, TOLERANCE, equal_nan=True):
        raise NotImplementedError("an operation that gives other results in onnxruntime")
