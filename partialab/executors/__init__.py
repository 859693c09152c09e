"""Running any kind of work in parallel: the executor protocol, and keeping its workers busy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from partialab.errors import PartialabError, UsageError
from partialab.plugins import Registry

_T = TypeVar("_T")


@dataclass(frozen=True)
class Job:
    """Work to be done on many items. An item may be retried, so it must not write files.

    Each worker calls ``prepare`` once, with its own copies of ``folders``, and gets the function
    to apply to items. The copies need only last as long as that call.
    """

    prepare: Callable[[Mapping[str, Path]], Callable[[Any], Any]]
    folders: Mapping[str, Path] = field(default_factory=dict)
    device: str = "auto"


@dataclass(frozen=True)
class Workers:
    """A pool of workers. ``submit`` starts one item, and at most ``count`` run at a time."""

    submit: Callable[[Any], Future[Any]]
    count: int


class Executor(Protocol):
    """Provides workers for a job while the context lasts.

    ``address`` is what follows the colon in ``--executor NAME:ADDRESS``, and ``jobs`` is
    ``--jobs``. A future whose worker is permanently lost raises ``BrokenExecutor``.
    """

    def __call__(
        self, job: Job, address: str, jobs: int | None, /
    ) -> AbstractContextManager[Workers]: ...


EXECUTORS: Registry[Executor] = Registry("executor")


def check(executor: str | None, jobs: int | None) -> None:
    """Validate the options before any slow work starts."""
    if jobs is not None and jobs < 1:
        raise UsageError(f"--jobs must be 1 or more, not {jobs}.")
    EXECUTORS.named((executor or "local").partition(":")[0])


def worker_device(device: str, executor: str | None) -> str:
    """The device for an executor's workers. Local ones use a GPU only if it is named.

    Each process on a GPU needs a context and a model of its own, which soon fill its memory.
    """
    return "cpu" if device == "auto" and executor in (None, "local") else device


@contextmanager
def start(job: Job, executor: str | None = None, jobs: int | None = None) -> Iterator[Workers]:
    """The workers of ``NAME`` or ``NAME:ADDRESS``. The default is local processes."""
    check(executor, jobs)
    name, _, address = (executor or "local").partition(":")
    try:
        with EXECUTORS[name](job, address, jobs) as workers:
            yield workers
    except BrokenExecutor as error:
        raise PartialabError(
            "A worker died, perhaps for lack of memory. Run the command again with fewer --jobs: "
            "finished simulation runs and encoded sentences are kept."
        ) from error


def as_finished(workers: Workers, items: Iterable[_T]) -> Iterator[tuple[_T, Any]]:
    """Yield each item with its result, as soon as it is finished."""
    running: dict[Future[Any], _T] = {}

    def finished() -> Iterator[tuple[_T, Any]]:
        done = wait(running, return_when=FIRST_COMPLETED).done
        for future in sorted(done, key=lambda each: each.exception() is not None):
            yield running.pop(future), future.result()

    for item in items:
        running[workers.submit(item)] = item
        if len(running) >= workers.count:
            yield from finished()
    while running:
        yield from finished()


def in_order(workers: Workers, items: Iterable[_T]) -> Iterator[tuple[_T, Any]]:
    """Yield each item with its result, in the input order. Only a few items are read ahead."""
    queue: deque[tuple[_T, Future[Any]]] = deque()
    for item in items:
        while len(running := [each for _, each in queue if not each.done()]) >= workers.count:
            wait(running, return_when=FIRST_COMPLETED)
        queue.append((item, workers.submit(item)))
        while queue and (queue[0][1].done() or len(queue) > 4 * workers.count):
            first, future = queue.popleft()
            yield first, future.result()
    for first, future in queue:
        yield first, future.result()
