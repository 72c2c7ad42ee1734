"""Running the CPU's kernels on PyTorch's own threads."""

import ctypes
import os

import torch

from .._library import library

# at::get_num_threads. Unlike OpenMP's count, it knows of `torch.set_num_threads` on a new thread.
_TEAM_SIZE = "_ZN2at15get_num_threadsEv"


def share_threads() -> bool:
    """Makes kernels run on PyTorch's OpenMP team. False if this build of PyTorch has none."""
    path = torch._C.__file__
    team_size = getattr(ctypes.CDLL(path), _TEAM_SIZE, None)
    return bool(library.convUseOpenMp(os.fsencode(path), team_size) == 0)
