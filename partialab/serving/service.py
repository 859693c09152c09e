"""A tagger that many requests share: their texts are batched, and a new model is swapped in."""

import hashlib
import queue
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from partialab.labels.predictions import Prediction
from partialab.model.tagger import Tagger
from partialab.progress import Progress

_BATCH_CHARACTERS = 100_000
_MOST_WAITING = 256
_CHECK_EVERY = 1.0


class BusyError(Exception):
    """Too many requests are waiting."""


class Loaded(NamedTuple):
    """A tagger, and a ``version`` that changes with its weights."""

    tagger: Tagger
    version: str


Answer = tuple[Loaded, list[Prediction]]


class _Request(NamedTuple):
    texts: Sequence[str]
    answer: Future[Answer]


class Service:
    """Tags with the model in ``folder``. Its threads run inside a ``with`` block."""

    def __init__(self, folder: Path, device: str, progress: Progress) -> None:
        self._folder, self._device, self.progress = folder, device, progress
        self._waiting: queue.Queue[_Request] = queue.Queue(_MOST_WAITING)
        self._closed = threading.Event()
        self._stamp = self._folder_stamp()
        self.current = self._load()
        # As in `predict`, a second batch keeps the encoder busy while the first is decoded.
        workers = 2 if self.current.tagger.concurrent else 1
        jobs = [self._follow, *[self._work] * workers]
        self._threads = [threading.Thread(target=job, daemon=True) for job in jobs]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        for thread in self._threads:
            thread.join()

    def submit(self, texts: Sequence[str]) -> Future[Answer]:
        """Queue some texts. One model tags all of them."""
        try:
            self._waiting.put_nowait(request := _Request(texts, Future()))
        except queue.Full:
            raise BusyError from None
        return request.answer

    def _work(self) -> None:
        while not self._closed.is_set():
            batch, size = list[_Request](), 0
            with suppress(queue.Empty):
                while size < _BATCH_CHARACTERS:
                    request = self._waiting.get(block=not batch, timeout=0.2)
                    if request.answer.set_running_or_notify_cancel():
                        batch.append(request)
                        size += sum(map(len, request.texts))
            if batch:
                self._answer(batch)

    def _answer(self, batch: Sequence[_Request]) -> None:
        model = self.current
        try:
            found = iter(model.tagger.predict([text for each in batch for text in each.texts]))
        except Exception as error:
            if len(batch) == 1:
                batch[0].answer.set_exception(error)
            for each in batch if len(batch) > 1 else ():  # one request must not fail the others
                self._answer([each])
        else:
            for each in batch:
                each.answer.set_result((model, [next(found) for _ in each.texts]))

    def _follow(self) -> None:
        while not self._closed.wait(_CHECK_EVERY):
            if (stamp := self._folder_stamp()) and stamp != self._stamp:
                self._stamp = stamp
                try:
                    loaded = self._load()
                except Exception as error:
                    self.progress.warn(f"Still serving the earlier model. {error}")
                    continue
                # If it changed while it was read, it may be a mixture, and is read again.
                if self._folder_stamp() == stamp:
                    self.current = loaded
                    self.progress.note(f"Now serving version {loaded.version}.")

    def _folder_stamp(self) -> list[tuple[Path, int, int]]:
        with suppress(OSError):  # it is absent for an instant while it is replaced
            found = ((path, path.stat()) for path in sorted(self._folder.rglob("*")))
            return [(path, stat.st_size, stat.st_mtime_ns) for path, stat in found]
        return []

    def _load(self) -> Loaded:
        tagger = Tagger.load(self._folder, device=self._device)
        tagger.predict("Ready.")  # the encoder is read on first use
        files = (self._folder / name for name in ("model.json", "model.safetensors"))
        return Loaded(
            tagger, hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
        )
