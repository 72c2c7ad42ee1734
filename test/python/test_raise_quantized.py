"""linalg's quantized convolutions give exactly what upstream's lowering gives."""

import pytest

from modules import Function, assert_matches_upstream

SHAPES = {
    "conv_2d_nhwc_hwcf_q": ([2, 6, 7, 3], [3, 2, 3, 4], [2, 4, 6, 4]),
    "conv_2d_nchw_fchw_q": ([2, 3, 6, 7], [4, 3, 3, 2], [2, 4, 4, 6]),
    "conv_2d_ngchw_gfchw_q": ([2, 2, 3, 6, 7], [2, 4, 3, 3, 2], [2, 2, 4, 4, 6]),
    "depthwise_conv_2d_nhwc_hwc_q": ([2, 6, 7, 3], [3, 2, 3], [2, 4, 6, 3]),
    "conv_3d_ndhwc_dhwcf_q": ([1, 3, 6, 7, 3], [2, 3, 2, 3, 4], [1, 2, 4, 6, 4]),
}


def assert_exact(tmp_path, f, y):
    module = assert_matches_upstream(tmp_path, f, y, tolerance=0)
    assert "conv.forward" in module
    assert "_q " not in module
    assert '"reduction"' not in module


@pytest.mark.parametrize("name", SHAPES)
def test_constant_zero_points(tmp_path, name):
    f = Function()
    x, w, y = SHAPES[name]
    inputs = [
        f.argument(x, "i8"),
        f.argument(w, "i8"),
        f.constant(-300, "i32"),
        f.constant(9, "i32"),
    ]
    assert_exact(tmp_path, f, f.linalg(name, inputs, f.argument(y, "i32")))


def test_zero_points_and_a_batch_that_are_known_at_run_time(tmp_path):
    f = Function()
    x, w, y = SHAPES["conv_2d_nchw_fchw_q"]
    inputs = [f.argument(x, "i8", dynamic=[0]), f.argument(w, "i8")]
    for held in (f.argument([], "i32", values=17), f.argument([], "i32", values=-4)):
        inputs.append(f.add(f"tensor.extract {held[0]}[] : {held[1]}", "i32"))
    init = f.argument(y, "i32", dynamic=[0])
    assert_exact(tmp_path, f, f.linalg("conv_2d_nchw_fchw_q", inputs, init))


@pytest.mark.parametrize("casts", ["uu", "us", "su"])
@pytest.mark.parametrize("zero_point", [0, 128, 200])
def test_unsigned_bytes(tmp_path, casts, zero_point):
    f = Function()
    body = f"""%wide = arith.ext{casts[0]}i %x : i8 to i32
        %pixel = arith.subi %wide, {f.constant(zero_point, "i32")[0]} : i32
        %tap = arith.ext{casts[1]}i %y : i8 to i32
        %product = arith.muli %tap, %pixel : i32
        %r = arith.addi %product, %out : i32"""
    inputs = [f.argument([9, 3], "i8"), f.argument([2, 3, 4], "i8")]
    maps = ["o + R, C", "R, C, k", "o, k"]
    assert_exact(tmp_path, f, f.generic("okRC", maps, inputs, f.argument([8, 4], "i32"), body))
