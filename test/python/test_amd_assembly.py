"""The kernels of kernels/, and --kernel-path."""

import itertools
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

from amd import CARD, CHIPS, SEED, run_on
from modules import execute
from reference import correlate
from reference import random as random_array
from tools import assert_all_verify, drive, run

KERNELS = Path(__file__).parents[2] / "kernels"
# A folder of MIOpen's own kernels puts the simulator to the test instead.
FOREIGN = ["--kernel-path", folder] if (folder := os.environ.get("CONV_KERNEL_PATH")) else []
SHAPES = 20
GFX9 = ["gfx900", "gfx906", "gfx908"]
STEM = "conv -c 3 -H 224 -W 224 -k 64 -y 7 -x 7 -p 3 -q 3 -u 2 -v 2 -F 1"
STEM_FILE = "conv7x7c3h224w224k64u2v2p3q3f1"
RXS = "ConvBinWinogradRxS"

# The chips, the solver, and the flags that select the variant.
VARIANTS = [
    *(
        (chips, RXS, f"{op} -F {mask} -u {stride} -v {stride}")
        for op, chips in (("conv", ["gfx803", *GFX9]), ("convfp16", GFX9[1:]))
        for mask, stride in itertools.product((1, 2), (1, 2))
    ),
    (GFX9, RXS, "conv -F 4"),
    (["gfx803"], f"{RXS}Fused", "conv -F 1 -b 1"),
    (["gfx803"], f"{RXS}Fused", "conv -F 1 -b 1 -u 2 -v 2"),
    (["gfx803", *GFX9], "ConvBinWinograd3x3U", "conv -F 3 -y 3 -x 3 -p 1 -q 1"),
]


def draw_shape(rng):
    counts = [1, 2, 3, 7, 8, 9, 18, 20, 31, 32, 33, 36, 40]
    flags = {"n": rng.choice([1, 2, 3, 5]), "c": rng.choice(counts), "k": rng.choice(counts)}
    for size, taps, pad in ("Hyp", "Wxq"):
        flags[taps] = rng.choice([1, 2, 3, 3, 4, 5, 7, 8])
        flags[pad] = rng.randrange(flags[taps] + 1)
        flags[size] = max(rng.choice([1, 2, 3, 5, 8, 13, 16, 17]), flags[taps] - 2 * flags[pad])
    return " ".join(f"-{letter} {value}" for letter, value in flags.items())


def admitted(lines, chip, solver):
    """Those that the solver takes in all their directions, judged a few at a time."""
    for first in range(0, len(lines), 5 * SHAPES):
        some = lines[first : first + 5 * SHAPES]
        refused = {
            record["problem"]
            for record in drive(some, "--target", chip, "--policy", "miopen", "--explain")
            if not any(
                it["name"] == solver and it["applicable"] for it in record.get("solvers", [])
            )
        }
        yield from (line for line in some if line not in refused)


@pytest.mark.parametrize(
    ("chip", "solver", "variant"),
    [(chip, *rest) for chips, *rest in VARIANTS for chip in chips if chip in CHIPS],
)
def test_each_winograd_variant_is_right_within_its_rule(chip, solver, variant):
    rng = random.Random(f"{SEED} {chip} {variant}")
    op, flags = variant.split(maxsplit=1)
    drawn = list(dict.fromkeys(f"{op} {draw_shape(rng)} {flags}" for _ in range(40 * SHAPES)))
    lines = list(itertools.islice(admitted(drawn, chip, solver), SHAPES))
    assert len(lines) == SHAPES
    assert_all_verify(run_on(chip, lines, "--solver", solver, "--compute-units", 3, *FOREIGN))


@pytest.mark.parametrize("chip", [chip for chip in CHIPS if chip in ["gfx803", *GFX9]])
def test_the_stem_is_right_on_whole_images(chip):
    solver = "ConvAsm7x7c3h224w224k64u2v2p3q3f1"
    assert_all_verify(run_on(chip, [f"{STEM} -n 2"], "--solver", solver, *FOREIGN))


FUSED = """
!x = tensor<2x20x7x9xf32>
!w = tensor<5x20x3x3xf32>
!y = tensor<2x5x5x7xf32>
func.func @f(%x: !x, %w: !w, %bias: tensor<5xf32>) -> !y {
  %y = conv.forward %x, %w layouts [nchw, kchw, nchw] solver "ConvBinWinogradRxSFused"
      : (!x, !w) -> !y epilogue(%sum: f32, %b = %bias : tensor<5xf32> as c) {
    %slope = arith.constant 0.25 : f32
    %biased = arith.addf %sum, %b : f32
    %low = arith.mulf %biased, %slope : f32
    %leaky = arith.maximumf %biased, %low : f32
    conv.yield %leaky : f32
  }
  return %y : !y
}
"""
simulated = pytest.mark.skipif(CARD is not None, reason="is about the simulator")


