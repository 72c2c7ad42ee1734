"""What the backend fuses around a convolution beside its tail, against eager PyTorch."""

import copy

import pytest

from torch_checks import assert_all_close, leaves, only_our_convolutions, ours, ramp, torch

nn, F = torch.nn, torch.nn.functional


def fusions(direction):
    return sorted(it.fusions for it in ours.report() if it.direction == direction)


def test_upsampling_is_folded_into_the_filter(device):
    def layers(x, w, line, taps, clip, cube):
        doubled = F.interpolate(x, scale_factor=2)
        exact = F.interpolate(x, scale_factor=(3, 2), mode="nearest-exact")
        repeated = clip.repeat_interleave(2, 3).repeat_interleave(2, 4)
        folded = [
            F.conv2d(doubled, w, padding=1, groups=2),
            F.conv2d(exact, w[..., :2], w[:, 0, 0, 0], padding=(0, 1), groups=2),
            F.conv1d(F.interpolate(line, scale_factor=4), taps, padding=2),
            F.conv3d(repeated, cube, padding=1),
        ]
        others = [
            F.interpolate(x, scale_factor=1.5),
            F.interpolate(x, scale_factor=2, mode="bilinear"),
            x.repeat(1, 1, 2, 2),
            x[
                :,
                :,
                torch.arange(12, device=x.device)[:, None] % 6,
                torch.arange(4, device=x.device),
            ],
        ]
        return *folded, *(F.conv2d(it, w, groups=2) for it in others)

    shapes = (2, 4, 6, 4), (6, 2, 3, 3), (2, 3, 7), (4, 3, 5), (1, 2, 3, 4, 4), (3, 2, 3, 3, 3)
    tensors = [it.detach() for it in leaves(device, *shapes)]
    assert_all_close(torch.compile(layers, backend="convopt")(*tensors), layers(*tensors))
    assert sum(it.calls for it in ours.report() if "transposed" in it.layer) == 4
