"""Turns a program's batched LAPACK calls into loops, so that it cannot deadlock on a CPU.

In jaxlib 0.10, a batched call such as `vmap(jnp.linalg.inv)` hands its matrices to XLA's thread
pool, and blocks one thread of that pool until they are done. As many such calls at once as there
are cores block every thread for ever. A call on a single matrix does its own work.
"""

import functools
from collections.abc import Callable
from typing import TypeVar

import equinox as eqx
import jax
import jax.core
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, jaxprs_in_params  # pyright: ignore

Result = TypeVar("Result")
Param = TypeVar("Param")

LAPACK_PRIMITIVES = frozenset({
    "cholesky", "eig", "eigh", "geqp3", "geqrf", "hessenberg", "householder_product", "lu", "ormqr",
    "qr", "schur", "svd", "triangular_solve", "tridiagonal", "tridiagonal_solve",
})  # fmt: skip


def without_lapack_batches(function: Callable[[], Result]) -> Result:
    """Trace `function()`, with a loop over the matrices in place of each batched LAPACK call."""
    traced, shapes, static = eqx.filter_make_jaxpr(function)()  # pyright: ignore[reportCallIssue]
    results = jax.core.eval_jaxpr(_rewrite(traced.jaxpr), traced.consts)
    arrays = map(jnp.asarray, results)  # a constant result comes back as a Python number
    return eqx.combine(jax.tree.structure(shapes).unflatten(arrays), static)


def _rewrite(jaxpr: Jaxpr) -> Jaxpr:
    if not any(map(_holds_batch, jaxpr.eqns)):
        return jaxpr
    return jaxpr.replace(eqns=[_rewrite_equation(equation) for equation in jaxpr.eqns])


def _rewrite_equation(equation: JaxprEqn) -> JaxprEqn:
    if _batch_axes(equation):
        return _as_loop(equation)
    if not _holds_batch(equation):
        return equation
    return equation.replace(params={k: _rewrite_param(v) for k, v in equation.params.items()})


def _rewrite_param(param: Param) -> Param:
    """The bodies of loops, branches and inner programs are parameters of their equations."""

    def rewrite(leaf: object) -> object:
        if isinstance(leaf, Jaxpr):
            return _rewrite(leaf)
        return leaf.replace(jaxpr=_rewrite(leaf.jaxpr)) if isinstance(leaf, ClosedJaxpr) else leaf

    return jax.tree.map(rewrite, param)


def _holds_batch(equation: JaxprEqn) -> bool:
    inner = (each for body in jaxprs_in_params(equation.params) for each in body.eqns)
    return _batch_axes(equation) > 0 or any(map(_holds_batch, inner))


def _batch_axes(equation: JaxprEqn) -> int:
    """How many axes come before a LAPACK call's matrices. All of its operands share them."""
    if equation.primitive.name not in LAPACK_PRIMITIVES:
        return 0
    return max(operand.aval.ndim for operand in equation.invars) - 2  # pyright: ignore[reportAttributeAccessIssue]


def _as_loop(equation: JaxprEqn) -> JaxprEqn:
    def call(operands: list) -> object:
        return equation.primitive.bind(*operands, **equation.params)

    looped = call
    for _ in range(_batch_axes(equation)):
        looped = functools.partial(jax.lax.map, looped)
    avals = [operand.aval for operand in equation.invars]
    shapes = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in avals]  # pyright: ignore[reportAttributeAccessIssue]
    (loop,) = jax.make_jaxpr(jax.jit(looped))(shapes).jaxpr.eqns
    return loop.replace(invars=equation.invars, outvars=equation.outvars)
