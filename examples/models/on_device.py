"""ResNet-50's four stages in bf16, from torch-mlir's linalg to device memory and the host's stream.

`compile` needs torch-mlir and MLIR's tools, and no GPU. `run` needs the GPU, and on NVIDIA's also
times the same layers under our PyTorch backend. The weights are arguments, and random.
"""

import argparse
import ctypes
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import device_host

_STAGES = (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)


def _layer(inputs: int, outputs: int, taps: int, stride: int = 1, gain: float = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
    norm = nn.BatchNorm2d(outputs)
    nn.init.kaiming_normal_(convolution.weight)
    for positive, scale in (norm.weight, gain), (norm.running_var, 1):
        nn.init.uniform_(positive, 0.5 * scale, 1.5 * scale)
    for centred in norm.bias, norm.running_mean:
        nn.init.normal_(centred, std=0.1)
    return nn.Sequential(convolution, norm)


class Bottleneck(nn.Module):  # type: ignore[misc]  # PyTorch is not type-checked here.
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        narrow = _layer(inputs, width, 1), nn.ReLU(), _layer(width, width, 3, stride), nn.ReLU()
        # A small gain keeps the random network from magnifying its rounding.
        self.branch = nn.Sequential(*narrow, _layer(width, 4 * width, 1, gain=0.2))
        self.skip = nn.Identity() if inputs == 4 * width else _layer(inputs, 4 * width, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.branch(x) + self.skip(x))


def build_stages(batch: int, size: int, stages: int) -> tuple[nn.Module, Tensor]:
    """The model and its input, channels last."""
    torch.manual_seed(0)
    blocks, inputs = [], 64
    for width, count, stride in _STAGES[:stages]:
        for number in range(count):
            blocks.append(Bottleneck(inputs, width, 1 if number else stride))
            inputs = 4 * width
    form = {"dtype": torch.bfloat16, "memory_format": torch.channels_last}
    model = nn.Sequential(*blocks).eval().requires_grad_(False)
    return model.to(**form), torch.randn(batch, 64, size, size).to(**form)


def weights_of(model: nn.Module) -> dict[str, Tensor]:
    return {name: it for name, it in model.state_dict().items() if it.dim() > 0}


def as_stored(tensor: Tensor) -> Tensor:
    """MLIR's tensors have no strides, so the dimensions go in the order of memory."""
    return tensor.permute(0, 2, 3, 1).contiguous() if tensor.dim() == 4 else tensor


def export(model: nn.Module, x: Tensor) -> str:
    from torch_mlir import fx

    names = list(weights_of(model))

    class WithArguments(nn.Module):  # type: ignore[misc]
        def forward(self, *stored: Tensor) -> Tensor:
            x, *weights = (it.permute(0, 3, 1, 2) if it.dim() == 4 else it for it in stored)
            y = torch.func.functional_call(model, dict(zip(names, weights, strict=True)), x)
            return y.permute(0, 2, 3, 1)

    arguments = map(as_stored, [x, *weights_of(model).values()])
    form = {"output_type": "linalg-on-tensors", "func_name": "stages"}
    return str(fx.export_and_import(WithArguments(), *arguments, **form))


def milliseconds(work: Callable[[], object], calls: int = 20) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()
    start.record()
    for _ in range(calls):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / calls


def as_graph(work: Callable[[], object]) -> Callable[[], object]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Callable[[], object] = graph.replay
    return replay


def compare_times(ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    theirs()
    for how, pair in ("called", (ours, theirs)), ("as a graph", (as_graph(ours), as_graph(theirs))):
        rounds = [[milliseconds(it) for it in pair] for _ in range(7)]
        host, backend = map(statistics.median, zip(*rounds, strict=True))
        print(f"{how}: {host:.3f} ms, and {backend:.3f} under the backend: {host / backend:.2f}x")


def run_on_cuda(module: device_host.Module, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    import convopt.torch  # noqa: F401  # It registers the backend.

    model, x = model.cuda(), x.cuda()
    tensors = [as_stored(it) for it in (x, *weights_of(model).values(), y.cuda())]
    memrefs = [device_host.memref(it.data_ptr(), it.shape) for it in tensors]
    stages = module.function("stages", memrefs)
    compiled = torch.compile(model, backend="convopt")
    with torch.cuda.stream(torch.cuda.Stream()), torch.no_grad():
        torch.cuda.synchronize()
        compare_times(lambda: stages(torch.cuda.current_stream().cuda_stream), lambda: compiled(x))
        return tensors[-1].cpu()


def run_on_hip(module: device_host.Module, model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    hip = ctypes.CDLL("libamdhip64.so.7")

    def copy(to: int, source: int, size: int, direction: int) -> None:
        if hip.hipMemcpy(*map(ctypes.c_void_p, (to, source, size)), direction):
            raise RuntimeError("hipMemcpy failed")

    tensors = [as_stored(it) for it in (x, *weights_of(model).values(), y)]
    addresses = [module.allocate(it.nbytes) for it in tensors]
    for address, tensor in zip(addresses, tensors, strict=True):
        copy(address, tensor.data_ptr(), tensor.nbytes, 1)
    memrefs = [device_host.memref(at, it.shape) for at, it in zip(addresses, tensors, strict=True)]
    module.function("stages", memrefs)(0)
    copy(tensors[-1].data_ptr(), addresses[-1], y.nbytes, 2)
    return tensors[-1]


def run(folder: Path, build: Path) -> bool:
    """Ours may err twice as much as PyTorch's own bf16, both measured against f32."""
    settings = json.loads((folder / "settings.json").read_text())
    target = settings.pop("target")
    model, x = build_stages(**settings)
    is_cuda = target.startswith("sm_")
    device = "cuda" if is_cuda else "cpu"
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        eager = model.to(device)(x.to(device)).cpu()
        exact = model.float()(x.to(device).float()).cpu()
    model.bfloat16()
    module = device_host.Module(folder / "stages.so", build, target, 32 * x.nbytes + (1 << 20))
    ours = (run_on_cuda if is_cuda else run_on_hip)(module, model, x, torch.zeros_like(eager))

    def error_of(y: Tensor) -> float:
        return float((y.float() - as_stored(exact)).norm() / exact.norm())

    error, allowed = error_of(ours), error_of(as_stored(eager))
    print(f"{target}: an error of {error:.1e}, where PyTorch's own bf16 has {allowed:.1e}")
    return error <= 2 * allowed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("compile", "run"))
    parser.add_argument("folder", type=Path, help="where the compiled model is kept")
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--size", type=int, default=56, help="of the images that the stem gives")
    parser.add_argument("--stages", type=int, choices=range(1, 5), default=4)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[2] / "build")
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22/bin"))
    given = parser.parse_args()
    if given.step == "run":
        sys.path.append(str(given.build / "python"))
        return 0 if run(given.folder, given.build) else 1
    settings: dict[str, Any] = {it: getattr(given, it) for it in ("batch", "size", "stages")}
    given.folder.mkdir(parents=True, exist_ok=True)
    (given.folder / "settings.json").write_text(json.dumps(settings | {"target": given.target}))
    linalg = export(*build_stages(**settings))
    (given.folder / "stages.mlir").write_text(linalg)
    library = given.folder / "stages.so"
    device_host.compile_module(linalg, given.target, library, given.build, given.llvm)
    return 0


if __name__ == "__main__":
    sys.exit(main())
