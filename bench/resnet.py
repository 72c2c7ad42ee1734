"""Times ResNet-50's inference in bf16 and channels-last, eager and under torch.compile."""

import argparse
import sys
from typing import Any

import torch
import torchvision

import convopt.torch  # noqa: F401  (registers the backend)
from cudnn import graph_time_us


def forbid_own_convolutions(model: Any, x: torch.Tensor) -> None:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        model(x)
    if ran := {it.name for it in profile.events() if it.name.startswith("aten::conv")}:
        sys.exit(f"PyTorch's own {min(ran)} ran")


def time_us_of(model: Any, x: torch.Tensor) -> float:
    return graph_time_us(lambda tensors: model(tensors["x"]), [{"x": x}])


def measure(batch: int, backends: list[str]) -> None:
    torch.manual_seed(0)
    exact = torchvision.models.resnet50().cuda().eval()
    x = torch.randn(batch, 3, 224, 224, device="cuda")
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
        expected = exact(x)
    model = exact.to(torch.bfloat16, memory_format=torch.channels_last)
    x = x.to(torch.bfloat16, memory_format=torch.channels_last)
    eager_us = 0.0
    for backend in ["eager", *backends]:
        torch.compiler.reset()
        run = model if backend == "eager" else torch.compile(model, backend=backend, dynamic=False)
        error = (run(x) - expected).norm() / expected.norm()
        if backend == "convopt":
            forbid_own_convolutions(run, x)
        time_us = time_us_of(run, x)
        eager_us = eager_us or time_us
        print(f"| {batch} | {backend} | {time_us:.0f} | {eager_us / time_us:.2f} | {error:.1e} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 128])
    parser.add_argument("--backends", nargs="+", default=["convopt", "inductor"])
    arguments = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    print("| Batch | Backend | Time (us) | Speed-up | Error against f32 |\n" + "|---" * 5 + "|")
    with torch.no_grad(), torch.cuda.stream(torch.cuda.Stream()):
        for batch in arguments.batches:
            measure(batch, arguments.backends)


if __name__ == "__main__":
    main()
