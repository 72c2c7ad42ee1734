"""Kernels to take away."""

import ctypes
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _library
from ._library import Handle
from ._problems import options_of


class Export(NamedTuple):
    # A .convexe, for convLoadExecutable.
    executable: bytes
    manifest: dict[str, Any]
    # In the order of the manifest's.
    binaries: list[bytes]


def export(
    module: str, target: str, *, entry: str | None = None, sizes: Sequence[int] = (), **options: str
) -> Export:
    """Compiles a function of conv ops, linalg or TOSA for a `target` that need not be present.

    The options are algorithm, solver, config, math, policy and shapes. If the kernels take the
    batch and the image as arguments, `sizes` are those that the manifest is for.
    """
    text, name = module.encode(), entry.encode() if entry else None
    arguments = target.encode(), text, len(text), name, options_of(tuple(options.items()))
    executable = _library.bytes_of(_library.compile_ahead, *arguments)
    at = _library.numbers(tuple(sizes)), len(sizes)
    handle = Handle(
        _library.create_manifest, executable, len(executable), *at, destroy="convDestroyManifest"
    )
    manifest = json.loads(_library.text_of(_library.write_manifest, handle))
    binaries = [
        _library.manifest_binary(handle, it).contents for it in range(len(manifest["binaries"]))
    ]
    return Export(executable, manifest, [ctypes.string_at(it.bytes, it.count) for it in binaries])
