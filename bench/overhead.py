"""The host's time for one eager call on a tiny layer, by each way in."""

import functools
import time
from collections.abc import Callable

import torch

import convopt.torch

CALLS = 200
ROUNDS = 15


def microseconds(call: Callable[[], object]) -> float:
    """Of the best round. A round is too short to fill a GPU's queue, so it never waits."""
    times = []
    for _ in range(ROUNDS):
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append(time.perf_counter() - start)
    return min(times) / CALLS * 1e6


def main() -> None:
    print("| Device | Type | Bias | PyTorch | `enable()` | Ratio | `convopt.torch` | `convopt` |")
    print(f"|{'---|' * 8}")
    kinds = [("cpu", torch.float32)]
    if torch.cuda.is_available():
        kinds += [("cuda", torch.float32), ("cuda", torch.float16)]
    for device, dtype in kinds:
        for shapes in [(1, 8, 8, 8), (8, 8, 3, 3)], [(1, 8, 8, 8), (8, 8, 3, 3), (8,)]:
            tensors = [torch.randn(it, device=device, dtype=dtype) for it in shapes]
            theirs, functional, plain = (
                functools.partial(it, *tensors, padding=1)
                for it in (torch.nn.functional.conv2d, convopt.torch.conv2d, convopt.forward)
            )
            own = microseconds(theirs)
            with convopt.torch.enable():
                enabled = microseconds(theirs)
            print(
                f"| {device} | {dtype} | {'yes' if len(shapes) > 2 else 'no'} | {own:.1f} | "
                f"{enabled:.1f} | {enabled / own:.2f} | {microseconds(functional):.1f} | "
                f"{microseconds(plain):.1f} |"
            )


if __name__ == "__main__":
    main()
