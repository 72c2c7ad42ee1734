"""Times conv-opt beside cuDNN, by the method of docs/performance.md."""

import argparse
import csv
import functools
import json
import math
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch

from cases import SUITE, read_groups
from suite import Case, Tensors, cases_of
from table import Result, report

# Together the operand sets are larger than the cache, so every call reads from memory.
_SETS_BYTES = 150e6
_MOST_SETS = 32
_FEWEST_CALLS = 8
_REPLAYS = 7
# What an H100 reaches on a large copy and on large products.
_BYTES_PER_US = 3e6
_PRODUCTS_PER_US = {"half": 4e8, "tf32": 2e8, "f32": 3e7}
_LAUNCH_US = 2

Recorded = dict[tuple[str, str], float]


def graph_time_us(call: Callable[[Tensors], object], sets: list[Tensors]) -> float:
    calls = len(sets) * math.ceil(_FEWEST_CALLS / len(sets))
    call(sets[0])
    graph: Any = torch.cuda.CUDAGraph()
    graph.capture_begin()
    results = [call(sets[index % len(sets)]) for index in range(calls)]
    graph.capture_end()
    times = []
    for _ in range(1 + _REPLAYS):
        event: Any = torch.cuda.Event
        start, end = event(enable_timing=True), event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(1e3 * start.elapsed_time(end) / len(results))
    return float(statistics.median(times[1:]))


def _key(line: str, direction: str) -> tuple[str, str]:
    return line.replace(" -m conv", ""), direction


def read_recorded(path: Path) -> Recorded:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {
            _key(row["problem"], row["direction"]): float(row["cudnn_us"])
            for row in csv.DictReader(file)
        }


def sweep(case: Case, sets: list[Tensors], check: Callable[..., bool]) -> None:
    """Adds a measured time to each listed config that the model puts within twice of the best."""
    listed = [
        (solver["name"], config)
        for solver in case.record["solvers"]
        for config in solver.get("configs", [])
    ]
    best = min((config["estimate_us"] for _, config in listed), default=0)
    near = [
        ({"solver": name, "config": config["config"]}, config)
        for name, config in listed
        if config["estimate_us"] < 2 * best
    ]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda pair: case.ours(sets[0], **pair[0]), near))
    torch.cuda.synchronize()
    for choice, config in near:
        config["verified"] = check(**choice)
        config["time_us"] = graph_time_us(functools.partial(case.ours, **choice), sets)


def operand_sets(case: Case) -> list[Tensors]:
    torch.cuda.empty_cache()
    first = case.random_tensors("cuda")
    count = min(int(_SETS_BYTES // sum(tensor.nbytes for tensor in first.values())) + 1, _MOST_SETS)
    return [first, *(case.random_tensors("cuda") for _ in range(count - 1))]


def measure(case: Case, recorded: Recorded) -> Result:
    sets = operand_sets(case)
    check = case.checker(sets[0])
    verified = check()
    ours = graph_time_us(case.ours, sets)
    theirs = graph_time_us(case.theirs, sets)
    sweep(case, sets, check)
    return Result(
        case,
        ours,
        min(theirs, recorded.get(_key(case.record["problem"], case.direction), math.inf)),
        verified,
    )


def floor_us(case: Case) -> float:
    """The longer of an H100's times for the bytes and for the products, and one launch."""
    conv = case.record["convolution"]
    x, w, y = (math.prod(conv[name]["shape"]) for name in "xwy")
    is_wide = conv["x"]["type"] == "f32"
    narrow = conv["x" if conv["transposed"] else "y"]["shape"]
    products = w * math.prod(narrow) / narrow[1]
    rate = _PRODUCTS_PER_US["half" if not is_wide else "tf32" if case.math == "relaxed" else "f32"]
    moved = (x + w + y) * (4 if is_wide else 2)
    return float(_LAUNCH_US + max(moved / _BYTES_PER_US, products / rate))


def report_floors(results: list[Result]) -> None:
    print("\n| Group | Our time / the floor | Worst case |\n|---|---|---|")
    for group in [*dict.fromkeys(result.case.group for result in results), None]:
        ratios = [
            it.ours_us / floor_us(it.case) for it in results if group in (None, it.case.group)
        ]
        mean = statistics.geometric_mean(ratios)
        print(f"| {group or '**all**'} | {mean:.2f} | {max(ratios):.2f} |")


def start(
    parser: argparse.ArgumentParser, arguments: argparse.Namespace, *, tf32: bool
) -> dict[str, list[str]]:
    """Checks the arguments, sets cuDNN up and names the card. Gives the suite's groups."""
    groups = read_groups(arguments.problems)
    if unknown := set(arguments.groups) - set(groups):
        parser.error(f"there is no group {min(unknown)}; there are {', '.join(groups)}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")

    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    return groups


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="groups of the suite; all by default")
    parser.add_argument("--problems", type=Path, default=SUITE, help="another suite")
    parser.add_argument(
        "--recorded", type=Path, help="a CSV of cuDNN's times on this card; it gets the better"
    )
    parser.add_argument(
        "--sweep", default="0", metavar="N", help="also time N configs of each solver"
    )
    parser.add_argument(
        "--tf32", action="store_true", help="the f32 cases, with TF32 on both sides"
    )
    parser.add_argument("--floor", action="store_true", help="also compare with an H100's limits")
    parser.add_argument("--json", type=Path, help="write every measurement here")
    arguments = parser.parse_args()
    groups = start(parser, arguments, tf32=arguments.tf32)
    recorded = read_recorded(arguments.recorded) if arguments.recorded else {}
    cases = [
        case
        for name in arguments.groups or groups
        for case in cases_of(
            name,
            groups[name],
            "--configs",
            arguments.sweep,
            math="relaxed" if arguments.tf32 else "strict",
        )
        if not arguments.tf32 or case.record["convolution"]["x"]["type"] == "f32"
    ]
    # A graph cannot be captured on the default stream.
    new_stream: Any = torch.cuda.Stream
    with torch.cuda.stream(new_stream()):
        results = report(cases, lambda case: measure(case, recorded), "cuDNN")
    if arguments.floor:
        report_floors(results)
    if arguments.json:
        arguments.json.write_text(
            json.dumps([vars(result) | {"case": vars(result.case)} for result in results])
        )
    return 0 if all(result.verified for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
