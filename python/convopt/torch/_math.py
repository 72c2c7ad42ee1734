"""The math that a layer runs under: the user's choice, or what PyTorch's settings imply."""

import torch

from .._problems import options_of

_chosen: str | None = None
_precision_of = torch._C._get_fp32_precision_getter


def set_math(math: str | None) -> None:
    """Sets the math of every later call: "strict", "relaxed", "local" or "local,relaxed".

    None restores the default. That is local on the CPU and for 1-D layers, and relaxed for float32
    on an NVIDIA GPU while PyTorch allows TF32 in convolutions.
    """
    global _chosen
    if math is not None:
        options_of((("math", math),))
    _chosen = math


def math_of(is_on_gpu: bool, dtype: torch.dtype, rank: int) -> str:
    if _chosen:
        return _chosen
    if not is_on_gpu:
        return "local"
    # On ROCm the setting is on by default too, though most of AMD's chips have no TF32.
    if dtype is torch.float32 and not torch.version.hip and _precision_of("cuda", "conv") == "tf32":
        return "local,relaxed" if rank == 3 else "relaxed"
    return "local" if rank == 3 else "strict"
