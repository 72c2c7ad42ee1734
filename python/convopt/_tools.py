"""The command-line tools of an installed package. Each is an entry point of the library."""

import ctypes
import functools
import os
import signal
import sys

from ._library import library


def _run(entry: str) -> int:
    # Python would hold an interrupt back until the tool returns.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    words = (ctypes.c_char_p * (len(sys.argv) + 1))(*map(os.fsencode, sys.argv))
    return int(library[entry](len(sys.argv), words))


conv_driver = functools.partial(_run, "convDriverMain")
conv_opt = functools.partial(_run, "convOptMain")
conv_run = functools.partial(_run, "convRunMain")
