"""What helps to find a fault: the logs, the numerics check and the tensor files."""

import json

import numpy as np
import pytest

from tools import assert_all_verify, drive, run

TINY = "conv -n 1 -c 1 -k 1 -_ 1 -W 4 -x 3 -q 1 -F 1 --target cpu"


def test_the_log_reproduces_each_call():
    line = "convfp16 -n 2 -c 4 -H 5 -W 6 -k 6 -g 2 -m trans -u 2 -Y 1 -I NHWC --target cpu --json"
    done = run("conv-driver", *line.split(), wrapper=["env", "MIOPEN_ENABLE_LOGGING_CMD=1"])
    first = [json.loads(record) for record in done.stdout.splitlines()]
    again = drive(done.stderr.splitlines(), "--target", "cpu")
    assert_all_verify(again)
    assert len(first) == 3
    for key in ("direction", "convolution"):
        assert [record[key] for record in again] == [record[key] for record in first]


def test_tensors_come_from_files_and_go_to_files(tmp_path):
    np.float32([1, 2, 3, 4]).tofile(tmp_path / "x")
    np.float32([1, 10, 100]).tofile(tmp_path / "w")
    inside = ["env", "-C", tmp_path]
    done = run("conv-driver", *f"{TINY} -d x -e w -o 1 -w 1 -P 0".split(), wrapper=inside)
    assert done.stdout.startswith("  fwd on cpu")
    assert "on the host's clock" in done.stdout
    assert list(np.fromfile(tmp_path / "dump_fwd_out_gpu.bin", np.float32)) == [210, 321, 432, 43]
    assert "cannot use w: " in run("conv-driver", *TINY.split(), "-d", "w", wrapper=inside).stderr


@pytest.mark.parametrize(
    ("mask", "status", "reports"), [(0, 0, 0), (2, 0, 2), (4, 1, 1), (1, 0, 3)]
)
def test_the_numerics_check(tmp_path, mask, status, reports):
    np.float32([1, 2, 3, np.nan]).tofile(tmp_path / "x")
    arguments = (*TINY.split(), "-V", "0", "-d", tmp_path / "x")
    done = run("conv-driver", *arguments, wrapper=["env", f"MIOPEN_CHECK_NUMERICS={mask}"])
    assert (done.returncode, done.stderr.count(" NaN and ")) == (status, reports)


@pytest.mark.parametrize("direction", [1, 2, 4])
def test_later_calls_allocate_nothing(direction):
    done = run("conv-latency", f"conv -n 2 -c 32 -H 14 -W 14 -k 32 -F {direction}")
    assert json.loads(done.stdout)["allocations"] == 0
