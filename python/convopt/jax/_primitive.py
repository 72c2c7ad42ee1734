"""A twin of lax's primitive, which differs only in how it is lowered.

Its types, derivatives and batching come from lax's own rules, with each convolution that they
produce exchanged for ours. So they agree with lax's in every detail, shardings included.

It has two more parameters: `options`, and `roles`. Lax writes a gradient as another forward
convolution, and `roles` remembers which of x, w and y its lhs, rhs and result stand for.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive, jaxpr_as_fun
from jax.interpreters import ad, batching, mlir

from ._lowering import PLATFORMS, Options, lower

_lax_p = jax.lax.conv_general_dilated_p
conv_p = Primitive("convopt_conv")


def with_our_convolutions(function: Callable[..., Any], *arrays: Any, **ours: Any) -> Any:
    """Calls a function that gives one array."""
    traced = jax.make_jaxpr(function)(*arrays)
    equations = [
        it.replace(primitive=conv_p, params=it.params | ours) if it.primitive is _lax_p else it
        for it in traced.jaxpr.eqns
    ]
    (result,) = jaxpr_as_fun(traced.replace(jaxpr=traced.jaxpr.replace(eqns=equations)))(*arrays)
    return result


def _evaluate(lhs: Any, rhs: Any, **params: Any) -> Any:
    with jax.disable_jit(False):
        return _compiled(**params)(lhs, rhs)


@functools.cache
def _compiled(**params: Any) -> Any:
    return jax.jit(lambda lhs, rhs: conv_p.bind(lhs, rhs, **params))


def _type_of(lhs: Any, rhs: Any, *, roles: str, options: Options, **params: Any) -> Any:
    return _lax_p.abstract_eval(lhs, rhs, **params)


def _transpose(
    place: int, cotangent: Any, *operands: Any, roles: str, options: Options, **params: Any
) -> Any:
    """The cotangent of the operand at `place`."""
    unknown = ad.UndefinedPrimal(operands[place].aval)

    def transpose(cotangent: Any, known: Any) -> Any:
        pair = (unknown, known) if place == 0 else (known, unknown)
        transposed = ad.primitive_transposes[_lax_p](cotangent, *pair, **params)[place]
        return ad.instantiate_zeros(transposed)

    lhs, rhs, result = list(roles)
    roles = result + rhs + lhs if place == 0 else lhs + result + rhs
    return with_our_convolutions(
        transpose, cotangent, operands[1 - place], roles=roles, options=options
    )


def _batch(
    axis: Any, operands: Any, dimensions: Any, *, roles: str, options: Options, **params: Any
) -> tuple[Any, int | None]:
    mapped = None

    def batch(*operands: Any) -> Any:
        nonlocal mapped
        rule = batching.fancy_primitive_batchers[_lax_p]
        result, mapped = rule(axis, operands, dimensions, **params)
        return result

    return with_our_convolutions(batch, *operands, roles=roles, options=options), mapped


conv_p.def_impl(_evaluate)
conv_p.def_effectful_abstract_eval(_type_of)
ad.defbilinear(conv_p, functools.partial(_transpose, 0), functools.partial(_transpose, 1))
batching.fancy_primitive_batchers[conv_p] = _batch
for platform in (*PLATFORMS, None):
    mlir.register_lowering(conv_p, functools.partial(lower, platform), platform=platform)
