"""Times conv-opt beside oneDNN, through PyTorch on the same threads, on ResNet-50's layers."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable

import torch

from cases import SUITE, read_groups
from suite import Case, cases_of
from table import Result, report

_ROUNDS = 3
_CALLS = 7
# Long enough for the other side's threads to stop spinning.
_PAUSE_SECONDS = 0.05


def median_time_us(call: Callable[[], object]) -> float:
    time.sleep(_PAUSE_SECONDS)
    times = []
    for _ in range(1 + _CALLS):
        start = time.perf_counter()
        call()
        times.append(1e6 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def measure(case: Case) -> Result:
    tensors = case.random_tensors("cpu")
    verified = case.checker(tensors)()
    rounds = [
        (median_time_us(lambda: case.ours(tensors)), median_time_us(lambda: case.theirs(tensors)))
        for _ in range(_ROUNDS)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return Result(case, ours, theirs, verified)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "-F", dest="directions", default="0", help="directions, as for conv-driver; all by default"
    )
    arguments = parser.parse_args()
    threads = len(os.sched_getaffinity(0))
    torch.set_num_threads(threads)
    print(f"{threads} threads, PyTorch {torch.__version__}")
    layers = read_groups(SUITE)["resnet-train"]
    cases = cases_of(
        "resnet-50", layers, "--target", "cpu", "conv", "-n", "8", "-F", arguments.directions
    )
    return 0 if all(result.verified for result in report(cases, measure, "oneDNN")) else 1


if __name__ == "__main__":
    sys.exit(main())
