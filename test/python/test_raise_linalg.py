"""Each pattern that is raised from linalg gives what upstream's lowering gives."""

import pytest

from modules import Function, assert_matches_upstream, tensor

NAMED = """
conv_1d conv_2d conv_3d conv_1d_nwc_wcf conv_1d_ncw_fcw conv_2d_nhwc_hwcf conv_2d_nhwc_fhwc
conv_2d_nchw_fchw conv_2d_ngchw_fgchw conv_2d_ngchw_gfchw conv_2d_nhwgc_gfhwc conv_3d_ndhwc_dhwcf
conv_3d_ncdhw_fcdhw depthwise_conv_1d_nwc_wc depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wcm
depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwcm
depthwise_conv_3d_ndhwc_dhwc depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwcm
"""
CHANNELS = {"n": 2, "g": 3, "c": 4, "f": 5, "m": 2}
PIXELS = {"d": 6, "h": 9, "w": 11}
TAPS = {"d": 2, "h": 3, "w": 2}
STRIDES = {"d": 1, "h": 2, "w": 3}
DILATIONS = {"d": 2, "h": 1, "w": 2}
MULTIPLY_ADD = "%p = arith.mulf %x, %y : f32\n%r = arith.addf %out, %p : f32"


def named(f, name, *, zero=False, pad=0, operands="f32", sums="f32", dynamic=""):
    rank, *layouts = name.split("conv_")[1].split("_")
    spatial = "dhw"[-int(rank[0]) :]
    images, taps = layouts or (spatial, spatial)
    result = images.replace("c", "f") if "f" in taps else images + "m" * ("m" in taps)
    strides, gaps = (STRIDES, DILATIONS) if layouts else [dict.fromkeys("dhw", 1)] * 2
    padded = {it: PIXELS[it] + 3 * pad for it in spatial}
    outputs = {
        it: (padded[it] - gaps[it] * (TAPS[it] - 1) - 1) // strides[it] + 1 for it in spatial
    }

    def argument(layout, extents, element):
        unknown = [dim for dim, it in enumerate(layout) if it in dynamic and extents is not TAPS]
        return f.argument([(CHANNELS | extents)[it] for it in layout], element, unknown)

    x, w = argument(images, PIXELS, operands), argument(taps, TAPS, operands)
    if pad:
        low, high = ([count * (it in spatial) for it in images] for count in (pad, 2 * pad))
        x = f.pad(x, low, high, tensor([(CHANNELS | padded)[it] for it in images]))
    if zero:
        empty = f.empty(tensor([(CHANNELS | outputs)[it] for it in result]))
        init = f.linalg("fill", [f.constant("0.0", "f32")], empty)
    else:
        init = argument(result, outputs, sums)
    window = ", ".join(
        f"{key} = dense<{[values[it] for it in spatial]}> : tensor<{len(spatial)}xi64>"
        for key, values in (("strides", strides), ("dilations", gaps))
    )
    return f.linalg(f"{name} {{{window}}}" if layouts else name, [x, w], init)


def assert_raised(module, *absent):
    assert module.count("conv.forward") == 1
    for text in ("linalg.conv", "linalg.depthwise", '"reduction"', *absent):
        assert text not in module


@pytest.mark.parametrize("name", NAMED.split())
def test_a_named_op_adds_to_its_initial_value(tmp_path, name):
    f = Function()
    assert_raised(assert_matches_upstream(tmp_path, f, named(f, name)))


@pytest.mark.parametrize("name", NAMED.split())
def test_pads_and_zeros_are_folded(tmp_path, name):
    f = Function()
    module = assert_matches_upstream(tmp_path, f, named(f, name, zero=True, pad=1))
    assert_raised(module, "tensor.pad", "linalg.fill", "epilogue")


