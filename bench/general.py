"""Times the general kernels beside the exact ones and cuDNN's, as cudnn.py does its two."""

import argparse
import functools
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch

from cases import SUITE
from cudnn import graph_time_us, start
from suite import Case, Tensors, cases_of

_SETS_BYTES = 150e6
_MOST_SETS = 32
# Each side is within half of this of the true result.
_AGREEMENT = {torch.float32: 4e-5, torch.float16: 2e-3, torch.bfloat16: 8e-3}


@dataclass
class Times:
    case: Case
    general: float
    exact: float
    agrees: bool
    cudnn: float | None = None


def compile_both(case: Case) -> None:
    tensors = case.random_tensors("cuda")
    for shapes in ("exact", "any"):
        case.ours(tensors, shapes=shapes)


def operand_sets(case: Case) -> list[Tensors]:
    first = case.random_tensors("cuda")
    others = min(int(_SETS_BYTES // sum(it.nbytes for it in first.values())), _MOST_SETS - 1)
    return [first, *(case.random_tensors("cuda") for _ in range(others))]


def measure(case: Case) -> Times:
    sets = operand_sets(case)
    general = functools.partial(case.ours, shapes="any")
    result = case.ours(sets[0])
    expected = result.to(torch.float32, copy=True)
    result.fill_(torch.nan)
    error = (general(sets[0]) - expected).norm() / expected.norm()
    agrees = bool(error <= _AGREEMENT[result.dtype])
    times = Times(case, graph_time_us(general, sets), graph_time_us(case.ours, sets), agrees)
    print(
        f"{case} {times.general:8.1f} us, exact {times.exact:8.1f} us,",
        f"{times.general / times.exact:5.2f}x",
        case.record["config"],
        "" if agrees else "WRONG RESULT",
        flush=True,
    )
    return times


def add_cudnn(times: Times) -> None:
    times.cudnn = graph_time_us(times.case.theirs, operand_sets(times.case))
    print(f"{times.case} {times.general:8.1f} us, cuDNN {times.cudnn:8.1f} us", flush=True)


def summarize(name: str, results: list[Times]) -> str:
    ratios = [it.general / it.exact for it in results]
    rival = [it.cudnn / it.general for it in results if it.cudnn]
    cells = [
        name,
        f"{sum(it.agrees for it in results)} of {len(results)}",
        f"{geometric_mean(ratios):.2f}",
        f"{max(ratios):.2f}",
        f"{geometric_mean(rival):.2f}" if rival else "",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help="groups of the suite; all by default")
    parser.add_argument("--problems", type=Path, default=SUITE, help="another suite")
    parser.add_argument("--alone", action="store_true", help="leave cuDNN out")
    arguments = parser.parse_args()
    groups = start(parser, arguments, tf32=False)
    names = arguments.groups or list(groups)
    with ThreadPoolExecutor() as pool:
        explained = pool.map(lambda name: cases_of(name, groups[name], "--shapes", "any"), names)
        cases = [case for some in explained for case in some]
        list(pool.map(compile_both, cases))
    torch.cuda.synchronize()

    # A graph cannot be captured on the default stream.
    new_stream: Any = torch.cuda.Stream
    with torch.cuda.stream(new_stream()):
        results = [measure(case) for case in cases]
        for times in [] if arguments.alone else results:
            add_cudnn(times)

    print("\n| Group | Agree | General time / exact | Slowest case | cuDNN time / general |")
    print("|---" * 5 + "|")
    for name in names:
        print(summarize(name, [it for it in results if it.case.group == name]))
    print(summarize("**all**", results))
    return 0 if all(it.agrees for it in results) else 1


if __name__ == "__main__":
    sys.exit(main())
