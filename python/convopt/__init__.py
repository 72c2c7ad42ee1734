"""Convolutions, compiled for their exact shapes, on any array with DLPack.

Arrays are shaped as in PyTorch: N, C, spatial. Their strides give the layout and their device the
target. The result is of the first argument's kind, and is channels-last if that is.
"""

from collections.abc import Sequence
from typing import Any, Unpack

from . import _library
from ._calls import call, forward_shape
from ._choices import explain, find
from ._constants import Constant
from ._descriptor import Keywords
from ._export import export
from ._passes import run_passes
from ._problems import Direction
from ._quantized import forward_quantized
from ._tuning import tune

__all__ = [
    "Constant",
    "backward_data",
    "backward_weights",
    "explain",
    "export",
    "find",
    "forward",
    "forward_quantized",
    "output_shape",
    "run_passes",
    "tune",
]
__version__: str = _library.version().decode()


def forward(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    out: Any = None,
    scale: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Cross-correlates `x` with the filters `w`, and adds `bias` to each channel.

    `w` may be a `Constant`, here and in `backward_data`.

    Keywords:
        stride=1, dilation=1, output_padding=0: an int, or one for each spatial axis.
        padding=0: the same, or a (low, high) pair for each axis, or "same" or "valid".
        groups=1: `w` is K, C / groups, spatial.
        transposed=False: if true, `w` is C, K / groups, spatial.
        out=None: where to write the result. It may be float32 whatever the inputs are, and any
            float if they are fp8.
        scale=None: float32 factors of the sums: one, or one for each channel of the result.
        algorithm=None, solver=None, config=None: override the cost model's choice.
        math="strict": "relaxed" admits TF32, and "local" keeps each output to its own window.
        shapes="exact": with "any", a few general kernels serve every batch and image size.
    """
    inputs = (x, w) if bias is None else (x, w, bias)
    return call(Direction.FORWARD, inputs, None, out, keywords, scale)


def output_shape(x: Any, w: Any, **keywords: Unpack[Keywords]) -> tuple[int, ...]:
    """The shape of what `forward` gives with the same keywords."""
    return forward_shape(x, w, keywords)


def backward_data(
    dy: Any,
    w: Any,
    x_shape: Sequence[int],
    *,
    out: Any = None,
    scale: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """The gradient of `forward`, called with the same keywords, with respect to `x`."""
    return call(Direction.BACKWARD_DATA, (dy, w), x_shape, out, keywords, scale)


def backward_weights(
    x: Any,
    dy: Any,
    w_shape: Sequence[int],
    *,
    out: Any = None,
    scale: Any = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """The gradient of `forward`, called with the same keywords, with respect to `w`."""
    return call(Direction.BACKWARD_WEIGHTS, (x, dy), w_shape, out, keywords, scale)
