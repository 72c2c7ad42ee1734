"""Asking the compiler's fusion pass which of the nodes after a convolution are its tail."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from .._passes import run_passes

# The pass goes by who uses what, so one small convolution and one kind of link stand for all.
_TYPE = "tensor<2x2x2xf32>"
_MAP = "affine_map<(n, c, w) -> (n, c, w)>"


class Link(NamedTuple):
    """An elementwise node. The convolution has the number 0, and links are numbered from 1."""

    inputs: tuple[int, ...]
    # The other tensors that it reads.
    operands: int


def _generic(number: int, link: Link) -> str:
    values = [f"%n{it}" for it in link.inputs] + [f"%t{number}_{i}" for i in range(link.operands)]
    arguments = "".join(f"%a{i}: f32, " for i in range(len(values)))
    sums = "".join(f"%s{i + 1} = arith.addf %s{i}, %a{i} : f32\n" for i in range(len(values)))
    return f"""
%n{number} = linalg.generic {{indexing_maps = [{", ".join([_MAP] * (len(values) + 1))}],
    iterator_types = ["parallel", "parallel", "parallel"]}}
    ins({", ".join(values)} : {", ".join([_TYPE] * len(values))}) outs(%empty : {_TYPE})
    attrs = {{link = {number}}} {{
^bb0({arguments}%old: f32):
  %s0 = arith.constant 1.0 : f32
  {sums}
  linalg.yield %s{len(values)} : f32
}} -> {_TYPE}"""


@functools.cache
def tail_length(links: Sequence[Link], escaping: Sequence[int]) -> int:
    """How many of `links`, from the first on, fuse. The values in `escaping` have other users."""
    operands = "".join(
        f", %t{number}_{i}: {_TYPE}"
        for number, link in enumerate(links, 1)
        for i in range(link.operands)
    )
    types = ", ".join([_TYPE] * len(escaping))
    module = f"""
func.func @tail(%x: {_TYPE}, %w: tensor<2x2x1xf32>{operands}) -> ({types}) {{
  %empty = tensor.empty() : {_TYPE}
  %n0 = conv.forward %x, %w layouts [ncw, kcw, ncw] : ({_TYPE}, tensor<2x2x1xf32>) -> {_TYPE}
  {"".join(_generic(number, link) for number, link in enumerate(links, 1))}
  return {", ".join(f"%n{it}" for it in escaping)} : {types}
}}"""
    left = re.findall(r"link = (\d+)", run_passes(module, "conv-fuse-epilogue"))
    return min(map(int, left), default=len(links) + 1) - 1
