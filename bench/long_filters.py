"""Times long causal filters beside SciPy's overlap-add on the CPU, or beside torch.fft on a GPU."""

import argparse
import functools
import sys
import timeit
from collections.abc import Callable
from typing import Any

import torch

import convopt
from cudnn import graph_time_us
from suite import Tensors

# Batch, channels, samples and taps. Each channel has a filter of its own.
_LAYERS = {
    "cpu": [(1, 1, 480_000, taps) for taps in (1_000, 16_000, 100_000)] + [(4, 8, 48_000, 4_000)],
    "cuda": [(8, 768, 8_192, taps) for taps in (1_024, 4_096)],
}
_TYPES = {"cpu": [torch.float32], "cuda": [torch.float32, torch.bfloat16]}
_ERROR_BOUNDS = {torch.float32: 2e-5, torch.bfloat16: 4e-3}


def ours(tensors: Tensors) -> Any:
    x, w = tensors["x"], tensors["w"]
    padding = [(w.shape[-1] - 1, 0)]
    return convopt.forward(x, w, out=tensors["y"], groups=len(w), padding=padding)


def through_fft(tensors: Tensors, length: int, wide: torch.dtype = torch.float32) -> Any:
    """PyTorch transforms no bf16."""
    x, w = tensors["x"], tensors["reversed"]
    spectrum = torch.fft.rfft(x.to(wide), length) * torch.fft.rfft(w.to(wide), length)
    return torch.fft.irfft(spectrum, length)[..., : x.shape[-1]].to(x.dtype)


def overlap_add(tensors: Tensors) -> Any:
    from scipy.signal import oaconvolve

    return oaconvolve(tensors["x"].numpy(), tensors["reversed"].numpy(), axes=-1)


def time_us(call: Callable[[Tensors], object], tensors: Tensors) -> float:
    if not tensors["x"].is_cuda:
        return 1e6 * min(timeit.repeat(lambda: call(tensors), number=1, repeat=20))
    new_stream: Any = torch.cuda.Stream
    torch.cuda.synchronize()
    with torch.cuda.stream(new_stream()):
        return graph_time_us(call, [tensors])


def measure(layer: tuple[int, int, int, int], dtype: torch.dtype, device: str) -> bool:
    batch, channels, samples, taps = layer
    x = torch.randn(batch, channels, samples, dtype=dtype, device=device)
    w = torch.randn(channels, 1, taps, dtype=dtype, device=device)
    tensors = {"x": x, "w": w, "y": torch.empty_like(x), "reversed": w.flip(-1).transpose(0, 1)}
    expected = through_fft(tensors | {"x": x.double()}, samples + taps, torch.float64)
    verified = bool((ours(tensors) - expected).norm() <= _ERROR_BOUNDS[dtype] * expected.norm())

    # torch.fft gets the better of the shortest length and the next power of two.
    lengths = {samples + taps, 1 << (samples + taps - 1).bit_length()}
    rivals: list[Callable[[Tensors], object]] = (
        [functools.partial(through_fft, length=length) for length in lengths]
        if x.is_cuda
        else [overlap_add]
    )
    our_us, their_us = time_us(ours, tensors), min(time_us(rival, tensors) for rival in rivals)
    print(
        f"| {batch}x{channels}x{samples} | {taps} | {str(dtype).removeprefix('torch.')} "
        f"| {our_us:.0f} | {their_us:.0f} | {their_us / our_us:.2f} |",
        *([] if verified else ["WRONG RESULT"]),
        flush=True,
    )
    return verified


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=list(_LAYERS), default="cpu")
    device = parser.parse_args().device
    print(
        "| Input | Taps | Type | Ours, us | The rival, us | Its time / ours |\n" + "|---" * 6 + "|"
    )
    verdicts = [
        measure(layer, kind, device) for layer in _LAYERS[device] for kind in _TYPES[device]
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
