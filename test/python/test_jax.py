"""convopt.jax against lax. What takes the `device` fixture runs on the CPU and on a GPU."""

import functools
import inspect
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# JAX would take most of a GPU that other tests share.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = pytest.importorskip("jax")
jax.config.update("jax_num_cpu_devices", 4)

import jax.numpy as jnp  # noqa: E402
from jax import lax  # noqa: E402
from jax.sharding import AxisType, NamedSharding  # noqa: E402
from jax.sharding import PartitionSpec as P  # noqa: E402

import convopt  # noqa: E402
from convopt.jax import FallbackWarning, conv_general_dilated  # noqa: E402

pytestmark = pytest.mark.filterwarnings("error::convopt.jax.FallbackWarning")

SEED = int(os.environ.get("CONV_SEED", "0"))
DRAWS = int(os.environ.get("CONV_JAX_DRAWS", "8"))
NHWC = ("NHWC", "HWIO", "NHWC")
CPU = jax.devices("cpu")[0]
_numbers = np.random.default_rng(SEED)


def whole(*shape, dtype=np.float32):
    """Small whole numbers, whose products are exact in every type, TF32 included."""
    return _numbers.integers(-2, 3, shape).astype(dtype)


X, W = whole(4, 7, 6, 3), whole(3, 3, 3, 5)


def layer(conv, x, w, **keywords):
    return conv(x, w, (2, 1), "SAME", dimension_numbers=NHWC, **keywords)


def with_gradients(convolve):
    def run(x, w):
        y, pull_back = jax.vjp(convolve, x, w)
        return y, *pull_back(y % 3)

    return run


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    try:
        first = jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("JAX has no GPU")
    with jax.default_device(first):
        yield first


@pytest.fixture(autouse=True)
def _on_the_cpu_unless_asked():
    with jax.default_device(CPU):
        yield


