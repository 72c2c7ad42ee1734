"""Writing modules of upstream's ops, and running them by our lowering and by upstream's."""

import numpy as np

from tools import run


def tensor(shape, element="f32"):
    return "tensor<" + "".join(f"{extent}x" for extent in shape) + element + ">"


class Function:
    """A value is its name and its type."""

    def __init__(self):
        self.arguments, self.arrays, self.lines = [], [], []
        self.rng = np.random.default_rng(0)

    def argument(self, shape, element="f32", dynamic=(), values=None):
        stated = ["?" if dim in dynamic else extent for dim, extent in enumerate(shape)]
        self.arguments.append((f"%a{len(self.arguments)}", tensor(stated, element)))
        if values is None:
            is_whole = element.startswith("i")
            values = self.rng.integers(-99, 99, shape) if is_whole else self.rng.normal(size=shape)
        self.arrays.append(np.broadcast_to(values, shape))
        return self.arguments[-1]

    def add(self, text, kind):
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}", kind

    def constant(self, value, kind):
        literal = f"dense<{value}>" if kind.startswith("tensor") else value
        return self.add(f"arith.constant {literal} : {kind}", kind)

    def empty(self, kind):
        return self.add(f"tensor.empty() : {kind}", kind)

    def linalg(self, op, inputs, init, tail=None):
        names, kinds = map(", ".join, zip(*inputs, strict=True))
        tail = tail or f"-> {init[1]}"
        return self.add(
            f"linalg.{op} ins({names} : {kinds}) outs({init[0]} : {init[1]}) {tail}", init[1]
        )

    def generic(self, loops, maps, inputs, init, body):
        """Capital `loops` reduce. The body takes %x, %y, ... and %out, and ends by defining %r."""
        listed = ", ".join(f"affine_map<({', '.join(loops)}) -> ({it})>" for it in maps)
        kinds = ", ".join('"reduction"' if it.isupper() else '"parallel"' for it in loops)
        elements = [
            kind.rstrip(">").replace("<", "x").split("x")[-1] for _, kind in [*inputs, init]
        ]
        names = [*"xyzuv"[: len(inputs)], "out"]
        block = ", ".join(f"%{name}: {it}" for name, it in zip(names, elements, strict=True))
        return self.linalg(
            f"generic {{indexing_maps = [{listed}], iterator_types = [{kinds}]}}",
            inputs,
            init,
            f"{{\n^bb0({block}):\n{body}\nlinalg.yield %r : {elements[-1]}\n}} -> {init[1]}",
        )

    def pad(self, value, low, high, kind, filler="0.0"):
        number = self.constant(filler, "f32")[0]
        indices = ", ".join(f"%i{dim}: index" for dim in range(len(low)))
        region = f"{{ ^bb0({indices}): tensor.yield {number} : f32 }}"
        return self.add(
            f"tensor.pad {value[0]} low{low} high{high} {region} : {value[1]} to {kind}", kind
        )

    def apply(self, op, operands, kind, attributes=""):
        """Any op, in the generic syntax."""
        names, kinds = (", ".join(it[part] for it in operands) for part in (0, 1))
        return self.add(f'"{op}"({names}) {{{attributes}}} : ({kinds}) -> {kind}', kind)

    def text(self, *results):
        arguments = ", ".join(f"{name}: {kind}" for name, kind in self.arguments)
        names, kinds = map(", ".join, zip(*results, strict=True))
        body = "\n".join(self.lines)
        return f"func.func @f({arguments}) -> ({kinds}) {{\n{body}\nreturn {names} : {kinds}\n}}"


def optimize(text, *passes):
    done = run("conv-opt", *passes, stdin=text)
    assert done.returncode == 0, done.stderr
    return done


def raise_and_fuse(text):
    passes = ("--convert-tosa-to-conv", "--convert-linalg-to-conv", "--conv-fuse-epilogue")
    return optimize(text, *passes).stdout


def start(folder, text, arrays, *options, results=1):
    # As an editor on Windows saves it.
    (folder / "f.mlir").write_text(text, encoding="utf-8-sig", newline="\r\n")
    files = []
    for number, array in enumerate(arrays):
        np.save(folder / f"{number}.npy", array)
        files += ["--input", folder / f"{number}.npy"]
    for number in range(results):
        files += ["--output", folder / f"y{number}.npy"]
    return run("conv-run", folder / "f.mlir", *files, *options)


def execute(folder, text, arrays, *options, results=1):
    done = start(folder, text, arrays, *options, results=results)
    assert done.returncode == 0, done.stderr
    return [np.load(folder / f"y{number}.npy") for number in range(results)]


def assert_matches_upstream(folder, function, *results, tolerance=1e-5, options=("--target=cpu",)):
    """Returns the raised and fused module."""
    text = function.text(*results)
    ours, theirs = (
        execute(folder, text, function.arrays, *how, results=len(results))
        for how in (options, ["--reference"])
    )
    for actual, expected in zip(ours, theirs, strict=True):
        assert np.ptp(expected.astype(float)) > 0
        bound = tolerance * abs(expected.astype(float)).max()
        np.testing.assert_allclose(actual, expected, rtol=0, atol=bound, strict=True)
    return raise_and_fuse(text)
