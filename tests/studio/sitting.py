"""An annotator who is given made-up questions in a browser, and what partialab then stores."""

import re
from dataclasses import replace

import pytest

from partialab import Project
from partialab.labels.annotation import Span
from partialab.labels.questions import Question
from partialab.labels.schema import make_label
from partialab.progress import Progress
from partialab.project.annotators.label_studio import LabelStudio
from partialab.project.annotators.protocol import ask
from partialab.store import answers, corpus, queues
from tests.reviews import write_jsonl
from tests.studio_fixtures import configure
from tests.term_questions import term_question

POLARITY = {"polarity": ["positive", "negative", "neutral"]}
TWO_FACETS = {**POLARITY, "category": ["food", "service", "drinks"]}
TEXT = "The flat white was cold, but the staff and the soup were fine."
SUGGESTED = {"white": "positive", "staff": "positive"}
WHITE = {"white": "positive"}

# With servers of their own, these tests run beside the other tests of Label Studio.
IN_BROWSER = [pytest.mark.studio, pytest.mark.xdist_group("screens")]
in_firefox_too = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
in_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


class Warnings(Progress):
    def __init__(self):
        self.seen = []

    def warn(self, message):
        self.seen.append(message)


def asked(kind, suggested=None, *, at=None, text=TEXT):
    """A question. ``suggested`` maps words to their types, such as ``"positive food"``."""
    return kind, suggested, at, text


class Sitting:
    def __init__(self, person, server, folder):
        self.person, self.server, self.folder = person, server, folder
        self.warnings = Warnings()
        self._address = {"url": server.url, "api_key": server.api_key}

    def begin(self, *questions, facets=POLARITY, settings=""):
        """Ask these questions, each about a sentence of its own, and open the queue."""
        Project.create(self.folder, facets=facets)
        configure(self.folder, settings)
        self.project = Project.open(self.folder, progress=self.warnings)
        self.facets = facets
        self._texts = [f"{text} {n}" for n, (*_, text) in enumerate(questions)]
        records = [{"text": text} for text in self._texts]
        self.project.import_files(write_jsonl(self.folder / "in.jsonl", records), sentences="keep")
        space = self.project._space
        with space.database.transaction(write=True) as connection:
            ids = corpus.trainable_ids(connection, labelled=False)
            self._stored = {s.text: s for s in corpus.load_sentences(connection, ids).values()}
            for rank, (text, each) in enumerate(zip(self._texts, questions, strict=True)):
                question = self._question(self._stored[text], -rank, *each[:3])
                purpose = "review" if each[0] == "review" else "train"
                queues.add_questions(connection, [question], purpose, "planned")
        self.queues = ask(space, LabelStudio(space, **self._address)).queues
        self.person.open(self.queues[0].link)
        return self.person

    def _question(self, sentence, value, kind, suggested, at):
        if kind == "term":  # its contexts are the other questions' sentences
            others = (each for each in self._stored.values() if each != sentence)
            return replace(term_question(at, [sentence, *others][:3]), value=value)

        def place(words):
            return (start := sentence.text.index(words)), start + len(words)

        def label(types):
            names = zip(self.facets, re.split(" (?!\\d)", types), strict=False)
            return make_label({facet: name for facet, name in names if name})

        spans = suggested and tuple(Span(*place(w), label(t)) for w, t in suggested.items())
        kind = kind.replace("review", "full")
        return Question(kind, sentence, at and place(at), spans or None, 5, 5, value, "a note")

    def stored(self):
        """Pull, and give each answer in the form of ``suggested``, in the order of the questions.

        Words that are in no span have None, and so does an answer of "unsure".
        """
        self.pulled = self.project.pull(**self._address)
        with self.project._space.database.transaction() as connection:
            given = answers.current_answers(connection)
        given.sort(key=lambda each: self._texts.index(each.asked.question.text))
        assert not [each.reason for each in given if each.outcome == "rejected"]
        return [self._worded(each.annotation, each.asked.question.text) for each in given]

    def _worded(self, annotation, text):
        def types(label):
            return " ".join(dict(label)[facet] for facet in self.facets if facet in dict(label))

        if annotation is None or annotation.kind == "sentence":
            return annotation and {types(label) for label in annotation.labels}
        spans = {text[span.start : span.end]: types(span.label) for span in annotation.spans}
        assert len(spans) == len(annotation.spans)
        return spans | {text[start:end]: None for start, end in annotation.outside}
