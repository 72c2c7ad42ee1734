"""Exports networks to linalg, runs them by conv-opt and conv-run, and compares with PyTorch."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch_mlir import fx

from networks import NETWORKS

_TOLERANCE = 1e-4


def count_leftovers(raised: str) -> int:
    """The elementwise ops on whole feature maps that take a convolution's result."""
    results = set(re.findall(r"(%\w+) = conv\.forward", raised))
    operands = re.findall(r'linalg\.generic \{.*"parallel"\]\} ins\(([^:]*):', raised)
    return sum(bool(results & set(re.findall(r"%\w+", names))) for names in operands)


def check(name: str, tools: Path, folder: Path) -> bool:
    torch.manual_seed(0)
    model, x = NETWORKS[name](), torch.randn(1, 3, 224, 224)
    linalg, raised, compiled = (folder / f"{stage}.mlir" for stage in ("linalg", "conv", "calls"))
    linalg.write_text(str(fx.export_and_import(model, x, output_type="linalg-on-tensors")))
    np.save(folder / "x.npy", x.numpy())

    def run(tool: str, *arguments: str | Path) -> None:
        subprocess.run([tools / tool, *arguments], check=True)

    run("conv-opt", linalg, "--convert-linalg-to-conv", "--conv-fuse-epilogue", "-o", raised)
    run("conv-opt", raised, "--conv-pipeline=target=cpu", "-o", compiled)
    run("conv-run", compiled, "--input", folder / "x.npy", "--output", folder / "y.npy")

    with torch.no_grad():
        expected = model(x).numpy()
    error = abs(np.load(folder / "y.npy") - expected).max() / abs(expected).max()
    text = raised.read_text()
    layers = sum(
        isinstance(it, torch.nn.Conv2d | torch.nn.ConvTranspose2d) for it in model.modules()
    )
    ours, leftovers = text.count("conv.forward"), count_leftovers(text)
    print(
        f"{name}: {ours} of {layers} convolutions raised, {leftovers} elementwise ops after them "
        f"left unfused, largest error {error:.1e} of the largest output"
    )
    theirs = re.search(r"linalg\.(depthwise_)?conv", text)
    return bool(ours == layers and not theirs and leftovers == 0 and error <= _TOLERANCE)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", action="append", choices=NETWORKS, help="all by default")
    parser.add_argument("--tools", type=Path, default=Path(__file__).parents[2] / "build" / "bin")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        passed = [check(it, arguments.tools, Path(folder)) for it in arguments.network or NETWORKS]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
