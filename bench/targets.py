"""Times the code for older NVIDIA chips beside that for the card at hand, which runs it too."""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from cases import SUITE, read_groups
from convopt import _calls, _executables, _library
from cudnn import graph_time_us, operand_sets
from suite import Case, cases_of
from table import Result, report


@contextmanager
def compiling_for(target: str, cases: list[Case]) -> Iterator[None]:
    """The module compiles for the card that holds the tensors, so this stands in for the card."""
    device = _library.Handle(_library.open_device, target.encode(), 0, destroy="convCloseDevice")
    _calls._code_of.cache_clear()
    _calls._codes_and_sizes.clear()
    with mock.patch.object(_executables, "device", return_value=device) as stand_in:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda case: case.ours(case.random_tensors("cuda")).shape, cases))
        if len(stand_in.call_args_list) < len(cases):
            raise RuntimeError(f"the module kept code that is not for {target}")
        torch.cuda.synchronize()
        yield


def compare(target: str, cases: list[Case], own_us: dict[str, float]) -> list[Result]:
    def measure(case: Case) -> Result:
        sets = operand_sets(case)
        verified = case.checker(sets[0])()
        return Result(case, graph_time_us(case.ours, sets), own_us[str(case)], verified)

    print(f"\n{target}")
    with compiling_for(target, cases):
        return report(cases, measure, "Own")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+", help="sm_80, sm_89 and their like")
    parser.add_argument("--group", default="resnet-train", help="the group of the suite")
    parser.add_argument("--problems", type=Path, default=SUITE, help="another suite")
    arguments = parser.parse_args()
    if not (lines := read_groups(arguments.problems).get(arguments.group)):
        parser.error(f"there is no group {arguments.group}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    units = str(torch.cuda.get_device_properties(0).multi_processor_count)
    new_stream: Any = torch.cuda.Stream
    with torch.cuda.stream(new_stream()):
        with compiling_for("cuda", cases := cases_of(arguments.group, lines)):
            own_us = {str(case): graph_time_us(case.ours, operand_sets(case)) for case in cases}
        results = []
        for target in arguments.targets:
            cases = cases_of(arguments.group, lines, "--target", target, "--compute-units", units)
            results += compare(target, cases, own_us)
    return 0 if all(result.verified for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
