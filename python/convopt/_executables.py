"""Compiled code, and its launch on addresses."""

import struct
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

from . import _library
from ._descriptor import Descriptor, Options
from ._dlpack import Layout
from ._library import Handle
from ._problems import device, options_of, problem_of

_MOST_KEPT_BYTES = 256 << 20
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
    def __init__(self, buffers: int, create: Callable[..., None], *arguments: Any) -> None:
        self._handle = Handle(create, *arguments, destroy="convDestroyExecutable")
        self._pack = struct.Struct(f"{buffers}P").pack
        self.workspace_bytes: int = _library.workspace_bytes(self._handle)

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

    def kernels(self) -> list[str]:
        return _library.text_of(_library.list_kernels, self._handle).splitlines()

    def launch(self, addresses: Sequence[int], workspace: int | None, stream: int | None) -> None:
        if status := _library.run(
            self._handle.pointer,
            self._pack(*addresses),
            len(addresses),
            workspace,
            self.workspace_bytes,
            stream,
        ):
            raise _library.error_of(status)
