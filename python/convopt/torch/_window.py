"""What a convolution is, apart from its tensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import torch

from .._descriptor import Descriptor, Options, spread


class Window(NamedTuple):
    """The arguments that every op takes. Each list has an entry for each spatial axis."""

    stride: Sequence[int]
    pad_low: Sequence[int]
    pad_high: Sequence[int]
    dilation: Sequence[int]
    transposed: bool
    output_padding: Sequence[int]
    groups: int

    @classmethod
    def of_aten(
        cls,
        axes: int,
        stride: Sequence[int],
        padding: Sequence[int],
        dilation: Sequence[int],
        transposed: bool,
        output_padding: Sequence[int],
        groups: int,
    ) -> Self:
        """From the arguments of `aten::convolution`, where one entry may stand for all."""
        strides, pads, gaps, more = (
            tuple(spread("a list", it, axes)) for it in (stride, padding, dilation, output_padding)
        )
        return cls(
            strides, pads, pads, gaps, transposed, more if transposed else (0,) * axes, groups
        )

    def descriptor(self, options: Options = ()) -> Descriptor:
        lists = self.stride, self.dilation, self.pad_low, self.pad_high, self.output_padding
        windows = tuple(zip(*lists, strict=True))
        return Descriptor(windows, "explicit", self.groups, self.transposed, options)

    def keywords(self) -> dict[str, Any]:
        fields = self._asdict()
        padding = list(zip(fields.pop("pad_low"), fields.pop("pad_high"), strict=True))
        return fields | {"padding": padding}

    def output_shape(self, x: torch.Tensor, w: torch.Tensor) -> list[int]:
        """Unchecked, and good for symbolic sizes."""
        shape = [x.shape[0], w.shape[1] * self.groups if self.transposed else w.shape[0]]
        for axis, (extent, taps) in enumerate(zip(x.shape[2:], w.shape[2:], strict=True)):
            span = self.dilation[axis] * (taps - 1) + 1
            pads, stride = self.pad_low[axis] + self.pad_high[axis], self.stride[axis]
            shape.append(
                (extent - 1) * stride + span + self.output_padding[axis] - pads
                if self.transposed
                else (extent + pads - span) // stride + 1
            )
        return shape
