"""Decoders of video diffusion models, whose layers see no later frame."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from blocks import Skip


class RmsNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.full((channels, 1, 1, 1), channels**0.5))

    def forward(self, clip: Tensor) -> Tensor:
        return functional.normalize(clip, dim=1) * self.gain


class Causal(nn.Conv3d):  # type: ignore[misc]
    def __init__(self, inputs: int, outputs: int, mode: str) -> None:
        super().__init__(inputs, outputs, 3)
        self.mode = mode

    def forward(self, clip: Tensor) -> Tensor:
        return super().forward(functional.pad(clip, (1, 1, 1, 1, 2, 0), self.mode))


class LargerFrames(nn.Conv2d):  # type: ignore[misc]
    def forward(self, clip: Tensor) -> Tensor:
        frames = clip.transpose(1, 2).flatten(0, 1)
        larger = super().forward(
            functional.interpolate(frames, scale_factor=2, mode="nearest-exact")
        )
        return larger.unflatten(0, (len(clip), -1)).transpose(1, 2)


def _decoder(norm: Callable[[int], nn.Module], mode: str, widest: int) -> Iterator[nn.Module]:
    def normed(inputs: int, outputs: int) -> list[nn.Module]:
        return [norm(inputs), nn.SiLU(), Causal(inputs, outputs, mode)]

    yield Causal(16, widest, mode)
    for width in widest, widest // 2, widest // 4:
        if width < widest:
            yield LargerFrames(2 * width, width, 3, padding=1)
        yield Skip(*normed(width, width), *normed(width, width))
    yield from normed(width, 3)


def with_rms_norms() -> Iterator[nn.Module]:
    """In the manner of Wan's."""
    return _decoder(RmsNorm, "constant", 384)


def with_group_norms() -> Iterator[nn.Module]:
    """In the manner of HunyuanVideo's."""
    return _decoder(lambda channels: nn.GroupNorm(32, channels), "replicate", 512)
