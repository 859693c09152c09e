"""The keys, clicks, drags and waits that 100 questions take in Chromium.

    python -m benchmarks.screens --data DIR [--before CHECKOUT]

The questions are a seeded sample of a real round on the restaurant reviews of llm-labels. One round
has polarity and the recorded LLM runs as votes. The other has both facets and no machine, and is
given five questions of every kind. Gold labels answer them, by the shortest sequence that the
screen offers, and what is then pulled is compared with those labels. The same questions are
answered on the private server, on a plain Label Studio, and with the release in the folder
CHECKOUT.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from partialab import Project, formats
from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.questions import QUESTION_KINDS, Question
from partialab.labels.schema import Schema
from partialab.project.annotators.gold import GoldAnnotator
from partialab.project.loop.review import worded
from partialab.project.loop.team import _content
from partialab.screens.instructions import hotkeys
from partialab.screens.names import KEY
from partialab.screens.overlaps import overlap
from partialab.store import answers, queues
from partialab.studio import extension
from partialab.studio.addresses import free_port
from partialab.studio.server import PrivateServer, ServerInfo
from tests.studio_browser import annotator_at

_ROOT = Path(__file__).parents[1]
_QUESTIONS = 100
_BUDGET = "30m"
_LABELS = 100
_FEWEST = 5
_ROUNDS = {"votes": ["polarity"], "no machine": ["polarity", "category"]}

Step = tuple[str, Any]
"""A method of the browser's annotator (``press``, ``click`` or ``drag``), and its argument."""


def prepare(folder: Path, data: Path, name: str) -> GoldAnnotator:
    """Make a project whose planned questions are a sample of a round. Returns who answers them."""
    corpus, facets = data / "llm-labels" / "restaurants", _ROUNDS[name]
    records = formats.read(corpus / "pool.jsonl")
    labels = {each.text: each.annotations[0].with_facets(facets) for each in records}
    schema = Schema().extended(sorted({pair for each in labels.values() for pair in each.pairs()}))
    project = Project.create(folder, facets=schema.as_dict())
    if name == "votes":
        project.import_files(corpus / "examples-10.jsonl", facets=facets)
        project.import_files(corpus / "pool-llm-10.jsonl", machine="llm", facets=facets)
    else:
        lines = (corpus / "pool.jsonl").read_text("utf-8").splitlines(keepends=True)
        (folder / "some.jsonl").write_text(
            "".join(random.Random(0).sample(lines, _LABELS)), "utf-8"
        )
        project.import_files(corpus / "pool.jsonl", kind="none")
        project.import_files(folder / "some.jsonl")
    project.train()
    chosen: list[Question] = []
    for kind in QUESTION_KINDS if name == "no machine" else ():
        chosen += _others(project.select("2m", questions=[kind]).questions, chosen)[:_FEWEST]
    rest = _others(project.select(_BUDGET).questions, chosen)
    chosen += random.Random(0).sample(rest, _QUESTIONS - len(chosen))
    with project._space.database.transaction(write=True) as connection:
        queues.add_questions(connection, chosen, "train", "planned")
    return GoldAnnotator({text: first_labels(each.spans) for text, each in labels.items()}, schema)


def _others(questions: list[Question], chosen: list[Question]) -> list[Question]:
    return [each for each in questions if each.text not in {other.text for other in chosen}]


class Hands:
    """The shortest way to an answer on the screens named ``private``, ``plain`` or ``before``."""

    def __init__(self, screens: str, schema: Schema) -> None:
        self._screens, self._schema = screens, schema
        self._keys = {
            (f.name, t): key for f in schema.facets for t, key in hotkeys(schema, f).items()
        }

    def steps(self, question: Question, answer: Annotation | None) -> Iterator[Step]:
        """What to do before submitting."""
        shown = first_labels(question.suggestion or ())
        if answer is None:
            rows = 1 if self._screens == "before" else len(self._schema.facets)
            yield from (("press", key) for key in ("x", "Shift+x")[:rows])
        elif question.kind == "sentence":
            yield from self._ticks({pair for s in shown for pair in s.label}, set(answer.pairs()))
        elif question.kind == "type" or (question.kind == "focus" and self._screens != "before"):
            yield from self._at_highlight(question, shown, answer)
        else:
            typed = question.kind != "segmentation"
            yield from self._spans([s if typed else replace(s, label=()) for s in shown], answer)

    def _press(self, pairs: Any) -> Iterator[Step]:
        return (("press", self._keys[pair].replace("shift", "Shift")) for pair in sorted(pairs))

    def _ticks(self, shown: set[Any], wanted: set[Any]) -> Iterator[Step]:
        if self._screens == "private" and shown - wanted:
            yield "press", "0"
            shown = set()
        yield from self._press(shown ^ wanted)

    def _at_highlight(self, question: Question, shown: Any, answer: Annotation) -> Iterator[Step]:
        old = next((s for s in shown if overlap(_place(s), question.highlight or (0, 0))), None)
        if not answer.spans:
            is_blank = question.kind == "type" and question.suggestion is None
            yield from [("press", "0")] * bool(old or is_blank)
            return
        new = answer.spans[0]
        if question.kind == "focus" and _place(new) != (_place(old) if old else question.highlight):
            yield "drag", _place(new)
        yield from self._press(set(new.label) - set(old.label if old else ()))

    def _spans(self, shown: list[Span], answer: Annotation) -> Iterator[Step]:
        places = {_place(span): span for span in shown}
        drawn = [span for span in answer.spans if _place(span) not in places]
        is_armed = True  # a screen with one label begins with it selected
        for span in (s for s in shown if _place(s) not in map(_place, answer.spans)):
            covered = any(overlap(_place(span), _place(new)) for new in drawn)
            if self._screens == "before" or not covered:
                yield from (("click", _place(places.pop(_place(span)))), ("press", "Backspace"))
                is_armed = False
        for span in drawn:
            under = [places.pop(place) for place in list(places) if overlap(place, _place(span))]
            pairs = set(span.label) - set(under[0].label if len(under) == 1 else ())
            if self._screens != "private" and not pairs:  # a drag needs a label to be selected
                pairs = set(span.label[:1])
                yield from [("press", "1")] * (not pairs and not is_armed)
            keys, drag = [*self._press(pairs)], ("drag", _place(span))
            yield from [drag, *keys] if self._screens == "private" else [*keys, drag]
            is_armed = False
        for span in answer.spans:
            if (old := places.get(_place(span))) and old.label != span.label:
                for done, key in enumerate(self._press(set(span.label) - set(old.label))):
                    if not done or self._screens == "private":  # there, a key lets the span go
                        yield "click", _place(span)
                    yield key


