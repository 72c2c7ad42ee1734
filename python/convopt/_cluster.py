"""Jobs on a Dask cluster. Each takes the files that it reads along, and brings back what it wrote.

The caller may have no device, and so cannot ask its caches what they hold. It keeps a receipt for
each job instead, which holds while the job's files are as they came back.
"""

import contextlib
import hashlib
import json
import os
import re
import tempfile
import uuid
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

from . import _jobs, _library
from ._jobs import Job, Tuned

# By their paths in the caches' folder.
Files = dict[str, bytes]

_ENTRY = re.compile(r"(find-db/[0-9a-f]{16}\.v1\.txt|kernels/[0-9a-f]{16}\.bin)")
# The kernel cache prunes the files that start as its own do.
_RECEIPT_HEADER = b"conv-opt receipt 1\n"


def _read(cache: Path, paths: Iterable[str]) -> Files:
    files = {}
    for path in filter(_ENTRY.fullmatch, paths):
        with contextlib.suppress(FileNotFoundError):
            files[path] = (cache / path).read_bytes()
    return files


def _write(cache: Path, files: Files) -> None:
    for path, content in files.items():
        if not _ENTRY.fullmatch(path):
            raise RuntimeError(f"{path!r} is not the name of a cache's entry")
        draft = cache / f"{path}.{uuid.uuid4().hex}.part"
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(cache / path)


def _digests(files: Files) -> dict[str, str]:
    return {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}


def _survey(jobs: Sequence[Job]) -> tuple[str, list[list[str]]]:
    """On a worker: the name of its compiler, and the find-db's files for each job."""
    return _library.build_name().decode(), [_jobs.record_files(job) for job in jobs]


def _work(job: Job, given: Files) -> tuple[Tuned, Files, str]:
    """On a worker: the outcome, the files that it needs, and the path of its receipt."""
    with tempfile.TemporaryDirectory(prefix="convopt-") as folder:
        cache = Path(folder)
        _write(cache, given)
        tuned = _jobs.run(job._replace(options=(*job.options, ("cache-dir", folder))))
        files = _read(cache, (str(it.relative_to(cache)) for it in cache.glob("*/*")))
    return tuned, files, _receipt_path(job, _library.build_name().decode(), _jobs.record_files(job))


def _receipt_path(job: Job, build: str, records: Sequence[str]) -> str:
    """A record's name stands for the device."""
    key = json.dumps([job, build, records]).encode()
    return f"kernels/{hashlib.sha256(key).hexdigest()[:16]}.bin"


def _receipt_of(tuned: Tuned, files: Files) -> bytes:
    return _RECEIPT_HEADER + json.dumps([tuned, _digests(files)]).encode()


def _recall(cache: Path, receipt: str, records: Sequence[str]) -> Tuned | None:
    """The outcome of an earlier run, unless a file has changed, gone or been added since."""
    try:
        fields, digests = json.loads((cache / receipt).read_bytes().removeprefix(_RECEIPT_HEADER))
        return Tuned(*fields) if _digests(_read(cache, {*digests, *records})) == digests else None
    except (FileNotFoundError, TypeError, ValueError):
        return None


def _client_of(cluster: Any) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("tuning on a cluster needs Dask: pip install distributed") from error
    if isinstance(cluster, Client):
        return contextlib.nullcontext(cluster)
    return Client(cluster, set_as_default=False)


def run(jobs: Sequence[Job], cluster: Any, folder: bytes) -> Generator[Tuned]:
    """Gives each outcome once its files are in the caches' `folder`."""
    if not folder:
        raise ValueError("the caches are in memory, so a cluster's records have nowhere to go")
    cache = Path(os.fsdecode(folder))
    with _client_of(cluster) as client:
        from distributed import KilledWorker, as_completed

        build, records = client.submit(_survey, jobs, pure=False).result()
        waiting = {}
        try:
            for job, paths in zip(jobs, records, strict=True):
                if earlier := _recall(cache, _receipt_path(job, build, paths), paths):
                    yield earlier
                else:
                    waiting[client.submit(_work, job, _read(cache, paths), pure=False)] = job
            for future in as_completed(list(waiting), loop=client.loop):
                job = waiting.pop(future)
                try:
                    tuned, files, receipt = future.result()
                except KilledWorker:
                    yield Tuned(job.problem, error="every worker that took it died")
                    continue
                _write(
                    cache, files if tuned.error else files | {receipt: _receipt_of(tuned, files)}
                )
                yield tuned
        finally:
            client.cancel(list(waiting))
