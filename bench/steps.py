"""One step of a whole model: its results, and its time."""

import collections
import contextlib
import copy
import statistics
import time
from collections.abc import Callable

import torch
from torch import Tensor

from zoo import Case

ROUNDS = 7
STEPS_IN_A_ROUND = 4


class Step:
    """Inference, or the forward and backward passes of the mean square of the output."""

    def __init__(self, case: Case, device: str) -> None:
        torch.manual_seed(0)
        self.model, self.x = case.build().to(device), torch.randn(case.shape, device=device)
        self.model.train(case.trains)
        if not case.trains:
            self.model, self.x = self.model.to(case.dtype), self.x.to(case.dtype)
        if case.channels_last:
            self.model.to(memory_format=torch.channels_last)
            self.x = self.x.to(memory_format=torch.channels_last)
        self.autocast = case.dtype if case.trains else None
        self.network: Callable[[Tensor], Tensor] = self.model

    def __call__(self) -> list[Tensor]:
        """The output or, in training, the gradients."""
        if not self.model.training:
            with torch.no_grad():
                return [self.network(self.x)]
        self.model.zero_grad()
        with torch.autocast(self.x.device.type, self.autocast, enabled=bool(self.autocast)):
            y = self.network(self.x)
        y.float().square().mean().backward()
        return [it.grad for it in self.model.parameters()]

    def calm(self) -> None:
        """In training, random norms magnify rounding until no digit of a gradient is left.
        They do not once most of their results are positive."""
        for module in self.model.modules():
            if self.model.training and isinstance(
                module, torch.nn.BatchNorm2d | torch.nn.InstanceNorm3d
            ):
                torch.nn.init.constant_(module.bias, 2)

    def eager(self) -> "Step":
        step = copy.copy(self)
        step.network = step.model
        return step

    def exact(self) -> list[Tensor]:
        """What eager PyTorch gives on the same weights in a wider type."""
        step = copy.copy(self)
        dtype = torch.float32 if self.x.is_cuda else torch.float64
        step.network = step.model = copy.deepcopy(self.model).to(dtype)
        step.x, step.autocast = self.x.to(dtype), None
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, allow_tf32=False):
            return step()


def error_of(results: list[Tensor], exact: list[Tensor]) -> float:
    """The largest relative error of a tensor. A bias before a norm has no gradient to speak of."""
    return max(
        float((actual.double() - wanted).norm() / wanted.double().norm())
        for actual, wanted in zip(results, exact, strict=True)
        if wanted.dim() > 1
    )


def milliseconds(work: Callable[[], object], device: str) -> float:
    """Of a step, in one round. Another process may have had the caches, so one goes before."""
    wait = torch.cuda.synchronize if device == "cuda" else contextlib.nullcontext
    work()
    wait()
    start = time.perf_counter()
    for _ in range(STEPS_IN_A_ROUND):
        work()
    wait()
    return (time.perf_counter() - start) * 1e3 / STEPS_IN_A_ROUND


def peak_megabytes(step: Step) -> float:
    """Of a step, with the model's weights. All workspace comes from PyTorch's allocator."""
    torch.cuda.reset_peak_memory_stats()
    step()
    return float(torch.cuda.max_memory_allocated() / 1e6)


def milliseconds_as_graph(step: Step) -> float:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return statistics.median(milliseconds(graph.replay, "cuda") for _ in range(ROUNDS))


def busiest_kernels(step: Step) -> list[tuple[str, int, float]]:
    """Each one's name, calls and microseconds."""
    with torch.profiler.profile() as profile:
        step()
        if step.x.is_cuda:
            torch.cuda.synchronize()
    events = [
        it
        for it in profile.events()
        if it.device_type.name.lower() == step.x.device.type and not it.is_user_annotation
    ]
    times: dict[str, list[float]] = collections.defaultdict(list)
    done = 0.0
    for it in sorted(events, key=lambda it: it.time_range.end):
        # A kernel may start early, and wait for the one before it.
        own = it.time_range.end - max(it.time_range.start, done)
        times[it.key].append(own if step.x.is_cuda else it.self_cpu_time_total)
        done = it.time_range.end
    return sorted(((key, len(it), sum(it)) for key, it in times.items()), key=lambda it: -it[2])
