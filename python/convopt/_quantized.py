"""Quantized convolutions."""

import functools
import math
from typing import Any, Unpack

from . import _calls, _frameworks, _library, _problems
from ._descriptor import Descriptor, Keywords
from ._dlpack import Layout, View
from ._executables import Executable
from ._kept import Code
from ._problems import Direction

# Whether a tensor is unsigned, and the count of its zero points.
_Reading = tuple[bool, int]


@functools.cache
def _code_of(
    gpu: int | None,
    descriptor: Descriptor,
    layouts: tuple[Layout, ...],
    readings: tuple[_Reading, ...],
    is_scaled: bool,
) -> Code:
    def build() -> Executable:
        problem = _problems.problem_of(Direction.FORWARD, descriptor, layouts, is_scaled=is_scaled)
        how = [_library.Quantization(*it) for it in readings]
        buffers = len(layouts) + sum(count > 0 for _, count in readings)
        arguments = _problems.device(gpu), problem, *how, _problems.options_of(descriptor.options)
        return Executable(buffers, _library.compile_quantized, *arguments)

    return Code(build)


def _type_of(array: Any) -> str:
    if hasattr(array, "dtype"):
        return _frameworks.name_of(array.dtype)
    return _frameworks.view_of(array).layout.dtype


def _signed(array: Any) -> Any:
    """The same memory, with a type that the C API has."""
    if _type_of(array) != "uint8":
        return array
    return array.view(_frameworks.namespace_of(array).int8)


def _vector(array: Any) -> View:
    view = _frameworks.view_of(_signed(array))
    if view.layout.shape == ():
        return view._replace(layout=view.layout._replace(shape=(1,), strides=(1,)))
    return view


def _zero_points(name: str, points: Any, tensor: Any) -> View:
    view = _vector(points)
    if (given := _type_of(points)) != (wanted := _type_of(tensor)):
        raise TypeError(f"{name}_zero_point holds {given}, but {name} holds {wanted}")
    count = math.prod(view.layout.shape)
    if count != 1 and (count == 0 or view.layout.strides != (1,)):
        raise ValueError(f"{name}_zero_point must be one value, or a packed vector")
    return view


def forward_quantized(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    x_zero_point: Any = None,
    w_zero_point: Any = None,
    scale: Any = None,
    y_zero_point: Any = None,
    out: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """`forward` of x - x_zero_point and w - w_zero_point, plus an int32 `bias`, exactly.

    x and w are int8 or uint8, and a zero point is an array of its tensor's type. Padding holds
    that of x. `scale`, in float32, and `w_zero_point` hold one value, or one for each filter.

    The result is int32 or, times `scale`, float32. If `y_zero_point` or `out` holds bytes, that is
    rounded to the nearest even integer, shifted by the zero point, and saturated.
    """
    views = [_frameworks.view_of(_signed(it)) for it in (x, w, bias) if it is not None]
    first = views[0]
    descriptor = _calls.descriptor_of(len(first.layout.shape), keywords)
    if ("shapes", "any") in descriptor.options:
        raise ValueError("a quantized convolution is compiled for exact shapes")
    shape = _calls.forward_shape(_signed(x), _signed(w), keywords)
    if scale is not None:
        views.append(_vector(scale))
    if out is None:
        dtype, channels_last = _calls.result_form(first.layout, scale is not None)
        dtype = dtype if y_zero_point is None else _type_of(y_zero_point)
        out = _frameworks.empty(x, shape, dtype, channels_last)
    result = _frameworks.view_to_write(_signed(out))
    if result.layout.shape != shape:
        raise ValueError(f"out has the shape {result.layout.shape}, but the result has {shape}")
    layouts = tuple(it.layout for it in (*views, result))

    readings = []
    for name, tensor, points in (
        ("x", x, x_zero_point),
        ("w", w, w_zero_point),
        ("y", out, y_zero_point),
    ):
        if points is not None:
            views.append(_zero_points(name, points, tensor))
        count = 0 if points is None else math.prod(views[-1].layout.shape)
        readings.append((_type_of(tensor) == "uint8", count))
    views.append(result)
    if len({view.gpu for view in views}) > 1:
        raise ValueError("the arrays are on different devices")
    code = _code_of(first.gpu, descriptor, layouts, tuple(readings), scale is not None)
    _calls.launch(code, b"", x, views)
    return out
