"""Compiled code, and its launch on addresses."""

import ctypes
import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

from . import _library
from ._descriptor import Descriptor, Options
from ._dlpack import Layout
from ._library import Handle
from ._problems import device, options_of, problem_of
from ._recent import remember

_MOST_KEPT_BYTES = 256 << 20
_MOST_SIZES = 1024
_this_thread = threading.local()


class Memory:
    def __init__(self, gpu: int | None, size: int) -> None:
        self._owner = Handle(
            _library.allocate_memory, device(gpu), size, destroy="convDestroyMemory"
        )
        self.address: int = _library.memory_address(self._owner)
        self.size = size


def host_workspace(size: int) -> Memory:
    """A thread keeps its workspace, since fresh pages can cost as much as the convolution."""
    kept: Memory | None = getattr(_this_thread, "workspace", None)
    if kept and kept.size >= size:
        return kept
    workspace = Memory(None, size)
    if size <= _MOST_KEPT_BYTES:
        _this_thread.workspace = workspace
    return workspace


class Executable:
    """`sizes` are the batch and the image of x, as packed int64. Exact shapes take b""."""

    def __init__(self, buffers: int, create: Callable[..., None], *arguments: Any) -> None:
        self._handle = Handle(create, *arguments, destroy="convDestroyExecutable")
        self._pack = struct.Struct(f"{buffers}P").pack
        self._workspaces: dict[bytes, int] = {}
        self.takes_sizes = bool(_library.takes_sizes(self._handle))

    @classmethod
    def of_problem(
        cls,
        gpu: int | None,
        direction: int,
        descriptor: Descriptor,
        layouts: tuple[Layout, ...],
        *,
        is_scaled: bool = False,
    ) -> Self:
        options = options_of(descriptor.options)
        problem = problem_of(direction, descriptor, layouts, is_scaled=is_scaled)
        return cls(len(layouts), _library.compile_problem, device(gpu), problem, options)

    @classmethod
    def of_module(cls, gpu: int | None, source: str, options: Options, buffers: int) -> Self:
        text = source.encode()
        arguments = device(gpu), text, len(text), None, options_of(options)
        return cls(buffers, _library.compile_module, *arguments)

    def count_variants(self) -> int:
        """The sets of kernels that are compiled so far."""
        return int(_library.count_variants(self._handle))

    def kernels(self) -> list[str]:
        if not self.count_variants():
            return []
        return _library.text_of(_library.list_kernels, self._handle).splitlines()

    def workspace_bytes(self, sizes: bytes) -> int:
        """It compiles the kernels for `sizes`, if need be."""
        if (known := self._workspaces.get(sizes)) is not None:
            return known
        count = ctypes.c_int64()
        _library.get_sized_workspace(self._handle, sizes, len(sizes) // 8, count)
        return remember(self._workspaces, sizes, count.value, _MOST_SIZES)

    def launch(
        self,
        sizes: bytes,
        addresses: Sequence[int],
        workspace: int | None,
        room: int,
        stream: int | None,
        kept: Handle | None = None,
    ) -> None:
        own = self._handle.pointer
        call = self._pack(*addresses), len(addresses), workspace, room, stream
        if kept:
            status = _library.run_keeping(own, kept.pointer, sizes, len(sizes) // 8, None, *call)
        elif sizes:
            status = _library.run_sized(own, sizes, len(sizes) // 8, None, *call)
        else:
            status = _library.run(own, *call)
        if status:
            raise _library.error_of(status)
