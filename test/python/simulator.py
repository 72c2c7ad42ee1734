"""Running a few lines of assembly on the simulator, through its HIP interface."""

import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tools import BIN

LIBRARY = BIN.parent / "lib" / "hip-sim" / "libamdhip64.so.7"
# Each work-item has a row of 16 words, which are v4 to v19 before and after the body. s[2:3] and v1
# address the row, and v0 numbers the work-item.
MOVE_ROW = """
.macro move_row op
  .irp i, 0, 4, 8, 12
    .ifc \\op, load
      global_load_dwordx4 v[4+\\i:7+\\i], v1, s[2:3] offset:4*\\i
    .else
      global_store_dwordx4 v1, v[4+\\i:7+\\i], s[2:3] offset:4*\\i
    .endif
  .endr
  s_waitcnt vmcnt(0)
.endm
"""
KERNEL = """
.text
.globl {name}
.p2align 8
{name}:
  s_load_dwordx2 s[2:3], s[0:1], 0
  v_lshlrev_b32 v1, 6, v0
  s_waitcnt lgkmcnt(0)
  move_row load
  {body}
  s_waitcnt vmcnt(0) lgkmcnt(0)
  .rept 3
    s_nop 7
  .endr
  move_row store
  s_endpgm
.rodata
.p2align 6
.amdhsa_kernel {name}
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_group_segment_fixed_size 32768
  .amdhsa_next_free_vgpr 64
  .amdhsa_next_free_sgpr 16
  {directives}
.end_amdhsa_kernel
"""
METADATA = """
  - {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,
     .args: [{{.offset: 0, .size: 8, .value_kind: by_value}}], .max_flat_workgroup_size: 256,
     .group_segment_fixed_size: 32768, .private_segment_fixed_size: 0, .wavefront_size: 64,
     .vgpr_count: 64, .sgpr_count: 16}}
"""


class KernelError(Exception):
    pass


def lanes_of(chip):
    return 32 if len(chip) == len("gfx1100") else 64


@functools.cache
def card(chip):
    """Each copy of the library is a card of its own."""
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, HIP_SIM_TARGET=chip):
        hip = ctypes.CDLL(shutil.copy(LIBRARY, f"{folder}/{chip}.so"))
        assert hip.hipSetDevice(0) == 0
    hip.hipGetErrorString.restype = hip.hipSimTakeCost.restype = c_char_p
    return hip


def build(chip, bodies, directives):
    tools = os.environ.get("CONV_LLVM_TOOLS", "/usr/lib/llvm-22/bin")
    if not (Path(tools) / "llvm-mc").exists():
        pytest.skip("needs llvm-mc")
    if chip in ("gfx90a", "gfx942", "gfx950"):
        directives += "\n.amdhsa_accum_offset 48"
    text, metadata = MOVE_ROW, ".amdgpu_metadata\namdhsa.version: [1, 1]\namdhsa.kernels:"
    for number, body in enumerate(bodies):
        lines = body.replace(";", "\n")
        text += KERNEL.format(name=f"k{number}", body=lines, directives=directives)
        metadata += METADATA.format(name=f"k{number}")
    text += metadata + ".end_amdgpu_metadata"
    target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", "--amdhsa-code-object-version=4"]
    with tempfile.TemporaryDirectory() as folder:
        assemble = [f"{tools}/llvm-mc", *target, "-filetype=obj", "-o", f"{folder}/k.o"]
        subprocess.run(assemble, input=text, text=True, check=True)
        return subprocess.check_output([f"{tools}/ld.lld", "-shared", f"{folder}/k.o", "-o", "-"])


def rows_for(chip, waves=1):
    return np.zeros((waves * lanes_of(chip), 16), "u4")


def kernels_of(chip, bodies, directives=""):
    """A function for each body, in which a semicolon ends an instruction. They are built together.

    Each runs one workgroup on the rows that it is given, changes them, and returns the costs.
    """
    module = c_void_p()
    assert card(chip).hipModuleLoadData(byref(module), build(chip, bodies, directives)) == 0
    return [functools.partial(launch, chip, module, b"k%d" % it) for it in range(len(bodies))]


def run_body(chip, body, rows=None, directives=""):
    return kernels_of(chip, [body], directives)[0](rows)


def launch(chip, module, name, rows=None):
    rows = rows_for(chip) if rows is None else rows
    hip, function, device, size = card(chip), c_void_p(), c_void_p(), c_size_t(8)
    host, count = c_void_p(rows.ctypes.data), c_size_t(rows.nbytes)
    assert hip.hipModuleGetFunction(byref(function), module, name) == 0
    assert hip.hipMalloc(byref(device), count) == hip.hipMemcpy(device, host, count, 1) == 0
    extra = (c_void_p * 5)(1, ctypes.addressof(device), 2, ctypes.addressof(size), 3)
    if status := hip.hipModuleLaunchKernel(
        function, 1, 1, 1, len(rows), 1, 1, 0, None, None, extra
    ):
        raise KernelError(hip.hipGetErrorString(status).decode())
    assert hip.hipMemcpy(host, device, count, 2) == 0
    costs, cost = {}, c_int64()
    while name := hip.hipSimTakeCost(len(costs), byref(cost)):
        costs[name.decode()] = cost.value
    return costs
