"""conv-run takes what conv-opt and hosts' compilers give."""

import numpy as np
import pytest

from modules import execute, optimize, start
from reference import correlate, random
from tools import run

LAYER = """
!x = tensor<1x2x5x5xf32>
!w = tensor<2x2x3x3xf32>
!y = tensor<1x2x3x3xf32>
func.func @f(%x: !x, %w: !w) -> !y {
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.conv_2d_nchw_fchw ins(%x, %w : !x, !w) outs(%zeros : !y) -> !y
  return %y : !y
}
"""
X, W = random(1, 2, 5, 5), random(2, 2, 3, 3)


def nested(*names):
    aliases, function = LAYER.split("func.func @f")
    modules = [f"module @of_{name} {{ func.func @{name}{function} }}" for name in names]
    return aliases + "module {\n" + "\n".join(modules) + "}"


@pytest.mark.parametrize(
    "passes",
    [
        "conv-pipeline",
        "convert-linalg-to-conv,conv-select-algorithm,convert-conv-to-kernel",
        "convert-linalg-to-conv,conv-outline",
        "convert-linalg-to-conv,convert-conv-to-runtime",
        "convert-linalg-to-conv,convert-conv-to-linalg",
    ],
)
def test_a_module_of_one_layer_runs_after_any_pass(tmp_path, passes):
    module = optimize(LAYER, f"--pass-pipeline=builtin.module({passes})").stdout
    (y,) = execute(tmp_path, module, [X, W], "--target=cpu")
    np.testing.assert_allclose(y, correlate(X, W), atol=1e-5)


@pytest.mark.parametrize(
    ("emit", "option", "message"),
    [
        ("asm", "--target=cpu", "has no machine code"),
        ("ir", "--target=cpu", "has no machine code"),
        ("binary", "--target=sm_80", "has been compiled for cpu"),
        ("binary", "--reference", "has been compiled for cpu"),
    ],
)
def test_kernels_run_only_as_they_were_compiled(tmp_path, emit, option, message):
    passes = "--convert-linalg-to-conv", "--conv-select-algorithm", "--convert-conv-to-kernel"
    module = optimize(LAYER, *passes, f"--convert-kernel-to-target=emit={emit}").stdout
    assert message in start(tmp_path, module, [X, W], option).stderr


@pytest.mark.parametrize("passes", [[], ["--conv-pipeline"]])
@pytest.mark.parametrize(("names", "entry"), [("f", []), ("fg", ["--entry=g"])])
def test_a_function_of_a_nested_module(tmp_path, names, entry, passes):
    module = optimize(nested(*names), *passes).stdout
    (y,) = execute(tmp_path, module, [X, W], "--target=cpu", *entry)
    np.testing.assert_allclose(y, correlate(X, W), atol=1e-5)


def test_functions_of_several_modules_need_an_entry(tmp_path):
    assert "name one of f, g" in start(tmp_path, nested("f", "g"), [X, W]).stderr


@pytest.mark.parametrize("shape", ["", "3x"])
@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("i1", np.array([True, False, True])),
        ("i16", np.array([-(2**15), 7, 2**15 - 1], np.int16)),
        ("i64", np.array([2**63 - 1, 2**53 + 1, -(2**63)])),
        ("index", np.array([2**40 + 1, 0, -1])),
        ("ui8", np.array([255, 0, 128], np.uint8)),
        ("f64", np.array([1 + 2**-52, 1e300, -0.1])),
    ],
)
def test_other_types_keep_every_bit(tmp_path, kind, values, shape):
    kind, values = (f"tensor<3x{kind}>", values) if shape else (kind, np.array(values[0]))
    text = f"func.func @f(%x: {kind}) -> {kind} {{ return %x : {kind} }}"
    (y,) = execute(tmp_path, text, [values], "--target=cpu")
    np.testing.assert_array_equal(y, values, strict=True)


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("tensor<i1>", 2, "it holds 2, which does not fit i1"),
        ("tensor<i64>", 2**63, "it holds 9223372036854775808, which does not fit i64"),
        ("tensor<i64>", 0.5, "it holds floats, but the argument is i64"),
        ("tensor<complex<f32>>", 0, "argument 0 is tensor<complex<f32>>, but"),
    ],
)
def test_what_does_not_fit_an_argument_is_refused(tmp_path, kind, value, message):
    text = f"func.func @f(%x: {kind}) -> {kind} {{ return %x : {kind} }}"
    assert message in start(tmp_path, text, [np.array(value)], "--target=cpu").stderr


def test_a_function_on_memrefs_gives_its_last(tmp_path):
    text = """func.func @f(%x: memref<1x2x5x5xf32>, %w: memref<2x2x3x3xf32>,
        %y: memref<1x2x3x3xf32>) {
      %own = memref.alloc() : memref<1x2x5x5xf32>
      memref.copy %x, %own : memref<1x2x5x5xf32> to memref<1x2x5x5xf32>
      linalg.conv_2d_nchw_fchw ins(%own, %w : memref<1x2x5x5xf32>, memref<2x2x3x3xf32>)
          outs(%y : memref<1x2x3x3xf32>)
      memref.dealloc %own : memref<1x2x5x5xf32>
      return
    }"""
    old = random(1, 2, 3, 3)
    (y,) = execute(tmp_path, text, [X, W, old], "--target=cpu")
    np.testing.assert_allclose(y, correlate(X, W) + old, atol=1e-5)


def test_a_convolution_that_runs_as_loops_gets_a_remark(tmp_path):
    done = start(tmp_path, LAYER.replace("f32", "f64"), [X, W], "--target=cpu")
    assert "conv-run: remark: " in done.stderr
    assert "f.mlir:7:8: 'linalg.conv_2d_nchw_fchw' is left as it is" in done.stderr
    np.testing.assert_allclose(np.load(tmp_path / "y0.npy"), correlate(X, W), atol=1e-5)


def test_each_convolution_of_a_module_is_logged(tmp_path, monkeypatch):
    monkeypatch.setenv("MIOPEN_ENABLE_LOGGING_CMD", "1")
    second = "%z = linalg.conv_2d_nchw_fchw ins(%y, %w : !y, !w) outs(%one : !z) -> !z\n"
    text = LAYER.replace("-> !y {", "-> !z {\n%one = arith.constant dense<0.0> : !z")
    text = "!z = tensor<1x2x1x1xf32>" + text.replace("return %y : !y", second + "return %z : !z")
    log = start(tmp_path, text, [X, W], "--target=cpu").stderr
    lines = [line for line in log.splitlines() if "MIOpenDriver conv " in line]
    assert [line.split(" -H ")[1][0] for line in lines] == ["5", "3"]


def test_modules_as_users_bring_them(tmp_path, shared):
    modules = sorted((shared / "problems" / "failing").glob("mlir-*.mlir"))
    assert modules
    for module in modules:
        raised = run("conv-opt", module, "--convert-tosa-to-conv", "--convert-linalg-to-conv")
        assert "conv.forward" in raised.stdout, raised.stderr
        inputs = [f"--input={it}" for it in sorted(module.parent.glob(f"{module.stem}.in*.npy"))]
        done = run("conv-run", module, "--target=cpu", *inputs, "--output", tmp_path / "y.npy")
        assert (done.returncode, done.stderr) == (0, "")
        expected = np.load(module.with_suffix(".out.npy"))
        np.testing.assert_allclose(np.load(tmp_path / "y.npy"), expected, atol=1e-5)
