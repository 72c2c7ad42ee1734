"""A forward convolution with an epilogue, compiled for each layout of its tensors."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from .. import _calls, _frameworks
from .._dlpack import Layout
from .._library import Handle
from ._ops import Window

_ELEMENTS = {"float32": "f32", "float16": "f16", "bfloat16": "bf16"}


def _type_of(layout: Layout) -> str:
    shape = "".join(f"{extent}x" for extent in layout.shape)
    storage = f"#conv.storage<strides {list(layout.strides)} align {layout.alignment}>"
    return f"tensor<{shape}{_ELEMENTS[layout.dtype]}, {storage}>"


@dataclass(frozen=True)
class Fused:
    window: Window
    # Scalar ops on %sum and on %e0, %e1 and so on, up to the yield.
    epilogue: str
    # For each operand of the epilogue, whether it is a vector of channels. Any other broadcasts.
    are_channels: tuple[bool, ...]
    # The result's dimensions, from the slowest in memory to the fastest.
    order: tuple[int, ...]
    dtype: torch.dtype

    def source(self, layouts: Sequence[Layout]) -> str:
        x, w, *extras, y = map(_type_of, layouts)
        window = self.window
        spatial = "dhw"[-len(window.stride) :]
        pads = [list(pair) for pair in zip(window.pad_low, window.pad_high, strict=True)]
        mode = f"transposed output_padding {list(window.output_padding)}"
        arguments = "".join(f", %t{i}: {extra}" for i, extra in enumerate(extras))
        operands = "".join(
            f", %e{i} = %t{i} : {extra} as {'c' if self.are_channels[i] else 'nc' + spatial}"
            for i, extra in enumerate(extras)
        )
        return f"""
func.func @fused(%x: {x}, %w: {w}{arguments}) -> {y} {{
  %y = conv.forward %x, %w layouts [nc{spatial}, kc{spatial}, nc{spatial}]
      strides {list(window.stride)} dilations {list(window.dilation)} padding {pads}
      groups {window.groups} {mode if window.transposed else ""}
      : ({x}, {w}) -> {y} epilogue(%sum: f32{operands}) {{
{self.epilogue}
  }}
  return %y : {y}
}}"""

    def run(self, x: torch.Tensor, w: torch.Tensor, *extras: torch.Tensor) -> torch.Tensor:
        shape = self.window.output_shape(x, w)
        y = torch.empty_permuted(shape, self.order, dtype=self.dtype, device=x.device)
        stretched = (
            extra if is_channels else extra.expand(shape)
            for extra, is_channels in zip(extras, self.are_channels, strict=True)
        )
        views = [_frameworks.view_of(tensor) for tensor in (x, w, *stretched, y)]
        _calls.run(_executable(self, views[0].gpu, tuple(it.layout for it in views)), x, views)
        return y


# Never evicted, since a captured graph may launch an executable's kernels at any time.
@functools.cache
def _executable(fused: Fused, gpu: int | None, layouts: tuple[Layout, ...]) -> Handle:
    return _calls.compile_module(gpu, fused.source(layouts))
