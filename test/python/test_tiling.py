"""Upstream's transforms tile the conv ops, and the tiles give what the whole op does."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from modules import execute, tensor
from tools import BIN

PLUGIN = BIN.parent / "lib" / "libconvopt-mlir.so"
pytestmark = pytest.mark.skipif(not PLUGIN.exists(), reason="an archive has no plugin for mlir-opt")

# The op, its clauses, and the shapes of its operands and its result, in ncw and kcw.
OPS = {
    "strided": ("forward", "strides [2] dilations [2] padding [[3, 1]]", "3x4x19 6x4x3 3x6x10"),
    "same": ("forward", "strides [2] padding same", "3x4x12 6x4x3 3x6x6"),
    "groups": ("forward", "groups 4 padding [1]", "2x12x8 8x3x3 2x8x8"),
    "transposed": (
        "forward",
        "strides [3] padding [[2, 1]] transposed output_padding [2]",
        "2x4x5 4x6x5 2x6x16",
    ),
    "sparse": ("forward", "strides [4] transposed output_padding [3]", "2x4x3 4x6x2 2x6x13"),
    "data": ("backward_data", "strides [2] dilations [2] padding [1]", "2x6x5 6x4x3 2x4x12"),
    "data of transposed": ("backward_data", "strides [2] transposed", "2x6x13 4x6x3 2x4x6"),
    "weights": ("backward_weights", "strides [2]", "2x4x9 2x6x4 6x4x3"),
    "weights of transposed": ("backward_weights", "strides [2] transposed", "2x4x4 2x6x9 4x6x3"),
    "weights of groups": ("backward_weights", "groups 4", "2x12x6 2x8x4 8x3x3"),
    "bias": ("backward_bias", "", "2x7x5 7"),
}
LAYOUTS = {"backward_weights": "ncw, ncw, kcw", "backward_bias": "ncw, c"}


def module_of(name, dynamic=False):
    """The op adds a whole tensor in its epilogue. Returns the module, and its arguments."""
    op, clauses, shapes = OPS[name]
    shapes = [tuple(map(int, it.split("x"))) for it in shapes.split()]
    types = [tensor(it) for it in shapes]
    if dynamic:
        types[0], types[2] = (tensor(["?", it[1], "?"]) for it in shapes[::2])
    layouts = LAYOUTS.get(op, "ncw, kcw, ncw")
    names = [f"%a{it}" for it in range(len(types))]
    parameters = ", ".join(map(": ".join, zip(names, types, strict=True)))
    text = f"""func.func @f({parameters}) -> {types[-1]} {{
      %y = conv.{op} {", ".join(names[:-1])} layouts [{layouts}] {clauses}
          : ({", ".join(types[:-1])}) -> {types[-1]}
          epilogue(%sum: f32, %term = {names[-1]} : {types[-1]} as {layouts.split()[-1]}) {{
        %total = arith.addf %sum, %term : f32
        conv.yield %total : f32
      }}
      return %y : {types[-1]}
    }}"""
    rng = np.random.default_rng(0)
    return text, [rng.integers(-9, 9, it).astype(np.float32) for it in shapes]


def transform(text, steps):
    module = f"""module attributes {{transform.with_named_sequence}} {{
      {text}
      transform.named_sequence @__transform_main(%root: !transform.any_op) {{
        %op = transform.structured.match interface{{TilingInterface}} in %root : (!op) -> !op
        {steps}
        transform.yield
      }}
    }}""".replace("!op", "!transform.any_op")
    tools = Path(os.environ.get("CONV_LLVM_TOOLS", "/usr/lib/llvm-22/bin"))
    command = [tools / "mlir-opt", f"--load-dialect-plugin={PLUGIN}", "--transform-interpreter"]
    return subprocess.run(command, input=module, capture_output=True, text=True, check=False)


def tiling(sizes, op="%op"):
    loops = sum(it > 0 for it in sizes)
    return f"""%tile, %loop:{loops} = transform.structured.tile_using_for {op} tile_sizes {sizes}
        : (!op) -> ({", ".join(["!op"] * (1 + loops))})"""


def assert_same_results(folder, text, arrays, steps, reference=None):
    done = transform(text, steps)
    assert done.returncode == 0, done.stderr
    assert done.stdout.index("scf.for") < done.stdout.index("conv.")
    runs = (reference or text, "--reference"), (done.stdout, "--target=cpu")
    whole, tiled = (execute(folder, it, arrays, how) for it, how in runs)
    np.testing.assert_allclose(tiled, whole, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("strided", [2, 4, 4]),
        ("same", [0, 0, 2]),
        ("groups", [0, 4, 4]),
        ("transposed", [0, 3, 5]),
        ("sparse", [0, 0, 3]),
        ("data", [1, 2, 3]),
        ("data of transposed", [0, 2, 2]),
        ("weights", [4, 3]),
        ("weights of transposed", [2, 3]),
        ("weights of groups", [2]),
        ("bias", [4]),
    ],
)
def test_tiles_make_up_the_whole(tmp_path, name, sizes):
    assert_same_results(tmp_path, *module_of(name), tiling(sizes))


@pytest.mark.parametrize(("name", "sizes"), [("strided", [0, 0, 5]), ("same", [1])])
def test_extents_may_be_dynamic(tmp_path, name, sizes):
    static, _ = module_of(name)
    assert_same_results(tmp_path, *module_of(name, dynamic=True), tiling(sizes), static)


def test_an_op_is_fused_into_the_loops_of_its_user(tmp_path):
    text, arrays = module_of("strided")
    kind = tensor([3, 6, 10])
    negation = f"%z = linalg.negf ins(%y : {kind}) outs(%a2 : {kind}) -> {kind}\nreturn %z"
    steps = f"""%conv, %user = transform.split_handle %op : (!op) -> (!op, !op)
        {tiling([0, 0, 5], "%user")}
        %fused:2 = transform.structured.fuse_into_containing_op %conv into %loop
            : (!op, !op) -> (!op, !op)
        %function = transform.get_parent_op %loop : (!op) -> !op
        transform.apply_dce to %function : !op"""
    assert_same_results(tmp_path, text.replace("return %y", negation), arrays, steps)


@pytest.mark.parametrize(
    ("name", "sizes", "reason"),
    [
        ("groups", [0, 3], "the same, known number of its 4 groups"),
        ("weights of groups", [0, 1], "within its groups"),
        ("weights", [0, 0, 1], "along the filter's taps"),
        ("data", [0, 0, 5], "by a size that does not divide its extent"),
    ],
)
def test_a_tile_that_is_no_conv_op_is_refused(name, sizes, reason):
    assert reason in transform(module_of(name)[0], tiling(sizes)).stderr
