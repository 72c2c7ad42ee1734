"""Convolutions with prologues, views and tails: their IR, and what NumPy makes of them.

Every input is a small integer, so each sum of a convolution is exact in any order. Plain results
must then match to the bit, and only the sums of a tail have a tolerance.
"""

import itertools
from typing import NamedTuple

import numpy as np

from modules import tensor

EDGES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
REDUCTIONS = {"sum": np.sum, "mean": np.mean, "variance": np.var}
EPSILON = {"f32": 2.0**-24, "f16": 2.0**-11, "bf16": 2.0**-8}


def rounded(values, element):
    if element == "bf16":
        bits = np.asarray(values, np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32).astype(float)
    return np.asarray(values, np.float16 if element == "f16" else np.float32).astype(float)


class Value(NamedTuple):
    """`array` has every dimension, in logical order. A sum has a `bound` on its error."""

    name: str
    element: str
    letters: str
    layout: str
    array: np.ndarray
    bound: np.ndarray | float = 0.0

    def stored(self, array=None):
        array = np.broadcast_to(self.array if array is None else array, self.array.shape)
        absent = [it for it in self.letters if it not in self.layout]
        moved = array.transpose([self.letters.index(it) for it in [*absent, *self.layout]])
        return moved.reshape(moved.shape[len(absent) :])

    @property
    def type(self):
        return tensor(self.stored().shape, self.element)

    @property
    def laid_out(self):
        return self.type + (f" as {self.layout}" if self.layout else "")