@pytest.mark.parametrize(
    ("operands", "sums", "tolerance"),
    [("f16", "f32", 1e-5), ("bf16", "f32", 1e-5), ("f16", "f16", 5e-3), ("i8", "i32", 0)],
)
def test_each_type(tmp_path, operands, sums, tolerance):
    f = Function()
    y = named(f, "conv_2d_nhwc_fhwc", operands=operands, sums=sums)
    assert_raised(assert_matches_upstream(tmp_path, f, y, tolerance=tolerance))


@pytest.mark.parametrize("name", ["conv_2d_nchw_fchw", "conv_2d_nhwgc_gfhwc", "conv_2d"])
def test_dynamic_extents(tmp_path, name):
    f = Function()
    assert_raised(assert_matches_upstream(tmp_path, f, named(f, name, dynamic="nhw")))


@pytest.mark.parametrize("pad", [0, 2])
def test_dynamic_images_with_pixels_to_spare_are_cropped(tmp_path, pad):
    f = Function()
    x, w, init = (f.argument([extent], dynamic=[0]) for extent in (9, 3, 4))
    y = f.linalg("conv_1d", [f.pad(x, [pad], [pad], x[1]), w], init)
    assert_raised(assert_matches_upstream(tmp_path, f, y))


@pytest.mark.parametrize("outputs", [2, 5, 8])
def test_padding_to_spare_is_dropped(tmp_path, outputs):
    f = Function()
    x = f.pad(f.argument([7]), [2], [3], tensor([12]))
    y = f.linalg("conv_1d", [x, f.argument([3])], f.argument([outputs]))
    assert_raised(assert_matches_upstream(tmp_path, f, y), "tensor.pad")


@pytest.mark.parametrize(
    ("loops", "maps", "shapes"),
    [
        (
            "nkoCR",
            ["k, R, C", "2 * o + 3 * R, C, n", "o, n, k"],
            [(3, 2, 4), (12, 4, 2), (5, 2, 3)],
        ),
        ("okR", ["o + R", "R, k", "k, o"], [(20,), (3, 2), (2, 5)]),
        ("kcrNO", ["N, c, O * 2 + r", "N, k, O", "k, c, r"], [(2, 3, 12), (2, 4, 5), (4, 3, 3)]),
        (
            "nhwkRC",
            ["n, C, h, w + R", "k, C, R", "n, k, h, w"],
            [(2, 3, 4, 7), (5, 3, 3), (2, 5, 4, 5)],
        ),
        (
            "nhwkC",
            ["n, 2 * h, 3 * w, C", "C, k", "n, h, w, k"],
            [(2, 8, 7, 3), (3, 5), (2, 3, 3, 5)],
        ),
        ("hwkC", ["k, C", "C, h, w", "k, h, w"], [(5, 3), (3, 4, 6), (5, 4, 6)]),
        (
            "nwkRSC",
            ["n, 2 * R, w + S, C", "R, S, C, k", "n, w, k"],
            [(2, 6, 7, 4), (3, 2, 4, 5), (2, 6, 5)],
        ),
        ("wkRSC", ["R, w + S, C", "R, S, C, k", "w, k"], [(3, 7, 4), (3, 2, 4, 5), (6, 5)]),
        ("nhwgR", ["n, h + R, w, g", "R, g", "n, h, w, g"], [(2, 6, 4, 3), (3, 3), (2, 4, 4, 3)]),
    ],
    ids=[
        "filter first",
        "images to spare",
        "weight gradient",
        "one row of taps",
        "one tap, strided",
        "one tap and one image",
        "one row of outputs, dilated",
        "one row of outputs and one image",
        "depthwise, one column of taps",
    ],
)
def test_a_generic_op(tmp_path, loops, maps, shapes):
    f = Function()
    *inputs, init = map(f.argument, shapes)
    y = f.generic(loops, maps, inputs, init, MULTIPLY_ADD)
    assert_raised(assert_matches_upstream(tmp_path, f, y))