@simulated
def test_a_bias_and_a_leaky_relu(tmp_path):
    x, w, bias = random_array(2, 20, 7, 9), random_array(5, 20, 3, 3), random_array(5)
    (y,) = execute(tmp_path, FUSED, [x, w, bias], "--target=gfx803", "--simulate", *FOREIGN)
    biased = correlate(x, w) + bias[:, None, None]
    np.testing.assert_allclose(y, np.maximum(biased, biased / 4), atol=1e-4)


LAYER = "conv -n 4 -c 64 -H 16 -W 16 -k 64 -p 1 -q 1 -F 1"


@simulated
@pytest.mark.parametrize(
    ("line", "options"),
    [
        (LAYER, ["--solver", RXS]),
        (f"{STEM} -n 1", ["--solver", "ConvAsm7x7c3h224w224k64u2v2p3q3f1"]),
        (f"{LAYER} -n 32 -H 28 -W 28", ["--solver", "ImplicitGemm"]),
    ],
)
def test_most_vector_instructions_are_multiply_adds(line, options):
    (record,) = run_on("gfx906", [line], *options)
    counts = record["instructions"]
    share = counts["multiply_add"] / (sum(counts.values()) - counts["scalar"])
    print(f"{record['chosen']}: {share:.2f} of {counts}")
    assert share >= 0.5
    assert record["verified"]
    assert "time_us" not in record
    if record["chosen"] == RXS:
        direct = 4 * 64 * 16 * 16 * 64 * 9
        assert 64 * (counts["multiply_add"] + counts["multiply"]) <= 0.55 * direct


@pytest.fixture
def folder(tmp_path):
    """Our own stem, as a user's."""
    shutil.copy(KERNELS / "common.inc", tmp_path)
    shutil.copy(KERNELS / "stem.s", tmp_path / f"{STEM_FILE}.s")
    return tmp_path


def edit(folder, old, new):
    path = folder / f"{STEM_FILE}.s"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new), encoding="utf-8-sig", newline="\r\n")


def run_stem(folder):
    options = ["--target", "gfx906", "--simulate", "--algorithm", "Direct", "--policy", "miopen"]
    return run("conv-driver", *options, "--kernel-path", folder, *STEM.split(), "-n", 1)


@simulated
def test_a_users_kernel_may_have_either_symbol(folder):
    edit(folder, "gcnAsmConv", "miopenGcnAsmConv")
    assert "verified" in run_stem(folder).stdout


@simulated
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("v_mac_f32", "v_mul_f32", "FAILED"),
        ("s_mov_b64 exec, vcc", "s_frobnicate", "invalid instruction"),
        ("common.inc", "absent.inc", "Could not find include file 'absent.inc'"),
        ("gcnAsmConv", "other", "it has no kernel named gcnAsmConv7x7"),
        ("vmcnt(12-4*\\row)", "vmcnt(13-4*\\row)", "before s_waitcnt has waited for its load"),
        (
            "3 * PLANE_BYTES\n  advance pointer, s[image]",
            "-64\n advance pointer, 64",
            "outside every",
        ),
        ("s_mov_b64 exec, vcc", "v_sin_f32 v1, v1", "does not know this instruction: v_sin_f32"),
        ("s_mov_b64 exec, vcc", "s_branch -1", "hangs"),
        ("28, 0, 48, 40", "28, 0, 44, 40", "uses v44, but the kernel reserves 44"),
    ],
)
def test_a_faulty_kernel_names_its_fault(folder, old, new, message):
    edit(folder, old, new)
    done = run_stem(folder)
    assert done.returncode == 1
    assert message in done.stdout + done.stderr


@simulated
@pytest.mark.parametrize(
    ("chip", "length", "message"),
    [
        ("gfx906", None, "verified"),
        ("gfx900", None, "not for gfx906"),
        ("gfx906", 900, "not a whole"),
    ],
)
def test_a_code_object(tmp_path, chip, length, message):
    built = Path(os.environ["CONV_BUILD"]) / "kernels" / f"{chip}-{STEM_FILE}.o"
    if not built.exists():
        pytest.skip("needs a build tree")
    (tmp_path / f"{STEM_FILE}.co").write_bytes(built.read_bytes()[:length])
    done = run_stem(tmp_path)
    assert message in done.stdout + done.stderr


def test_a_kernel_path_must_be_a_folder(tmp_path):
    assert "which is not a folder" in run_stem(tmp_path / "absent").stderr
