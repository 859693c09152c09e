"""A small task for an LLM, and ways to ask it."""

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence
from partialab.machines.protocol import MACHINES, Job, Task
from partialab.progress import Progress

SCHEMA = Schema.of({"label": ["food", "service"]})
NOWHERE = "http://127.0.0.1:1/v1"


class Messages(Progress):
    def __init__(self):
        self.said = []
        self.note = self.warn = self.said.append


def llm(url=NOWHERE, task=None, **options):
    return MACHINES["llm"]({"model": "m", "url": url, **options}, task or Task(schema=SCHEMA))


def jobs(machine, texts):
    """A job for each of some texts, or for that number of made-up ones."""
    texts = [f"Soup {number}" for number in range(texts)] if isinstance(texts, int) else texts
    return [Job(Sentence.of(text), machine.runs) for text in texts]


def answers(machine, texts=1, max_spend=None, into=None):
    """All the answers. Those that come before an error are in the list ``into``."""
    found = [] if into is None else into
    for batch in machine.label(jobs(machine, texts), max_spend):
        found += batch
    return found


def example(text, words=None, name="food"):
    """A sentence in which the last occurrence of ``words`` is the only span."""
    start = text.rfind(words or "")
    spans = (Span(start, start + len(words), make_label(name)),) if words else ()
    return Sentence.of(text, (Annotation("full", spans),))
