"""The simulator's MFMA instructions hold their matrices where AMD says that they do."""

import ctypes
import os
import shutil
import subprocess
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest

from tools import BIN

KERNEL = """
.text
.globl product
.p2align 8
product:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v1, 5, v0
  s_waitcnt lgkmcnt(0)
  global_load_dwordx4 v[4:7], v1, s[2:3]
  global_load_dwordx4 v[8:11], v1, s[2:3] offset:16
  s_waitcnt vmcnt(0)
  .irp i, 0, 1, 2, 3
    v_accvgpr_write_b32 a\\i, 0
  .endr
  {instruction} a[0:3], {sources}, a[0:3]
  .irp i, 0, 1, 2, 3
    v_accvgpr_read_b32 v[4+\\i], a\\i
  .endr
  global_store_dwordx4 v1, v[4:7], s[2:3]
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel product
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_next_free_vgpr 16
  .amdhsa_next_free_sgpr 8
  {more}
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - {{.name: product, .symbol: product.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .args: [{{.offset: 0, .size: 8, .value_kind: by_value}}], .max_flat_workgroup_size: 64,
     .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: 64,
     .vgpr_count: 16, .sgpr_count: 8}}
.end_amdgpu_metadata
"""
ENCODERS = {
    "f32": lambda values: values.astype("f4"),
    "f16": lambda values: values.astype("f2"),
    "bf16": lambda values: (values.astype("f4").view("u4") >> 16).astype("u2"),
    "i8": lambda values: values.astype("i1"),
}


def build(folder, chip, text):
    tools = os.environ.get("CONV_LLVM_TOOLS", "/usr/lib/llvm-22/bin")
    if not (Path(tools) / "llvm-mc").exists():
        pytest.skip("needs llvm-mc")
    target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "--amdhsa-code-object-version=4"]
    assemble = [f"{tools}/llvm-mc", *target, "-filetype=obj", "-o", folder / "k.o"]
    subprocess.run(assemble, input=text, text=True, check=True)
    return subprocess.check_output([f"{tools}/ld.lld", "-shared", folder / "k.o", "-o", "-"])


def launch(hip, code, memory):
    module, function, device, size = c_void_p(), c_void_p(), c_void_p(), c_size_t(8)
    host, count = c_void_p(memory.ctypes.data), c_size_t(memory.nbytes)
    assert hip.hipModuleLoadData(byref(module), code) == 0
    assert hip.hipModuleGetFunction(byref(function), module, b"product") == 0
    assert hip.hipMalloc(byref(device), count) == hip.hipMemcpy(device, host, count, 1) == 0
    extra = (c_void_p * 5)(1, ctypes.addressof(device), 2, ctypes.addressof(size), 3)
    assert hip.hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, None, None, extra) == 0
    assert hip.hipMemcpy(host, device, count, 2) == 0


# As AMD's matrix instruction calculator gives them: A[i][k] is in lane 16 (k / e) + i, as element
# k % e; B[k][j] likewise with j; D[i][j] in register i % 4 of lane 16 (i / 4) + j.
@pytest.mark.parametrize(
    ("chip", "instruction", "kind", "each"),
    [
        ("gfx908", "v_mfma_f32_16x16x4f32", "f32", 1),
        ("gfx908", "v_mfma_f32_16x16x16f16", "f16", 4),
        ("gfx908", "v_mfma_f32_16x16x8bf16", "bf16", 2),
        ("gfx908", "v_mfma_i32_16x16x16i8", "i8", 4),
        ("gfx90a", "v_mfma_f32_16x16x16bf16_1k", "bf16", 4),
        ("gfx942", "v_mfma_f32_16x16x4_f32", "f32", 1),
        ("gfx942", "v_mfma_f32_16x16x16_f16", "f16", 4),
        ("gfx942", "v_mfma_f32_16x16x16_bf16", "bf16", 4),
        ("gfx942", "v_mfma_i32_16x16x32_i8", "i8", 8),
        ("gfx950", "v_mfma_f32_16x16x32_f16", "f16", 8),
        ("gfx950", "v_mfma_f32_16x16x32_bf16", "bf16", 8),
        ("gfx950", "v_mfma_i32_16x16x64_i8", "i8", 16),
    ],
)
def test_a_product(tmp_path, monkeypatch, chip, instruction, kind, each):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-9, 9, (16, 4 * each)), rng.integers(-9, 9, (4 * each, 16))
    registers = np.zeros((64, 32), "u1")
    for lane in range(64):
        depth = slice(lane // 16 * each, (lane // 16 + 1) * each)
        for start, values in ((0, a[lane % 16, depth]), (16, b[depth, lane % 16])):
            encoded = ENCODERS[kind](values).view("u1")
            registers[lane, start : start + len(encoded)] = encoded
    sources = {4: "v4, v8", 8: "v[4:5], v[8:9]", 16: "v[4:7], v[8:11]"}[len(encoded)]
    more = "" if chip == "gfx908" else ".amdhsa_accum_offset 12"
    code = build(tmp_path, chip, KERNEL.format(instruction=instruction, sources=sources, more=more))

    # Each copy of the library is a card of its own.
    monkeypatch.setenv("HIP_SIM_TARGET", chip)
    library = shutil.copy(BIN.parent / "lib" / "hip-sim" / "libamdhip64.so.7", tmp_path)
    launch(ctypes.CDLL(library), code, registers)
    sums = registers.view("i4" if kind == "i8" else "f4")
    d = [[sums[16 * (i // 4) + j, i % 4] for j in range(16)] for i in range(16)]
    np.testing.assert_array_equal(d, a @ b)
