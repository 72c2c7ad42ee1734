"""forward_quantized, against integer arithmetic in NumPy."""

import itertools
import os

import numpy as np
import pytest

import convopt
from tools import require


def draw_bytes(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def exact_sums(x, w, pads, stride, dilation, groups):
    x = np.pad(x, [(0, 0), (0, 0), *pads])
    spans = [(it - 1) * dilation + 1 for it in w.shape[2:]]
    extents = [(it - span) // stride + 1 for it, span in zip(x.shape[2:], spans, strict=True)]
    sums = 0
    for tap in np.ndindex(w.shape[2:]):
        cuts = [slice(at * dilation, None, stride) for at in tap]
        window = x[..., *cuts][..., *map(slice, extents)].reshape(len(x), groups, -1, *extents)
        weights = w[..., *tap].reshape(groups, -1, w.shape[1])
        sums += np.einsum("ngc...,gkc->ngk...", window, weights)
    return sums.reshape(len(x), len(w), *extents)


def draw_case(number):
    """The keywords of a call, and its result. Any 16 in a row have each kind of x and of w."""
    rng = np.random.default_rng(number)
    x_type, has_zx, w_type, has_zw = list(itertools.product(*[("i1", "u1"), (0, 1)] * 2))[
        number % 16
    ]
    axes, groups, stride, dilation = (
        int(rng.choice(it)) for it in ([1, 2, 2, 3], [1, 1, 3], [1, 2], [1, 2])
    )
    channels, filters = groups * int(rng.choice([1, 5, 16])), groups * int(rng.choice([1, 8]))
    x = np.moveaxis(draw_bytes(rng, x_type, (2, *rng.integers(5, 8, axes), channels)), -1, 1)
    w = draw_bytes(rng, w_type, (filters, channels // groups, *rng.integers(1, 4, axes)))
    pads = (rng.integers(0, 3, (axes, 2)) * (rng.random() < 0.75)).tolist()
    call = {"x": x if rng.random() < 0.5 else x.copy(order="C"), "w": w, "padding": pads}
    call |= {"stride": stride, "dilation": dilation, "groups": groups}

    def per_filter():
        return (filters,) if rng.random() < 0.6 else ()

    def column(values, lead):
        return np.reshape(values, (-1, *[1] * (axes + lead)))

    zx = zw = 0
    if has_zx:
        zx = call["x_zero_point"] = np.asarray(draw_bytes(rng, x_type, ()))
    if has_zw:
        zw = call["w_zero_point"] = np.asarray(draw_bytes(rng, w_type, per_filter()))
    y = exact_sums(
        x.astype(int) - zx, w.astype(int) - column(zw, 1), pads, stride, dilation, groups
    )
    if rng.random() < 0.5:
        call["bias"] = rng.integers(-9999, 9999, filters, np.int32)
        y = y + column(call["bias"], 0)
    if (kind := ("i4", "f4", "i1", "u1", "u1")[number % 5]) == "i4":
        return call, y.astype(kind)
    call["scale"] = np.asarray(rng.uniform(100, 300, per_filter()) / abs(y).max(), np.float32)
    y = y.astype(np.float32) * column(call["scale"], 0)
    if kind == "f4":
        return call, y
    zy = call["y_zero_point"] = np.asarray(draw_bytes(rng, kind, ()))
    return call, np.clip(np.rint(y) + zy, np.iinfo(kind).min, np.iinfo(kind).max).astype(kind)


@pytest.mark.parametrize("number", range(int(os.environ.get("CONV_DRAWS", "16"))))
def test_a_drawn_call_is_exact(number):
    call, expected = draw_case(number)
    np.testing.assert_array_equal(convopt.forward_quantized(**call), expected, strict=True)


@pytest.mark.parametrize("number", range(16))
def test_a_drawn_call_is_exact_on_a_gpu(number):
    require("sm_80")
    torch = pytest.importorskip("torch")
    call, expected = draw_case(number)
    call |= {k: torch.from_numpy(it).cuda() for k, it in call.items() if isinstance(it, np.ndarray)}
    np.testing.assert_array_equal(convopt.forward_quantized(**call).cpu(), expected, strict=True)


def test_zero_points_are_read_at_each_call_and_fill_the_padding():
    x, w = np.uint8([[[10, 20, 30]]]), np.int8([[[1, 2, 4]]])
    for point, expected in (10, [40, 100, 50]), (20, [-20, 30, 20]):
        y = convopt.forward_quantized(x, w, x_zero_point=np.uint8([point]), padding="same")
        assert y.tolist() == [[expected]]


def test_ties_round_to_even_before_the_zero_point_is_added():
    x, w, out = np.int8([[[1, 3, 5, -128]]]), np.int8([[[1]]]), np.empty((1, 1, 4), np.uint8)
    convopt.forward_quantized(x, w, scale=np.float32([0.5]), y_zero_point=np.uint8([1]), out=out)
    assert out.tolist() == [[[1, 3, 3, 0]]]


def test_an_empty_batch_gives_an_empty_result():
    y = convopt.forward_quantized(np.ones((0, 2, 4), "u1"), np.ones((3, 2, 2), "u1"), padding=1)
    assert y.shape == (0, 3, 5)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"x_zero_point": np.int8([1])}, "x_zero_point holds int8, but x holds uint8"),
        ({"x_zero_point": 3}, "expected an array"),
        ({"x_zero_point": np.uint8([1, 2])}, "x has 2 zero points, but takes one"),
        ({"w_zero_point": np.int8([1, 2, 3])}, "w has 3 zero points, but takes 1 or 2"),
        ({"w_zero_point": np.int8([1, 2])[::-1]}, "or a packed vector"),
        ({"y_zero_point": np.uint8([1])}, "which needs a scale"),
        ({"scale": np.float32([1]), "out": np.empty((1, 2, 4), "i4")}, "which takes no scale"),
        ({"bias": np.float32([1, 2])}, "a bias of f32"),
        ({"transposed": True}, "are signed and have no zero points"),
        ({"x": np.ones((1, 2, 4), "f4"), "w": np.ones((2, 2, 1), "f4")}, "of plain bytes"),
        ({"x": np.ones((1, 200_000, 1), "u1"), "w": np.ones((1, 200_000, 1), "i1")}, "at most"),
        ({"shapes": "any"}, "for exact shapes"),
    ],
)
def test_a_bad_call_names_its_fault(keywords, message):
    call = {"x": np.ones((1, 2, 4), "u1"), "w": np.ones((2, 2, 1), "i1")} | keywords
    with pytest.raises((TypeError, ValueError), match=message):
        convopt.forward_quantized(**call)
