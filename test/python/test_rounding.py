"""A cast to 16 bits that a program spells out still rounds once it is fused."""

import numpy as np
import pytest

from modules import Function, execute, raise_and_fuse, tensor
from tools import require

ALL = "n, c, w"


def values():
    """Of every size, with ties, and at the ends of f16's range."""
    rng = np.random.default_rng(0)
    spread = rng.normal(size=200) * 2.0 ** rng.integers(-30, 20, 200)
    ties = [(1 + odd * 2.0**-bits) for bits in (8, 11) for odd in (1, 3)]
    ends = [0, 2.0**-25, 3 * 2.0**-25, 65504, 65519.99, 65520, 3.4e38, np.inf, np.nan]
    return np.float32([*spread, *ties, *ends, *np.negative(ties + ends)])[None, None]


def rounded(x, kind):
    if kind == "f16":
        with np.errstate(over="ignore"):
            return x.astype("f2").astype("f4")
    fraction, exponent = np.frexp(x.astype("f8"))
    with np.errstate(over="ignore"):
        return np.ldexp(np.rint(fraction * 256) / 256, exponent).astype("f4")


def identity_then(bodies, x):
    f = Function()
    inputs = [f.argument(x.shape, values=x), f.argument([1, 1, 1], values=1.0)]
    zeros = f.linalg("fill", [f.constant("0.0", "f32")], f.empty(tensor(x.shape)))
    y = f.linalg("conv_1d_ncw_fcw", inputs, zeros)
    for body, element in bodies:
        y = f.generic("ncw", [ALL, ALL], [y], f.empty(tensor(x.shape, element)), body)
    return f.text(y), f.arrays


@pytest.mark.parametrize("kind", ["f16", "bf16"])
@pytest.mark.parametrize("target", ["cpu", "sm_80", "gfx942"])
def test_narrowing_and_widening_rounds(tmp_path, target, kind):
    is_simulated = target.startswith("gfx")
    if not is_simulated:
        require(target)
    narrow, widen = f"%r = arith.truncf %x : f32 to {kind}", f"%r = arith.extf %x : {kind} to f32"
    text, arrays = identity_then([(narrow, kind), (widen, "f32")], x := values())
    assert "linalg." not in raise_and_fuse(text)
    options = ["--target", target, "--math", "local", *["--simulate"] * is_simulated]
    np.testing.assert_array_equal(execute(tmp_path, text, arrays, *options)[0], rounded(x, kind))


def test_what_rounding_takes_away_is_not_zero(tmp_path):
    body = """%h = arith.truncf %x : f32 to bf16
    %back = arith.extf %h : bf16 to f32
    %r = arith.subf %x, %back : f32"""
    x = values()[..., :200]
    (y,) = execute(tmp_path, *identity_then([(body, "f32")], x), "--target", "cpu")
    np.testing.assert_array_equal(y, x - rounded(x, "bf16"))


def test_the_last_cast_is_left_to_the_store():
    f = Function()
    inputs = [f.argument([1, 1, 4], "f16"), f.argument([1, 1, 1], "f16")]
    zeros = f.linalg("fill", [f.constant("0.0", "f32")], f.empty(tensor([1, 1, 4])))
    y, narrow = f.linalg("conv_1d_ncw_fcw", inputs, zeros), "%r = arith.truncf %x : f32 to f16"
    y = f.generic("ncw", [ALL, ALL], [y], f.empty(tensor([1, 1, 4], "f16")), narrow)
    assert "arith." not in raise_and_fuse(f.text(y))


def test_a_cast_that_rounds_another_way_is_not_fused():
    body = "%h = arith.truncf %x toward_zero : f32 to f16\n%r = arith.extf %h : f16 to f32"
    assert "toward_zero" in raise_and_fuse(identity_then([(body, "f32")], values())[0])
