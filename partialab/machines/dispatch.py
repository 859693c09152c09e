"""Sending paid requests concurrently, with retries, within a limit on their price."""

import math
import random
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from time import monotonic

from partialab.errors import PartialabError
from partialab.machines.protocol import Answer, Job
from partialab.progress import Progress
from partialab.units import counted

FIRST_WAIT = 0.5
ATTEMPTS = 8
_LONGEST_WAIT = 300
_FAILURES_IN_A_ROW = 50
_ADVICE = {
    "cut-off": "Raise max_tokens; a reasoning model needs several thousand",
    "too-long": "Give the model a larger context, or lower the number of examples",
}


class Retry(Exception):
    """A failure that may pass. Its message says what the server did.

    ``after`` is the server's own wait in seconds, and ``maybe_own_fault`` says that the sentence
    could be the cause.
    """

    def __init__(
        self,
        message: str,
        *,
        after: float | None = None,
        maybe_billed: bool = False,
        maybe_own_fault: bool = False,
    ) -> None:
        super().__init__(message)
        self.after, self.maybe_billed, self.maybe_own_fault = after, maybe_billed, maybe_own_fault


@dataclass(eq=False)
class _Request:
    job: Job
    due: float = 0.0
    failures: int = 0
    replies_before: int = 0
    """How many replies had come when this request first failed."""


