"""Translates a traced JAX program into ONNX nodes.

Calls are inlined and loops over members are unrolled. Whatever depends on the weights alone is
computed at once, so the rounds after an early stop leave no trace.
"""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal  # pyright: ignore

from evoboost.exporting.onnx.graph import Graph, Operand, integers
from evoboost.exporting.onnx.operations import OPERATIONS, Call

Values = Sequence[Any]
"""For each of a program's values, its name in the graph, or the array itself if it is known."""


class Translator:
    """Adds programs to one graph. It raises NotImplementedError for an operation that it lacks."""

    def __init__(self, node: Graph) -> None:
        self.node = node
        self._products: dict[str, Values] = {}

    def run(self, program: ClosedJaxpr, arguments: Values) -> Values:
        """The program's results."""
        jaxpr, given = program.jaxpr, [*map(np.asarray, program.consts), *arguments]
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], given, strict=True))

        def read(names: Values) -> Values:
            return [_number(name) if isinstance(name, Literal) else known[name] for name in names]

        for equation in jaxpr.eqns:
            results = self._apply(equation, read(equation.invars))
            known.update(zip(equation.outvars, results, strict=True))
        return read(jaxpr.outvars)

    def _apply(self, equation: JaxprEqn, x: Values) -> Values:
        name, settings, results = equation.primitive.name, equation.params, _types(equation.outvars)
        if not any(result.size for result in results):  # ONNX reads a size of 0 as "unchanged"
            return [np.zeros(result.shape, result.dtype) for result in results]
        if not any(map(_varies, x)):
            return _compute(equation, x)
        match name:
            case "jit":
                return self.run(settings["jaxpr"], x)
            case "custom_jvp_call":
                return self.run(settings["call_jaxpr"], x)
            case "cond" if not _varies(x[0]):
                return self.run(settings["branches"][int(x[0])], x[1:])
            case "optimization_barrier":
                return x
            case "scan":
                return self._scan(equation, x)
            case "while":
                return self._while(equation, x)
            case "unstack":
                return [self._item(x[0], i, settings["axis"]) for i in range(len(results))]
            case "split":
                sizes, names = integers(settings["sizes"]), self.node.new_names(len(results))
                return self.node.add("Split", [*x, sizes], names, axis=int(settings["axis"]))
        if name not in OPERATIONS:
            raise NotImplementedError(f"the operation {name}")
        return [
            self._operation(name, Call(self.node, x, _types(equation.invars), settings, results[0]))
        ]

    def _operation(self, name: str, call: Call) -> Operand:
        """XLA rounds x·scale + shift only once. So must ONNX, or a row could cross a threshold."""
        first, *rest = call.x
        with_constant = call.result.dtype == np.float32 and not any(map(_varies, rest))
        if with_constant and name == "add" and first in self._products:
            x, scale, shift = (
                self.node.cast(own, float) for own in (*self._products[str(first)], *rest)
            )
            return self.node.cast(self.node("Add", self.node("Mul", x, scale), shift), np.float32)
        result = OPERATIONS[name](call)
        if with_constant and name == "mul":
            self._products[str(result)] = call.x
        return result

    def _scan(self, equation: JaxprEqn, x: Values) -> Values:
        """It takes constants, a carry and stacked items, and gives the carry and stacked items."""
        body, direction = equation.params["jaxpr"], -1 if equation.params["reverse"] else 1
        unstacked = _count_same_rank(equation.invars, body.jaxpr.invars)
        carried = _count_same_rank(equation.outvars, body.jaxpr.outvars)
        constants, carry = x[: unstacked - carried], x[unstacked - carried : unstacked]
        outputs = []
        for index in range(equation.params["length"])[::direction]:
            items = [self._item(stacked, index) for stacked in x[unstacked:]]
            results = self.run(body, [*constants, *carry, *items])
            carry = results[:carried]
            outputs.append(
                [self.node("Unsqueeze", own, integers([0])) for own in results[carried:]]
            )
        stacked = zip(*outputs[::direction], strict=True)
        return [*carry, *(self.node("Concat", *parts, axis=0) for parts in stacked)]

    def _while(self, equation: JaxprEqn, x: Values) -> Values:
        """It takes the constants of its test and of its body, and then the carry."""
        settings = equation.params
        carry, for_test = x[-len(equation.outvars) :], x[: settings["cond_nconsts"]]
        for_body = x[len(for_test) : -len(carry)]

        def test(carry: Values) -> Operand:
            return self.run(settings["cond_jaxpr"], [*for_test, *carry])[0]

        def any_of(tests: Operand) -> Operand:
            return self.node.cast(
                self.node("ReduceMax", self.node.cast(tests, np.int32), keepdims=0), bool
            )

        def step(count: str, going: str, *carry: str) -> Values:
            following = self.run(settings["body_jaxpr"], [*for_body, *carry])
            # Under vmap each item has a test of its own, and one that has finished stays as it is.
            tests, batch = test(carry), settings["cond_jaxpr"].out_avals[0].shape
            shapes = [batch + (1,) * (own.ndim - len(batch)) for own in _types(equation.outvars)]
            following = [
                self.node("Where", self.node.reshape(tests, shape), new, old)
                for shape, new, old in zip(shapes, following, carry, strict=True)
            ]
            return [any_of(test(following)), *following]

        types = [(bool, ()), *((own.dtype, own.shape) for own in _types(equation.outvars))]
        body = self.node.body(step, [(np.int64, ()), *types], types)
        names = self.node.new_names(len(carry))
        return self.node.add("Loop", ["", any_of(test(carry)), *carry], names, body=body)

    def _item(self, stacked: Operand, index: int, axis: int = 0) -> Operand:
        if _varies(stacked):
            return self.node("Gather", stacked, integers(index), axis=int(axis))
        return np.take(stacked, index, axis)


def _varies(value: Operand) -> bool:
    return isinstance(value, str)


def _number(literal: Any) -> np.ndarray:
    return np.asarray(literal.val, literal.aval.dtype)


def _types(variables: Values) -> Values:
    return [variable.aval for variable in variables]


def _compute(equation: JaxprEqn, x: Values) -> Values:
    primitive = equation.primitive
    results = primitive.bind(*x, **primitive.get_bind_params(equation.params))
    return jax.device_get(results if primitive.multiple_results else [results])


def _count_same_rank(outer: Values, inner: Values) -> int:
    return sum(a.ndim == b.ndim for a, b in zip(_types(outer), _types(inner), strict=True))
