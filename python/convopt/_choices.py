"""Explaining and measuring the choice of a solver."""

import ctypes
from typing import Any, NamedTuple, Unpack

from . import _calls, _dlpack, _frameworks, _library, _problems
from ._constants import Constant, array_of
from ._descriptor import Keywords
from ._dlpack import Layout
from ._library import Handle
from ._problems import Direction

_MOST_SOLUTIONS = 16


class Solution(NamedTuple):
    solver: str
    time_us: float
    workspace_bytes: int


def _question(x: Any, w: Any, name: str, keywords: Keywords) -> tuple[Handle, Handle, Handle]:
    """The device, the problem and the options of a call whose result is a new array."""
    directions = {it.name.lower(): it for it in Direction}
    if name not in directions:
        raise ValueError(f"direction is {name!r}, but must be one of {', '.join(directions)}")
    image, weights = _frameworks.view_of(x), _frameworks.view_of(array_of(w))
    descriptor = _calls.descriptor_of(len(image.layout.shape), keywords)
    descriptor = descriptor._replace(has_constant_filter=isinstance(w, Constant))
    dtype, channels_last = _calls.result_form(image.layout)

    def new(dtype: str, shape: tuple[int, ...]) -> Layout:
        return _dlpack.layout_at(0, dtype, shape, _dlpack.packed_strides(shape, channels_last))

    y = new(image.layout.dtype, _problems.output_shape(descriptor, image.layout, weights.layout))
    first, second, result = (
        (image.layout, weights.layout, y)[it] for it in _problems.OPERANDS[directions[name]]
    )
    layouts = first, second, new(dtype, result.shape)
    problem = _problems.problem_of(directions[name], descriptor, layouts)
    return _problems.device(image.gpu), problem, _problems.options_of(descriptor.options)


def explain(x: Any, w: Any, *, direction: str = "forward", **keywords: Unpack[Keywords]) -> str:
    """A line for each solver: its estimate on this layer, or the clause that rejects it.

    `x`, `w` and the keywords are those of `forward`, whichever `direction` is asked about:
    "forward", "backward_data" or "backward_weights". No element is read.
    """
    return _library.text_of(_library.explain, *_question(x, w, direction, keywords))


def find(
    x: Any,
    w: Any,
    *,
    direction: str = "forward",
    exhaustive: bool = False,
    **keywords: Unpack[Keywords],
) -> list[Solution]:
    """Times and checks the promising configs of a layer, which is given as for `explain`.

    Returns the best of each algorithm, fastest first. The find-db keeps the times, and whatever is
    compiled afterwards goes by them.
    """
    found, count = (_library.Solution * _MOST_SOLUTIONS)(), ctypes.c_size_t()
    question = _question(x, w, direction, keywords)
    _library.find(*question, exhaustive, len(found), found, ctypes.byref(count))
    return [
        Solution(_library.solver_name(it.solver).decode(), it.time_us, it.workspace_bytes)
        for it in found[: count.value]
    ]
