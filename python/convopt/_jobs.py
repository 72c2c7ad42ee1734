"""Tuning or compiling one problem, on a device of this process."""

import ctypes
import functools
from typing import NamedTuple

from . import _library
from ._descriptor import Options
from ._library import Handle
from ._problems import options_of


class Tuned(NamedTuple):
    """What became of one problem."""

    # A driver line for one direction.
    problem: str
    target: str | None = None
    # What later calls will run. General kernels have one for each class of sizes, and so None.
    solver: str | None = None
    time_us: float | None = None
    # Whether the time is Find's, and not the cost model's.
    is_measured: bool = False
    workspace_bytes: int | None = None
    # Why it failed, or None.
    error: str | None = None


class Job(NamedTuple):
    problem: str
    # None means the GPU if there is one, and else the CPU.
    target: str | None
    options: Options
    finds: bool
    is_exhaustive: bool


@functools.cache
def _open(target: str | None, ordinal: int) -> Handle:
    name = target.encode() if target else None
    return Handle(_library.open_device, name, ordinal, destroy="convCloseDevice")


def target_of(target: str | None, ordinal: int = 0) -> str:
    return str(_library.device_target(_open(target, ordinal)).decode())


def count_devices(target: str | None) -> int:
    """Those that are numbered from 0 and have the target of the first."""
    first, count = target_of(target), 1
    try:
        while not first.startswith("cpu") and target_of(target, count) == first:
            count += 1
    except (RuntimeError, ValueError):
        pass
    return count


def _question(job: Job, ordinal: int) -> tuple[Handle, Handle, Handle]:
    problem = Handle(_library.parse_problem, job.problem.encode(), destroy="convDestroyProblem")
    return _open(job.target, ordinal), problem, options_of(job.options)


def record_files(job: Job) -> list[str]:
    """Where the caches' folder would hold this device's measurements of the problem."""
    return _library.text_of(_library.list_record_files, *_question(job, 0)).splitlines()


def run(job: Job, ordinal: int = 0) -> Tuned:
    """Leaves all that a first call reads in the caches. A device that does not open raises."""
    target = target_of(job.target, ordinal)
    best, count = _library.Solution(), ctypes.c_size_t()
    room = 1, ctypes.byref(best), ctypes.byref(count)
    try:
        question = _question(job, ordinal)
        if job.finds:
            _library.find(*question, job.is_exhaustive, *room)
        executable = Handle(_library.compile_problem, *question, destroy="convDestroyExecutable")
        if _library.takes_sizes(executable):
            # A file holds every variant, so saving compiles them all.
            _library.bytes_of(_library.save_executable, executable)
            return Tuned(job.problem, target)
        _library.get_solutions(*question, *room)
    except (MemoryError, RuntimeError, ValueError) as error:
        return Tuned(job.problem, target, error=str(error))
    solver = _library.solver_name(best.solver).decode()
    return Tuned(
        job.problem, target, solver, best.time_us, bool(best.is_measured), best.workspace_bytes
    )
