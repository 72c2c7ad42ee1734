"""The release library works in one process with the copies of LLVM in JAX and in Triton."""

import shutil
import subprocess
import sys

import pytest

from tools import BIN

PROGRAM = """
import sys
import numpy as np

def ours(width):
    import convopt
    y = convopt.forward(np.ones((1, 2, width), "f"), np.ones((1, 2, 3), "f"))
    assert y.tolist() == [[[6] * (width - 2)]]

def jaxs(width):
    import jax
    assert jax.jit(lambda x: (2 * x).sum())(np.ones(width)) == 2 * width

def tritons(width):
    import triton, triton.language as tl
    from triton.backends.compiler import GPUTarget
    globals()["tl"] = tl

    @triton.jit
    def fill(out, WIDTH: tl.constexpr):
        tl.store(out + tl.arange(0, WIDTH), 1.0)

    signature = {"out": "*fp32", "WIDTH": "constexpr"}
    source = triton.compiler.ASTSource(fill, signature, {"WIDTH": width})
    assert "st.global" in triton.compile(source, GPUTarget("cuda", 80, 32)).asm["ptx"]

for width in (8, 16):
    for name in sys.argv[1:]:
        globals()[name](width)
"""


@pytest.mark.parametrize("order", [("ours", "jaxs", "tritons"), ("tritons", "jaxs", "ours")])
def test_each_compiles_in_turn(tmp_path, monkeypatch, order):
    pytest.importorskip("jax")
    pytest.importorskip("triton")
    package = shutil.copytree(
        BIN.parent / "python" / "convopt",
        tmp_path / "convopt",
        ignore=shutil.ignore_patterns("*.so*"),
    )
    # An unpacked archive is a release, and a build tree holds one.
    releases = [BIN.parent / it / "libconvopt.so" for it in ("release/conv-opt/lib", "lib")]
    (package / "libconvopt.so.0").symlink_to(next(it for it in releases if it.exists()))
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    command = [sys.executable, tmp_path / "program.py", *order]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