def assert_same(ours, theirs):
    for got, expected in zip(*map(jax.tree.leaves, (ours, theirs)), strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_array_equal(np.asarray(got, float), np.asarray(expected, float))


def by_lax(function, *arrays):
    with jax.default_device(CPU):
        return jax.jit(functools.partial(function, lax.conv_general_dilated))(*arrays)


def check(function, *arrays):
    """`function` of our convolution uses none of XLA's, and gives what it does of lax's."""
    lowered = jax.jit(functools.partial(function, conv_general_dilated)).lower(*arrays)
    assert "@convopt_conv" in lowered.as_text()
    assert "stablehlo.convolution" not in lowered.as_text()
    compiled = lowered.compile()
    assert_same(compiled(*arrays), by_lax(function, *arrays))
    return compiled


def draw(index):
    """The shapes of lhs and rhs, and the other arguments."""
    chance = random.Random(f"{SEED} {index}")
    axes = (2, 1, 2, 3)[index % 4]

    def each_axis(*choices):
        return [chance.choice(choices) for _ in range(axes)]

    strides, dilations, taps = each_axis(1, 2, 3), each_axis(1, 1, 2), each_axis(1, 2, 3)
    spread = each_axis(2, 2, 3) if index % 3 == 2 else None
    if spread and index % 2:
        strides = [1] * axes
    padding = list(zip(each_axis(-1, 0, 1, 4), each_axis(-1, 0, 1, 4), strict=True))
    if not spread and chance.random() < 0.3:
        padding = chance.choice(["SAME", "SAME_LOWER", "VALID"])
    features, batches = ((1, 1), (3, 1), (1, 2), (1, 1), (2, 1))[index % 5]
    n, c, k = (chance.randint(1, 4) for _ in "nck")
    lhs = [n * batches, c * features, *each_axis(7, 8, 9)]
    rhs = [k * features * batches, c, *taps]
    orders = [tuple(chance.sample(range(axes + 2), axes + 2)) for _ in range(3)]
    shapes = [
        np.take(shape, np.argsort(order)) for shape, order in zip((lhs, rhs), orders, strict=False)
    ]
    dimensions = lax.ConvDimensionNumbers(*orders)
    return shapes, (strides, padding, spread, dilations, dimensions, features, batches)


@pytest.mark.parametrize("index", range(DRAWS))
def test_drawn_problems_and_their_gradients_match(device, index):
    shapes, arguments = draw(index)

    def run(conv, x, w):
        # Transforms would round the whole numbers.
        keywords = {"math": "local,relaxed"} if conv is conv_general_dilated else {}
        return with_gradients(lambda x, w: conv(x, w, *arguments, **keywords))(x, w)

    check(run, *(whole(*shape) for shape in shapes))


def exact(conv):
    """On a GPU our default admits transforms, which round."""
    return functools.partial(conv, math="local") if conv is conv_general_dilated else conv


def test_the_signature_is_that_of_lax():
    *ours, math, shapes = inspect.signature(conv_general_dilated).parameters.values()
    theirs = inspect.signature(lax.conv_general_dilated).parameters.values()
    assert [(it.name, it.default) for it in ours] == [(it.name, it.default) for it in theirs]
    assert (math.name, shapes.name) == ("math", "shapes")


@pytest.mark.parametrize(
    ("operands", "result"),
    [("bfloat16", None), ("float16", "float32"), ("int8", "int32"), ("int8", None)],
)
def test_types(device, operands, result):
    scale = 30 if operands == "int8" else 1
    x, w = (jnp.asarray(it, operands) for it in (X * scale, W))
    run = lambda conv, x, w: layer(exact(conv), x, w, preferred_element_type=result)  # noqa: E731
    check(run, np.asarray(x), np.asarray(w))


def test_gradients_of_gradients_and_tangents(device):
    def run(conv, x, w):
        convolve = functools.partial(layer, exact(conv))
        energy = lambda x, w: (convolve(x, w) ** 2).sum()  # noqa: E731
        penalty = lambda x, w: sum((it * (it % 2)).sum() for it in jax.grad(energy, (0, 1))(x, w))  # noqa: E731
        return jax.grad(penalty, (0, 1))(x, w), jax.jvp(convolve, (x, w), (x % 2, w % 2))

    check(run, X, W)


def test_vmap_over_each_operand_and_over_gradients(device):
    def run(conv, xs, ws):
        convolve = functools.partial(layer, exact(conv))
        return (
            jax.vmap(convolve, (1, None))(xs, ws[0]),
            jax.vmap(convolve, (None, 0))(xs[:, 0], ws),
            jax.vmap(convolve, (1, 0))(xs, ws),
            jax.vmap(jax.grad(lambda w, x: convolve(x, w).sum()), (None, 1))(ws[0], xs),
        )

    check(run, whole(4, 2, 7, 6, 3), whole(2, 3, 3, 3, 5))


def test_eager_calls(device):
    run = lambda conv, x, w: with_gradients(functools.partial(layer, exact(conv)))(x, w)  # noqa: E731
    expected = by_lax(run, X, W)
    assert_same(run(conv_general_dilated, X, W), expected)
    with jax.disable_jit():
        assert_same(run(conv_general_dilated, X, W), expected)


def test_a_loop_of_layers_runs_again_on_other_buffers(device):
    """On a GPU, XLA replays these from a command buffer."""

    def run(conv, x, ws):
        def block(x, w):
            for _ in range(3):
                x = exact(conv)(x, w, (1, 1), "SAME", dimension_numbers=NHWC) % 3 - 1
            return x, None

        return lax.scan(jax.checkpoint(block), x, ws)[0]

    ws = whole(2, 3, 3, 64, 64, dtype=np.float16)
    compiled = check(run, whole(2, 8, 8, 64, dtype=np.float16), ws)
    inputs = [whole(2, 8, 8, 64, dtype=np.float16) for _ in range(3)]
    assert_same([compiled(x, ws) for x in inputs], [by_lax(run, x, ws) for x in inputs])


def test_gradients_become_our_own_directions():
    def sources(run):
        return re.findall(
            r"= conv\.(\w+) .*? strides (\[.*?\])", jax.jit(run).lower(X, W).as_text()
        )

    expected = [(op, "[2, 1]") for op in ("backward_data", "backward_weights", "forward")]
    assert (
        sorted(sources(with_gradients(functools.partial(layer, conv_general_dilated)))) == expected
    )
    transposed = lambda x, w: conv_general_dilated(x, w, (1, 1), [(2, 2)] * 2, (2, 1), None, NHWC)  # noqa: E731
    assert sorted(sources(with_gradients(transposed))) == expected


def math_of(x=X, w=W, **keywords):
    axes = x.ndim - 2
    dimensions = NHWC if axes == 2 else ("NWC", "WIO", "NWC")
    keywords |= {"window_strides": (1,) * axes, "padding": "SAME", "dimension_numbers": dimensions}
    text = jax.jit(functools.partial(conv_general_dilated, **keywords)).lower(x, w).as_text()
    return re.search(r'math = "(.*?)"', text)[1]


def test_math_follows_the_device_the_rank_and_the_precision(device):
    usual, exactly = ("local", "local") if device == CPU else ("relaxed", "strict")
    assert math_of() == math_of(precision="high") == usual
    assert math_of(precision=lax.Precision.HIGHEST) == exactly
    assert math_of(X.astype(np.float16), W.astype(np.float16)) == exactly
    assert math_of(X[0], W[0]) == ("local" if device == CPU else "local,relaxed")
    assert math_of(math="strict") == "strict"
    with jax.default_matmul_precision("float32"):
        assert math_of() == exactly


@pytest.mark.parametrize(("precision", "bound"), [("highest", 2e-5), (None, 1e-3)])
def test_real_numbers_are_within_the_bound_of_their_precision(device, precision, bound):
    x, w = (_numbers.standard_normal(it, np.float32) for it in ((2, 16, 16, 32), (3, 3, 32, 32)))
    got = np.asarray(layer(conv_general_dilated, x, w, precision=precision))
    expected = np.asarray(by_lax(layer, x, w))
    assert np.linalg.norm(got - expected) <= bound * np.linalg.norm(expected)


def test_a_nan_stays_in_its_windows():
    x, w = whole(1, 64, 28, 28), whole(64, 64, 3, 3)
    x[0, 0, 9, 9] = np.nan
    check(lambda conv, x, w: conv(x, w, (1, 1), "SAME"), x, w)


@pytest.mark.parametrize(
    ("shape", "dtype", "padding", "reason"),
    [
        ((2, 2, 3), np.float64, "SAME", "no kernel takes float64"),
        ((2, 2, 3), np.complex64, "SAME", "no kernel takes complex64"),
        ((2, 2), np.float32, "SAME", "0 spatial axes"),
        ((2, 2, 2, 2, 2, 2), np.float32, "SAME", "4 spatial axes"),
        ((2, 2, 3), np.float32, [(-4, 5)], "only padding"),
        ((1, 1, 1), np.float32, [(2**21 + 1, 0)], "past the limit"),
    ],
)
def test_what_we_lack_goes_to_lax_and_says_so(shape, dtype, padding, reason):
    x = whole(*shape, dtype=dtype)
    arguments = x, x, (1,) * (len(shape) - 2), padding
    with jax.enable_x64():
        with pytest.warns(FallbackWarning, match=reason):
            got = conv_general_dilated(*arguments)
        np.testing.assert_array_equal(got, lax.conv_general_dilated(*arguments), strict=True)


def test_an_empty_batch_has_a_gradient_of_zeros():
    run = lambda conv, x, w: with_gradients(functools.partial(layer, conv))(x, w)  # noqa: E731
    assert_same(run(conv_general_dilated, X[:0], W), by_lax(run, X[:0], W))


def test_other_platforms_get_the_convolution_of_lax():
    traced = jax.jit(functools.partial(layer, conv_general_dilated)).trace(X, W)
    with pytest.warns(FallbackWarning, match="neither cpu nor cuda"):
        assert "stablehlo.convolution" in traced.lower(lowering_platforms=("tpu",)).as_text()


def test_an_export_with_symbolic_sizes_runs():
    x = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 2 * h + 1, 6, 3"), np.float32)
    export = jax.export.export(
        jax.jit(functools.partial(layer, conv_general_dilated)), platforms=["cpu"]
    )
    with pytest.warns(FallbackWarning, match="exported"):
        exported = export(x, W)
    assert_same(exported.call(X, W), by_lax(layer, X, W))


def strided(conv, x, w, **keywords):
    return conv(x, w, (2, 1), ((1, 1), (0, 2)), dimension_numbers=NHWC, **keywords)


general = with_gradients(functools.partial(strided, conv_general_dilated, shapes="any"))
general_by_lax = with_gradients(functools.partial(strided, lax.conv_general_dilated))
SIZES = (4, 7, 6), (1, 8, 3), (2, 3, 5)


def test_every_size_has_the_same_general_kernels(device):
    sources = set()
    for size in SIZES:
        x = whole(*size, 3)
        lowered = jax.jit(general).lower(x, W)
        sources |= set(re.findall(r'source = "(.*?)"', lowered.as_text()))
        assert_same(lowered.compile()(x, W), general_by_lax(x, W))
    assert len(sources) == 3


def test_an_export_may_take_general_kernels(device):
    shape = jax.export.symbolic_shape("n, 2 * h + 1, w, 3")
    allowed = [jax.export.DisabledSafetyCheck.custom_call("convopt_conv")]
    exported = jax.export.export(jax.jit(general), disabled_checks=allowed)(
        jax.ShapeDtypeStruct(shape, np.float32), W
    )
    assert "convolution" not in exported.mlir_module()
    for size in SIZES[::2]:
        x = whole(*size, 3)
        assert_same(exported.call(x, W), general_by_lax(x, W))


def test_bad_arguments_name_their_cause():
    with pytest.raises(ValueError, match="must equal the rhs input feature dimension"):
        layer(conv_general_dilated, X, W[:, :, :2])
    with pytest.raises(ValueError, match="math is 'fast'"):
        layer(conv_general_dilated, X, W, math="fast")
    with pytest.raises(ValueError, match="shapes is 'all'"):
        layer(conv_general_dilated, X, W, shapes="all")


def test_arguments_may_be_arrays_and_iterators():
    def run(conv, x, w):
        return conv(
            x, w, np.array([2, 1]), zip((1, 1), (1, 1), strict=True), dimension_numbers=list(NHWC)
        )

    assert_same(run(conv_general_dilated, X, W), by_lax(run, X, W))


def mesh_of(kind):
    return jax.make_mesh((4,), ("data",), (kind,), devices=jax.devices("cpu"))


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
def test_a_sharded_batch_stays_on_its_devices(kind):
    run = lambda conv, x, w: with_gradients(functools.partial(layer, conv))(x, w)  # noqa: E731
    expected = by_lax(run, X, W)
    with jax.set_mesh(mesh_of(kind)):
        x, w = jax.device_put(X, P("data")), jax.device_put(W, P())
        compiled = jax.jit(functools.partial(run, conv_general_dilated)).lower(x, w).compile()
        y, dx, _ = got = compiled(x, w)
    assert_same(got, expected)
    assert y.sharding.shard_shape(y.shape)[0] == dx.sharding.shard_shape(dx.shape)[0] == 1
    assert compiled.as_text().count('target="convopt_conv"') == 3
    assert "all-gather" not in compiled.as_text()


def test_parts_that_share_a_device_run_in_turn():
    x = jax.device_put(X, NamedSharding(mesh_of(AxisType.Auto), P()))
    check(lambda conv, x, w: with_gradients(functools.partial(layer, conv))(x, w), x, W)


def test_shard_map():
    def run(conv, x, w):
        convolve = functools.partial(layer, conv)
        specs = {"in_specs": (P("data"), P()), "out_specs": P("data")}
        return with_gradients(jax.shard_map(convolve, mesh=mesh_of(AxisType.Auto), **specs))(x, w)

    check(run, X, W)


def test_other_shardings_go_to_lax():
    x = whole(2, 8, 6, 3)
    expected = by_lax(layer, x, W)
    for kind, reason in (
        (AxisType.Auto, "do not divide"),
        (AxisType.Explicit, "more than its batch"),
    ):
        with jax.set_mesh(mesh_of(kind)), pytest.warns(FallbackWarning, match=reason):
            got = layer(conv_general_dilated, jax.device_put(x, P(None, "data")), W)
        assert_same(got, expected)


def test_flax_takes_it_as_an_argument(device):
    nnx = pytest.importorskip("flax.nnx")

    def gradients(conv):
        ones = nnx.initializers.ones
        model = nnx.Conv(
            3, 5, (3, 3), (2, 1), kernel_init=ones, conv_general_dilated=conv, rngs=nnx.Rngs(0)
        )
        return nnx.value_and_grad(lambda model: (model(X) ** 2).sum())(model)

    with jax.default_device(CPU):
        expected = gradients(lax.conv_general_dilated)
    assert_same(gradients(exact(conv_general_dilated)), expected)


def test_another_process_runs_a_program_from_the_persistent_cache(tmp_path):
    program = """if True:
        import jax, numpy, convopt.jax
        jax.monitoring.register_event_listener(lambda event, **_: print(event))
        x = numpy.ones((1, 2, 5), numpy.float32)
        print(convopt.jax.conv_general_dilated(x, x, (1,), "SAME").tolist())"""
    environment = os.environ | {
        "PYTHONPATH": str(Path(convopt.__file__).parents[1]),
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
        for _ in range(2)
    )
    assert "cache_misses" in first
    assert "cache_hits" in second
    assert "cache_misses" not in second
    assert second.endswith("[[[6.0, 8.0, 10.0, 8.0, 6.0]]]\n")


def test_a_stored_call_keeps_within_the_workspace_that_it_was_given():
    x, w = whole(2, 28, 28, 64), whole(3, 3, 64, 64)
    run = lambda conv, x, w: conv(x, w, (1, 1), "SAME", dimension_numbers=NHWC)  # noqa: E731
    strict = functools.partial(conv_general_dilated, math="strict")
    text = jax.jit(functools.partial(run, strict)).lower(x, w).as_text()
    assert re.search(r"tensor<1x[1-9]\d*xi8>", text), "the best solver should want a workspace"

    source = """func.func @forward(%x: tensor<2x28x28x64xf32>, %w: tensor<3x3x64x64xf32>)
        -> tensor<2x28x28x64xf32> {
      %y = conv.forward %x, %w layouts [nhwc, hwck, nhwc] padding [1, 1]
          : (tensor<2x28x28x64xf32>, tensor<3x3x64x64xf32>) -> tensor<2x28x28x64xf32>
      return %y : tensor<2x28x28x64xf32>
    }"""
    results = jax.ShapeDtypeStruct(x.shape, x.dtype), jax.ShapeDtypeStruct((1, 0), np.int8)
    y, _ = jax.ffi.ffi_call("convopt_conv", results)(x, w, source=source, math="strict")
    assert_same(y, by_lax(run, x, w))


def test_a_call_that_cannot_run_gives_xla_the_reason():
    results = jax.ShapeDtypeStruct((1,), np.float32), jax.ShapeDtypeStruct((1, 0), np.int8)
    with pytest.raises(
        (jax.errors.JaxRuntimeError, ValueError), match="lacks the string attribute 'math'"
    ):
        jax.block_until_ready(jax.ffi.ffi_call("convopt_conv", results)(X, W, source=""))


def test_our_declarations_agree_with_the_header_of_jaxlib():
    here = Path(__file__).parent
    folders = "-I", here.parents[1] / "lib" / "XLA", "-isystem", jax.ffi.include_dir()
    subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", *folders, here / "xla_abi.cpp"], check=True
    )
