"""bench/regret.py, on a problem small enough for any device."""

import os
import re
import subprocess
import sys

from tools import BIN, SUITE


def test_the_models_choice_is_compared_with_every_timed_config(tmp_path):
    problems = tmp_path / "layers.txt"
    problems.write_text("conv -n 2 -c 16 -H 8 -W 8 -k 16 -y 1 -x 1 -F 3\n")
    output = subprocess.check_output(
        [sys.executable, SUITE.with_name("regret.py"), "--problems", problems],
        env=os.environ | {"PYTHONPATH": str(BIN.parent / "python")},
        text=True,
    )
    cases = re.findall(r"^([\d.]+) among +(\d+) configs: .* -F (\d)$", output, re.MULTILINE)
    assert [mask for _, _, mask in cases] == ["1", "2"]
    assert all(float(ratio) >= 1 and int(count) > 1 for ratio, count, _ in cases)
    assert output.splitlines()[-1].startswith("2 cases: ")
