"""conv-opt in PyTorch: `enable`, the backend of `torch.compile`, and drop-in functions."""

from . import _backend, _threads
from ._eager import compiling_ahead, disable, enable
from ._functional import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from ._math import set_math
from ._report import report

__all__ = [
    "compiling_ahead",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "disable",
    "enable",
    "report",
    "set_math",
]

_backend.register()
_threads.share_threads()