def test_transposes_and_a_bias_are_folded(tmp_path):
    f = Function()

    def transpose(value, shape, order):
        return f.linalg("transpose", [value], f.empty(tensor(shape)), f"permutation = {order}")

    x = f.pad(f.argument([2, 3, 7]), [0, 0, 1], [0, 0, 1], tensor([2, 3, 9]))
    x = transpose(x, [2, 9, 3], [0, 2, 1])
    w = transpose(f.argument([4, 3, 2]), [2, 3, 4], [2, 1, 0])
    bias = f.linalg("broadcast", [f.argument([4])], f.empty(tensor([2, 8, 4])), "dimensions=[0,1]")
    y = transpose(f.linalg("conv_1d_nwc_wcf", [x, w], bias), [4, 2, 8], [2, 0, 1])
    module = assert_matches_upstream(tmp_path, f, y)
    assert_raised(module, "linalg.", "tensor.pad")
    assert "layouts [ncw, kcw, cnw] padding [1]" in module


@pytest.mark.parametrize(
    ("low", "high", "filler"), [([0, 0, 1], [0, 0, 1], "1.0"), ([0, 1, 1], [0, 0, 1], "0.0")]
)
def test_other_pads_stay(tmp_path, low, high, filler):
    f = Function()
    x = f.pad(f.argument([2, 3 - low[1], 7]), low, high, tensor([2, 3, 9]), filler)
    y = f.linalg("conv_1d_ncw_fcw", [x, f.argument([4, 3, 2])], f.argument([2, 4, 8]))
    assert "tensor.pad" in assert_matches_upstream(tmp_path, f, y)


@pytest.mark.parametrize(("before", "after"), [(2, 2), (1, 0), (0, 4), (3, 2), (7, 9)])
def test_images_among_zeros_make_a_transposed_convolution(tmp_path, before, after):
    f = Function()
    x, extent = f.argument([2, 3, 5]), before + 13 + after
    zeros = f.constant("0.0", tensor([2, 3, extent]))
    place = f"[0, 0, {before}] [2, 3, 5] [1, 1, 3] : {x[1]} into {zeros[1]}"
    spread = f.add(f"tensor.insert_slice {x[0]} into {zeros[0]}{place}", zeros[1])
    y = f.linalg("conv_1d_ncw_fcw", [spread, f.argument([4, 3, 3])], f.argument([2, 4, extent - 2]))
    module = assert_matches_upstream(tmp_path, f, y)
    assert_raised(module)
    assert " transposed " in module
    assert "insert_slice" not in module


def spread_out(f, value, shape, offsets, steps, extents):
    """`shape` and `extents` may start with a value, for a dynamic batch."""
    batch = [it for it in extents[:1] if isinstance(it, str)]
    kind = tensor(["?" if isinstance(it, str) else it for it in extents])
    empty = f.add(f"tensor.empty({''.join(batch)}) : {kind}", kind)
    zeros = f.linalg("fill", [f.constant("0.0", "f32")], empty)
    place = f"{offsets} [{', '.join(map(str, shape))}] {steps} : {value[1]} into {kind}"
    return f.add(f"tensor.insert_slice {value[0]} into {zeros[0]}{place}", kind)


def test_a_transposed_convolution_with_groups_and_a_dynamic_batch(tmp_path):
    f = Function()
    x = f.argument([2, 6, 3, 4], dynamic=[0])
    n = f.add(f"tensor.dim {x[0]}, {f.constant(0, 'index')[0]} : {x[1]}", "index")[0]
    x = spread_out(f, x, [n, 6, 3, 4], [0, 0, 1, 2], [1, 1, 2, 3], [n, 6, 8, 13])
    kind = tensor(["?", 2, 3, 8, 13])
    groups = f"[[0], [1, 2], [3], [4]] output_shape [{n}, 2, 3, 8, 13] : {x[1]} into {kind}"
    x = f.add(f"tensor.expand_shape {x[0]} {groups}", kind)
    w, init = f.argument([2, 4, 3, 2, 3]), f.argument([2, 2, 4, 7, 11], dynamic=[0])
    module = assert_matches_upstream(tmp_path, f, f.linalg("conv_2d_ngchw_gfchw", [x, w], init))
    assert_raised(module, "insert_slice")
    assert "groups 2 transposed" in module


