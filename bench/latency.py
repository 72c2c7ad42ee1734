"""Times the first and the later calls on the suite's cases, each in a process of its own."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from cases import DRIVER, MASKS, SUITE, read_groups, records_of


def measure(line: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        # The GPU driver's own cache would hide its compiler's time.
        environment = os.environ | {"CONV_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
        command = [str(DRIVER.with_name("conv-latency")), line]
        cold, warm = (
            json.loads(subprocess.check_output(command, env=environment)) for _ in range(2)
        )
    return {
        "First call, empty cache (ms)": cold["first_ms"],
        "First call, warm cache (ms)": warm["first_ms"],
        "Later call (us)": warm["later_us"],
        "Later call, beyond its bare launches (us)": warm["later_us"] - warm["bare_us"],
        "Allocations in all later calls": warm["allocations"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    parser.add_argument("--jobs", type=int, default=1, help="cases at once")
    arguments = parser.parse_args()
    lines = [line for group in read_groups(SUITE).values() for line in group]
    records = records_of(lines, "--target", "gfx906", "--policy", "miopen")[:: arguments.every]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        rows = list(
            pool.map(measure, (f"{it['problem']} -F {MASKS[it['direction']]}" for it in records))
        )
    print(f"| {len(rows)} cases | Median | Largest |\n|---|---|---|")
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"| {name} | {statistics.median(values):.1f} | {max(values):.1f} |")


if __name__ == "__main__":
    main()
