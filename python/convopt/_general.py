"""General kernels: one executable, compiled from a sample, serves a layer at all its sizes."""

import struct
from collections.abc import Sequence

from ._descriptor import Descriptor, Options
from ._dlpack import Layout
from ._problems import OPERANDS, Operand

ANY_SHAPES = ("shapes", "any")
# For each dimension of a tensor: the image's dimension that it runs along, if any.
Dims = Sequence[int | None]


def exact(options: Options) -> Options:
    return tuple(it for it in options if it != ANY_SHAPES)


def _strides_in(order: Sequence[int], shape: Sequence[int]) -> tuple[int, ...]:
    """`order` goes from the fastest dimension in memory to the slowest."""
    strides, stride = [0] * len(shape), 1
    for dim in order:
        strides[dim] = stride
        stride *= shape[dim] or 1
    return tuple(strides)


def _is_packed_in(order: Sequence[int], shape: Sequence[int], strides: Sequence[int]) -> bool:
    stride = 1
    for dim in order:
        if shape[dim] > 1 and strides[dim] != stride:
            return False
        stride *= shape[dim]
    return True


def packed_order(shape: Sequence[int], strides: Sequence[int]) -> Sequence[int] | None:
    """Unit extents let a tensor be packed in several orders. The usual two then go first."""
    first = range(len(shape))[::-1]
    if len(shape) > 2:
        last = (1, *first[:-2], 0)
        for order in (last, first) if strides[1] == 1 and strides[-1] > 1 else (first, last):
            if _is_packed_in(order, shape, strides):
                return order
    rising = sorted(first, key=strides.__getitem__)
    return rising if _is_packed_in(rising, shape, strides) else None


def _resized(
    layout: Layout, dims: Dims, image: Sequence[int], sample: Sequence[int]
) -> Layout | None:
    """`layout` when the `image` that it follows has the shape `sample`."""
    shape = list(layout.shape)
    for place, dim in enumerate(dims):
        if dim is not None and dim != 1:
            if shape[place] != image[dim]:
                return None
            shape[place] = sample[dim]
    if all(dim in (None, 1) for dim in dims):
        return layout
    if (order := packed_order(layout.shape, layout.strides)) is None:
        return None
    strides, first = _strides_in(order, shape), range(len(shape))[::-1]
    if _is_packed_in(first, shape, strides):
        strides = _strides_in(first, shape)
    return Layout(layout.dtype, tuple(shape), strides, layout.alignment)


def _y_shape(descriptor: Descriptor, x: Sequence[int], w: Sequence[int]) -> tuple[int, ...]:
    """Unchecked, and so much quicker than the library's."""
    shape = [x[0], w[1] * descriptor.groups if descriptor.transposed else w[0]]
    for (stride, gap, low, high, more), extent, taps in zip(
        descriptor.windows, x[2:], w[2:], strict=True
    ):
        excess = gap * (taps - 1) + 1 - low - high
        if descriptor.padding_mode == "same":
            shape.append(-(-extent // stride))
        elif descriptor.transposed:
            shape.append((extent - 1) * stride + excess + more)
        else:
            shape.append((extent - excess) // stride + 1)
    return tuple(shape)


def sizes_of(x: Sequence[int]) -> bytes:
    return struct.pack(f"{len(x) - 1}q", x[0], *x[2:])


def sample_of(
    direction: int,
    descriptor: Descriptor,
    layouts: Sequence[Layout],
    operand_dims: Sequence[Dims] = (),
) -> tuple[tuple[Layout, ...], bytes] | None:
    """The layouts of a call at a size that is the same for all its sizes, and the call's own sizes.

    The sample has no unit extent, so its strides leave no doubt about the order. None means that a
    tensor is not packed, or that the call is a bad one, which compiling it exactly will explain.
    `layouts` are those of the buffers, and `operand_dims` those of an epilogue's operands.
    """
    places = dict(zip(OPERANDS[direction], (0, 1, len(layouts) - 1), strict=True))
    x, w, y = (layouts[places[it]].shape for it in (Operand.X, Operand.W, Operand.Y))
    rank = len(descriptor.windows) + 2
    if not len(x) == len(w) == len(y) == rank or min(it[0] for it in descriptor.windows) < 1:
        return None
    if y != _y_shape(descriptor, x, w) or min(*x[1:], *w, *y[1:]) < 1:
        return None
    roomy = (
        abs(gap) * taps + 2 * stride + abs(low) + abs(high)
        for (stride, gap, low, high, _), taps in zip(descriptor.windows, w[2:], strict=True)
    )
    sample_x = 2, x[1], *roomy
    images = {Operand.X: (x, sample_x), Operand.Y: (y, _y_shape(descriptor, sample_x, w))}
    samples: list[Layout | None] = list(layouts)
    for operand, shapes in images.items():
        samples[places[operand]] = _resized(layouts[places[operand]], range(rank), *shapes)
    if shapes_of_result := images.get(OPERANDS[direction][2]):
        for place, dims in enumerate(operand_dims, 2):
            samples[place] = _resized(layouts[place], dims, *shapes_of_result)
    if None in samples:
        return None
    return tuple(filter(None, samples)), sizes_of(x)
