"""NVIDIA's assembler finds registers for every Hopper kernel that the cost model picks."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tools import PROCESSORS, drive, run

SUITE = Path(__file__).parents[2] / "bench" / "bench.txt"
MASKS = {"fwd": 1, "bwd_data": 2, "bwd_weights": 4}


def test_sums_do_not_spill_however_the_driver_assembles_them():
    if not shutil.which("ptxas"):
        pytest.skip("needs ptxas")
    lines = [line for line in SUITE.read_text().splitlines() if line.startswith("conv")]
    one_for_each_tile = {
        (it["config"].split("x")[0], it["config"].split("x")[1], "pair" in it["config"]): it
        for it in drive(lines, "--target", "sm_90a", "--explain")
        if it["chosen"] == "ImplicitGemmWgmma"
    }

    def assemble(record):
        flags = [*record["problem"].split(), "-F", MASKS[record["direction"]]]
        code = run("conv-driver", "--target", "sm_90a", "--emit", "asm", *flags).stdout
        # The driver's linker compiles as -c does, and the runtime keeps `setmaxnreg` from it.
        mode = [] if "setmaxnreg" in code else ["-c"]
        command = ["ptxas", *mode, "-arch=sm_90a", "-warn-spills", "-o", "/dev/null", "-"]
        done = subprocess.run(command, input=code, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), record["config"]
        return bool(mode)

    with ThreadPoolExecutor(PROCESSORS) as pool:
        assert set(pool.map(assemble, one_for_each_tile.values())) == {False, True}
