"""Each pattern that is raised or fused from TOSA gives what upstream's lowering gives."""

import numpy as np
import pytest

from modules import Function, assert_matches_upstream, tensor
from tools import require


def const(f, value, element):
    kind = tensor([1], element)
    return f.apply("tosa.const", [], kind, f"values = dense<{value}> : {kind}")


def convolve(f, op, x, w, bias, y, *, element="f32", zero_points=(0, 0), **lists):
    sums = "i32" if element == "i8" else "f32"
    x = x if isinstance(x, tuple) else f.argument(x, element)
    zeros = [const(f, it if element == "i8" else 0.0, element) for it in zero_points]
    attributes = [f"{key} = array<i64: {str(it)[1:-1]}>" for key, it in lists.items()]
    operands = [x, f.argument(w, element), f.argument([bias], sums), *zeros]
    return f.apply(op, operands, tensor(y, sums), ", ".join([*attributes, f"acc_type = {sums}"]))


def layer(f, x=None, **how):
    shapes = x or [2, 6, 6, 8], [16, 3, 3, 8], 16, [2, 6, 6, 16]
    return convolve(f, "tosa.conv2d", *shapes, pad=[1] * 4, stride=[1, 1], dilation=[1, 1], **how)


def assert_alone(module):
    assert module.count("conv.forward") == 1
    assert "tosa." not in module
    assert "linalg." not in module


WINDOW = {"pad": [1, 2, 0, 1], "stride": [2, 1], "dilation": [1, 2]}
VOLUME = {"pad": [1, 0, 0, 1, 1, 1], "stride": [1, 2, 1], "dilation": [2, 1, 1]}


@pytest.mark.parametrize(
    ("op", "shapes", "lists"),
    [
        ("conv2d", ([2, 8, 7, 3], [4, 3, 2, 3], 4, [2, 5, 6, 4]), WINDOW),
        ("conv2d", ([2, 8, 7, 3], [4, 3, 2, 3], 1, [2, 5, 6, 4]), WINDOW),
        ("depthwise_conv2d", ([2, 8, 7, 3], [3, 2, 3, 2], 6, [2, 5, 6, 6]), WINDOW),
        ("conv3d", ([2, 5, 6, 4, 3], [4, 2, 3, 2, 3], 4, [2, 4, 3, 5, 4]), VOLUME),
    ],
)
def test_each_op(tmp_path, op, shapes, lists):
    f = Function()
    assert_alone(assert_matches_upstream(tmp_path, f, convolve(f, f"tosa.{op}", *shapes, **lists)))


@pytest.mark.parametrize("pads", [[0, 0, 0, 0], [-1, 0, -1, -1], [0, 1, 0, 2], [1, 3, 4, 0]])
@pytest.mark.parametrize("stride", [[1, 1], [2, 3]])
def test_the_transposed_op(tmp_path, stride, pads):
    f = Function()
    y = [2, 3 * stride[0] + 3 + sum(pads[:2]), 4 * stride[1] + 4 + sum(pads[2:]), 4]
    shapes = [2, 4, 5, 3], [4, 3, 4, 3], 4, y
    result = convolve(f, "tosa.transpose_conv2d", *shapes, out_pad=pads, stride=stride)
    assert " transposed " in assert_matches_upstream(tmp_path, f, result)


def test_a_crop_after_the_transposed_op_is_folded(tmp_path):
    f = Function()
    shapes = [2, 4, 5, 3], [4, 3, 4, 3], 4, [2, 10, 16, 4]
    y = convolve(f, "tosa.transpose_conv2d", *shapes, out_pad=[0, 1, 0, 0], stride=[2, 3])
    kind = tensor([2, 4, 13, 4])
    place = f"[0, 1, 3, 0] [2, 4, 13, 4] [1, 1, 1, 1] : {y[1]} to {kind}"
    module = assert_matches_upstream(
        tmp_path, f, f.add(f"tensor.extract_slice {y[0]}{place}", kind)
    )
    assert "extract_slice" not in module


