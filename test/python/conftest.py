import os
import sys
from pathlib import Path

import pytest

# The build tree, or an unpacked archive: both have bin/ and python/.
BUILD = Path(os.environ.setdefault("CONV_BUILD", str(Path(__file__).parents[2] / "build")))
sys.path.insert(0, str(BUILD / "python"))


# Tests leave the user's caches alone, and none depends on what another has measured.
os.environ["CONV_CACHE_DIR"] = ""


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("CONV_SHARED", Path(__file__).parents[3] / "shared"))
    if not (folder / "problems").is_dir():
        pytest.skip("needs the outside test data; set CONV_SHARED")
    return folder
