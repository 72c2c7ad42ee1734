"""JAX's convolution, and its derivatives, on our kernels."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np

from ._lowering import MATHS, FallbackWarning, Options
from ._primitive import with_our_convolutions

__all__ = ["FallbackWarning", "conv_general_dilated"]

# Bound now, so that a program may put ours in its place.
_lax_convolution = jax.lax.conv_general_dilated


def conv_general_dilated(
    lhs: jax.Array,
    rhs: jax.Array,
    window_strides: Sequence[int],
    padding: str | Sequence[tuple[int, int]],
    lhs_dilation: Sequence[int] | None = None,
    rhs_dilation: Sequence[int] | None = None,
    dimension_numbers: jax.lax.ConvGeneralDilatedDimensionNumbers = None,
    feature_group_count: int = 1,
    batch_group_count: int = 1,
    precision: jax.lax.PrecisionLike = None,
    preferred_element_type: jax.typing.DTypeLike | None = None,
    out_sharding: Any = None,
    *,
    math: str | None = None,
    shapes: str = "exact",
) -> jax.Array:
    """`jax.lax.conv_general_dilated`, with the same arguments, results and errors.

    What we cannot run goes to lax, with a `FallbackWarning` that gives the reason.

    `math` is "strict", "relaxed", "local" or "local,relaxed". By default it is local on the CPU and
    for one spatial axis, and relaxed where `precision` lets float32 on a GPU use TF32.

    With `shapes="any"`, a few general kernels serve every batch and image size, symbolic ones too.
    """
    if math is not None and math not in MATHS:
        raise ValueError(f"math is {math!r}, but must be None or one of {MATHS}")
    if shapes not in ("exact", "any"):
        raise ValueError(f"shapes is {shapes!r}, but must be 'exact' or 'any'")
    geometry = window_strides, padding, lhs_dilation, rhs_dilation, dimension_numbers
    groups = feature_group_count, batch_group_count
    arguments = *_frozen((*geometry, *groups, precision)), preferred_element_type, out_sharding
    result: jax.Array = _convolve(lhs, rhs, arguments, Options(math, shapes))
    return result


def _frozen(value: Any) -> Any:
    """`value` with tuples for its sequences, so that it can be a static argument."""
    if isinstance(value, np.ndarray | jax.Array):
        return _frozen(value.tolist())
    if isinstance(value, str) or not isinstance(value, Iterable):
        return value
    items = tuple(map(_frozen, value))
    return type(value)(*items) if isinstance(value, jax.lax.ConvDimensionNumbers) else items


@functools.partial(jax.jit, static_argnums=(2, 3), inline=True)
def _convolve(lhs: Any, rhs: Any, arguments: tuple[Any, ...], options: Options) -> Any:
    def convolve(lhs: Any, rhs: Any) -> Any:
        return _lax_convolution(lhs, rhs, *arguments)

    return with_our_convolutions(convolve, lhs, rhs, roles="xwy", options=options)
