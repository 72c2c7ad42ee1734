"""Bounding the code that stays loaded."""

import itertools
import os
import sys
import threading
from collections.abc import Callable

from ._executables import Executable

_DEFAULT_LIMIT = 1024
_clock = itertools.count()
# All that is loaded and that no graph holds.
_droppable: set["Code"] = set()


class Code:
    """An executable that is built when it is wanted, and dropped when many others were since."""

    def __init__(self, build: Callable[[], Executable]) -> None:
        self._build = build
        self._building = threading.Lock()
        self._executable: Executable | None = None
        self._last_use = 0
        self._is_new = False
        self._last_contents: tuple[list[str], int] = [], 0

    def contents(self) -> tuple[list[str], int]:
        """The names of its kernels, and the number of sets that they make."""
        it = self._executable
        return (it.kernels(), it.count_variants()) if it else self._last_contents

    def load(self) -> Executable:
        with self._building:
            executable = self._executable
            if not executable:
                executable = self._executable = self._build()
                self._last_use = next(_clock)
                self._is_new = True
                _droppable.add(self)
            return executable

    def for_launch(self, stream: int | None) -> Executable:
        executable = self._executable or self.load()
        self._last_use = next(_clock)
        # Only PyTorch gives us streams. A graph may launch what it captured at any later time.
        if stream and sys.modules["torch"].cuda.is_current_stream_capturing():
            self._executable = executable
            _droppable.discard(self)
        elif self._is_new:
            self._is_new = False
            _drop_surplus()
        return executable


def _drop_surplus() -> None:
    given = os.environ.get("CONV_LOADED_LIMIT", "")
    surplus = len(_droppable) - ((given.isdecimal() and int(given)) or _DEFAULT_LIMIT)
    if surplus > 0:
        for code in sorted(_droppable.copy(), key=lambda it: it._last_use)[:surplus]:
            _droppable.discard(code)
            code._last_contents, code._executable = code.contents(), None
