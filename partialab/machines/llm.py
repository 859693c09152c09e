"""An LLM behind an OpenAI-compatible address as an annotator."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from partialab.errors import UsageError
from partialab.machines.dispatch import Dispatcher
from partialab.machines.llm_options import LLMOptions
from partialab.machines.prompt import Messages, Prompt
from partialab.machines.protocol import Answer, Estimate, Job, Task
from partialab.machines.replies import read_reply

if TYPE_CHECKING:
    from partialab.machines.endpoint import Endpoint

_BYTES_PER_TOKEN = 3.5
_TOKENS_PER_TURN = 5
_USUAL_REPLY = 50
# What a server's chat template could add, at most, to a request and to each of its messages.
_MOST_PER_REQUEST, _MOST_PER_TURN = 512, 16
_SMALLEST_CONTEXT = 1000
_WORD_OR_MARKS = re.compile(r"\w+|[^\w\s]+")


class LLM:
    """Asks for the quoted spans of one sentence in each request."""

    def __init__(self, options: Mapping[str, Any], task: Task) -> None:
        self._options, self._task = LLMOptions.of(options), task
        self.model, self.template = self._options.model, self._options.prompt
        self.address: str | None = self._options.url
        self.runs: Sequence[str] = [f"run-{number + 1}" for number in range(self._options.runs)]
        self._prompt = Prompt(self.template, task, self._options.examples)
        self.examples = self._prompt.examples
        sampling = self._options.sampling_temperature, self._options.max_tokens
        deciding = json.dumps([self.model, self._prompt.messages(""), sampling])
        self.version = hashlib.sha256(deciding.encode()).hexdigest()[:12]

    def prompt(self, text: str) -> str:
        """The whole conversation about ``text``, for people to read."""
        messages = self._prompt.messages(text)
        return "\n\n".join(f"[{each['role']}]\n{each['content']}" for each in messages)

    def estimate(self, jobs: Iterable[Job]) -> Estimate:
        """It assumes replies as long as those of the examples, and no reasoning."""
        shared = self._prompt.messages("")
        replies = [_likely_tokens(each["content"]) for each in shared[2::2]]
        reply = min(round(fmean(replies or [_USUAL_REPLY])), self._options.max_tokens)
        prompt, read, written = _likely_input(shared), 0, 0
        for sentence, runs in jobs:
            read += prompt + _likely_tokens(sentence.text) if runs else 0
            written += reply * len(runs)
        return Estimate(read, written, self._options.price_of(read, written))

    def label(self, jobs: Iterable[Job], max_spend: float | None) -> Iterator[Sequence[Answer]]:
        """Yield the answers of each request as it returns."""
        options, task = self._options, self._task
        if max_spend is not None and options.price is None and not options.is_local:
            raise UsageError(
                f"--max-spend needs the price of {self.model}. Add the machine with "
                "--price IN,OUT, the prices of a million tokens."
            )
        from partialab.machines.endpoint import Endpoint

        endpoint = Endpoint(options, self._prompt.schema, task.progress)
        dispatcher = Dispatcher(
            partial(self._ask, endpoint, is_limited=max_spend is not None),
            lambda job: options.price_of(*self._most_tokens(_askable(job, endpoint))),
            address=options.url,
            concurrency=options.concurrency,
            max_spend=max_spend,
            progress=task.progress,
        )
        with endpoint.client:
            yield from dispatcher.answers(jobs)

    def _most_tokens(self, job: Job) -> tuple[int, int]:
        """No token is shorter than a byte. A server may bill the input once for each choice."""
        messages = self._prompt.messages(job.sentence.text)
        read = _MOST_PER_REQUEST + len(json.dumps(self._prompt.schema))
        read += sum(_MOST_PER_TURN + len(each["content"].encode()) for each in messages)
        return read * len(job.runs), self._options.max_tokens * len(job.runs)

    def _ask(self, endpoint: Endpoint, job: Job, *, is_limited: bool) -> list[Answer]:
        sentence, runs = job = _askable(job, endpoint)
        messages = self._prompt.messages(sentence.text)
        choices, tokens = endpoint.complete(messages, len(runs))
        if tokens is None:
            likely = _likely_input(messages), sum(_likely_tokens(text) for _, text in choices)
            tokens = self._most_tokens(job) if is_limited else likely
        elif _was_cut(messages, tokens[0]):
            choices = [("too-long", "")] * len(choices)
        answers = []
        for index, (failure, text) in enumerate(choices):
            found = (failure, None) if failure else read_reply(text, sentence, self._task.schema)
            read, written = ((total + index) // len(choices) for total in tokens)
            price = self._options.price_of(read, written)
            answers.append(Answer(sentence, runs[index], *found, read, written, price))
        return answers


def _askable(job: Job, endpoint: Endpoint) -> Job:
    """As much of a job as fits in one request."""
    return Job(job.sentence, job.runs[:1]) if "n" in endpoint.refused else job


def _likely_tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)


def _likely_input(messages: Messages) -> int:
    return sum(_TOKENS_PER_TURN + _likely_tokens(each["content"]) for each in messages)


def _was_cut(messages: Messages, input_tokens: int) -> bool:
    """Whether a server filled its context with fewer tokens than the prompt could possibly take."""
    pieces = sum(len(_WORD_OR_MARKS.findall(each["content"])) for each in messages)
    return _SMALLEST_CONTEXT <= input_tokens < 0.8 * pieces