def test_pads_transposes_and_elementwise_ops_are_folded(tmp_path):
    f = Function()
    counts = "values = dense<[0, 0, 0, 0, 1, 0, 0, 2]> : tensor<8xindex>"
    pads = f.apply("tosa.const_shape", [], "!tosa.shape<8>", counts)
    x = f.argument([2, 8, 5, 4])
    x = f.apply("tosa.pad", [x, pads, const(f, 0.0, "f32")], tensor([2, 8, 6, 6]))
    y = layer(f, f.apply("tosa.transpose", [x], tensor([2, 6, 6, 8]), "perms=array<i32: 0,2,3,1>"))
    y = f.apply("tosa.sub", [y, f.argument([1, 1, 1, 16])], y[1])
    y = f.apply("tosa.mul", [y, f.apply("tosa.sigmoid", [y], y[1]), const(f, 0, "i8")], y[1])
    y = f.apply("tosa.add", [y, f.argument([2, 6, 6, 16])], y[1])
    y = f.apply("tosa.clamp", [y], y[1], "min_val = 0.0 : f32, max_val = 6.0 : f32")
    y = f.apply("tosa.transpose", [y], tensor([2, 16, 6, 6]), "perms = array<i32: 0, 3, 1, 2>")
    assert_alone(assert_matches_upstream(tmp_path, f, y))


@pytest.mark.parametrize("solver", ["ImplicitGemm", "DirectStencil"])
@pytest.mark.parametrize("target", ["cpu", "sm_80"])
def test_requantisation_is_exact(tmp_path, target, solver):
    require(target)
    f = Function()
    y = layer(f, element="i8")
    multipliers = f.argument([16], "i32", values=2**30 + np.arange(16) * 12345678)
    shifts = f.argument([16], "i8", values=38 + np.arange(16) % 3)
    operands = [y, multipliers, shifts, const(f, 0, "i32"), const(f, -5, "i8")]
    how = (
        "scale32 = true, per_channel = true, input_unsigned = false, output_unsigned = false, "
        "rounding_mode = #tosa.rounding_mode<DOUBLE_ROUND>"
    )
    y = f.apply("tosa.rescale", operands, tensor([2, 6, 6, 16], "i8"), how)
    y = f.apply("tosa.clamp", [y], y[1], "min_val = -100 : i8, max_val = 127 : i8")
    options = ("--target", target, "--solver", solver)
    assert_alone(assert_matches_upstream(tmp_path, f, y, tolerance=0, options=options))


def test_a_tail_under_a_dynamic_batch(tmp_path):
    f = Function()
    x = f.argument([3, 6, 6, 8], dynamic=[0])
    shapes = x, [8, 3, 3, 8], 8, ["?", 6, 6, 8]
    y = convolve(f, "tosa.conv2d", *shapes, pad=[1] * 4, stride=[1, 1], dilation=[1, 1])
    y = f.apply("tosa.sub", [y, f.argument([1, 1, 1, 8])], y[1])
    y = f.apply("tosa.mul", [y, f.apply("tosa.sigmoid", [y], y[1]), const(f, 0, "i8")], y[1])
    assert_alone(assert_matches_upstream(tmp_path, f, f.apply("tosa.add", [y, x], y[1])))


@pytest.mark.parametrize("starts", [(0, 2, 4), (0, 4, 2)])
def test_split_groups_are_joined_if_they_are_in_order(tmp_path, starts):
    f = Function()

    def shape(values):
        listed = f"values = dense<{values}> : tensor<4xindex>"
        return f.apply("tosa.const_shape", [], "!tosa.shape<4>", listed)

    x, size, groups = f.argument([2, 8, 7, 6]), [2, 8, 7, 2], []
    for start in starts:
        part = f.apply("tosa.slice", [x, shape([0, 0, 0, start]), shape(size)], tensor(size))
        groups.append(convolve(f, "tosa.conv2d", part, [4, 3, 2, 2], 4, [2, 5, 6, 4], **WINDOW))
    y = f.apply("tosa.concat", groups, tensor([2, 5, 6, 12]), "axis = 3 : i32")
    module = assert_matches_upstream(tmp_path, f, y)
    assert module.count("conv.forward") == (1 if starts == (0, 2, 4) else 3)


@pytest.mark.parametrize("zero_points", [(-128, 0), (0, 5), (37, -90)])
@pytest.mark.parametrize(
    ("op", "shapes", "lists"),
    [
        ("conv2d", ([2, 8, 7, 3], [4, 3, 2, 3], 4, [2, 5, 6, 4]), WINDOW),
        ("depthwise_conv2d", ([2, 8, 7, 3], [3, 2, 3, 2], 6, [2, 5, 6, 6]), WINDOW),
        (
            "transpose_conv2d",
            ([2, 4, 5, 3], [4, 3, 4, 3], 4, [2, 9, 20, 4]),
            {"out_pad": [-1, 1, 0, 4], "stride": [2, 3]},
        ),
    ],
)
def test_zero_points_are_exact(tmp_path, op, shapes, lists, zero_points):
    f = Function()
    y = convolve(f, f"tosa.{op}", *shapes, element="i8", zero_points=zero_points, **lists)
    assert f"tosa.{op}" not in assert_matches_upstream(tmp_path, f, y, tolerance=0)
