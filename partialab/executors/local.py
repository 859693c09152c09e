"""The default executor: processes on this machine."""

import gc
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any

from partialab.errors import UsageError
from partialab.executors import Job, Workers

_job: Job
"""Set in a worker process only."""


@contextmanager
def processes(job: Job, address: str, jobs: int | None) -> Iterator[Workers]:
    """Start ``jobs`` processes: by default one per core, or one for a GPU.

    A single worker runs in the calling process.
    """
    # Unlike the standard pool, loky does not run the user's script again in each worker.
    from joblib.externals import loky

    if address:
        raise UsageError("The local executor takes no address. Set its size with --jobs.")
    count = jobs or (loky.cpu_count() if job.device in ("auto", "cpu") else 1)
    if count == 1:
        yield _in_this_process(job)
        return
    pool = loky.ProcessPoolExecutor(count, initializer=_set_job, initargs=(job,))
    try:
        yield Workers(lambda item: pool.submit(_work, item), count)
    finally:
        pool.shutdown(kill_workers=True)


def _in_this_process(job: Job) -> Workers:
    prepared = cache(lambda: job.prepare(job.folders))

    def submit(item: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(prepared()(item))
        return future

    return Workers(submit, 1)


def _set_job(job: Job) -> None:
    global _job
    _job = job
    gc.set_threshold(
        100_000
    )  # a job holds so many objects that collecting takes a tenth of its time


@cache
def _prepared() -> Callable[[Any], Any]:
    """Prepare on the first item, because an error in a pool's initializer loses its message."""
    return _job.prepare(_job.folders)


def _work(item: Any) -> Any:
    return _prepared()(item)
