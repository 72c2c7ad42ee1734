"""Each thing that can be wrong with a conv op has a message that gives its numbers."""

import pytest

from tools import run

VALID = {
    "x": "1x4x8xf32",
    "w": "6x4x3xf32",
    "y": "1x6x6xf32",
    "layouts": "ncw, kcw, ncw",
    "clauses": "",
    "tail": "",
}


def epilogue(arguments, body=""):
    return {"tail": f"epilogue({arguments}) {{ {body} conv.yield %s : f32 }}"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": "6x3x3xf32"}, "input has 4 channels, but filter expects 3"),
        ({"clauses": "groups 2"}, "filter expects 8 (2 groups of 4)"),
        ({"w": "6x1x3xf32", "clauses": "groups 4"}, "4 groups do not divide the filter's 6 output"),
        ({"clauses": "groups 0"}, "group count is 0, but must be at least 1"),
        ({"y": "1x6x7xf32"}, "output is 1x6x7, but the convolution gives 1x6x6"),
        ({"clauses": "dilations [4]"}, "the filter spans 9, but the padded input only 8"),
        ({"clauses": "strides [0]"}, "stride along w is 0, but must be at least 1"),
        ({"clauses": "strides [1, 1]"}, "strides has 2 entries, but there are 1 spatial axes"),
        ({"clauses": "padding [-1]"}, "padding along w is -1"),
        ({"clauses": "padding [9223372036854775807]"}, "past the limit of 2097152"),
        ({"clauses": "padding [[1, 2, 3]]"}, "a number or a [low, high] pair"),
        ({"clauses": "padding full"}, "padding is 'full'"),
        ({"clauses": "padding same transposed"}, "takes explicit or 'valid' padding"),
        (
            {"w": "4x6x3xf32", "clauses": "transposed output_padding [1]"},
            "must be below the stride (1)",
        ),
        ({"w": "4x6x3xf32", "clauses": "transposed padding [5]"}, "crops away all 10 outputs"),
        ({"x": "1x4x0xf32"}, "input extent w is 0"),
        ({"w": "6x4x3xf16"}, "operands have types f32 and f16"),
        ({"y": "1x6x6xf16"}, "f32 operands give f32, not f16"),
        ({"x": "1x4x8xi32", "w": "6x4x3xi32"}, "not i32"),
        ({"layouts": "ncw, kcw"}, "has 2 layouts, but needs 3"),
        ({"layouts": "nc, kcw, ncw"}, "1 to 3 spatial dimensions"),
        ({"layouts": "ncw, ncw, ncw"}, "layout 'ncw' must be an order of the letters kcw"),
        ({"x": "1x4x8x8xf32"}, "layout 'ncw' has 3 dimensions, but its tensor has 4"),
        ({"x": "1x1x8x4xf32", "layouts": "ncw4c, kcw, ncw"}, "needs an i8 tensor"),
        ({"x": '1x4x8xf32, "sparse"'}, "encoding must be a #conv.storage"),
        ({"x": "1x4x8xf32, #conv.storage<strides [1] align 4>"}, "rank 3 has 1 strides"),
        ({"x": "1x4x8xf32, #conv.storage<strides [32, 8, 1] align 2>"}, "alignment is 2"),
        (
            {"y": "1x6x6xf32, #conv.storage<strides [36, 5, 1] align 4>"},
            "make its elements overlap",
        ),
        (
            epilogue("%s: f32, %b = %bias : tensor<5xf32> as c"),
            "extent 5 along c, but the result has 6",
        ),
        (epilogue("%s: f32, %b = %bias : tensor<5xf32> as k"), "must name different dimensions"),
        (epilogue("%s: f32, %b = %bias : tensor<5xf32>"), "has 1 dimensions, but 'as ' names 0"),
        (
            epilogue("%s: f32", "%t = math.sin %s : f32"),
            "'math.sin' op cannot be part of an epilogue",
        ),
        (epilogue("%s: f32", "%t = arith.constant 1.0 : f64"), "works in f32 and integers"),
        (epilogue("%i: i32", "%s = arith.sitofp %i : i32 to f32"), "epilogue must take ('f32')"),
        (
            {"tail": "epilogue(%s: f32) { %i = arith.fptosi %s : f32 to i32 conv.yield %i : i32 }"},
            "yields 'i32'",
        ),
        ({"tail": "epilogue(%s: f32) {}"}, "terminator"),
    ],
)
def test_an_invalid_op_is_refused(change, message):
    text = """func.func @f(%x: tensor<{x}>, %w: tensor<{w}>, %bias: tensor<5xf32>) {{
      %y = conv.forward %x, %w layouts [{layouts}] {clauses}
          : (tensor<{x}>, tensor<{w}>) -> tensor<{y}> {tail}
      return
    }}""".format(**VALID | change)
    done = run("conv-opt", stdin=text)
    assert done.returncode == 1
    assert message in done.stderr
