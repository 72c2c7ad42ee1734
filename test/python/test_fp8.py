"""fp8 means what it means to PyTorch, and scales are read at each call."""

import pytest

import convopt
from tools import assert_all_verify, drive, require, run

torch = pytest.importorskip("torch")

FORMATS = [torch.float8_e4m3fn, torch.float8_e5m2]
DEVICES = ["cpu", "cuda"]


def every_value(dtype, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    return torch.arange(256, device=device).to(torch.uint8).view(dtype)


def ones(shape, dtype, device):
    return torch.ones(shape, device=device).to(dtype)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", FORMATS)
def test_every_value_is_read_exactly(dtype, device):
    x = every_value(dtype, device).reshape(1, 1, -1)
    y = convopt.forward(
        x, ones((1, 1, 1), dtype, device), out=torch.empty(x.shape, device=device), math="local"
    )
    torch.testing.assert_close(y, x.float(), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", FORMATS)
def test_results_round_to_even_and_saturate(dtype, device):
    exact = every_value(dtype, device).float()
    ties = (exact[1:] + exact[:-1]) / 2
    far = torch.tensor([1e-40, 1e30, -1e30, torch.inf, -torch.inf], device=device)
    wanted = torch.cat([exact, ties, ties.nextafter(exact[1:]), ties.nextafter(exact[:-1]), far])
    x, w = ones((1, 1, 1), dtype, device), ones((len(wanted), 1, 1), dtype, device)
    y = convopt.forward(x, w, scale=wanted)
    largest = torch.finfo(dtype).max
    expected = wanted.clamp(-largest, largest).to(dtype)
    assert y.dtype == dtype
    torch.testing.assert_close(
        y.float().flatten(), expected.float(), rtol=0, atol=0, equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.int8])
@pytest.mark.parametrize("shape", [(), (1,), (5,)])
def test_scales_come_before_the_bias_and_may_change_between_calls(dtype, shape):
    x, w = torch.randint(-8, 8, (2, 4, 9)).to(dtype), torch.randint(-8, 8, (5, 4, 3)).to(dtype)
    bias, out = torch.randn(5), torch.empty(2, 5, 7)
    for scale in (torch.rand(shape), torch.rand(shape)):
        sums = torch.nn.functional.conv1d(x.float(), w.float())
        expected = sums * scale.reshape(-1, 1) + bias[:, None]
        torch.testing.assert_close(
            convopt.forward(x, w, bias, scale=scale, out=out, math="local"), expected
        )


@pytest.mark.parametrize(
    ("scale", "message"),
    [
        (torch.ones(3), "scale is 3, but must be 1 or the result's 5 channels"),
        (torch.ones(5).half(), "a scale must be f32, not f16"),
        (torch.ones(5, requires_grad=True), "has no derivative"),
    ],
)
def test_a_scale_that_does_not_fit_is_refused(scale, message):
    with pytest.raises(ValueError, match=message):
        convopt.forward(torch.ones(1, 4, 9), torch.ones(5, 4, 3), scale=scale)


@pytest.mark.parametrize("target", ["cpu", "sm_90a"])
def test_the_driver_checks_e5m2_in_every_direction(target):
    require(target)
    layer = "convbfp8 -n 2 -c 64 -k 48 -H 9 -W 9 -i 1 -I NHWC -f NHWC -O NHWC"
    lines = [f"{layer} --out_type bf16 --scale channel", f"{layer} --scale tensor -b 1"]
    assert_all_verify(drive(lines, "--target", target))


@pytest.mark.parametrize(("op", "types"), [("convfp8", "f32.e4m3.e4m3"), ("convint8", "s32.s8.s8")])
def test_dense_layers_of_8_bits_take_wgmma(op, types):
    layer = f"{op} -n 32 -c 256 -k 256 -H 28 -W 28 -I NHWC -f NHWC -O NHWC -F 1"
    done = run("conv-driver", "--target", "sm_90a", "--emit", "asm", *layer.split())
    assert f"k32.{types}" in done.stdout