class Dispatcher:
    """Only the calling thread decides and counts. Each attempt runs in a thread of its own.

    ``ask`` makes one attempt, and may answer only the first of a job's runs. ``ceiling`` is the
    most that an attempt can cost, and is reserved until its real price is known.
    """

    def __init__(
        self,
        ask: Callable[[Job], Sequence[Answer]],
        ceiling: Callable[[Job], float],
        *,
        address: str,
        concurrency: int,
        max_spend: float | None,
        progress: Progress,
    ) -> None:
        self._ask, self._ceiling, self._address = ask, ceiling, address
        self._concurrency, self._progress = concurrency, progress
        self._left = math.inf if max_spend is None else max_spend
        self._waiting: list[_Request] = []
        self._reserved: dict[_Request, float] = {}
        self._results: SimpleQueue[tuple[_Request, Sequence[Answer] | Exception]] = SimpleQueue()
        # It starts with one request, so that a wrong key or option fails only once.
        self._window, self._paused_until = 1, 0.0
        self._replies = self._failures_in_a_row = 0
        self._least_reserve = self._unconfirmed = 0.0
        self._error: Exception | None = None

    def answers(self, jobs: Iterable[Job]) -> Iterator[Sequence[Answer]]:
        """Requests in flight are paid for, so their answers come even after an error or Ctrl-C."""
        rest, sending = (job for job in jobs if job.runs), True
        with _deferred_interrupt() as interrupted:
            while sending or self._reserved:
                if sending and (interrupted or self._error) and self._reserved:
                    count = counted(len(self._reserved), "request")
                    self._progress.note(f"Stopping after {count} in flight. Ctrl-C stops at once.")
                try:
                    sending = sending and not (interrupted or self._error) and self._send(rest)
                    if (sending or self._reserved) and (batch := self._receive()):
                        yield batch
                except Exception as error:
                    self._error = self._error or error
        if self._error:
            raise self._error

    def _send(self, jobs: Iterator[Job]) -> bool:
        """Start whatever may start now. False once all is done, or the money is used up."""
        while len(self._reserved) < self._window and monotonic() >= self._paused_until:
            request = next((each for each in self._waiting if each.due <= monotonic()), None)
            if request is None:
                is_full = len(self._waiting) > self._concurrency
                if is_full or (job := next(jobs, None)) is None:
                    break
                self._waiting.append(request := _Request(job))
            reserve = max(self._ceiling(request.job), self._least_reserve)
            if math.fsum([reserve, *self._reserved.values()]) > self._left:
                if not self._reserved and not self._replies:
                    self._progress.warn(
                        f"Nothing was answered: a request could cost up to {reserve:.2g}, which "
                        "--max-spend does not leave. Raise it, or lower max_tokens."
                    )
                return bool(self._reserved)
            self._waiting.remove(request)
            self._reserved[request] = reserve
            # Unlike a pool's threads, these do not keep the program from ending.
            threading.Thread(target=self._attempt, args=[request], daemon=True).start()
        return bool(self._reserved or self._waiting or monotonic() < self._paused_until)

    def _attempt(self, request: _Request) -> None:
        try:
            self._results.put((request, self._ask(request.job)))
        except Exception as error:
            self._results.put((request, error))

    def _receive(self) -> list[Answer]:
        try:
            request, result = self._results.get(timeout=0.05)
        except Empty:
            return []
        reserve = self._reserved.pop(request)
        if isinstance(result, Retry):
            if result.maybe_billed and self._left < math.inf:
                self._left -= reserve
                self._unconfirmed += reserve
            result = self._retry(request, result)
        elif isinstance(result, Exception):
            raise result
        else:
            self._count(request.job, result, reserve)
        if not result:
            return []
        # What may have been billed is stored too, so that a limit holds over several machines.
        extra, self._unconfirmed = self._unconfirmed, 0.0
        return [replace(result[0], price=result[0].price + extra), *result[1:]]

    def _count(self, job: Job, answers: Sequence[Answer], reserve: float) -> None:
        price = math.fsum(answer.price for answer in answers)
        self._left -= price
        self._replies += 1
        self._window = min(self._window + 1, self._concurrency)
        if price > reserve and self._left < math.inf:
            if not self._least_reserve:
                self._progress.warn(
                    f"The server at {self._address} billed more tokens than the request allows, "
                    "so --max-spend could be passed. Set a limit with its provider too."
                )
            self._least_reserve = max(self._least_reserve, price)
        if runs := job.runs[len(answers) :]:
            self._waiting.insert(0, _Request(Job(job.sentence, runs)))
        is_usable = any(answer.outcome in ("label", "invented") for answer in answers)
        self._failures_in_a_row = 0 if is_usable else self._failures_in_a_row + 1
        if self._failures_in_a_row == _FAILURES_IN_A_ROW:
            outcome = answers[0].outcome
            self._error = self._error or PartialabError(
                f"Stopped after {_FAILURES_IN_A_ROW} failed answers in a row, of which the last "
                f"was {outcome}. {_ADVICE.get(outcome, 'Try another model or prompt')}."
            )

    def _retry(self, request: _Request, failure: Retry) -> list[Answer]:
        """Queue a request again. If only this sentence keeps failing, return its failed answers."""
        if not request.failures:
            request.replies_before = self._replies
        request.failures += 1
        wait = FIRST_WAIT * 2 ** (request.failures - 1) * random.uniform(0.75, 1.25)
        wait = wait if failure.after is None else failure.after
        is_last, others_work = request.failures == ATTEMPTS, self._replies > request.replies_before
        if is_last and others_work and failure.maybe_own_fault:
            return [Answer(request.job.sentence, run, "invalid", None) for run in request.job.runs]
        if wait > _LONGEST_WAIT or (is_last and not others_work):
            when = f"in {wait / 60:,.0f} minutes" if wait > _LONGEST_WAIT else "later"
            raise PartialabError(f"The server at {self._address} {failure}. Try again {when}.")
        if wait > 5 and monotonic() >= self._paused_until:
            self._progress.note(f"The server {failure}. Trying again in {wait:.0f} seconds.")
        request.failures %= ATTEMPTS
        request.due = monotonic() + wait
        if not failure.maybe_own_fault or failure.after:
            self._paused_until = max(self._paused_until, request.due)
            self._window = max(1, self._window // 2)
        self._waiting.append(request)
        return []


@contextmanager
def _deferred_interrupt() -> Iterator[list[int]]:
    """Put the first Ctrl-C into the list, and raise it after the block. A second acts at once."""
    caught: list[int] = []
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield caught
        return

    def defer(number: int, frame: object) -> None:
        signal.signal(signal.SIGINT, previous)
        caught.append(number)

    signal.signal(signal.SIGINT, defer)
    try:
        yield caught
    finally:
        signal.signal(signal.SIGINT, previous)
    if caught:
        previous(signal.SIGINT, None)
