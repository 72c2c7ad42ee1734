"""NVIDIA's assembler finds registers for every Hopper kernel that the cost model picks."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tools import PROCESSORS, assembly_of, suite_records


def test_sums_do_not_spill_however_the_driver_assembles_them():
    if not shutil.which("ptxas"):
        pytest.skip("needs ptxas")
    one_for_each_tile = {
        (it["config"].split("x")[0], it["config"].split("x")[1], "pair" in it["config"]): it
        for it in suite_records("sm_90a")
        if it["chosen"] == "ImplicitGemmWgmma"
    }

    def assemble(record):
        code = assembly_of(record)
        # The driver's linker compiles as -c does, and the runtime keeps `setmaxnreg` from it.
        mode = [] if "setmaxnreg" in code else ["-c"]
        command = ["ptxas", *mode, "-arch=sm_90a", "-warn-spills", "-o", "/dev/null", "-"]
        done = subprocess.run(command, input=code, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), record["config"]
        return bool(mode)

    with ThreadPoolExecutor(PROCESSORS) as pool:
        assert set(pool.map(assemble, one_for_each_tile.values())) == {False, True}
