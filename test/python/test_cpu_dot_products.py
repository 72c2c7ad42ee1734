"""VNNI and the bf16 dot product, where the processor has them."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import convopt
from tools import assert_all_verify, drive, run

FLAGS = Path("/proc/cpuinfo").read_text().split()
OPS = [("convint8", "avx512_vnni", "vpdpbusd"), ("convbfp16", "avx512_bf16", "vdpbf16ps")]
LAST = "-I NHWC -f NHWC -O NHWC"
# Whole words and parts of one; rows in place; runs that are padded; several steps; phases.
LAYERS = [
    f"-n 2 -c 32 -H 5 -W 6 -k 40 -p 1 -q 1 {LAST}",
    f"-n 1 -c 19 -H 4 -W 5 -k 17 -p 1 -q 1 -u 2 -v 2 {LAST}",
    f"-n 1 -c 1101 -H 2 -W 3 -k 20 -y 1 -x 1 {LAST}",
    "-n 2 -c 7 -H 6 -W 19 -k 13 -p 1 -q 1",
]


@pytest.mark.parametrize(("op", "flag", "instruction"), OPS)
def test_the_instruction_is_used_on_this_processor_alone(op, flag, instruction):
    for target in "cpu", "cpu:avx2":
        options = ["--target", target, "--emit", "asm", "--solver", "ImplicitGemm"]
        code = run("conv-driver", *options, op, *LAYERS[0].split(), "-F", 1).stdout
        assert "ret" in code
        assert (instruction in code) == (target == "cpu" and flag in FLAGS)


@pytest.mark.parametrize("config", ["64x64x256", "64x64x256-swap"])
def test_every_way_of_packing_words_is_right(config):
    lines = [f"{op} {layer} --extended 1" for (op, *_), layer in itertools.product(OPS, LAYERS)]
    assert_all_verify(
        drive(lines, "--target", "cpu", "--solver", "ImplicitGemm", "--config", config)
    )


@pytest.mark.parametrize(("first", "second"), list(itertools.product((-128, 127), repeat=2)))
def test_the_ends_of_int8_are_exact(first, second):
    x, w = np.full((1, 4001, 3), first, "i1"), np.full((2, 4001, 3), second, "i1")
    y = convopt.forward(x, w, padding=1, solver="ImplicitGemm")
    assert (y == 4001 * first * second * np.array([2, 3, 2])).all()
