"""Files of driver lines, and what conv-driver makes of them."""

import json
import subprocess
from pathlib import Path
from typing import Any

import convopt

SUITE = Path(__file__).with_name("bench.txt")
DRIVER = Path(convopt.__file__).parents[2] / "bin" / "conv-driver"
MASKS = {"fwd": 1, "bwd_data": 2, "bwd_weights": 4}


def read_groups(path: Path) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    name = path.stem
    for line in path.read_text(encoding="utf-8-sig").splitlines():
        if line.startswith("# group:"):
            name = line.partition(":")[2].strip()
        elif line.strip() and not line.startswith("#"):
            groups.setdefault(name, []).append(line)
    return groups


def records_of(lines: list[str], *options: str) -> list[dict[str, Any]]:
    command = [str(DRIVER), "--explain", "--json", "--problems", "-", *options]
    output = subprocess.check_output(command, input="\n".join(lines), text=True)
    return [json.loads(line) for line in output.splitlines()]
