"""Draws layers from files of driver lines, as a suite in f16 and both layouts for cudnn.py."""

import argparse
import math
import random
from pathlib import Path

from cases import MASKS, SUITE, read_groups
from suite import Case, cases_of

_LAYOUTS = {4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}
_TUNED_ON = [SUITE, SUITE.with_name("tuning.txt")]
# The float64 reference must fit in memory.
_MOST_ELEMENTS = 1 << 28


def cases_in(path: Path) -> list[Case]:
    lines = [line for group in read_groups(path).values() for line in group]
    # On an AMD target under this policy no schedule is searched, so reading is quick.
    return cases_of(path.stem, lines, "--target", "gfx906", "--policy", "miopen", "convfp16")


def layer_of(case: Case) -> str:
    conv = case.record["convolution"]
    return str([conv["x"]["shape"], conv["w"]["shape"], conv["stride"]])


def pytorch_runs(case: Case) -> bool:
    conv = case.record["convolution"]
    shapes = [conv[name]["shape"] for name in "xwy"]
    return (
        case.direction in MASKS
        and len(shapes[0]) in _LAYOUTS
        and all(low == high for low, high in conv["padding"])
        and all(0 < math.prod(shape) <= _MOST_ELEMENTS for shape in shapes)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=10, help="layers from each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--avoid", type=Path, nargs="*", default=_TUNED_ON, help="suites whose layers are not drawn"
    )
    arguments = parser.parse_args()
    taken = {layer_of(case) for path in arguments.avoid for case in cases_in(path)}
    rng = random.Random(arguments.seed)
    for path in arguments.files:
        cases = [case for case in cases_in(path) if pytorch_runs(case)]
        rng.shuffle(cases)
        fresh = {layer_of(case): case for case in cases if layer_of(case) not in taken}
        print(f"# group: {path.stem}")
        for layer, case in rng.sample(list(fresh.items()), min(arguments.count, len(fresh))):
            taken.add(layer)
            words = case.record["problem"].split()
            flags = words[next(i for i, word in enumerate(words) if word.startswith("-")) :]
            for layout in _LAYOUTS[len(case.record["output_shape"])]:
                choices = f"-I {layout} -f {layout} -O {layout} -F {MASKS[case.direction]} -b 0"
                print("convfp16", *flags, choices)


if __name__ == "__main__":
    main()
