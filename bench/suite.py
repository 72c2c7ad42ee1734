"""The benchmark's cases and their tensors in PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

import convopt
from cases import records_of

_DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
_ERROR_BOUNDS = {torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 4e-3}
_WORST_ELEMENT = 20
_RESULTS = {"fwd": "y", "bwd_data": "x", "bwd_weights": "w"}

Tensors = dict[str, torch.Tensor]


@dataclass
class Case:
    group: str
    # One line of conv-driver's JSON.
    record: dict[str, Any]
    math: str = "strict"

    @property
    def direction(self) -> str:
        return str(self.record["direction"])

    @property
    def result(self) -> str:
        return _RESULTS[self.direction]

    def __str__(self) -> str:
        conv = self.record["convolution"]
        x, w, stride = (
            "x".join(map(str, part))
            for part in (conv["x"]["shape"], conv["w"]["shape"], conv["stride"])
        )
        return f"{self.direction:11} {conv['x']['type']:4} {x:17} {w:15} /{stride:5}"

    def random_tensors(self, device: str) -> Tensors:
        described = {name: self.record["convolution"][name] for name in "xwy"}
        return {
            name: torch.empty_strided(
                it["shape"], it["strides"], dtype=_DTYPES[it["type"]], device=device
            ).uniform_(-1, 1)
            for name, it in described.items()
        }

    def ours(self, tensors: Tensors, **choice: Any) -> torch.Tensor:
        names = ("stride", "padding", "dilation", "groups", "transposed", "output_padding")
        keywords = {name: self.record["convolution"][name] for name in names}
        keywords |= {"math": self.math} | choice
        x, w, y = (tensors[name] for name in "xwy")
        if self.direction == "fwd":
            convopt.forward(x, w, out=y, **keywords)
        elif self.direction == "bwd_data":
            convopt.backward_data(y, w, x.shape, out=x, **keywords)
        else:
            convopt.backward_weights(x, y, w.shape, out=w, **keywords)
        return tensors[self.result]

    def theirs(self, tensors: Tensors) -> torch.Tensor:
        conv = self.record["convolution"]
        x, w, y = (tensors[name] for name in "xwy")
        padding = [low for low, _ in conv["padding"]]
        window = (
            conv["stride"],
            padding,
            conv["dilation"],
            conv["transposed"],
            conv["output_padding"],
            conv["groups"],
        )
        if self.direction == "fwd":
            return torch.convolution(x, w, None, *window)
        wanted = [self.result == "x", self.result == "w", False]
        gradients: Sequence[torch.Tensor] = torch.ops.aten.convolution_backward(
            y, x, w, None, *window, wanted
        )
        return gradients[wanted.index(True)]

    def checker(self, tensors: Tensors) -> Callable[..., bool]:
        """A check of our whole result, under a choice of solver, against PyTorch's in float64."""
        wide = {name: tensor.double().contiguous() for name, tensor in tensors.items()}
        with torch.backends.cudnn.flags(enabled=True, benchmark=False):
            expected = self.theirs(wide)
        # TF32 has the precision of f16.
        bound = _ERROR_BOUNDS[torch.float16 if self.math == "relaxed" else tensors["x"].dtype]

        def check(**choice: Any) -> bool:
            tensors[self.result].fill_(torch.nan)
            error = self.ours(tensors, **choice) - expected
            is_close = error.norm() <= bound * expected.norm()
            return bool(
                is_close and error.abs().max() <= _WORST_ELEMENT * bound * expected.abs().max()
            )

        return check


def cases_of(group: str, lines: list[str], *options: str, math: str = "strict") -> list[Case]:
    return [Case(group, record, math) for record in records_of(lines, "--math", math, *options)]
