"""The custom call into libconvopt-xla.so. lib/XLA/Handler.cpp describes its operands."""

import ctypes
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import mlir

from .._library import numbers
from ._problem import Sizes, UnsupportedError

# Stored programs hold this name.
_TARGET = "convopt_conv"
_CPU = -1
# What the partial sums of a split may take on a large GPU.
_KIB_FOR_SUMS = 32 << 10

# Importing the package has loaded the library that this one needs.
_library = ctypes.CDLL(str(Path(__file__).parent.with_name("libconvopt-xla.so")))
_library.convXlaCompile.restype = ctypes.c_char_p

jax.ffi.register_ffi_target(_TARGET, jax.ffi.pycapsule(_library.convXlaRunOnCpu), platform="cpu")
jax.ffi.register_ffi_target(
    _TARGET,
    dict.fromkeys(("initialize", "execute"), jax.ffi.pycapsule(_library.convXlaRunOnCuda)),
    platform="CUDA",
)
jax.ffi.register_ffi_target_as_batch_partitionable(_TARGET)

_call_p = Primitive("convopt_call")
_call_p.multiple_results = True
_call_p.def_abstract_eval(lambda *_, results, **__: results)


def _compile(platform: str, source: str, sizes: tuple[int, ...], math: str) -> int:
    """Gives the bytes of workspace."""
    try:
        device = (
            _CPU if platform == "cpu" else jax.local_devices(backend=platform)[0].local_hardware_id
        )
    except RuntimeError:
        raise UnsupportedError(f"this process has no {platform} device") from None
    size = ctypes.c_int64()
    if reason := _library.convXlaCompile(
        source.encode(), math.encode(), device, numbers(sizes), len(sizes), ctypes.byref(size)
    ):
        raise UnsupportedError(reason.decode(errors="replace"))
    return size.value


def call(
    platform: str,
    source: str,
    sizes: Sizes | None,
    math: str,
    parts: int,
    operands: Any,
    result: Any,
) -> Any:
    """Runs `source`. If there are several `parts`, they are the first dimension of each tensor."""
    values = sizes.values if sizes else ()
    if any(map(jax.export.is_symbolic_dim, values)):
        # Enough for most solvers. It counts KiB, since JAX works out symbolic sizes in 32 bits.
        kib = sum(it.size // 256 * it.dtype.itemsize for it in (*operands, result))
        room: tuple[Any, ...] = kib + _KIB_FOR_SUMS, 1024
    else:
        room = (_compile(platform, source, values, math),)
    workspace = jax.core.ShapedArray((parts, *room), np.int8)
    results = jax.core.ShapedArray(result.shape, result.dtype), workspace
    attributes = {"source": source, "math": math} | ({"x": sizes.holder} if sizes else {})
    return _call_p.bind(*operands, results=results, **attributes)[0]


def _split_by_part(tensors: Any) -> dict[str, Any]:
    """Tells XLA's partitioner that it may deal out the parts, and nothing else."""
    sizes = {"i": tensors[0].shape[0]}

    def factor_for(extent: int) -> str:
        name = chr(ord("i") + len(sizes)) if len(sizes) < 18 else f"z_{len(sizes) - 17}"
        sizes[name] = extent
        return name

    a, b, result, workspace = (
        f"[{', '.join(['i', *map(factor_for, it.shape[1:])])}]" for it in tensors
    )
    factors = ", ".join(f"{name}={size}" for name, size in sizes.items())
    rule = f"#sdy.op_sharding_rule<({a}, {b})->({result}, {workspace}) {{{factors}}}, custom>"
    return {
        "mhlo.frontend_attributes": mlir.ir_attribute({"num_batch_dims": "1"}),
        "sdy.sharding_rule": ir.Attribute.parse(rule),
    }


@functools.partial(mlir.register_lowering, _call_p)
def _lower(ctx: Any, *operands: Any, results: Any, **attributes: str) -> Any:
    parts = results[1].shape[0]
    extra = _split_by_part([*ctx.avals_in, *results]) if parts > 1 else None
    return jax.ffi.ffi_lowering(_TARGET, extra_attributes=extra)(ctx, *operands, **attributes)
