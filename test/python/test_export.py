"""Kernels that are compiled with no device, and launched by programs that use nothing of ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import convopt
from modules import execute
from tools import BIN, require, run

EXAMPLES = Path(__file__).parents[2] / "examples" / "export"
LAYER = (EXAMPLES / "layer.mlir").read_text()


def forward(x, w, y, clauses, element="f32"):
    x, w, y = (f"tensor<{it}x{element}>" for it in (x, w, y))
    return f"""func.func @f(%x: {x}, %w: {w}) -> {y} {{
      %y = conv.forward %x, %w layouts [nchw, kchw, nchw] {clauses} : ({x}, {w}) -> {y}
      return %y : {y}
    }}"""


SMALL_LAYER = LAYER.replace("4x28x28", "1x4x4").replace("4x30x30", "1x6x6")


def emit(folder, text, *options):
    (folder / "f.mlir").write_text(text)
    return run("conv-run", folder / "f.mlir", "--output", folder / "out", *options)


def assert_launches_alone(folder, text, target, *options):
    done = emit(folder, text, "--emit=kernels", "--target", target, *options)
    assert done.returncode == 0, done.stderr
    return assert_computes(folder, text, target)


def assert_computes(folder, text, target):
    """Launches what is in `folder`/out, and returns its manifest."""
    manifest = json.loads((folder / "out" / "manifest.json").read_text())
    rng, arrays, files = np.random.default_rng(0), [], []
    for number, it in enumerate(it for it in manifest["buffers"] if it["is_argument"]):
        arrays.append(rng.normal(size=it["extents"]).astype(it["type"].replace("f", "float")))
        np.save(folder / f"in{number}.npy", arrays[-1])
        files += ["--input", folder / f"in{number}.npy"]
    simulator = {"LD_LIBRARY_PATH": str(BIN.parent / "lib/hip-sim"), "HIP_SIM_TARGET": target}
    # Isolated, so that it could not import us.
    command = [sys.executable, "-I", EXAMPLES / "launch.py", folder / "out", *files]
    subprocess.run(
        [*command, "--output", folder / "ours.npy"],
        env=os.environ | (simulator if target.startswith("gfx") else {}),
        check=True,
    )
    (expected,) = execute(folder, text, arrays, "--reference")
    bound = abs(expected).max() * (2e-3 if expected.dtype == np.float16 else 1e-4)
    np.testing.assert_allclose(np.load(folder / "ours.npy"), expected, rtol=0, atol=bound)
    return manifest


def kinds_of(manifest):
    return {it["kind"] for launch in manifest["launches"] for it in launch["arguments"]}


@pytest.mark.parametrize("text", [LAYER, SMALL_LAYER], ids=["large", "under 128 KiB"])
def test_a_fused_wgmma_layer_runs_on_the_driver_alone(tmp_path, text):
    require("sm_90a")
    manifest = assert_launches_alone(tmp_path, text, "sm_90a", "--solver=ImplicitGemmWgmma")
    assert "tensor_map" in kinds_of(manifest)
    assert "wgmma.mma_async" in (tmp_path / "out" / "kernels.ptx").read_text()


def test_a_fused_layer_runs_on_hip_alone(tmp_path):
    assert kinds_of(assert_launches_alone(tmp_path, SMALL_LAYER, "gfx942")) == {"address", "i64"}


def test_a_loop_is_written_out_with_its_turns(tmp_path):
    text = forward("3x4x6x6", "4x4x3x3", "3x4x4x4", "")
    manifest = assert_launches_alone(tmp_path, text, "gfx906", "--solver=GemmFwdRest")
    assert {it["arguments"][-1]["value"] for it in manifest["launches"]} == {0, 1, 2}
    assert manifest["buffers"][-1]["bytes"] > 0


def test_an_assembly_kernel_takes_its_own_block(tmp_path):
    text = forward("1x18x8x8", "16x18x3x3", "1x16x8x8", "padding [1, 1]")
    options = "--solver=ConvBinWinograd3x3U", "--compute-units=2"
    assert "i32" in kinds_of(assert_launches_alone(tmp_path, text, "gfx906", *options))


def test_python_and_the_tool_give_the_same_with_no_gpu(tmp_path):
    exported = convopt.export(LAYER, "sm_90a", solver="ImplicitGemmWgmma")
    options = "--target=sm_90a", "--solver=ImplicitGemmWgmma"
    assert emit(tmp_path, LAYER, "--emit=executable", *options).returncode == 0
    assert (tmp_path / "out").read_bytes() == exported.executable
    (launch,) = exported.manifest["launches"]
    assert f".entry {launch['kernel']}(" in exported.binaries[launch["binary"]].decode()
    images = launch["arguments"][0]
    assert (images["buffer"], images["map"]["extents"]) == (0, [64, 28, 28, 4])


def test_general_kernels_are_described_at_one_size(tmp_path):
    text = forward("?x4x?x?", "4x4x3x3", "?x4x?x?", "padding [1, 1]")
    exported = convopt.export(text, "gfx906", sizes=(3, 5, 7), solver="ImplicitGemm")
    assert exported.manifest["buffers"][2]["extents"] == [3, 4, 5, 7]
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "manifest.json").write_text(json.dumps(exported.manifest))
    for it, code in zip(exported.manifest["binaries"], exported.binaries, strict=True):
        (tmp_path / "out" / it["file"]).write_bytes(code)
    assert_computes(tmp_path, text, "gfx906")
    assert (
        "a manifest is for one size"
        in emit(tmp_path, text, "--emit=kernels", "--target=cpu").stderr
    )


def test_an_op_that_is_left_is_refused():
    text = (EXAMPLES.parent / "embed" / "layer.mlir").read_text()
    with pytest.raises(ValueError, match="cannot be lowered"):
        convopt.export(text.replace("arith.addf", "arith.mulf"), "sm_80")


@pytest.mark.parametrize("options", [["--output=more"], ["--input=x.npy"], ["--reference"]])
def test_emitting_runs_nothing(tmp_path, options):
    assert "--emit takes one --output" in emit(tmp_path, LAYER, "--emit=kernels", *options).stderr


def test_iree_dispatches_a_kernel():
    pytest.importorskip("iree.compiler")
    subprocess.run([sys.executable, EXAMPLES / "to_iree.py", "--tools", BIN], check=True)
