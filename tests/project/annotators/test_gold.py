import pytest

from partialab import PartialabError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.questions import Question
from partialab.labels.schema import make_label
from partialab.labels.sentence import Sentence
from partialab.labels.terms import answer_at
from partialab.project.annotators.gold import GoldAnnotator
from partialab.sampling.costs import PRESETS
from tests.offline_team import desk  # noqa: F401
from tests.reviews import SCHEMA, reviews, sentences, write_jsonl
from tests.term_questions import term_question

TEXT = "green curry tea and cake"
GOOD, BAD = make_label("positive"), make_label("negative")
CURRY, TEA, CAKE = Span(0, 11, GOOD), Span(12, 15, GOOD), Span(20, 24, BAD)


@pytest.mark.parametrize(
    ("kind", "highlight", "expected"),
    [
        ("full", None, Annotation("full", (CURRY, TEA, CAKE))),
        (
            "segmentation",
            None,
            Annotation("segmentation", (Span(0, 11), Span(12, 15), Span(20, 24))),
        ),
        ("sentence", None, Annotation("sentence", labels=(BAD, GOOD))),
        ("focus", (6, 11), Annotation("spans", (CURRY,))),
        ("focus", (16, 19), Annotation("spans", outside=((16, 19),))),
        ("type", (6, 15), Annotation("type", (Span(6, 15, GOOD),), complete=False)),
        ("type", (16, 19), Annotation("type", outside=((16, 19),), complete=False)),
        ("type", (12, 19), None),
    ],
)
def test_an_answer_holds_only_what_its_question_reveals(kind, highlight, expected):
    gold = {TEXT: (CURRY, Span(0, 11, BAD), TEA, Span(21, 23, BAD))}
    assert (
        GoldAnnotator(gold, SCHEMA).answer(Question(kind, Sentence.of(TEXT), highlight)) == expected
    )


def test_noise_spoils_about_its_share_of_spans_the_same_way_each_time():
    single = [s for s in sentences(reviews(1500)) if len(s.annotations[0].spans) == 1]
    gold = {sentence.text: sentence.annotations[0].spans for sentence in single}

    def answers(noise, seed):
        annotator = GoldAnnotator(gold, SCHEMA, noise=noise, seed=seed)
        return [annotator.answer(Question("full", sentence)).spans for sentence in single]

    wrong = sum(a != b for a, b in zip(answers(0.2, 0), answers(0, 0), strict=True))
    assert wrong / len(single) == pytest.approx(0.2, abs=0.06)
    assert answers(0.2, 0) == answers(0.2, 0) != answers(0.2, 1)


def test_a_gold_file_without_types_cannot_answer_for_a_typed_project(desk, tmp_path):  # noqa: F811
    untyped = [{"text": TEXT, "kind": "segmentation", "spans": [{"start": 0, "end": 11}]}]
    with pytest.raises(PartialabError, match="no fully labelled sentence"):
        desk.project.pull(annotator=f"gold:{write_jsonl(tmp_path / 'gold', untyped)}")


FOOD, DRINK = ((("kind", name),) for name in ("food", "drink"))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([GOOD, GOOD, GOOD], GOOD),
        ([None, None, None], None),
        ([GOOD, BAD, GOOD], ()),
        ([DRINK + GOOD, DRINK + BAD, DRINK + BAD], DRINK),
        ([DRINK + GOOD, FOOD + GOOD, DRINK + GOOD], GOOD),
        ([GOOD, GOOD, None], ...),
    ],
)
def test_a_term_is_answered_from_the_contexts_shown_and_each_is_paid_for(labels, expected):
    texts = ["tea now", "tea , then", "tea a b c d e f g"]
    gold = {
        text: () if label is None else (Span(0, 3, label),)
        for text, label in zip(texts, labels, strict=True)
    }
    annotator = GoldAnnotator({**gold, "tea unseen": (Span(0, 3, BAD),)}, SCHEMA)
    question = term_question("tea", map(Sentence.of, texts))
    answer = annotator.answer(question)
    assert answer == (None if expected is ... else answer_at((0, 3), expected))
    seconds = annotator.seconds(question, answer, PRESETS["default"])
    assert seconds == pytest.approx(2.8 + 0.11 * (2 + 3 + 6) + 2)
