"""conv-driver --report."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tools import run

LAYER = "convfp16 -n 1 -c 4 -H 1 -W 6 -y 1 -k 4 -F 3"
SIMULATED = ["--simulate", "--target", "gfx1151"]
MIOPEN_DRIVER = f"""#!{sys.executable}
import sys
flags = dict(zip(sys.argv[2::2], sys.argv[3::2]))
if (sys.argv[1], flags["-F"], flags["-t"], flags["-V"]) != ("convfp16", "1", "1", "0"):
    sys.exit("no solver")
print("MIOpen Forward Conv. Algorithm: 5, Solution: 107/Some")
print("GPU Kernel Time Forward Conv. Elapsed: 0.012500 ms (average)")
"""


def report(path, layer, *options):
    done = run("conv-driver", "--report", path, "--problems", "-", *options, stdin=layer)
    return done, [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize(("options", "family"), [(["--target", "cpu"], "cpu"), (SIMULATED, "amd")])
def test_every_solver_is_checked_and_the_fit_takes_the_file(tmp_path, options, family):
    done, (header, *cases) = report(tmp_path / "card.jsonl", LAYER, *options)
    assert done.returncode == 0, done.stderr
    assert (
        ("simulated" in header["features"]) == ("simulated at" in done.stdout) == (family == "amd")
    )
    assert len(cases) == 2
    for case in cases:
        assert case["us"].keys() >= {"ImplicitGemm", "DirectStencil", "Winograd", "TiledFft"}
    timed = sum(len(configs) for case in cases for configs in case["us"].values())
    assert f"{timed} configs verified, and 0 failed" in done.stdout
    fitted = run("conv-fit", "rates", "--output", tmp_path, tmp_path / "card.jsonl")
    assert f"2 cases, {timed} timings, 0 of configs that are gone" in fitted.stdout, fitted.stderr
    assert (tmp_path / f"{family}.inc").exists()


def test_miopens_driver_is_timed_where_it_takes_the_layer(tmp_path, monkeypatch):
    (tmp_path / "MIOpenDriver").write_text(MIOPEN_DRIVER)
    (tmp_path / "MIOpenDriver").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    layer = "convfp16 -n 1 -c 4 -H 1 -W 1 -k 4 -y 1 -x 1 -F 3"
    done, (_, *cases) = report(tmp_path / "card.jsonl", layer, *SIMULATED)
    assert {"-F 1" in it["layer"]: it.get("miopen_us") for it in cases} == {True: 12.5, False: None}
    assert "MIOpenDriver takes 12.5 us" in done.stdout
    assert "MIOpenDriver gave no time" in done.stdout


def test_a_wrong_kernel_is_named_and_not_timed(tmp_path):
    kernels = Path(__file__).parents[2] / "kernels"
    shutil.copytree(kernels, tmp_path, dirs_exist_ok=True)
    wrong = (kernels / "winograd.s").read_text().replace("v_mac_f32", "v_mul_f32")
    variant = "ARGUMENT_BYTES = 88\nELEMENT_BYTES = 4\nFORM = 0\n"
    (tmp_path / "conv_3x3_wheel_alpha_v9_0_15.s").write_text(variant + wrong)
    options = ["--simulate", "--target", "gfx906", "--kernel-path", tmp_path]
    done, (_, case) = report(
        tmp_path / "card.jsonl", "conv -n 1 -c 18 -H 4 -W 4 -k 4 -F 1", *options
    )
    assert done.returncode == 1
    assert [it["solver"] for it in case["failures"]] == ["ConvBinWinogradRxS"]
    assert "ConvBinWinogradRxS" not in case["us"]
    assert "FAILED: ConvBinWinogradRxS default: the error is" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--explain"], "--report takes only"), (["--seconds", "0"], "must be positive")],
)
def test_options_that_make_no_sense_are_refused(tmp_path, options, message):
    done = run("conv-driver", "--target", "cpu", "--report", tmp_path / "card.jsonl", *options)
    assert message in done.stderr
    assert not (tmp_path / "card.jsonl").exists()
