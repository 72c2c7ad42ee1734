"""Every chip is a target, and gets the instructions that it has."""

import json
import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tools import PROCESSORS, SUITE, drive, run

LAYER = "-n 2 -c 64 -H 8 -W 8 -k 64 -p 1 -q 1 -I NHWC -f NHWC -O NHWC -F 1 --solver ImplicitGemm"


def assembly_for(target, op, *options):
    done = run("conv-driver", "--target", target, "--emit", "asm", op, *LAYER.split(), *options)
    assert (done.returncode, done.stderr) == (0, ""), target
    return done.stdout


def test_every_chip_of_llvm_compiles():
    llc = Path(os.environ.get("CONV_LLVM_TOOLS", "/usr/lib/llvm-22/bin")) / "llc"
    if not llc.exists():
        pytest.skip("needs llc")
    chips = set()
    for triple in ("nvptx64", "amdgcn"):
        listed = subprocess.run([llc, f"-mtriple={triple}", "-mcpu=help"], capture_output=True)
        chips |= set(
            re.findall(
                r"^ +(sm_\w+|gfx\w+) +- Select the \1 processor",
                listed.stderr.decode(),
                re.MULTILINE,
            )
        )
    assert len(chips) > 80

    def compile_copy(chip):
        sum_of_one = ["-n", "1", "-c", "1", "-k", "1", "-H", "1", "-W", "1", "-y", "1", "-x", "1"]
        return run(
            "conv-driver", "--target", chip, "--emit", "asm", "convbfp16", *sum_of_one, "-F", 1
        )

    with ThreadPoolExecutor(PROCESSORS) as pool:
        for chip, done in zip(chips, pool.map(compile_copy, chips), strict=True):
            assert (done.returncode, done.stderr) == (0, ""), chip
            assert chip in done.stdout


@pytest.mark.parametrize(
    ("target", "op", "instructions"),
    [
        ("sm_61", "convfp16", ["fma.rn.f32"]),
        ("sm_70", "convfp16", ["mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32"]),
        ("sm_75", "convfp16", ["ldmatrix", "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"]),
        ("sm_75", "convbfp16", ["fma.rn.f32"]),
        ("sm_75", "convint8", ["mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32"]),
        ("sm_89", "convbfp16", ["cp.async.cg", "mma.sync.aligned.m16n8k16.row.col.f32.bf16"]),
        ("sm_100", "convfp16", ["cp.async.cg", "mma.sync.aligned.m16n8k16.row.col.f32.f16"]),
        ("sm_121", "convint8", ["mma.sync.aligned.m16n8k32"]),
        ("gfx950", "convfp16", ["v_mfma_f32_16x16x32_f16"]),
        ("gfx950", "convbfp16", ["v_mfma_f32_16x16x32_bf16"]),
        ("gfx950", "convint8", ["v_mfma_i32_16x16x64_i8"]),
    ],
)
def test_a_contraction_uses_what_the_chip_has(target, op, instructions):
    code = assembly_for(target, op)
    for instruction in instructions:
        assert instruction in code
    if target.startswith("sm_") and shutil.which("ptxas"):
        # The assembler of CUDA 13 takes older PTX only for a newer card.
        card = f"sm_{max(int(target[3:]), 75)}"
        subprocess.run(
            ["ptxas", f"-arch={card}", "-o", os.devnull, "-"], input=code.encode(), check=True
        )


@pytest.mark.parametrize("target", ["sm_75", "gfx950"])
def test_a_tile_of_plain_multiply_adds_may_be_named(target):
    code = assembly_for(target, "convfp16", "--config", "64x64x16")
    assert re.search(r"fma(\.rn\.|c?_)f32", code)
    assert not re.search(r"mma\.sync|v_mfma", code)


@pytest.mark.parametrize("target", ["sm_75", "sm_86", "sm_89", "sm_100", "sm_120"])
def test_dense_half_layers_of_the_suite_take_the_tensor_cores(target):
    ops = ("convfp16", "convbfp16") if int(target[3:]) >= 80 else ("convfp16",)
    lines = [it for it in SUITE.read_text().splitlines() if it.startswith(ops) and "-g 1 " in it]
    records = drive(lines, "--target", target, "--explain")
    others = [
        f"{it['chosen']} {it['config']}: {it['direction']} of {it['problem']}"
        for it in records
        if "Gemm" not in it["chosen"] or re.match(r"\d+x\d+x16\b", it["config"])
    ]
    assert len(records) > 50
    assert not others, "\n".join(others)


def test_a_driver_that_is_too_old_leaves_the_cpu_as_the_default(tmp_path, monkeypatch):
    compiler = shutil.which("cc")
    if not compiler:
        pytest.skip("needs a C compiler")
    build = [compiler, "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=b"int cuInit(unsigned flags) { return 0; }", check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    done = run("conv-driver", "--json", "conv", "-n", 1, "-F", 3)
    assert [json.loads(it)["target"] for it in done.stdout.splitlines()] == ["cpu", "cpu"]
    assert re.fullmatch(r".*warning: .*GPU unused: .*must support CUDA 12\.0.*\n", done.stderr)
    named = run("conv-driver", "--target", "sm_80", "conv", "-n", 1, "-F", 1)
    assert named.returncode == 1
    assert "must support CUDA 12.0" in named.stderr
