"""Compares the cost model's choice with the best that an exhaustive Find measures."""

import argparse
import json
import statistics
import subprocess
import tempfile
from pathlib import Path

from cases import DRIVER, MASKS, SUITE, read_groups, records_of


def regret(line: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        options = ["--json", "--cache-dir", cache, "--configs", "100000", "-s", "1", "-V", "0"]
        record = json.loads(subprocess.check_output([DRIVER, *options, *line.split()]))
    timed = [
        config
        for solver in record["solvers"]
        for config in solver.get("configs", [])
        if config["measured_us"] is not None
    ]
    choice = min(timed, key=lambda config: config["estimate_us"])
    ratio = float(choice["measured_us"] / min(config["measured_us"] for config in timed))
    print(f"{ratio:.3f} among {len(timed):3} configs: {line}", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--problems", type=Path, default=SUITE, help="another suite")
    arguments = parser.parse_args()
    lines = [line for group in read_groups(arguments.problems).values() for line in group]
    ratios = [
        regret(f"{it['problem']} -F {MASKS[it['direction']]}")
        for it in records_of(lines)[:: arguments.every]
    ]
    print(f"{len(ratios)} cases: {statistics.geometric_mean(ratios):.3f}, geometric mean")


if __name__ == "__main__":
    main()
