"""What is kept of the parameters that an eager program has called constant."""

import weakref
from typing import Any

import torch

from .._constants import new_kept_filter
from .._frameworks import view_of
from .._library import Handle
from ._support import DTYPES

# By a parameter's id: the state that it was in, and what has been made of it.
_kept: dict[int, tuple[Any, Handle]] = {}


def kept_of(w: torch.Tensor) -> Handle | None:
    """Nothing for a filter that is made anew for each call, such as autocast's."""
    if not isinstance(w, torch.nn.Parameter) or w.dtype not in DTYPES:
        return None
    # Loading a checkpoint or moving the model shows here, though a write through `data` does not.
    state = w.data_ptr(), w.is_inference() or w._version
    known = _kept.get(id(w))
    if not known:
        weakref.finalize(w, _kept.pop, id(w), None).atexit = False
    if not known or known[0] != state:
        known = _kept[id(w)] = state, new_kept_filter(view_of(w).gpu)
    return known[1]
