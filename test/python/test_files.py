"""Where the tools write, and the arrays that they read."""

import os
import resource
import subprocess

import numpy as np
import pytest

from modules import execute, start
from tools import BIN, run

EMIT = ["conv", "-F", "1", "--target", "cpu", "--emit", "mlir", "--output"]


@pytest.fixture(scope="module")
def emitted():
    return run("conv-driver", *EMIT, "-").stdout


def test_output_goes_through_links_and_keeps_permissions(tmp_path, emitted):
    real, absent = tmp_path / "real", tmp_path / "absent"
    real.touch(0o600)
    (tmp_path / "sub").mkdir()
    for name, target in [("sub/near", "../real"), ("far", "sub/near"), ("dangling", "absent")]:
        (tmp_path / name).symlink_to(target)
    for link, target in [("far", real), ("dangling", absent)]:
        assert run("conv-driver", *EMIT, tmp_path / link).returncode == 0
        assert (tmp_path / link).is_symlink()
        assert target.read_text() == emitted
    assert real.stat().st_mode & 0o777 == 0o600

    real.write_text("old")
    (tmp_path / "twin").hardlink_to(real)
    run("conv-driver", *EMIT, tmp_path / "twin")
    assert real.read_text() == emitted


def test_a_loop_of_links_is_an_error(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "Too many levels" in run("conv-driver", *EMIT, tmp_path / "loop").stderr


def test_output_to_an_open_file_adds_to_it(tmp_path, emitted):
    # A link of our own, as /dev/stdout is one.
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    (tmp_path / "log").write_text("before\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([BIN / "conv-driver", *EMIT, tmp_path / "stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "before\n" + emitted
    assert run("conv-driver", *EMIT, tmp_path / "stdout").stdout == emitted


def test_output_to_a_named_pipe(tmp_path, emitted):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([BIN / "conv-driver", *EMIT, tmp_path / "pipe"]):
        assert (tmp_path / "pipe").read_text() == emitted


def test_output_past_the_limit_on_file_sizes_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_text("old")
    done = subprocess.run(
        [BIN / "conv-driver", *EMIT, tmp_path / "f"],
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)),
    )
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


SCALE = """
func.func @f(%x: tensor<1x1x3xbf16>, %w: tensor<1x1x1xbf16>) -> tensor<1x1x3xf32> {
  %y = conv.forward %x, %w layouts [ncw, kcw, ncw]
      : (tensor<1x1x3xbf16>, tensor<1x1x1xbf16>) -> tensor<1x1x3xf32>
  return %y : tensor<1x1x3xf32>
}"""
VALUES = np.float32([[[1, -2.5, 0.375]]])
BITS = (VALUES.view("u4") >> 16).astype("u2")


def test_bf16_arrays_as_numpy_saves_them(tmp_path):
    (y,) = execute(tmp_path, SCALE, [BITS.view("V2"), np.int16([[[2]]])], "--target", "cpu")
    np.testing.assert_array_equal(y, 2 * VALUES)


@pytest.mark.parametrize("kind", ["u2", "i2"])
def test_the_bits_of_bf16_are_not_taken_for_numbers(tmp_path, kind):
    done = start(tmp_path, SCALE, [BITS.view(kind)], "--target", "cpu")
    assert (done.returncode, "the bits of a bf16" in done.stderr) == (1, True)
