"""What our primitive becomes in XLA's program: a custom call, or else lax's convolution."""

import functools
import warnings
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend.mlir import lower_with_sharding_in_types
from jax.interpreters import mlir

from ._call import call
from ._problem import LHS, RESULT, RHS, Problem, UnsupportedError, problem_of

PLATFORMS = ("cpu", "cuda")
MATHS = ("strict", "relaxed", "local", "local,relaxed")
_TYPE_OF_SUMS = {"float32": "float32", "float16": "float32", "bfloat16": "float32", "int8": "int32"}
_NO_MESH = jax.sharding.AbstractMesh((), ())


class FallbackWarning(UserWarning):
    """Lax runs a convolution in our place."""


class Options(NamedTuple):
    math: str | None
    shapes: str


def lower(
    platform: str | None, ctx: Any, *operands: Any, roles: str, options: Options, **params: Any
) -> Any:
    tensors = *ctx.avals_in, *ctx.avals_out
    # An empty tensor leaves no work to speak of.
    if all(0 not in it.shape for it in tensors):
        try:
            return _lower_to_call(platform, ctx, operands, roles, options, params)
        except UnsupportedError as reason:
            lhs, rhs = (it.str_short() for it in ctx.avals_in)
            message = f"lax runs the convolution of {lhs} and {rhs}: {reason}"
            warnings.warn(message, FallbackWarning, stacklevel=1)
    convolve = functools.partial(lax.conv_general_dilated_p.bind, **params)
    return mlir.lower_fun(convolve, multiple_results=False)(ctx, *operands)


def _lower_to_call(
    platform: str | None, ctx: Any, operands: Any, roles: str, options: Options, params: Any
) -> Any:
    if platform is None:
        raise UnsupportedError("JAX's platform is neither cpu nor cuda")
    # Symbolic sizes, too, reach a lowering only in this way.
    is_general = options.shapes == "any"
    if ctx.module_context.lowering_parameters.for_export and not is_general:
        raise UnsupportedError('an exported program must run without convopt, unless shapes="any"')
    lhs, _, result = tensors = *ctx.avals_in, *ctx.avals_out
    if not 3 <= lhs.ndim <= 5:
        raise UnsupportedError(f"it has {lhs.ndim - 2} spatial axes, not 1 to 3")
    if lhs.dtype.name not in _TYPE_OF_SUMS or result.dtype.itemsize > 4:
        raise UnsupportedError(f"no kernel takes {lhs.dtype} and gives {result.dtype}")

    problem = problem_of([it.shape for it in tensors], roles, params, is_general)
    _check_sharded_by_batch(problem, tensors)
    if any(map(jax.export.is_symbolic_dim, tensors[problem.roles.index("w")].shape)):
        raise UnsupportedError("its filter's shape is symbolic")
    math = options.math or _usual_math(platform, lhs, params["precision"])
    parts = _partitions(ctx.module_context.axis_context)
    convolve = functools.partial(_convolve, platform, problem, math, parts, result)
    # The steps around the call have no need of the rules for sharded types, and may break them.
    with jax.sharding.use_abstract_mesh(_NO_MESH):
        plain = [jax.core.ShapedArray(it.shape, it.dtype) for it in ctx.avals_in]
        rule = mlir.lower_fun(convolve, multiple_results=False)
        inner = ctx.replace(avals_in=plain, tokens_out=None)
        (value,) = rule(inner, *operands)
    return [lower_with_sharding_in_types(ctx, value, result)]


def _usual_math(platform: str, lhs: Any, precision: Any) -> str:
    is_exact = precision is not None and (
        lax.Precision.HIGHEST in precision
        if isinstance(precision, tuple)
        else precision != lax.DotAlgorithmPreset.TF32_TF32_F32
    )
    is_local = platform == "cpu" or lhs.ndim == 3
    is_relaxed = platform == "cuda" and lhs.dtype == jnp.float32 and not is_exact
    return MATHS[2 * is_local + is_relaxed]


def _partitions(context: Any) -> int:
    """Over how many devices XLA's partitioner may spread an op."""
    if isinstance(context, mlir.SPMDAxisContext):
        return prod(n for axis, n in context.mesh.shape.items() if axis not in context.manual_axes)
    return int(context.num_devices)


def _check_sharded_by_batch(problem: Problem, tensors: Any) -> None:
    for role, view, tensor in zip(problem.roles, problem.views, tensors, strict=True):
        if role != "w":
            places = zip(view.theirs, tensor.sharding.spec, strict=False)
            if any(axes for letters, axes in places if letters[-1] != view.ours[0]):
                raise UnsupportedError("it is sharded along more than its batch")


def _piece(role: str, parts: int, tensor: jax.Array) -> jax.Array:
    """Deals the batch out to `parts`, each of which gets the whole filter."""
    if parts == 1:
        return tensor
    if role == "w":
        return lax.broadcast(tensor, (parts,))
    if any(map(jax.export.is_symbolic_dim, tensor.shape)):
        raise UnsupportedError("it has symbolic sizes and several devices")
    if len(tensor) % parts:
        raise UnsupportedError(f"{parts} devices do not divide its batch of {len(tensor)}")
    return tensor.reshape(parts, -1, *tensor.shape[1:])


def _convolve(
    platform: str, problem: Problem, math: str, parts: int, result: Any, lhs: Any, rhs: Any
) -> jax.Array:
    def view(tensor: int, array: jax.Array) -> jax.Array:
        return _piece(problem.roles[tensor], parts, problem.views[tensor](array))

    is_summed_again = parts > 1 and problem.roles[RESULT] == "w"
    is_final = result.dtype == lhs.dtype != jnp.int8 and not is_summed_again
    dtype = lhs.dtype if is_final else _TYPE_OF_SUMS[lhs.dtype.name]
    sums = jax.ShapeDtypeStruct(result.shape, dtype)
    view_result = functools.partial(view, RESULT)

    viewed = view(LHS, lhs), view(RHS, rhs), jax.eval_shape(view_result, sums)
    tensors = dict(zip(problem.roles, viewed, strict=True))
    pieces = {
        role: jax.ShapeDtypeStruct(it.shape[-lhs.ndim :], it.dtype) for role, it in tensors.items()
    }
    source, sizes = problem.source(pieces, is_piece=parts > 1)
    operands = [tensors[role] for role in problem.operand_roles]
    computed = call(platform, source, sizes, math, parts, operands, viewed[RESULT])
    # What reads a tensor through a view writes it through the view's transpose.
    (restored,) = jax.linear_transpose(view_result, sums)(computed)
    return lax.convert_element_type(restored, result.dtype)
