"""What a constant filter saves on ResNet-50's layers, in inference."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch

import convopt
from sizes import Call, resnet50

ROUNDS = 9
CALLS = 10
Run = Callable[[], object]


def runs_of(call: Call, device: str, dtype: torch.dtype, layout: torch.memory_format) -> list[Run]:
    """With a plain filter, and with a constant one. Both are compiled."""
    layer, shape = call
    x, w = (
        torch.randn(it, device=device, dtype=dtype).to(memory_format=layout)
        for it in (shape, (layer.filters, layer.channels, layer.taps, layer.taps))
    )
    forward = functools.partial(convopt.forward, x, stride=layer.stride, padding=layer.padding)
    y = forward(w)
    runs: list[Run] = [functools.partial(forward, it, out=y) for it in (w, convopt.Constant(w))]
    expected = y.clone()
    runs[1]()
    if not (y - expected).float().norm() <= 2e-3 * expected.float().norm():
        raise SystemExit(f"{call}: the results differ")
    return runs


def timer_of(run: Run, device: str) -> Callable[[], float]:
    """On a GPU the calls are a CUDA graph, so that the host's time does not count."""

    def repeat() -> float:
        start = time.perf_counter()
        for _ in range(CALLS):
            run()
        return time.perf_counter() - start

    if device == "cpu":
        return repeat
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        repeat()
        graph.capture_end()

    def replay() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    return replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--batch", type=int, default=1)
    arguments = parser.parse_args()
    device, calls = arguments.device, dict.fromkeys(resnet50((arguments.batch, 3, 224, 224)))
    first, last = torch.contiguous_format, torch.channels_last
    kinds = [
        (torch.float32, first),
        (torch.float16, first) if device == "cuda" else (torch.float32, last),
    ]
    print("| Type | Layout | All layers (us) | With constants | Speed-up | Best layer | Worst |")
    print(f"|{'---|' * 7}")
    for dtype, layout in kinds:
        with ThreadPoolExecutor() as pool:
            make = functools.partial(runs_of, device=device, dtype=dtype, layout=layout)
            layers = list(pool.map(make, calls))
        times = []
        for runs in layers:
            timers = [timer_of(it, device) for it in runs]
            rounds = [[it() / CALLS * 1e6 for it in timers] for _ in range(ROUNDS)]
            times.append([statistics.median(it) for it in zip(*rounds, strict=True)])
        plain, constant = map(sum, zip(*times, strict=True))
        ratios = [it[0] / it[1] for it in times]
        print(
            f"| {dtype} | {'NHWC' if layout == last else 'NCHW'} | {plain:.0f} | {constant:.0f} | "
            f"{plain / constant:.2f} | {max(ratios):.2f} | {min(ratios):.2f} |"
        )


if __name__ == "__main__":
    main()