def _place(span: Span) -> tuple[int, int]:
    return span.start, span.end


def answer_all(
    screens: str, folder: Path, server: ServerInfo, checkout: Path, gold: GoldAnnotator
) -> Iterator[str]:
    """Send the questions, answer them and pull. Yields the rows of a Markdown table."""

    def command(*words: str) -> Any:
        line = [sys.executable, "-m", "partialab", "-C", str(folder), *words, "--json"]
        address = {"LABEL_STUDIO_URL": server.url, "LABEL_STUDIO_API_KEY": server.api_key}
        done = subprocess.run(
            line, cwd=checkout, env=os.environ | address, check=True, stdout=subprocess.PIPE
        )
        return json.loads(done.stdout)

    links = set(command("annotate", "--budget", "1s")["links"].values())
    project = Project.open(folder)
    with project._space.database.transaction() as connection:
        asked = {each.key: each.question for each in queues.questions_in(connection, ["open"])}
    hands, counts, waits = Hands(screens, project.schema), Counter[Any](), defaultdict(list)
    with annotator_at(server.url, server.email, server.password) as person:
        for link in links:
            person.open(link)
            while task := person.task():
                question = asked[task[KEY]]
                for method, argument in hands.steps(question, gold.answer(question)):
                    getattr(person, method)(argument)
                    if missed := method == "click" and not person.has_selection():
                        person.click(argument)
                    counts.update([(question.kind, method), ("all", method)] * (1 + missed))
                began = time.perf_counter()
                person.submit()
                for kind in (question.kind, "all"):
                    waits[kind].append(time.perf_counter() - began)
                    counts[kind, "press"] += 1
    pulled = command("pull")
    with project._space.database.transaction() as connection:
        given = answers.current_answers(connection)
    for each in given:
        meant = gold.answer(each.asked.question)
        is_right = _content(each.annotation) == _content(meant)
        if not is_right:
            said = [a and worded(a, each.asked.question.text) for a in (meant, each.annotation)]
            print("Meant {}, and stored {}.".format(*said), file=sys.stderr)
        counts.update([(each.asked.question.kind, "right"), ("all", "right")] * is_right)
    for kind in (kind for kind in (*QUESTION_KINDS, "all") if kind in waits):
        cells = [len(waits[kind]), *(counts[kind, n] for n in ("press", "click", "drag", "right"))]
        wait = f"{statistics.median(waits[kind]):.2f} s | {max(waits[kind]):.2f} s"
        yield f"| {screens} | {kind} | {' | '.join(map(str, cells))} | {wait} |"
    yield f"| {screens} | queues: {len(links)} | flagged: {pulled.get('flagged', 0)} |"


def main(data: Path, name: str, before: Path | None) -> None:
    """Print the table of one round."""
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        gold = prepare(work / "round", data, name)
        print(f"\nThe round with {name}")
        print(
            "| Screens | Kind | Questions | Keys | Clicks | Drags | Right | Median wait | Longest |"
        )
        for screens in ("before", "plain", "private")[before is None :]:
            own = "label_studio.core.settings.label_studio"
            module = extension.SETTINGS_MODULE if screens == "private" else own
            server = PrivateServer(work / f"{screens}-server")
            with patch.object(extension, "SETTINGS_MODULE", module):
                info = server.start(port=free_port())
            try:
                folder = shutil.copytree(work / "round", work / screens)
                checkout = before if before and screens == "before" else _ROOT
                for row in answer_all(screens, folder, info, checkout, gold):
                    print(row, flush=True)
            finally:
                server.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--before", type=Path)
    options = parser.parse_args()
    for each in _ROUNDS:
        main(options.data, each, options.before)
