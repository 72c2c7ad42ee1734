"""Tuning and compiling many problems ahead of their first calls."""

import contextlib
import os
import queue
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from . import _jobs, _library
from ._jobs import Job, Tuned
from ._problems import options_of

# Takes an outcome, the number of outcomes so far, and their total.
Progress = Callable[[Tuned, int, int], None]


def _lines_of(problems: str | os.PathLike[str] | Iterable[str]) -> list[str]:
    if isinstance(problems, str | os.PathLike):
        name, text = os.fspath(problems), Path(problems).read_bytes()
    else:
        name, text = "problems", "\n".join(it.rstrip("\n") for it in problems).encode()
    lines = []
    for line in _library.text_of(_library.list_problems, text, len(text)).splitlines():
        if line.startswith("# "):
            warnings.warn(f"{name}:{line[2:]}; it is left out", stacklevel=3)
        else:
            lines.append(line)
    if not lines:
        raise ValueError(f"{name} holds no convolution")
    return lines


def _run_here(jobs: Sequence[Job]) -> Generator[Tuned]:
    """A device times one problem at a time, while compiling needs only a processor."""
    devices = _jobs.count_devices(jobs[0].target)
    ordinals = range(devices) if jobs[0].finds else [0] * len(os.sched_getaffinity(0))
    idle: queue.SimpleQueue[int] = queue.SimpleQueue()
    for ordinal in ordinals:
        idle.put(ordinal)

    def run(job: Job) -> Tuned:
        ordinal = idle.get()
        try:
            return _jobs.run(job, ordinal)
        finally:
            idle.put(ordinal)

    pool = ThreadPoolExecutor(len(ordinals), "convopt-tune")
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _print(tuned: Tuned, done: int, total: int) -> None:
    time = f"{'' if tuned.is_measured else 'about '}{tuned.time_us or 0:.1f} us"
    result = f"{tuned.solver}, {time}" if tuned.solver else "general kernels"
    outcome = f"failed: {tuned.error}" if tuned.error else result
    print(f"[{done}/{total}] {tuned.problem}: {outcome}", file=sys.stderr, flush=True)


def tune(
    problems: str | os.PathLike[str] | Iterable[str],
    *,
    find: bool = True,
    exhaustive: bool = False,
    target: str | None = None,
    math: str = "strict",
    shapes: str = "exact",
    cluster: Any = None,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool | Progress = True,
) -> list[Tuned]:
    """Fills the find-db and the kernel cache, so that the first calls of `problems` are quick.

    `problems` is the path of a log, a script or a list of driver commands, or else their lines.
    Returns what became of each distinct call, in their order. One that fails has an `error`, and
    the others go on. What the caches hold is not done again, so a run that was stopped resumes.

    Keywords:
        find=True: if false, nothing is timed, and what a first call would choose is compiled.
        exhaustive=False: as for `find`.
        target=None: "cpu", "cuda", "hip" or a chip. By default the GPU, or else the CPU.
        math="strict": that of the calls to come, since each math has its own records.
        shapes="exact": with "any" and find=False, each layer's general kernels for all sizes.
        cluster=None: a Dask client, cluster or address. By default this machine's devices work.
        cache_dir=None: where the caches are, if not in their usual folder.
        progress=True: print each outcome; or a function of it, the count so far and the total.
    """
    if exhaustive and not find:
        raise ValueError("exhaustive=True needs find=True")
    if shapes == "any" and find:
        raise ValueError('shapes="any" needs find=False, since Find measures exact kernels')
    options = ("math", math), ("shapes", shapes)
    here = (*options, ("cache-dir", os.fspath(cache_dir))) if cache_dir is not None else options
    settings = options_of(here)
    lines = _lines_of(problems)
    jobs = [Job(it, target, here if cluster is None else options, find, exhaustive) for it in lines]
    if cluster is None:
        outcomes = _run_here(jobs)
    else:
        from . import _cluster

        outcomes = _cluster.run(jobs, cluster, _library.cache_directory(settings))
    show = progress if callable(progress) else _print if progress else None
    done: dict[str, Tuned] = {}
    with contextlib.closing(outcomes):
        for tuned in outcomes:
            done[tuned.problem] = tuned
            if show:
                show(tuned, len(done), len(lines))
    return [done[line] for line in lines]
