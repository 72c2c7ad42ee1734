"""The keywords of a call, checked and spelled out for each axis."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

PerAxis = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]
Options = tuple[tuple[str, str], ...]
PADDING_MODES = ("explicit", "same", "valid")
_OPTIONS = ("algorithm", "solver", "config", "math", "shapes")


class Keywords(TypedDict, total=False):
    stride: PerAxis
    padding: Padding
    dilation: PerAxis
    groups: int
    transposed: bool
    output_padding: PerAxis
    algorithm: str | None
    solver: str | None
    config: str | None
    math: str
    shapes: str


class Descriptor(NamedTuple):
    # For each axis: stride, dilation, low pad, high pad, output pad.
    windows: tuple[tuple[int, ...], ...]
    padding_mode: str
    groups: int
    transposed: bool
    options: Options
    has_constant_filter: bool = False


def whole(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} takes whole numbers, not {value!r}") from None
    if number.bit_length() > 62:
        raise ValueError(f"{name} is {number}, which is out of range")
    return number


def spread(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if isinstance(value, Sequence) else [value]
    if len(values) not in (1, count):
        raise ValueError(f"{name} has {len(values)} entries, but needs 1 or {count}")
    return values * (count // len(values))


def describe(axes: int, keywords: Keywords) -> Descriptor:
    if unknown := keywords.keys() - Keywords.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")

    def per_axis(name: str, value: Any, count: int = axes) -> list[int]:
        return [whole(name, entry) for entry in spread(name, value, count)]

    padding, mode = keywords.get("padding", 0), "explicit"
    if isinstance(padding, str):
        if padding not in PADDING_MODES[1:]:
            raise ValueError(f"padding is {padding!r}, but must be 'same', 'valid' or numbers")
        mode = padding
        padding = 0
    windows = zip(
        per_axis("stride", keywords.get("stride", 1)),
        per_axis("dilation", keywords.get("dilation", 1)),
        *zip(*(per_axis("a pad", pad, 2) for pad in spread("padding", padding, axes)), strict=True),
        per_axis("output_padding", keywords.get("output_padding", 0)),
        strict=True,
    )
    options = ((name, keywords.get(name)) for name in _OPTIONS)
    return Descriptor(
        tuple(windows),
        mode,
        whole("groups", keywords.get("groups", 1)),
        bool(keywords.get("transposed", False)),
        tuple((name, str(value)) for name, value in options if value is not None),
    )
