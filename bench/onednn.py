"""Times conv-opt beside oneDNN, through PyTorch on the same threads, on the layers of models."""

import argparse
import functools
import itertools
import statistics
import sys
import time
from collections.abc import Callable

import torch

import convopt.torch  # noqa: F401  Our kernels run on PyTorch's threads from here on.
from cases import SUITE, read_groups
from suite import Case, cases_of
from table import Result, report, summarize

_ROUNDS = 3
_CALLS = 7
_MODELS = read_groups(SUITE.with_name("cpu.txt"))
_TRAINING = "resnet-train"


def median_time_us(call: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + _CALLS):
        start = time.perf_counter()
        call()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def measure(case: Case, math: str) -> Result:
    tensors = case.random_tensors("cpu")
    verified = case.checker(tensors)(math=math)
    calls = lambda: case.ours(tensors, math=math), lambda: case.theirs(tensors)
    rounds = [tuple(map(median_time_us, calls)) for _ in range(_ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return Result(case, ours, theirs, verified)


def cases_in(group: str, arguments: argparse.Namespace) -> list[Case]:
    options = "--target", "cpu", "--math", arguments.math, arguments.op
    if group == _TRAINING:
        layers = read_groups(SUITE)[group]
        return cases_of(group, layers, *options, "-n", "8", "-F", arguments.directions)
    cases = []
    for layout, batch in itertools.product(("NHWC", "NCHW"), arguments.batches):
        flags = "-n", batch, "-I", layout, "-f", layout, "-O", layout
        cases += cases_of(f"{group}, {layout}, batch {batch}", _MODELS[group], *options, *flags)
    return cases


def main() -> int:
    groups = [*_MODELS, _TRAINING]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=groups, default=groups)
    parser.add_argument("--batches", nargs="+", default=["1", "8"], help="of the models' layers")
    parser.add_argument("--op", choices=("conv", "convbfp16"), default="conv", help="f32 or bf16")
    parser.add_argument("--math", default="strict", help="strict or local")
    parser.add_argument(
        "-F",
        dest="directions",
        default="0",
        help=f"of {_TRAINING}, as for conv-driver; all of them",
    )
    arguments = parser.parse_args()
    print(f"{torch.get_num_threads()} threads, PyTorch {torch.__version__}")
    cases = [case for group in arguments.groups for case in cases_in(group, arguments)]
    results = report(cases, functools.partial(measure, math=arguments.math), "oneDNN")
    for layout in ("NHWC", "NCHW"):
        depthwise = [
            result
            for result in results
            if layout in result.case.group and result.case.record["convolution"]["groups"] > 1
        ]
        if depthwise:
            print(summarize(f"of which depthwise, {layout}", depthwise))
    return 0 if all(result.verified for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
