"""Compares the cost model's choice with the best that an exhaustive Find measures."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from cases import DRIVER, MASKS, SUITE, read_groups, records_of


def search(line: str) -> list[dict[str, Any]]:
    """The configs that an exhaustive Find times, starting from an empty find-db."""
    with tempfile.TemporaryDirectory() as cache:
        options = ["--json", "--cache-dir", cache, "--configs", "100000", "-s", "1", "-V", "0"]
        record = json.loads(subprocess.check_output([DRIVER, *options, *line.split()]))
    return [
        {"solver": solver["name"], **config}
        for solver in record["solvers"]
        for config in solver.get("configs", [])
        if config["measured_us"] is not None
    ]


def regret(timed: list[dict[str, Any]]) -> float:
    choice = min(timed, key=lambda config: config["estimate_us"])
    return float(choice["measured_us"] / min(config["measured_us"] for config in timed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--skip", type=int, default=0, metavar="N", help="skip the first N cases")
    parser.add_argument("--problems", type=Path, default=SUITE, help="another suite")
    parser.add_argument(
        "--json", type=Path, default=os.devnull, help="write every timing here, a case to a line"
    )
    arguments = parser.parse_args()
    lines = [line for group in read_groups(arguments.problems).values() for line in group]
    ratios = []
    with arguments.json.open("w") as log:
        for case in records_of(lines)[arguments.skip :: arguments.every]:
            line = f"{case['problem']} -F {MASKS[case['direction']]}"
            timed = search(line)
            ratios.append(regret(timed))
            print(json.dumps({"problem": line, "configs": timed}), file=log, flush=True)
            print(f"{ratios[-1]:.3f} among {len(timed):3} configs: {line}", flush=True)
    print(f"{len(ratios)} cases: {statistics.geometric_mean(ratios):.3f}, geometric mean")


if __name__ == "__main__":
    main()
