import os
import sys
from pathlib import Path

import pytest

# The build tree, or an unpacked archive: both have bin/ and python/.
BUILD = Path(os.environ.setdefault("CONV_BUILD", str(Path(__file__).parents[2] / "build")))
sys.path.insert(0, str(BUILD / "python"))


# Tests leave the user's caches alone, and none depends on what another has measured.
os.environ["CONV_CACHE_DIR"] = ""
# JAX would take most of a GPU's memory from the tests that run beside it.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Inductor would try out each set of vector instructions, in every process.
os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "1"


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("CONV_SHARED", Path(__file__).parents[3] / "shared"))
    if not (folder / "problems").is_dir():
        pytest.skip("needs the outside test data; set CONV_SHARED")
    return folder


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """One of PyTorch's, in full float32 and with nothing compiled or counted."""
    from tools import require

    torch, ours = pytest.importorskip("torch"), pytest.importorskip("convopt.torch")
    require("cpu" if request.param == "cpu" else "sm_80")
    torch.manual_seed(0)
    torch.compiler.reset()
    ours.report(reset=True)
    # Inductor's own kernels for the CPU compile faster without vectors.
    scalar = pytest.importorskip("torch._inductor.config").patch({"cpp.simdlen": 1})
    with scalar, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield request.param


@pytest.fixture(params=["inductor", "no-compiler"])
def either_way(request, monkeypatch):
    """The backend on Inductor, and as it runs without."""
    config = pytest.importorskip("torch._inductor.config")
    if request.param == "no-compiler":
        monkeypatch.setenv("CC", "/absent/cc")
        absent = config.patch({"cpp.cxx": ("/absent/c++",)})
        with absent, pytest.warns(match="Inductor needs a C.* compiler"):
            yield request.param
    else:
        yield request.param
