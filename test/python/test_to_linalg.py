"""--convert-conv-to-linalg gives what our own code gives."""

import numpy as np
import pytest

from modules import execute
from tools import run

LINES = [
    "conv -n 2 -c 4 -k 6 -g 2 -H 7 -W 8 -y 3 -x 2 -p 1 -q 3 -u 2 -v 3 -l 2 --pad_high_h 0",
    "conv -n 2 -c 4 -k 6 -g 2 -H 4 -W 5 -p 1 -u 2 -v 3 -j 2 -m trans -Y 1 -X 2 -I NHWC -O NHWC",
    "conv -n 1 -c 3 -k 2 -_ 1 -W 10 -x 4 -v 3 -z same --alpha 2 --beta -1",
    "convfp16 -n 2 -c 2 -k 3 -_ 3 -! 4 -H 4 -W 5 -@ 2 -$ 1 -f NDHWC -b 1",
    "convbfp16 -n 2 -c 3 -k 3 -g 3 -H 5 -W 5 --out_type f32",
    "convint8 -n 2 -c 8 -k 4 -H 5 -W 5 --out_type f32 --lowp_quant 0.5 --extended 1",
    "convint8 -n 2 -c 8 -k 4 -H 5 -W 5 -Z 1 -F 1",
]


@pytest.mark.parametrize("line", LINES)
def test_every_direction(tmp_path, line):
    emitted = run("conv-driver", "--target", "cpu", "--emit", "mlir", *line.split())
    assert emitted.returncode == 0, emitted.stderr
    for text in emitted.stdout.split("// -----"):
        (ours,), (theirs,) = (
            execute(tmp_path, text, [], it) for it in ("--target=cpu", "--reference")
        )
        assert np.ptp(ours) > 0
        bound = (2e-3 if ours.dtype == np.float16 else 1e-5) * abs(ours).max()
        np.testing.assert_allclose(theirs, ours, rtol=0, atol=bound, strict=True)
