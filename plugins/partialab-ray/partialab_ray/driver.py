"""The driver, which connects to the cluster and submits each item as a task that Ray may retry."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray import exceptions

from partialab import __version__
from partialab.errors import PartialabError
from partialab.executors import Job, Workers
from partialab_ray import worker

_RETRIES = 3
_BLOCK = 32 << 20
_LOST = (exceptions.WorkerCrashedError, exceptions.NodeDiedError, exceptions.OutOfMemoryError)
_INSTALL = f"Every node needs partialab {__version__}, partialab-ray and the plugins in use."


@contextmanager
def cluster(job: Job, address: str, jobs: int | None) -> Iterator[Workers]:
    """Provide ``jobs`` workers: by default one per CPU of the cluster, or per GPU if it is used."""
    with _connected(address), ExitStack() as stack:
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0))
        on_gpus = job.device.startswith("cuda") or (job.device == "auto" and gpus > 0)
        size = gpus if on_gpus else int(resources.get("CPU", 0))
        if not size and not jobs:
            raise PartialabError(
                f"The Ray cluster has no {'GPU' if on_gpus else 'CPU'} to work on. Add a node or "
                "change --device. If the cluster autoscales, pass --jobs."
            )
        files = {name: _uploaded(folder) for name, folder in job.folders.items()}
        remote_job = worker.RemoteJob(uuid.uuid4().hex, __version__, ray.put(job.prepare), files)
        # Without max_calls, Ray ends a GPU's worker after each task, and with it the loaded model.
        task = ray.remote(num_cpus=1, num_gpus=int(on_gpus), max_retries=_RETRIES, max_calls=0)(
            worker.work
        )
        running: dict[Future[Any], Any] = {}
        stack.callback(lambda: [ray.cancel(each) for each in list(running.values())])

        def submit(item: Any) -> Future[Any]:
            future: Future[Any] = Future()
            running[future] = reference = task.remote(remote_job, item)
            future.add_done_callback(running.pop)
            reference.future().add_done_callback(partial(_forward_result, future))
            return future

        yield Workers(submit, jobs or size)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    """Use the caller's connection if there is one. Never start a cluster."""
    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address=address or "auto", log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, exceptions.RayError) as error:
        raise PartialabError(
            f"Could not connect to a Ray cluster ({_first_line(error)}). Start one, and name it "
            "with RAY_ADDRESS or --executor ray:HOST:PORT."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()


def _uploaded(folder: Path) -> dict[str, list[Any]]:
    """Each file as blocks in the object store, which a node fetches once for all its workers."""
    files = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            with path.open("rb") as stream:
                blocks = iter(partial(stream.read, _BLOCK), b"")
                files[name.as_posix()] = [ray.put(block) for block in blocks]
    return files


def _forward_result(future: Future[Any], done: Future[Any]) -> None:
    if (error := done.exception()) is None:
        future.set_result(done.result())
        return
    cause = error.cause if isinstance(error, exceptions.RayTaskError) else error
    if isinstance(cause, PartialabError):
        error = PartialabError(f"On a Ray worker: {cause}")
    elif isinstance(cause, _LOST):
        error = BrokenExecutor(_first_line(cause))
    # If a worker cannot import the task, Ray raises a RuntimeError that keeps only the traceback's
    # text, so there is no type to test.
    elif "ModuleNotFoundError" in str(error):
        error = PartialabError(f"A Ray worker lacks a package. {_INSTALL}")
    future.set_exception(error)


def _first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__).rstrip(".")
