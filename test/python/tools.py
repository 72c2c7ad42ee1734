"""Running the command-line tools from tests."""

import functools
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

BIN = Path(os.environ["CONV_BUILD"]) / "bin"
SUITE = Path(__file__).parents[2] / "bench" / "bench.txt"
MASKS = {"fwd": 1, "bwd_data": 2, "bwd_weights": 4}
PROCESSORS = len(os.sched_getaffinity(0))


def run(tool, *arguments, stdin=None, wrapper=(), timeout=300):
    command = [*wrapper, BIN / tool, *map(str, arguments)]
    return subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=timeout, check=False
    )


def drive(lines, *options, silent=False, **how):
    """The JSON records of conv-driver for these problems. If `silent`, some may have none."""
    done = run("conv-driver", "--json", "--problems", "-", *options, stdin="\n".join(lines), **how)
    assert done.returncode in (0, 1), (
        f"status {done.returncode} on {lines}\n{done.stdout[-3000:]}{done.stderr}"
    )
    records = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    assert silent or {record["problem"] for record in records} == set(lines), done.stderr
    return records


def drive_in_parallel(lines, *options, workers=PROCESSORS, **how):
    batches = [lines[first::workers] for first in range(min(workers, len(lines)))]
    with ThreadPoolExecutor(workers) as pool:
        return [
            record
            for batch in pool.map(lambda batch: drive(batch, *options, **how), batches)
            for record in batch
        ]


def suite_records(target):
    lines = [line for line in SUITE.read_text().splitlines() if line.startswith("conv")]
    return drive(lines, "--target", target, "--explain")


def assembly_of(record):
    flags = [*record["problem"].split(), "-F", MASKS[record["direction"]]]
    done = run("conv-driver", "--target", record["target"], "--emit", "asm", *flags)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_all_verify(records):
    keys = ("error", "fault", "chosen", "config", "direction", "problem")
    failures = [
        " | ".join(r[key] for key in keys if key in r) for r in records if not r.get("verified")
    ]
    assert not failures, f"{len(failures)} of {len(records)} failed:\n" + "\n".join(failures[:5])


@functools.cache
def _runs(target):
    return run("conv-driver", "--target", target, "conv", "-n", "1", "-V", "0", "-F", "1").stderr


def require(target):
    """Skips unless this machine has a device for `target`."""
    message = _runs(target)
    if any(
        cause in message for cause in ("no NVIDIA driver", "cuInit failed", "cannot run on this")
    ):
        pytest.skip(f"no device runs {target}")
    assert not message