def test_a_transposed_convolution_of_dynamic_width(tmp_path):
    f = Function()
    x, w = f.argument([2, 3, 5], dynamic=[2]), f.argument([4, 3, 3])
    width = f.add(f"tensor.dim {x[0]}, {f.constant(2, 'index')[0]} : {x[1]}", "index")[0]

    def zeros(channels, formula):
        extent = f.add(f"affine.apply affine_map<(w) -> ({formula})>({width})", "index")[0]
        kind = tensor([2, channels, "?"])
        empty = f.add(f"tensor.empty({extent}) : {kind}", kind)
        return f.linalg("fill", [f.constant("0.0", "f32")], empty)

    place = f"{zeros(3, 'w * 2 + 2')[0]}[0, 0, 1] [2, 3, {width}] [1, 1, 2] : {x[1]} into {x[1]}"
    spread = f.add(f"tensor.insert_slice {x[0]} into {place}", x[1])
    y = f.linalg("conv_1d_ncw_fcw", [spread, w], zeros(4, "w * 2"))
    assert_raised(assert_matches_upstream(tmp_path, f, y), "insert_slice")


@pytest.mark.parametrize("pad", [0, 2])
@pytest.mark.parametrize("start", [0, 1, 5])
def test_spread_images_that_are_cropped(tmp_path, start, pad):
    f = Function()
    x = spread_out(f, f.argument([2, 3, 5]), [2, 3, 5], [0, 0, 2], [1, 1, 3], [2, 3, 17])
    kind = tensor([2, 3, 9])
    place = f"[0, 0, {start}] [2, 3, 9] [1, 1, 1] : {x[1]} to {kind}"
    x = f.add(f"tensor.extract_slice {x[0]}{place}", kind)
    x = f.pad(x, [0, 0, pad], [0, 0, pad], tensor([2, 3, 9 + 2 * pad]))
    y = f.linalg("conv_1d_ncw_fcw", [x, f.argument([4, 3, 3])], f.argument([2, 4, 7 + 2 * pad]))
    assert ("insert_slice" in assert_matches_upstream(tmp_path, f, y)) == (pad > 0)


def test_a_filter_among_zeros_is_dilated(tmp_path):
    f = Function()
    w = spread_out(f, f.argument([4, 3, 3]), [4, 3, 3], [0, 0, 0], [1, 1, 2], [4, 3, 5])
    y = f.linalg("conv_1d_ncw_fcw", [f.argument([2, 3, 9]), w], f.argument([2, 4, 5]))
    assert_raised(assert_matches_upstream(tmp_path, f, y), "insert_slice")


@pytest.mark.parametrize("dynamic", ["", "nw"])
@pytest.mark.parametrize("name", ["conv_1d", "conv_2d_ngchw_gfchw", "depthwise_conv_1d_nwc_wcm"])
def test_an_op_on_buffers_adds_to_its_destination(tmp_path, name, dynamic):
    f = Function()
    y = named(f, name, dynamic=dynamic)
    on_tensors = f.lines.pop().split(" = ", 1)[1].split(" -> ")[0]
    for value, kind in f.arguments:
        buffer = kind.replace("tensor", "memref")
        f.lines.append(f"{value}m = bufferization.to_buffer {value} : {kind} to {buffer}")
        on_tensors = on_tensors.replace(value, value + "m").replace(kind, buffer)
    f.lines.append(on_tensors)
    y = f.add(f"bufferization.to_tensor {value}m restrict : {buffer} to {kind}", y[1])
    module = assert_matches_upstream(tmp_path, f, y)
    assert_raised(module)
    assert "conv.call" in module
