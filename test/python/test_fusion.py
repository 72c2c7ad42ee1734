"""Elementwise linalg ops give the same in an epilogue as they do after the convolution."""

import numpy as np
import pytest

from modules import Function, assert_matches_upstream, optimize, tensor

Y = tensor([2, 4, 6])
ALL = "n, c, w"
ZERO = "%zero = arith.constant 0.0 : f32\n"
RELU = ZERO + "%t = arith.cmpf ugt, %x, %zero : f32\n%r = arith.select %t, %x, %zero : f32"
LEAKY = """%slope64 = arith.constant 0.125 : f64
%slope = arith.truncf %slope64 : f64 to f32
%low = arith.mulf %x, %slope : f32
%r = arith.maximumf %x, %low : f32"""
CLAMP = (
    ZERO
    + """%six = arith.constant 6.0 : f32
%t = arith.maximumf %x, %zero : f32
%r = arith.minimumf %t, %six : f32"""
)
GELU = """%one = arith.constant 1.0 : f32
%e = math.erf %x : f32
%t = arith.addf %e, %one : f32
%r = arith.mulf %x, %t : f32"""
CUBIC = """%three = arith.constant 3 : i64
%t = math.fpowi %x, %three : f32, i64
%r = math.tanh %t : f32"""
SIGMOID = """%one = arith.constant 1.0 : f32
%m = arith.negf %x : f32
%e = math.exp %m : f32
%t = arith.addf %e, %one : f32
%r = arith.divf %one, %t : f32"""
NORM = """%c = arith.subf %x, %y : f32
%s = math.rsqrt %z : f32
%r = arith.mulf %c, %s : f32"""


def convolution(f, operands="f32", sums="f32", dynamic=()):
    x, w = f.argument([2, 3, 8], operands, dynamic), f.argument([4, 3, 3], operands)
    zero = f.constant("0" if sums == "i32" else "0.0", sums)
    return f.linalg("conv_1d_ncw_fcw", [x, w], f.linalg("fill", [zero], like(f, x, sums)))


def like(f, value, element="f32"):
    if "?" not in value[1]:
        return f.empty(tensor([2, 4, 6], element))
    batch = f.add(f"tensor.dim {value[0]}, {f.constant(0, 'index')[0]} : {value[1]}", "index")
    kind = tensor(["?", 4, 6], element)
    return f.add(f"tensor.empty({batch[0]}) : {kind}", kind)


def each(f, body, x, *others, maps=(), element="f32"):
    return f.generic("ncw", [ALL, *maps, ALL], [x, *others], like(f, x, element), body)


def assert_fused(module, convolutions=1):
    assert module.count("epilogue(") == convolutions
    assert "linalg." not in module


@pytest.mark.parametrize("body", [RELU, LEAKY, CLAMP, GELU, CUBIC, SIGMOID])
def test_an_activation(tmp_path, body):
    f = Function()
    assert_fused(assert_matches_upstream(tmp_path, f, each(f, body, convolution(f))))


@pytest.mark.parametrize("dynamic", [(), (0,)])
def test_batch_norm_and_silu(tmp_path, dynamic):
    f = Function()
    mean, variance = f.argument([4]), f.argument([4, 1], values=np.arange(1, 5)[:, None])
    y = each(f, NORM, convolution(f, dynamic=dynamic), mean, variance, maps=["c", "c, 0"])
    y = f.linalg("mul", [y, each(f, SIGMOID, y)], like(f, y))
    assert_fused(assert_matches_upstream(tmp_path, f, y))


def test_two_branches_and_a_transposed_result(tmp_path):
    f = Function()
    left, right = each(f, RELU, convolution(f)), each(f, CLAMP, convolution(f))
    add = "%r = arith.addf %x, %y : f32"
    y = f.generic("wnc", [ALL, ALL, "w, c, n"], [left, right], f.empty(tensor([6, 4, 2])), add)
    assert_fused(assert_matches_upstream(tmp_path, f, y), convolutions=2)


def test_the_initial_value_of_a_tail_is_an_operand(tmp_path):
    f = Function()
    body = "%r = arith.subf %out, %x : f32"
    y = f.generic("ncw", [ALL, ALL], [convolution(f)], f.argument([2, 4, 6]), body)
    assert_fused(assert_matches_upstream(tmp_path, f, y))


def test_a_value_with_another_user_ends_the_tail(tmp_path):
    f = Function()
    shared = each(f, LEAKY, convolution(f))
    module = assert_matches_upstream(tmp_path, f, each(f, CLAMP, shared), shared)
    assert (module.count("epilogue("), module.count("linalg.generic")) == (1, 1)


@pytest.mark.parametrize(
    ("body", "index"),
    [
        ("%r = math.sin %x : f32", ALL),
        ("%r = arith.addf %x, %y : f32", "n, c, 5 - w"),
        ("%r = arith.addf %x, %y : f32", "0, c, w"),
    ],
)
def test_what_is_no_epilogue_stays(tmp_path, body, index):
    f = Function()
    y = convolution(f)
    module = assert_matches_upstream(tmp_path, f, each(f, body, y, y, maps=[index]))
    assert "epilogue(" not in module


def test_sums_are_narrowed_to_the_type_of_the_operands(tmp_path):
    f = Function()
    y = each(f, "%r = arith.truncf %x : f32 to f16", convolution(f, "f16"), element="f16")
    y = each(f, RELU.replace("f32", "f16"), y, element="f16")
    assert_fused(assert_matches_upstream(tmp_path, f, y, tolerance=1e-3))


def test_integer_sums_are_scaled_after_a_bias(tmp_path):
    f = Function()
    body = """%b = arith.addi %x, %y : i32
    %t = arith.sitofp %b : i32 to f32
    %r = arith.mulf %t, %z : f32"""
    extras = f.argument([4], "i32"), f.argument([])
    y = each(f, body, convolution(f, "i8", "i32"), *extras, maps=["c", ""])
    assert_fused(assert_matches_upstream(tmp_path, f, y))


@pytest.mark.parametrize(("body", "applies"), [(RELU, True), (LEAKY, True), (CLAMP, False)])
def test_a_bias_and_a_leaky_relu_reach_the_fused_assembly_solver(body, applies):
    f = Function()
    kind, index = tensor([2, 32, 14, 14]), "n, c, h, w"
    bias = f.linalg("broadcast", [f.argument([32])], f.empty(kind), "dimensions = [0, 2, 3]")
    inputs = [f.argument([2, 32, 16, 16]), f.argument([32, 32, 3, 3])]
    y = f.linalg("conv_2d_nchw_fchw", inputs, bias)
    text = f.text(f.generic("nchw", [index, index], [y], f.empty(kind), body))
    passes = ["--convert-linalg-to-conv", "--conv-fuse-epilogue"]
    remarks = optimize(text, *passes, "--conv-select-algorithm=target=gfx803 explain").stderr
    assert ("ConvBinWinogradRxSFused: default, about" in remarks) == applies
