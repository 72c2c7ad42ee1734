"""Whole models, with random weights."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn

import video
from blocks import Skip


def _normed(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1)]


def vae_decoder() -> Iterator[nn.Module]:
    """From a diffusion model's latents to an image eight times as wide."""
    width = 16
    for level, wanted in enumerate([512, 512, 256, 128]):
        if level > 0:
            yield nn.Upsample(scale_factor=2)
        yield nn.Conv2d(width, wanted, 3, padding=1)
        width = wanted
        for _ in range(2):
            yield Skip(*_normed(width, width), *_normed(width, width))
    yield from _normed(width, 3)


def _volume_layer(inputs: int, outputs: int, stride: int = 1) -> Iterator[nn.Module]:
    yield nn.Conv3d(inputs, outputs, 3, stride, padding=1)
    yield nn.InstanceNorm3d(outputs, affine=True)
    yield nn.LeakyReLU()


def unet3d() -> Iterator[nn.Module]:
    """The way down and up of a segmentation network, without its skips."""
    yield from _volume_layer(1, 32)
    for width in 32, 64, 128:
        yield from _volume_layer(width, width)
        yield from _volume_layer(width, 2 * width, stride=2)
    for width in 128, 64, 32:
        yield nn.ConvTranspose3d(2 * width, width, 2, stride=2)
        yield from _volume_layer(width, width)
    yield nn.Conv3d(32, 3, 1)


def vocoder() -> Iterator[nn.Module]:
    """From 80 mel bands to 256 samples a frame, in the manner of HiFi-GAN."""
    yield nn.Conv1d(80, 512, 7, padding=3)
    for width, stride in (256, 8), (128, 8), (64, 2), (32, 2):
        yield nn.LeakyReLU(0.1)
        yield nn.ConvTranspose1d(2 * width, width, 2 * stride, stride, stride // 2)
        for taps, gap in (3, 1), (7, 3), (11, 5):
            wide = nn.Conv1d(width, width, taps, padding=taps // 2 * gap, dilation=gap)
            narrow = nn.Conv1d(width, width, taps, padding=taps // 2)
            yield Skip(nn.LeakyReLU(0.1), wide, nn.LeakyReLU(0.1), narrow)
    yield nn.Conv1d(32, 1, 7, padding=3)
    yield nn.Tanh()


def _create(name: str) -> Any:
    library, _, model = name.partition(":")
    if library == "timm":
        import timm

        return timm.create_model(model)
    import torchvision

    return torchvision.models.get_model(model)


class Case(NamedTuple):
    build: Callable[[], nn.Module]
    shape: tuple[int, ...]
    dtype: torch.dtype = torch.bfloat16
    channels_last: bool = True
    # In training the weights stay float32, and `dtype` is that of autocast.
    trains: bool = False


def _images(name: str, batch: int, **more: Any) -> Case:
    return Case(functools.partial(_create, name), (batch, 3, 224, 224), **more)


def _chain(layers: Callable[[], Iterator[nn.Module]], *shape: int, **more: Any) -> Case:
    return Case(lambda: nn.Sequential(*layers()), shape, **more)


_DEFAULTS = {"dtype": torch.float32, "channels_last": False}
_CLIP = 1, 16, 8, 60, 104
# These run only when they are named.
EXTRAS = {
    "darknet-infer": _images("timm:cs3darknet_m", 128),
    "video-rms-norm": _chain(video.with_rms_norms, *_CLIP, channels_last=False),
    "video-group-norm": _chain(video.with_group_norms, *_CLIP, channels_last=False),
}
SUITES = {
    "cuda": {
        "resnet50-infer": _images("torchvision:resnet50", 128),
        "resnet50-batch1": _images("torchvision:resnet50", 1),
        "resnet50-default-f32": _images("torchvision:resnet50", 64, **_DEFAULTS),
        "resnet50-train": _images("torchvision:resnet50", 128, trains=True),
        "convnext-infer": _images("timm:convnext_tiny", 128),
        "efficientnet-infer": _images("timm:efficientnet_b0", 128),
        "efficientnet-train": _images("timm:efficientnet_b0", 128, trains=True),
        "vae-decoder": _chain(vae_decoder, 1, 16, 128, 128),
        "unet3d-train": _chain(unet3d, 2, 1, 128, 128, 128, channels_last=False, trains=True),
        "vocoder": _chain(vocoder, 8, 80, 800, dtype=torch.float16, channels_last=False),
        **EXTRAS,
    },
    "cpu": {
        f"{name}-batch{batch}": _images(f"torchvision:{name}", batch, **_DEFAULTS)
        for name in ("resnet50", "mobilenet_v3_large", "convnext_tiny")
        for batch in (1, 8)
    },
}
