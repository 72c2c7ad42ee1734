"""linalg's norms, pooling, upsampling and pads become maps and views, and compute what they did."""

import re

import pytest

from modules import Function, assert_matches_upstream, optimize, tensor

NCHW = "n, c, h, w"


def convolved(f, images, shape, taps=1):
    batch, channels, *pixels = shape
    filters = f.argument((channels, channels, taps, taps))
    kind = tensor((batch, channels, *(it - taps + 1 for it in pixels)))
    return f.linalg("conv_2d_nchw_fchw", [images, filters], f.constant("0.0", kind))


def elementwise(f, maps, inputs, kind, body, loops="nchw"):
    return f.generic(loops, maps, inputs, f.empty(kind), body)


def mean_of(f, maps, inputs, shape, count, term):
    """The last of `maps` keeps some of the dimensions, or has 0 in their place."""
    loops = "".join(it if it in maps[-1] else it.upper() for it in "nchw")
    maps = [re.sub("[nchw]", lambda it: loops["nchw".index(it[0])], each) for each in maps]
    body = f"{term}\n%r = arith.addf %term, %out : f32"
    total = f.generic(loops, maps, inputs, f.constant("0.0", tensor(shape)), body)
    each = ", ".join("ijkl"[: len(shape)])
    division = f"%count = arith.constant {count}.0 : f32\n%r = arith.divf %x, %count : f32"
    return elementwise(f, [each] * 2, [total], total[1], division, "ijkl"[: len(shape)])


def raised(folder, f, *results):
    """The ops that are left. They need no host, so conv-run has computed them as launches."""
    fused = assert_matches_upstream(folder, f, *results)
    text = optimize(fused, "--conv-fuse-norms=if-standalone").stdout
    assert "linalg" not in text
    return text


@pytest.mark.parametrize(
    ("batch", "kept", "shape"),
    [(3, "c", (4,)), (3, "n, c", (3, 4)), (3, "n, c, 0, 0", (3, 4, 1, 1)), (1, "0, c", (1, 4))],
)
@pytest.mark.parametrize("centre", ["own", "other"])
def test_a_norm_becomes_statistics_and_a_map(tmp_path, batch, kept, shape, centre):
    f, images = Function(), (batch, 4, 5, 6)
    y = convolved(f, f.argument(images), images)
    count = 30 if "n" in kept else 30 * batch
    term = "math.absf %x" if centre == "other" else "arith.maximumf %x, %x"
    mean = mean_of(f, [NCHW, kept], [y], shape, count, f"%term = {term} : f32")
    distance = "%v = arith.maximumf %x, %x : f32\n%r = arith.subf %v, %y : f32"
    centred = elementwise(f, [NCHW, kept, NCHW], [y, mean], y[1], distance)
    variance = mean_of(f, [NCHW, kept], [centred], shape, count, "%term = arith.mulf %x, %x : f32")
    scaling = "%s = math.rsqrt %y : f32\n%r = arith.mulf %x, %s : f32"
    normal = elementwise(f, [NCHW, kept, NCHW], [centred, variance], y[1], scaling)
    text = raised(tmp_path, f, convolved(f, normal, images), mean, variance)
    assert bool(re.search(r"\(mean [^,]*, variance ", text)) == (centre == "own")


def gathered(f, source, shape, index):
    """`index` makes %at of %i, along both spatial axes."""
    lines = [f"%{it} = linalg.index {dim} : index" for dim, it in enumerate(("n", "c", "ih", "iw"))]
    lines += [re.sub(r"%(\w+)", rf"%\1{axis}", index) for axis in "hw"]
    lines.append(f"%r = tensor.extract {source[0]}[%n, %c, %ath, %atw] : {source[1]}")
    each = f"affine_map<({NCHW}) -> ({NCHW})>"
    kinds, kind = ", ".join(['"parallel"'] * 4), tensor(shape)
    body = "\n".join(lines)
    return f.add(
        f"linalg.generic {{indexing_maps = [{each}], iterator_types = [{kinds}]}} "
        f"outs({f.empty(kind)[0]} : {kind}) {{\n^bb0(%out: f32):\n{body}\nlinalg.yield %r : f32\n}}"
        f" -> {kind}",
        kind,
    )


SHIFTED = "%pad = arith.constant 2 : index\n%j = arith.subi %i, %pad : index\n"
PADS = {
    "reflect": SHIFTED
    + """%zero = arith.constant 0 : index
    %twice = arith.constant 14 : index
    %negated = arith.subi %zero, %j : index
    %low = arith.maxsi %j, %negated : index
    %high = arith.subi %twice, %low : index
    %at = arith.minsi %low, %high : index""",
    "replicate": SHIFTED
    + """%zero = arith.constant 0 : index
    %last = arith.constant 7 : index
    %low = arith.maxsi %j, %zero : index
    %at = arith.minsi %low, %last : index""",
    "circular": SHIFTED
    + """%length = arith.constant 8 : index
    %up = arith.addi %j, %length : index
    %at = arith.remui %up, %length : index""",
}
HALVED = """%half = arith.constant 0.5 : f32
    %word = arith.index_cast %i : index to i64
    %real = arith.sitofp %word : i64 to f32
    %scaled = arith.mulf %real, %half : f32
    %whole = arith.fptosi %scaled : f32 to i64
    %at = arith.index_cast %whole : i64 to index"""


@pytest.mark.parametrize("mode", [*PADS, "constant"])
def test_concatenation_upsampling_and_a_pad_become_one_view(tmp_path, mode):
    f, larger, padded = Function(), (2, 5, 8, 8), (2, 5, 12, 12)
    parts = [f.argument((2, it, 4, 4)) for it in (2, 3)]
    joined = f.apply("tensor.concat", parts, tensor((2, 5, 4, 4)), "dim = 1")
    if mode == "constant":
        maps = ["n, c, h floordiv 2, w floordiv 2", NCHW]
        copy = elementwise(f, maps, [joined], tensor(larger), "%r = arith.negf %x : f32")
        f.lines[-1] = f.lines[-1].replace("linalg.yield %r", "linalg.yield %x")
        images = f.pad(copy, [0, 0, 4, 1], [0, 0, 0, 3], tensor(padded), "-3.0")
    else:
        images = gathered(f, gathered(f, joined, larger, HALVED), padded, PADS[mode])
    text = raised(tmp_path, f, convolved(f, images, padded, taps=3))
    assert re.search(
        rf"conv.view %arg0, %arg1 .*upsample \[2, 2\] .*modes \[{mode}, {mode}\]", text
    )


def test_a_gather_that_no_view_says_stays(tmp_path):
    f, shape = Function(), (1, 2, 8, 8)
    flipped = "%last = arith.constant 7 : index\n%at = arith.subi %last, %i : index"
    y = convolved(f, gathered(f, f.argument(shape), shape, flipped), shape)
    assert (
        "conv.view"
        not in optimize(assert_matches_upstream(tmp_path, f, y), "--conv-fuse-norms").stdout
    )
