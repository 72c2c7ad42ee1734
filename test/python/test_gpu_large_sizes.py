"""General kernels on both sides of 2^31 elements, where their indices go from 32 bits to 64."""

import math

import pytest

import convopt
from tools import require

torch = pytest.importorskip("torch")

BOUNDS = {torch.float32: 2e-5, torch.float16: 1e-3}
# The batch repeats these few images, so a small float64 result says what all of it must be.
PERIOD = 3
LAYERS = {
    "pointwise": (torch.float16, torch.channels_last, (64, 64, 1, 1), {}),
    "dense": (torch.float16, torch.channels_last, (64, 64, 3, 3), {"padding": 1}),
    "strided": (torch.float16, torch.channels_last, (128, 32, 3, 3), {"padding": 1, "stride": 2}),
    "depthwise": (torch.float16, torch.channels_last, (32, 1, 3, 3), {"padding": 1, "groups": 32}),
    "channels first": (torch.float16, torch.contiguous_format, (32, 32, 3, 3), {"padding": 1}),
    "f32": (torch.float32, torch.contiguous_format, (16, 16, 3, 3), {"padding": 1}),
}


@pytest.fixture(autouse=True)
def roomy_gpu():
    require("sm_80")
    torch.cuda.empty_cache()
    if torch.cuda.mem_get_info()[0] < 40 << 30:
        pytest.skip("needs 40 GiB of free GPU memory")
    torch.manual_seed(0)


def assert_near(result, expected, dtype):
    """`expected` may be broadcast. The extremes of each place stand for all its repeats."""
    for ours in result.aminmax(dim=0) if result.dim() > expected.dim() else [result]:
        assert (ours - expected).abs().max() <= 20 * BOUNDS[dtype] * expected.abs().max()
        assert (ours - expected).norm() <= BOUNDS[dtype] * expected.norm()


@pytest.mark.parametrize("share", [0.999, 1.05])
@pytest.mark.parametrize("name", LAYERS)
def test_a_large_batch(name, share):
    dtype, layout, w_shape, keywords = LAYERS[name]
    x_shape = (PERIOD, w_shape[1] * keywords.get("groups", 1), 61, 67)
    x, w = (torch.randn(it, device="cuda", dtype=dtype).double() for it in (x_shape, w_shape))
    y = torch.nn.functional.conv2d(x.requires_grad_(), w.requires_grad_(), **keywords)
    dy = torch.randn_like(y, dtype=dtype).double()
    dx, dw = torch.autograd.grad(y, (x, w), dy)
    repeats = int(share * 2**31 / x.numel())

    def repeated(few):
        shape = (repeats * PERIOD, *few.shape[1:])
        many = torch.empty(shape, device="cuda", dtype=dtype, memory_format=layout)
        many.unflatten(0, (repeats, PERIOD)).copy_(few.detach())
        return many

    keywords = keywords | {"shapes": "any"}
    xs, dys, w = repeated(x), repeated(dy), w.detach().to(dtype, memory_format=layout)
    out = torch.full(w_shape, math.nan, device="cuda")
    assert_near(
        convopt.backward_weights(xs, dys, w_shape, out=out, **keywords), dw * repeats, dtype
    )
    convopt.backward_data(dys, w, xs.shape, out=xs.fill_(math.nan), **keywords)
    assert_near(xs.unflatten(0, (repeats, PERIOD)), dx, dtype)
    xs.unflatten(0, (repeats, PERIOD)).copy_(x.detach())
    convopt.forward(xs, w, out=dys.fill_(math.nan), **keywords)
    assert_near(dys.unflatten(0, (repeats, PERIOD)), y.detach(), dtype)


@pytest.mark.parametrize("channels", [1, 64])
def test_one_long_signal(channels):
    length, edge = 2**31 // channels + 1001, 5000
    x = torch.randn(1, length, channels, device="cuda", dtype=torch.float16).transpose(1, 2)
    w = torch.randn(channels, channels, 3, device="cuda", dtype=torch.float16)
    y = convopt.forward(x, w, shapes="any")
    for start in (0, length // 2, length - edge):
        expected = torch.nn.functional.conv1d(x[..., start : start + edge].double(), w.double())
        assert_near(y[..., start : start + edge - 2], expected, torch.float16)
