"""Times convolutions beside the steps of a norm: without them, with them in launches of their own,
fused, and as the cost model chooses. PyTorch checks what the steps give.
"""

import argparse
import functools
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch

from convopt._executables import Executable

PLACEMENTS = ("none", "alone", "fused", "chosen")


class Work(NamedTuple):
    """With sums, a map of the result %y. Without, one of the input %x.

    %a, %b and %c are further images, %s and %t are by channel, and %g is by image too.
    """

    direction: str
    operands: str
    sums: tuple[str, ...]
    body: str


_SUMS = "%d = arith.subf %a, %t : f32\n%p = arith.mulf %g, %d : f32\nconv.yield %g, %g, %p"
_MASK = """%zero = arith.constant 0.0 : f32
    %on = arith.cmpf ogt, {}, %zero : f32
    %g = arith.select %on, {}, %zero : f32
    """
_SILU = """%one = arith.constant 1.0 : f32
    %n = math.fma %x, %s, %t : f32
    %m = arith.negf %n : f32
    %e = math.exp %m fastmath<afn> : f32
    %d = arith.addf %e, %one : f32
    %r = arith.divf %n, %d fastmath<afn> : f32
    conv.yield %r"""
WORK = {
    "gate": Work("forward", "g", (), "%r = arith.mulf %x, %g : f32\nconv.yield %r"),
    "norm-silu": Work("forward", "st", (), _SILU),
    "statistics": Work("forward", "", ("mean", "variance"), "conv.yield %y, %y"),
    "relu-gradient": Work(
        "backward_data",
        "ast",
        ("sum", "sum"),
        "%n = math.fma %a, %s, %t : f32\n" + _MASK.format("%n", "%y") + _SUMS,
    ),
    "block-gradient": Work(
        "backward_data",
        "abct",
        ("sum", "sum"),
        "%n = arith.addf %y, %c : f32\n" + _MASK.format("%b", "%n") + _SUMS,
    ),
}


