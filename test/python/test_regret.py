"""bench/regret.py, on a problem small enough for any device."""

import json
import os
import re
import subprocess
import sys

from tools import BIN, SUITE


def test_the_models_choice_is_compared_with_every_timed_config(tmp_path):
    problems, log = tmp_path / "layers.txt", tmp_path / "timings.jsonl"
    problems.write_text("conv -n 2 -c 16 -H 8 -W 8 -k 16 -y 1 -x 1\n")
    options = ["--problems", problems, "--skip", "1", "--json", log]
    output = subprocess.check_output(
        [sys.executable, SUITE.with_name("regret.py"), *options],
        env=os.environ | {"PYTHONPATH": str(BIN.parent / "python")},
        text=True,
    )
    cases = re.findall(r"^([\d.]+) among +(\d+) configs: .* -F (\d)$", output, re.MULTILINE)
    assert [mask for _, _, mask in cases] == ["2", "4"]
    assert all(float(ratio) >= 1 and int(count) > 1 for ratio, count, _ in cases)
    assert output.splitlines()[-1].startswith("2 cases: ")
    logged = [json.loads(line) for line in log.read_text().splitlines()]
    assert [len(case["configs"]) for case in logged] == [int(count) for _, count, _ in cases]