def windows(shape, taps, stride, pad):
    """For each tap, the slice of the padded images that it meets."""
    counts = [(n + 2 * pad - k) // stride + 1 for n, k in zip(shape, taps, strict=True)]
    for tap in itertools.product(*map(range, taps)):
        spans = (slice(at, at + n * stride, stride) for at, n in zip(tap, counts, strict=True))
        yield (..., *tap), (..., *spans)


def convolve(direction, first, second, shapes, stride, pad, groups):
    """`shapes` are those of x, w and y."""

    def grouped(images):
        return images.reshape(len(images), groups, -1, *images.shape[2:])

    given = iter((first, second))
    wanted = {"backward_data": 0, "backward_weights": 1, "forward": 2}[direction]
    x, w, y = (np.zeros(it) if n == wanted else next(given) for n, it in enumerate(shapes))
    if direction == "backward_data":
        w, y = y, w
    rank = x.ndim - 2
    x = grouped(np.pad(x, [(0, 0), (0, 0), *[(pad, pad)] * rank]))
    w, y, pixels = w.reshape(groups, -1, *w.shape[1:]), grouped(y), "dhw"[:rank]
    for tap, window in windows(shapes[0][2:], shapes[1][2:], stride, pad):
        if direction == "forward":
            y += np.einsum(f"ngc{pixels},gkc->ngk{pixels}", x[window], w[tap], optimize=True)
        elif direction == "backward_data":
            x[window] += np.einsum(f"ngk{pixels},gkc->ngc{pixels}", y, w[tap], optimize=True)
        else:
            w[tap] = np.einsum(f"ngc{pixels},ngk{pixels}->gkc", x[window], y, optimize=True)
    x = x[(..., *(slice(pad, pad + n) for n in shapes[0][2:]))]
    return (x, w, y)[wanted].reshape(shapes[wanted])


class Program:
    def __init__(self, seed, element="f16", layout="nhwc"):
        self.seed, self.rng = seed, np.random.default_rng(seed)
        self.element, self.layout = element, layout
        self.letters = "nc" + "dhw"[5 - len(layout) :]
        self.arguments, self.lines, self.results = [], [], []

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def value(self, array, element=None, layout=None, letters=None, bound=0.0):
        name = f"%v{self.seed}_{len(self.lines)}_{len(self.arguments)}"
        layout = self.layout if layout is None else layout
        return Value(name, element or self.element, letters or self.letters, layout, array, bound)

    def argument(self, shape, most=2, values=None, **how):
        array = self.rng.integers(-most, most + 1, shape) * 1.0 if values is None else values
        self.arguments.append(self.value(array, **how))
        return self.arguments[-1]

    def shape_by(self, shape, layout, groups=None):
        extents = dict(zip(self.letters, shape, strict=True)) | ({"c": groups} if groups else {})
        return [extents[it] if it in layout else 1 for it in self.letters]

    def operand(self, shape, layout, groups=None):
        element = self.pick("f32", self.element) if len(layout) < 3 else self.element
        return self.argument(self.shape_by(shape, layout, groups), element=element, layout=layout)

    def summed(self, values, kind, layout, groups, element):
        shape = self.shape_by(values.shape, layout, groups)
        values = values.reshape(len(values), shape[1], -1, *values.shape[2:])
        axes = tuple(n for n, it in enumerate([shape[0], shape[1], 1, *shape[2:]]) if it == 1)
        exact = REDUCTIONS[kind](values, axis=axes).reshape(shape)
        size = exact if kind == "variance" else REDUCTIONS[kind](abs(values), axis=axes)
        bound = 2e-5 * size.reshape(shape) + EPSILON[element] * abs(exact) + 1e-7
        return self.value(exact, element, layout, bound=bound)

    def map(self, source, scale, shift, results, placement=None):
        """Of a = source * scale + shift, the values are "in", "relu" and "product" of those two.

        A result is a value, a kind (or None), a layout, groups (or None) and an element type.
        """
        channels = source.array.shape[1]
        factor, term = (it.array.repeat(channels // it.array.shape[1], 1) for it in (scale, shift))
        values = {"in": source.array, "relu": np.maximum(source.array * factor + term, 0)}
        values["product"] = values["in"] * values["relu"]
        made, kinds = [], []
        for number, (value, kind, layout, groups, element) in enumerate(results):
            if kind:
                it = self.summed(values[value], kind, layout, groups, element)
            else:
                it = self.value(rounded(values[value], element), element, layout)
            made.append(it._replace(name=f"%m{self.seed}_{len(self.lines)}_{number}"))
            kinds.append(f"{kind or ''} {it.laid_out}")
        operands = [("in", source), ("scale", scale), ("shift", shift)]
        if shift.array.shape == source.array.shape and len(shift.layout) == len(self.letters):
            operands = self.pick(operands, operands[::-1])
        listed = ", ".join(f"%{name} = {it.name} : {it.laid_out}" for name, it in operands)
        self.lines.append(f"""{", ".join(it.name for it in made)} = conv.map({listed})
            -> ({", ".join(kinds)}) {f"placement {placement}" if placement else ""} {{
          %zero = arith.constant 0.0 : f32
          %scaled = math.fma %in, %scale, %shift : f32
          %relu = arith.maximumf %scaled, %zero : f32
          %product = arith.mulf %in, %relu : f32
          conv.yield {", ".join(f"%{it[0]}" for it in results)} : {", ".join(["f32"] * len(made))}
        }}""")
        return made

    def view(self, sources, upsample, pads, modes, fill=0.0, placement=None):
        array = np.concatenate([it.array for it in sources], 1)
        for axis, by in enumerate(upsample, 2):
            array = array.repeat(by, axis)
        for axis, (pad, mode) in enumerate(zip(pads, modes, strict=True), 2):
            widths = [pad if it == axis else (0, 0) for it in range(array.ndim)]
            filler = {"constant_values": fill} if mode == "constant" else {}
            array = np.pad(array, widths, EDGES[mode], **filler)
        made = self.value(array)
        self.lines.append(f"""{made.name} = conv.view {", ".join(it.name for it in sources)}
            layout {self.layout} upsample {upsample} padding {pads} modes [{", ".join(modes)}]
            fill {fill} {f"placement {placement}" if placement else ""}
            : ({", ".join(it.type for it in sources)}) -> {made.type}""")
        return made

    def convolution(
        self, direction, images, filters, taps, stride=1, groups=1, more="", values=None
    ):
        """`images` are dy for a data gradient, which then has `filters` channels, and else x."""
        batch, _, *pixels = images.array.shape
        pad, rank = taps // 2, len(pixels)
        if direction == "backward_data":
            inputs = [(it - 1) * stride + self.pick(1, stride) for it in pixels]
            x, y = (batch, filters, *inputs), images.array.shape
        else:
            x, y = images.array.shape, (batch, filters, *((it - 1) // stride + 1 for it in pixels))
        shapes = x, (y[1], x[1] // groups, *[taps] * rank), y
        as_filter = {name: getattr(self, name).replace("n", "k") for name in ("layout", "letters")}
        if direction == "backward_weights":
            other, how = self.argument(y, 1), as_filter
        else:
            other, how = self.argument(shapes[1], 1, values, **as_filter), {}
        exact = convolve(direction, images.array, other.array, shapes, stride, pad, groups)
        made = self.value(rounded(exact, self.element), **how)
        self.lines.append(f"""{made.name} = conv.{direction} {images.name}, {other.name}
            layouts [{images.layout}, {other.layout}, {made.layout}] strides {[stride] * rank}
            padding {[pad] * rank} groups {groups} {more or "{conv.local}"}
            : ({images.type}, {other.type}) -> {made.type}""")
        return made

    def text(self):
        arguments = ", ".join(f"{it.name}: {it.type}" for it in self.arguments)
        names, kinds = (
            ", ".join(getattr(it, part) for it in self.results) for part in ("name", "type")
        )
        body = "\n".join(self.lines)
        return f"func.func @f({arguments}) -> ({kinds}) {{\n{body}\nreturn {names} : {kinds}\n}}"

    def arrays(self):
        return [np.array(it.stored(), order="C") for it in self.arguments]

    def check(self, actual):
        for number, (result, ours) in enumerate(zip(self.results, actual, strict=True)):
            expected = result.stored()
            assert ours.shape == expected.shape
            is_right = abs(ours - expected) <= result.stored(result.bound)
            assert is_right.all(), (
                f"result {number} is {ours[~is_right][:4]}, not {expected[~is_right][:4]}, "
                f"at {np.argwhere(~is_right)[:4].tolist()} "
                f"and {(~is_right).sum()} places in all, of\n{self.text()}"
            )


def joined(programs):
    """One function that runs them all. Their seeds must differ, and keep their names apart."""
    whole = Program(0)
    for program in programs:
        whole.arguments += program.arguments
        whole.lines += program.lines
        whole.results += program.results
    return whole


def layout_by(program, letters):
    return "".join(it for it in program.layout if it in letters)


def draw_operands(program, shape, groups):
    def draw():
        layout = layout_by(program, program.pick("c", "c", "nc", "ndhw", "ncdhw", ""))
        return program.operand(
            shape, layout, program.pick(None, groups) if len(layout) < 3 else None
        )

    return draw(), draw()


def draw_groups(program, channels):
    return program.pick(None, None, *[it for it in (2, 4) if channels % it == 0])


def draw_source(program, shape):
    if program.pick(True, False, False):
        return program.argument(shape)
    source = program.argument(shape, element=program.pick("f32", program.element, program.element))
    operands = draw_operands(program, shape, draw_groups(program, shape[1]))
    result = ("relu", None, program.layout, None, program.element)
    return program.map(source, *operands, [result], program.pick(None, "prologue"))[0]


def draw_images(program, shape):
    if program.pick(True, False):
        return draw_source(program, shape)
    batch, channels, *pixels = shape
    cut = program.pick(0, 0, channels // 2, int(program.rng.integers(channels)))
    upsample = [program.pick(1, 1, 2, 3) for _ in pixels]
    pixels = [-(-extent // by) for extent, by in zip(pixels, upsample, strict=True)]
    sources = [draw_source(program, (batch, it, *pixels)) for it in (cut, channels - cut) if it]
    pads = [[min(program.pick(0, 1, 2), extent - 1) for _ in "lh"] for extent in pixels]
    modes = [program.pick(*EDGES) for _ in pixels]
    placement = program.pick(None, "prologue") if len(sources) == 1 else None
    return program.view(sources, upsample, pads, modes, program.pick(0.0, -2.0), placement)


def draw_tail(program, source, *, fits=False):
    """One that `fits` has no sums by pixel and no operands by group."""
    shape = source.array.shape
    groups = draw_groups(program, shape[1])
    other = program.pick(program.layout, program.layout, program.letters)
    results = [
        ("relu", None, program.layout, None, program.element),
        ("in", None, other, None, "f32"),
    ]
    results = [it for it in results if program.pick(True, False)]
    for _ in range(program.pick(1, 1, 2)):
        layout = layout_by(
            program, program.pick("c", "c", "c", "nc", "nc", "", "nc" if fits else "ndhw")
        )
        value, by = program.pick("in", "relu", "product"), groups if len(layout) < 3 else None
        for kind in program.pick(["sum"], ["mean"], ["variance"], ["mean", "variance"]):
            element = program.pick("f32", "f32", "bf16")
            results.append((value, kind, layout, by, element))
    operands = draw_operands(program, shape, None if fits else program.pick(None, groups))
    made = program.map(source, *operands, results, "tail" if fits else program.pick(None, "tail"))
    return made + program.pick([], [source])


def draw(seed):
    rng = np.random.default_rng(seed)
    pixels = "dhw"[rng.choice([0, 1, 1, 1, 2]) :]
    layout = f"n{pixels}c" if rng.integers(3) else f"nc{pixels}"
    program = Program(seed, rng.choice(["f16", "bf16", "f32"]), layout)
    counts = (1, 3, 4, 6, 8, 16, 20, 40)
    extents = {1: (7, 64, 150), 2: (1, 5, 8, 16), 3: (2, 4, 5)}[len(pixels)]
    channels, filters = program.pick(*counts[:5]), program.pick(*counts)
    shape = (program.pick(1, 2, 3), channels, *(program.pick(*extents) for _ in pixels))
    groups = program.pick(1, 1, channels)
    direction = program.pick("forward", "forward", "backward_data", "backward_weights")
    result = program.convolution(
        direction,
        draw_images(program, shape),
        filters if groups == 1 else channels,
        taps=program.pick(1, 3),
        stride=program.pick(1, 1, 2),
        groups=groups,
        more=program.pick("", 'solver "ImplicitGemm"', 'solver "DirectStencil"'),
    )
    program.results = [result] if direction == "backward_weights" else draw_tail(program, result)
    return program


def draw_for_tails(seed, solver):
    """Most of these can run in the tail of `solver`, and all ask to."""
    rng = np.random.default_rng(seed)
    pixels = "dhw"[rng.choice([0, 1, 1, 1, 2]) :]
    is_stencil = solver == "DirectStencil"
    layout = f"nc{pixels}" if is_stencil and not rng.integers(3) else f"n{pixels}c"
    program = Program(seed, rng.choice(["f16", "bf16", "f32"][: 2 + is_stencil]), layout)
    extents = {1: (70, 256, 1024), 2: (7, 16, 16, 32), 3: (4, 5, 8)}[len(pixels)]
    channels = program.pick(3, 4, 8, 24) if is_stencil else program.pick(3, 16, 32, 32, 64)
    filters = channels if is_stencil else program.pick(8, 16, 20, 32, 48, 96, 136, 256)
    shape = (program.pick(1, 2, 3), channels, *(program.pick(*extents) for _ in pixels))
    result = program.convolution(
        program.pick("forward", "backward_data"),
        program.argument(shape),
        filters,
        taps=program.pick(1, 3),
        stride=program.pick(1, 1, 2),
        groups=channels
        if is_stencil
        else program.pick(1, 1, 1 + (filters % 16 == channels % 16 == 0)),
        more=f'solver "{solver}"',
    )
    program.results = draw_tail(program, result, fits=True)
    return program


def draw_prologue(program, shape):
    result = ("relu", None, program.layout, None, program.element)
    operands = draw_operands(program, shape, None)
    return program.map(program.argument(shape), *operands, [result], "prologue")[0]


def draw_for_prologues(seed, solver):
    """Most of these can run in the loads of `solver`, and all ask to."""
    rng = np.random.default_rng(seed)
    pixels = "dhw"[rng.choice([0, 1, 1, 1, 2]) :]
    program = Program(seed, rng.choice(["f16", "bf16"]), f"n{pixels}c")
    extents = {1: (70, 256), 2: (5, 7, 16), 3: (3, 5)}[len(pixels)]
    channels = program.pick(16, 24, 64, 96, 128)
    shape = (program.pick(1, 2, 3), channels, *(program.pick(*extents) for _ in pixels))
    images = draw_prologue(program, shape)
    direction = program.pick("forward", "forward", "backward_data", "backward_weights")
    made = program.convolution(
        direction,
        images,
        program.pick(8, 16, 40, 64, 128),
        taps=program.pick(1, 3),
        stride=program.pick(1, 1, 2),
        more=f'solver "{solver}"',
    )
    has_tail = direction != "backward_weights" and program.pick(True, False)
    program.results = draw_tail(program, made) if has_tail else [made]
    return program


def draw_for_config(seed, config):
    """Two tiles of filters, and an even count along the pixels. Odd seeds have a prologue."""
    program = Program(seed)
    shape = (program.pick(2, 4), 64, 16, 16)
    made = program.convolution(
        program.pick("forward", "backward_data"),
        draw_prologue(program, shape) if seed % 2 else program.argument(shape),
        256,
        taps=3,
        more=f'solver "ImplicitGemmWgmma" config "{config}"',
    )
    program.results = draw_tail(program, made, fits=True)
    return program
