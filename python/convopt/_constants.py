"""Filters whose values never change, and what kernels have made of them."""

import functools
from typing import Any

from . import _frameworks, _library
from ._library import Handle
from ._problems import device


def new_kept_filter(gpu: int | None) -> Handle:
    return Handle(_library.create_kept_filter, device(gpu), destroy="convDestroyKeptFilter")


class Constant:
    """A filter with the promise that its values stay as they are. Pass it in the place of `w`.

    Its repacks and its spectra are then made once, and live as long as this object does.
    """

    def __init__(self, w: Any) -> None:
        self.array = w

    @functools.cached_property
    def kept(self) -> Handle:
        return new_kept_filter(_frameworks.view_of(self.array).gpu)

    @property
    def kept_bytes(self) -> int:
        """The memory that it holds beside the array."""
        return int(_library.kept_bytes(self.kept))


def array_of(w: Any) -> Any:
    return w.array if isinstance(w, Constant) else w