class Layer(NamedTuple):
    """`channels` are those that the op reads, and `results` those that it writes."""

    work: str
    batch: int
    channels: int
    results: int
    pixels: tuple[int, ...]
    taps: int
    groups: int = 1
    by: str = "c"
    stride: int = 1

    def __str__(self) -> str:
        kind = "depthwise " if self.groups > 1 else ""
        image = "x".join(map(str, (self.batch, *self.pixels)))
        window = f"{self.taps} taps" + (f" by {self.stride}" if self.stride > 1 else "")
        return f"{self.work}, {kind}{self.channels} to {self.results}, {window}, {image}"

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        k, c = self.results, self.channels
        read = [it * self.stride for it in self.pixels]
        if WORK[self.work].direction != "forward":
            k, c, read = c, k, [it // self.stride for it in self.pixels]
        return {
            "x": (self.batch, *read, self.channels),
            "w": (k, *[self.taps] * len(self.pixels), c // self.groups),
            **dict.fromkeys("yabc", (self.batch, *self.pixels, self.results)),
            **dict.fromkeys("st", (self.results if WORK[self.work].sums else self.channels,)),
            "g": (self.batch, self.channels),
            "sum": (self.batch, self.results)[-len(self.by) :],
        }


def _resnet(work: str, *layers: tuple[int, int, int, int]) -> list[Layer]:
    return [Layer(work, 128, c, k, (side, side), taps) for c, k, side, taps in layers]


def _depthwise(work: str, *layers: tuple[int, int, int]) -> list[Layer]:
    return [Layer(work, 128, c, c, (side, side), taps, c) for c, side, taps in layers]


_WIDENING = (64, 256, 56, 1), (128, 512, 28, 1), (256, 1024, 14, 1), (512, 2048, 7, 1)
_OTHERS = (
    (256, 64, 56, 1),
    (64, 64, 56, 3),
    (128, 128, 28, 3),
    (1024, 256, 14, 1),
    (256, 256, 14, 3),
)
LAYERS = [
    *_resnet("statistics", *_WIDENING, *_OTHERS, (16, 96, 112, 1)),
    *_resnet("relu-gradient", *_OTHERS),
    *_resnet("block-gradient", *_WIDENING),
    Layer("statistics", 1, 128, 128, (1024, 1024), 3),
    Layer("statistics", 2, 32, 32, (128, 128, 128), 3, by="nc"),
    *_depthwise("statistics", (32, 112, 3), (144, 56, 3), (240, 28, 5), (672, 14, 5)),
    *_depthwise("relu-gradient", (144, 56, 3), (672, 14, 5)),
    Layer("statistics", 128, 3, 64, (112, 112), 7, stride=2),
    Layer("relu-gradient", 128, 128, 128, (56, 56), 3, stride=2),
    Layer("block-gradient", 128, 512, 256, (56, 56), 1, stride=2),
    *_resnet("gate", (32, 16, 112, 1), (144, 24, 56, 1), (240, 40, 28, 1), (672, 112, 14, 1)),
    *_resnet("norm-silu", (64, 256, 56, 1)),
    Layer("norm-silu", 1, 128, 128, (1024, 1024), 3),
    Layer("norm-silu", 1, 256, 256, (512, 512), 3),
    Layer("norm-silu", 1, 512, 512, (256, 256), 3),
]


def names_of(layer: Layer, placement: str) -> tuple[list[str], list[str]]:
    """Those of the function's arguments and of its results."""
    if placement == "none":
        return ["x", "w"], ["y"]
    return ["x", "w", *WORK[layer.work].operands], ["y", *["sum"] * len(WORK[layer.work].sums)]


def is_f32(name: str) -> bool:
    return name in ("s", "t", "sum")


def module_of(layer: Layer, placement: str) -> str:
    work, rank = WORK[layer.work], len(layer.pixels)
    layout = "n" + "dhw"[-rank:] + "c"
    types = {
        name: f"tensor<{'x'.join(map(str, shape))}x{'f32' if is_f32(name) else 'bf16'}>"
        for name, shape in layer.shapes.items()
    }

    def laid_out(name: str) -> str:
        letters = {"s": "c", "t": "c", "g": "nc", "sum": layer.by}.get(name, layout)
        return f"{types[name]} as {letters}"

    def convolution(images: str) -> str:
        return f"""%y0 = conv.{work.direction} {images}, %w0
            layouts [{layout}, k{layout[1:]}, {layout}] strides {[layer.stride] * rank}
            padding {[layer.taps // 2] * rank} groups {layer.groups}
            : ({types["x"]}, {types["w"]}) -> {types["y"]}"""

    first, fused = ("y", "tail") if work.sums else ("x", "prologue")
    made = [laid_out(first)] * bool(work.operands) + [f"{it} {laid_out('sum')}" for it in work.sums]
    operands = ", ".join(f"%{it} = %{it}0 : {laid_out(it)}" for it in first + work.operands)
    place = {"alone": "placement alone", "fused": f"placement {fused}"}.get(placement, "")
    map_op = f"""%made:{len(made)} = conv.map({operands}) -> ({", ".join(made)}) {place} {{
        {work.body} : {", ".join(["f32"] * len(made))}
    }}"""
    ops, values = [convolution("%x0")], ["%y0"]
    if placement != "none" and work.sums:
        ops, values = [*ops, map_op], [*values, *(f"%made#{it}" for it in range(len(made)))][-3:]
    elif placement != "none":
        ops = [map_op, convolution("%made")]
    arguments, results = names_of(layer, placement)
    listed = ", ".join(f"%{it}0: {types[it]}" for it in arguments)
    returned = ", ".join(types[it] for it in results)
    body = "\n".join([*ops, f"return {', '.join(values)} : {returned}"])
    return f"func.func @f({listed}) -> ({returned}) {{{body}}}"


def compiled(layer: Layer, placement: str) -> Executable:
    count = sum(map(len, names_of(layer, placement)))
    return Executable.of_module(0, module_of(layer, placement), (), count)


@functools.lru_cache(maxsize=8)
def random_tensor(layer: Layer, name: str) -> torch.Tensor:
    dtype = torch.float32 if is_f32(name) else torch.bfloat16
    torch.manual_seed(list(layer.shapes).index(name))
    return torch.randn(layer.shapes[name], dtype=dtype, device="cuda")


def plain_input_of(layer: Layer) -> torch.Tensor:
    """For the convolution that has no map."""
    x = random_tensor(layer, "x")
    if layer.work == "gate":
        return x * random_tensor(layer, "g")[:, None, None]
    if layer.work == "norm-silu":
        normal = torch.addcmul(random_tensor(layer, "t"), x, random_tensor(layer, "s"))
        return torch.nn.functional.silu(normal).to(x.dtype)
    return x


def run(layer: Layer, placement: str, code: Executable) -> tuple[float, list[torch.Tensor]]:
    """The median of 5 rounds of 5 calls as a graph, in microseconds, and the results."""
    arguments, names = names_of(layer, placement)
    results = [torch.full_like(random_tensor(layer, it), torch.nan) for it in names]
    inputs = [random_tensor(layer, it) for it in arguments]
    if placement == "none":
        inputs[0] = plain_input_of(layer)
    addresses = [it.data_ptr() for it in [*inputs, *results]]
    room = code.workspace_bytes(b"")
    workspace = torch.full([room + 1], 255, dtype=torch.uint8, device="cuda")
    graph, times = torch.cuda.CUDAGraph(), []
    graph.capture_begin()
    for _ in range(5):
        code.launch(
            b"", addresses, workspace.data_ptr(), room, torch.cuda.current_stream().cuda_stream
        )
    graph.capture_end()
    for _ in range(6):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 200)
    return statistics.median(times[1:]), results


def expected_of(layer: Layer, plain: torch.Tensor) -> list[torch.Tensor]:
    """What the map makes of the convolution's result."""
    y, dims = plain.float(), tuple(range(len(layer.by) - 1, plain.dim() - 1))
    if not WORK[layer.work].sums:
        return [y]
    if layer.work == "statistics":
        return [y, y.mean(dims), y.var(dims, correction=0)]
    a, t = (random_tensor(layer, it).float() for it in "at")
    if layer.work == "relu-gradient":
        y = y * (torch.addcmul(t, a, random_tensor(layer, "s")) > 0)
    else:
        y = (y + random_tensor(layer, "c")) * (random_tensor(layer, "b") > 0)
    return [y, y.sum(dims), (y * (a - t)).sum(dims)]


def is_right(results: list[torch.Tensor], expected: list[torch.Tensor]) -> bool:
    """Another tile may round some of the convolution's sums the other way."""
    return all(
        bool((ours - theirs).norm() <= 4e-3 * theirs.norm())
        for ours, theirs in zip(results, expected, strict=True)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the layers whose names hold this text")
    only = parser.parse_args().only
    layers = [it for it in LAYERS if only in str(it)]
    torch.cuda.set_stream(torch.cuda.Stream())
    with ThreadPoolExecutor() as pool:
        codes = {(it, at): pool.submit(compiled, it, at) for it in layers for at in PLACEMENTS}
    print(f"| µs | {' | '.join(PLACEMENTS)} |\n|---|{'---|' * len(PLACEMENTS)}")
    wrong = 0
    for layer in layers:
        runs = [run(layer, it, codes[layer, it].result()) for it in PLACEMENTS]
        expected = expected_of(layer, runs[0][1][0])
        marks = ["", *("" if is_right(it, expected) else " WRONG" for _, it in runs[1:])]
        wrong += any(marks)
        cells = [f"{time:.1f}{mark}" for (time, _), mark in zip(runs, marks, strict=True)]
        print(f"| {layer} | {' | '.join(cells)} |")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
