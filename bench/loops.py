"""Counts one turn of the matrix loop on AMD's chips, and checks the counts against their targets.

Instructions and registers are read from the assembly of the model's choice. The LDS and the cache
lines are counted by the simulator, which runs the same tile on a smaller batch.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cases import DRIVER, MASKS, records_of

_LAYER = "convfp16 -c 256 -H 14 -W 14 -k 256 -y 3 -x 3 -p 1 -q 1 -I NHWC -f NHWC -O NHWC"
_BATCH, _SIMULATED_BATCH = 128, 8
_MATRIX = ("v_mfma", "v_wmma")


@dataclass
class Unit:
    """The four SIMDs that a workgroup spreads over: a compute unit, or on RDNA a pair of them."""

    lanes: int
    registers_per_lane: int
    register_granule: int
    lds_kib: int
    simds_per_lds_port: int


_UNITS = {
    "gfx942": Unit(64, 512, 8, 64, 4),
    "gfx950": Unit(64, 512, 8, 160, 4),
    "gfx1100": Unit(32, 1536, 24, 128, 2),
    "gfx1201": Unit(32, 1536, 24, 128, 2),
}


def output_of(*command: object, stdin: str | None = None, **environment: str) -> str:
    return subprocess.check_output(
        list(map(str, command)), input=stdin, text=True, env=os.environ | environment
    )


def number_after(label: str, text: str) -> int:
    return int(re.findall(rf"{re.escape(label)}\s+(\d+)", text)[0])


def matrix_loop(assembly: str) -> list[str]:
    """The instructions from a label to the branch back to it, with the most matrix work."""
    loops = [
        re.findall(r"^\t(\w.*)", found[2], re.MULTILINE)
        for found in re.finditer(r"^(\.LBB\w+):(?=(.*?s_cbranch\w+ \1\n))", assembly, re.M | re.S)
    ]
    return max(loops, key=lambda loop: sum(it.startswith(_MATRIX) for it in loop))


def registers_in(text: str) -> set[tuple[str, int]]:
    return {
        (kind, number)
        for kind, first, last in re.findall(r"\b([va])\[?(\d+)(?::(\d+))?", text)
        for number in range(int(first), int(last or first) + 1)
    }


def moves_of_sums(loop: list[str]) -> int:
    results = (it.partition(",")[0] for it in loop if it.startswith(_MATRIX))
    sums = registers_in(" ".join(results))
    return sum(bool(re.match(r"v_\w*(mov|accvgpr)", it) and registers_in(it) & sums) for it in loop)


def cover(loop: list[str]) -> int:
    """The matrix instructions between the last global load and the next wait for loads."""
    last = max(i for i, it in enumerate(loop) if it.startswith(("buffer_load", "global_load")))
    later = loop[last:] + loop[:last]
    wait = next(i for i, it in enumerate(later) if re.match(r"s_wait.*(vmcnt|loadcnt)", it))
    return sum(it.startswith(_MATRIX) for it in later[:wait])


def waves_per_simd(unit: Unit, registers: int, threads: int, lds_bytes: int) -> int:
    allotted = math.ceil(registers / unit.register_granule) * unit.register_granule
    waves = threads // unit.lanes
    groups = min(
        4 * (unit.registers_per_lane // allotted) // waves, unit.lds_kib * 1024 // lds_bytes
    )
    return groups * waves // 4


def simulated_loop(chip: str, direction: str, config: str) -> dict[str, int]:
    """The simulator's counts, summed over the instructions that run as often as the matrix's."""
    flags = f"{_LAYER} -n {_SIMULATED_BATCH} -F {MASKS[direction]} -V 0".split()
    choice = ["--solver", "ImplicitGemm", "--config", re.sub(r"-split\d+", "", config)]
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile.jsonl")
        options = ["--target", chip, "--simulate", *choice]
        output_of(DRIVER, *options, *flags, HIP_SIM_PROFILE=str(profile))
        sites = [json.loads(line) for line in profile.read_text().splitlines()]
    turns = max(site["runs"] for site in sites if site["matrix_clocks"])
    names = ("matrix_clocks", "lds_clocks", "lds_conflict_clocks", "global_bytes", "line_bytes")
    return {name: sum(site[name] for site in sites if site["runs"] == turns) for name in names}


def counts_of(chip: str, direction: str) -> tuple[str, dict[str, float]]:
    line = f"{_LAYER} -n {_BATCH} -F {MASKS[direction]}"
    config = records_of([line], "--target", chip)[0]["config"]
    emit = [DRIVER, "--target", chip, *line.split(), "--emit"]
    assembly = output_of(*emit, "asm")
    pipeline = [DRIVER.with_name("conv-opt"), f"--conv-pipeline=target={chip}"]
    launches = output_of(*pipeline, stdin=output_of(*emit, "mlir"))
    threads, lds_bytes = number_after("threads", launches), number_after("local_bytes", launches)
    registers = number_after(".vgpr_count:", assembly)

    loop = matrix_loop(assembly)
    matrix = sum(it.startswith(_MATRIX) for it in loop)
    unit, run = _UNITS[chip], simulated_loop(chip, direction, config)
    return config, {
        "Matrix": matrix,
        "All, for 32": 32 * len(loop) / matrix,
        "Other VALU, for 32": 32 * (sum(it.startswith("v_") for it in loop) - matrix) / matrix,
        "Moves of sums": moves_of_sums(loop),
        "Cover": cover(loop),
        "Registers": registers,
        "Spilled": number_after(".vgpr_spill_count:", assembly),
        "Waves per SIMD": waves_per_simd(unit, registers, threads, lds_bytes),
        "LDS over matrix clocks": run["lds_clocks"]
        * unit.simds_per_lds_port
        / run["matrix_clocks"],
        "Conflicts' share": run["lds_conflict_clocks"] / run["lds_clocks"],
        "Used share of a line": run["global_bytes"] / run["line_bytes"],
    }


def misses_of(chip: str, direction: str, counts: dict[str, float]) -> list[str]:
    most: dict[str, float] = {"Other VALU, for 32": 32, "Moves of sums": 0, "Spilled": 0}
    least: dict[str, float] = {"Cover": counts["Matrix"], "Waves per SIMD": 2}
    if chip == "gfx942":
        most["LDS over matrix clocks"] = 0.75 if direction == "fwd" else 1
        most |= {"All, for 32": 100, "Other VALU, for 32": 16}
        least |= {"Cover": 32, "Used share of a line": 1}
    return [
        *(f"{name} is over {bound}" for name, bound in most.items() if counts[name] > bound),
        *(f"{name} is under {bound}" for name, bound in least.items() if counts[name] < bound),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chips", nargs="+", choices=_UNITS, default=list(_UNITS))
    parser.add_argument("--directions", nargs="+", choices=MASKS, default=list(MASKS))
    arguments = parser.parse_args()
    misses = []
    cases = [(chip, direction) for chip in arguments.chips for direction in arguments.directions]
    for chip, direction in cases:
        config, counts = counts_of(chip, direction)
        if (chip, direction) == cases[0]:
            print(f"| Chip | Direction | Config | {' | '.join(counts)} |")
            print("|---" * (len(counts) + 3) + "|")
        cells = " | ".join(f"{round(count, 2):g}" for count in counts.values())
        print(f"| {chip} | {direction} | {config} | {cells} |", flush=True)
        misses += [f"{chip} {direction}: {miss}" for miss in misses_of(chip, direction, counts)]
    print("", *misses or ["Every target holds."], sep="\n")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
