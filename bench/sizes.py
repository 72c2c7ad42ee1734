"""Sizes that neither side has met, through a model's convolutions, beside PyTorch's own."""

import argparse
import contextlib
import gc
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import torch

import convopt.torch

Shape = tuple[int, ...]
WARMING_SIZES = 16


class Layer(NamedTuple):
    channels: int
    filters: int
    taps: int
    stride: int = 1
    padding: int = 0
    groups: int = 1

    def output_of(self, shape: Shape) -> Shape:
        pixels = ((it + 2 * self.padding - self.taps) // self.stride + 1 for it in shape[2:])
        return shape[0], self.filters, *pixels


Call = tuple[Layer, Shape]


def wav2vec2(shape: Shape) -> Iterator[Call]:
    """Its feature encoder, and the layer that encodes positions."""
    for taps, stride in (10, 5), *[(3, 2)] * 4, *[(2, 2)] * 2:
        layer = Layer(shape[1], 512, taps, stride)
        yield layer, shape
        shape = layer.output_of(shape)
    yield Layer(768, 768, 128, 1, 64, 16), (1, 768, shape[2])


def resnet50(shape: Shape) -> Iterator[Call]:
    stem = Layer(3, 64, 7, 2, 3)
    yield stem, shape
    shape = Layer(64, 64, 3, 2, 1).output_of(stem.output_of(shape))
    for width in 64, 128, 256, 512:
        for stride in 1 if width == 64 else 2, 1:
            if shape[1] != 4 * width:
                yield Layer(shape[1], 4 * width, 1, stride), shape
            for filters, taps, step in (width, 1, 1), (width, 3, stride), (4 * width, 1, 1):
                layer = Layer(shape[1], filters, taps, step, taps // 2)
                yield layer, shape
                shape = layer.output_of(shape)


def drawn_calls(model: str, device: str, draw: random.Random) -> Iterator[Call]:
    seconds, images, side = (30, 32, 512) if device == "cuda" else (4, 2, 256)
    if model == "wav2vec2":
        return wav2vec2((1, 1, draw.randint(16_000, 16_000 * seconds)))
    return resnet50((draw.randint(1, images), 3, draw.randint(96, side), draw.randint(96, side)))


@dataclass
class Tally:
    compiles: int = 0
    # By whether the call is ours: the seconds of each first call, and of each second.
    first: dict[bool, list[float]] = field(default_factory=lambda: {False: [], True: []})
    second: dict[bool, list[float]] = field(default_factory=lambda: {False: [], True: []})


class Bench:
    def __init__(self, device: str) -> None:
        self.device, self.dtype = device, torch.float16 if device == "cuda" else torch.float32
        self.noise = torch.empty(0)
        self.weights: dict[Layer, torch.Tensor] = {}
        self.tallies: dict[Layer, Tally] = {}
        self.seen: set[Call] = set()
        self.compiles: dict[Layer, dict[str, int]] = {}

    def call_of(self, layer: Layer, shape: Shape) -> Callable[[], torch.Tensor]:
        """Images are channels-last on a GPU, and all else is in PyTorch's default layout."""
        self.seen.add((layer, shape))
        if self.noise.numel() < (count := math.prod(shape)):
            self.noise = torch.randn(2 * count, dtype=self.dtype, device=self.device)
        is_last = self.device == "cuda" and len(shape) == 4
        flat = self.noise[:count]
        x = flat.view(shape[0], *shape[2:], -1).movedim(-1, 1) if is_last else flat.view(shape)
        if layer not in self.weights:
            taps = [layer.taps] * (len(shape) - 2)
            w = torch.randn(layer.filters, layer.channels // layer.groups, *taps).to(x)
            self.weights[layer] = w.to(memory_format=torch.channels_last) if is_last else w
        convolve = torch.conv2d if len(shape) == 4 else torch.conv1d
        arguments = self.weights[layer], None, layer.stride, layer.padding, 1, layer.groups
        return lambda: convolve(x, *arguments)

    def timed(self, call: Callable[[], torch.Tensor]) -> tuple[float, torch.Tensor]:
        wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        wait()
        start = time.perf_counter()
        y = call()
        wait()
        return time.perf_counter() - start, y

    def measure(self, layer: Layer, shape: Shape) -> None:
        call, tally = self.call_of(layer, shape), self.tallies.setdefault(layer, Tally())
        times, results = {}, {}
        # So that neither side is the one that makes the allocator grow.
        self.noise.new_empty(4 * math.prod(layer.output_of(shape)))
        for is_ours in (False, True) if len(self.seen) % 2 else (True, False):
            with convopt.torch.enable() if is_ours else contextlib.nullcontext():
                first = self.timed(call)[0]
                second, results[is_ours] = self.timed(call)
            times[is_ours] = first, second
        bound = 2e-3 if self.device == "cuda" else 2e-5
        error = (results[True] - results[False]).norm(dtype=torch.float32)
        (entry,) = convopt.torch.report(reset=True)
        if entry.fallback or not error <= bound * results[False].norm(dtype=torch.float32):
            raise SystemExit(f"{layer} on {shape}: {entry.fallback or 'the results differ'}")
        counts = self.compiles.setdefault(layer, {})
        has_compiled = counts.get(entry.layer, 0) < entry.compiles
        counts[entry.layer] = entry.compiles
        tally.compiles = sum(counts.values())
        for is_ours, (first, second) in () if has_compiled else times.items():
            tally.first[is_ours].append(first)
            tally.second[is_ours].append(second)


def row_of(name: str, tallies: list[Tally]) -> str:
    cells = [name, sum(len(it.first[True]) for it in tallies), max(it.compiles for it in tallies)]
    for times in [it.first for it in tallies], [it.second for it in tallies]:
        theirs, ours = ([one for it in times for one in it[side]] for side in (False, True))
        worst = max(sum(it[True]) / sum(it[False]) for it in times if it[False])
        cells += [f"{statistics.mean(it) * 1e6:.0f}" for it in (theirs, ours)]
        cells += [f"{sum(ours) / sum(theirs):.2f}", f"{worst:.2f}"]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    models = ["wav2vec2", "resnet50"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--count", type=int, default=200, help="sizes for each model")
    parser.add_argument("--layers", action="store_true", help="also give a row for each layer")
    arguments = parser.parse_args()
    # As in timeit: one collection takes as long as a thousand calls.
    gc.disable()
    print("| Model | Calls | Most compiles of a layer ", end="")
    for turn in "First", "Second":
        print(f"| {turn} call, PyTorch (us) | Ours | Ours / PyTorch | Worst layer ", end="")
    print(f"|\n|{'---|' * 11}")
    for name in arguments.models:
        bench, draw = Bench(arguments.device), random.Random(0)
        with convopt.torch.compiling_ahead():
            for _ in range(WARMING_SIZES):
                for call in dict.fromkeys(drawn_calls(name, arguments.device, draw)):
                    bench.call_of(*call)()
        for _ in range(arguments.count):
            for call in drawn_calls(name, arguments.device, draw):
                if call not in bench.seen:
                    bench.measure(*call)
        print(row_of(name, list(bench.tallies.values())), flush=True)
        for layer, tally in bench.tallies.items() if arguments.layers else ():
            print(row_of(str(tuple(layer)), [tally]))


if __name__ == "__main__":
    main()
