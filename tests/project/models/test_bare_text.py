"""Whatever is scored is what ``predict`` gives for the bare text, and spans can end in a word."""

import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest

from partialab import Project, Tagger, simulate
from partialab.labels.annotation import Annotation, Span
from partialab.labels.metrics import Comparison, score
from partialab.labels.schema import make_label
from partialab.labels.sentence import Sentence
from partialab.labels.tokens import tokenize
from partialab.model.training import trainer
from partialab.model.training.data import TrainingData
from partialab.project.models import training
from partialab.screens.screen import result_of
from tests.offline_team import Desk
from tests.reviews import SCHEMA, full, reviews, write_jsonl
from tests.studio_fixtures import configure


def steering(rng, number):
    """A text of several reviews, with line breaks, tokens or sentences that follow its spans."""
    text, spans = "", []
    for record in reviews(rng.choice([1, 3, 70]), seed=number):
        spans += [s | {k: s[k] + len(text) for k in ("start", "end")} for s in record["spans"]]
        text += record["text"].capitalize() + rng.choice([" ", "\n", "\n\n"])
    text = text.rstrip()
    text = re.sub("green curry", lambda _: rng.choice(["green curry", "Green\nCurry"]), text)
    for span in spans:
        if rng.random() < 0.2:  # glued to the next word
            text = text[: span["end"]] + "x" + text[span["end"] + 1 :]
    record = {"id": number, "text": text, "kind": "full", "spans": spans}
    edges = sorted({0, len(text), *(s[k] for s in spans for k in ("start", "end"))})
    pieces = [(a, text[a:b]) for a, b in pairwise(edges)]
    if (how := rng.choice(["tokens", "sentences", "nothing"])) == "tokens":
        record["tokens"] = [word for _, piece in pieces for word in piece.split()]
    elif how == "sentences":
        starts = ((a + len(p) - len(p.lstrip()), p.strip()) for a, p in pieces if p.strip())
        record["sentences"] = [{"start": a, "end": a + len(p)} for a, p in starts]
    return record


def predicted_counts(project, records):
    guesses = Tagger.load(project.folder / "models" / "latest").predict(r["text"] for r in records)
    pairs = zip(records, guesses, strict=True)
    return score(Comparison(full(record).spans, guess.spans) for record, guess in pairs).spans


@pytest.mark.parametrize("rule", ["long", "split"])
@pytest.mark.parametrize("seed", range(3))
def test_a_file_and_a_test_split_score_what_predict_gives(flawed, tmp_path, rule, seed):
    model = flawed.folder / "models" / "latest"
    tagger = Tagger.load(model)
    tagger.sentences = rule
    tagger.save(model)
    rng = random.Random(seed)
    records = [steering(rng, 1000 * seed + number) for number in range(12)]
    file = write_jsonl(tmp_path / "gold.jsonl", records)
    expected = predicted_counts(flawed, records)
    assert 0 < expected.correct < expected.gold
    assert flawed.evaluate(file).spans == expected

    other = Project.create(tmp_path / "other", encoder=tagger.encoder.name)
    other.import_files(file, split="test")
    assert other.evaluate(model=model).spans == expected


def test_a_listed_sentence_that_the_model_would_not_find_is_not_scored(flawed, tmp_path, heard):
    def listed(start, end, *places):
        spans = [{"start": a, "end": b, "label": "positive"} for a, b in places]
        return {"start": start, "end": end, "annotations": [{"spans": spans}] * bool(spans)}

    text = "The green\n\nCurry was great. The cake was great. It rained."
    parts = [listed(0, 27, (4, 16)), listed(28, 47, (32, 36)), listed(48, 58)]
    record = {"text": text, "kind": "none", "sentences": parts}
    scores = flawed.evaluate(write_jsonl(tmp_path / "gold.jsonl", [record]))
    assert (scores.sentences, scores.spans.gold) == (1, 1)
    assert "2 sentences lack full labels" in heard.warnings[0]


def test_a_sentence_label_does_not_keep_a_text_from_being_split(flawed, tmp_path, monkeypatch):
    configure(flawed.folder, 'sentences = "split"')
    flawed.train(self_training=False, epochs=1)
    tagged, tag = [], Tagger.tag
    monkeypatch.setattr(Tagger, "tag", lambda t, s, **k: tagged.extend(s) or tag(t, s, **k))
    record = {"text": "It rained. The soup was great.", "labels": ["positive"]}
    flawed.evaluate(write_jsonl(tmp_path / "gold.jsonl", [record]))
    assert [each.text for each in tagged] == ["It rained.", "The soup was great."]


def test_early_stopping_is_scored_on_tokens_that_no_span_has_split():
    label = Annotation("full", (Span(0, 4, make_label("positive")),))
    labelled = [Sentence.of(f"soups{number} please", (label,)) for number in range(100)]
    data = trainer._with_dev_set(TrainingData(SCHEMA, labelled), seed=0)
    assert (len(data.dev), len(data.labelled)) == (10, 90)
    assert [e.sentence.tokens for e in data.dev] == [tokenize(e.sentence.text) for e in data.dev]


def test_a_model_of_tokenised_text_also_learns_the_tokens_of_bare_text(tmp_path, tiny_encoder):
    def spelled(record):
        return record | {"tokens": list(record["text"].replace(" ", ""))}

    project = Project.create(tmp_path / "project", encoder=tiny_encoder)
    records = reviews(140)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", map(spelled, records[:100])))
    assert project.train(self_training=False).sentences == 100
    test = write_jsonl(tmp_path / "b.jsonl", map(spelled, records[100:]))
    assert project.evaluate(test).segmentation_f1 > 0.9


def attached(pattern, names, particles, seed):
    """Sentences in which a particle is written as part of each name."""
    rng, records = random.Random(seed), []
    for _ in range(60):
        name, particle = rng.choice(names), rng.choice(particles)
        before, after = rng.choice(["", "we "]), rng.choice(["", " came", " sat down"])
        text = before + pattern.format(name=name, particle=particle) + after
        start = text.index(name)
        spans = [{"start": start, "end": start + len(name), "label": "place"}]
        records.append({"text": text + rng.choice(["", ".", "!"]), "spans": spans})
    return records


@pytest.mark.parametrize(
    ("pattern", "names", "particles", "learned"),
    [
        ("{name}{particle}", ["oulu", "turku", "pori"], ["ssa", "sta", "n"], "-n -ssa -sta"),
        ("{name}{particle}", ["광주", "울산", "수원"], ["까지", "도"], "-까지 -도"),
        ("{particle}{name}", ["חיפה", "אילת", "צפת"], ["ב", "ול"], "ב- ול-"),
    ],
)
def test_a_predicted_span_leaves_out_the_particle(
    tmp_path, tiny_encoder, pattern, names, particles, learned
):
    project = Project.create(tmp_path / "project", encoder=tiny_encoder)
    records = attached(pattern, names, particles, seed=0)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", records))
    tagger = Tagger.load(project.train().model)
    assert tagger.tokenizer == f"default:{learned}"
    (guess,) = tagger.predict(pattern.format(name=names[0], particle=particles[1]) + " came")
    assert [guess.text[s.start : s.end] for s in guess.spans] == [names[0]]
    new = attached(pattern, names, particles, seed=1)
    assert project.evaluate(write_jsonl(tmp_path / "b.jsonl", new)).f1 > 0.9


def test_a_simulation_can_end_a_span_inside_a_word(tmp_path, tiny_encoder):
    gold, test = (
        write_jsonl(tmp_path / name, attached("{name}{particle}", towns, ["ssa", "sta"], seed=0))
        for name, towns in (("gold.jsonl", ["oulu", "pori"]), ("test.jsonl", ["pulu"]))
    )
    options = {"policies": ["random"], "seeds": 1, "budget": "1m", "encoder": tiny_encoder}
    assert simulate(gold, test, tmp_path / "out", **options).to_frame().f1.max() > 0.5


def test_a_rare_span_inside_a_word_is_taken_for_a_slip(flawed, tmp_path):
    slips = [
        {"text": f"{dish}s!", "spans": [{"start": 0, "end": 4, "label": "positive"}]}
        for dish in ("soup", "cake")
    ]
    flawed.import_files(write_jsonl(tmp_path / "slips.jsonl", slips))
    assert training.load_data(flawed._space).tokenizer == "default"


def marked(desk, asked, places):
    """The offsets that are stored for an answer in which ``places`` were dragged over."""
    text = asked.question.text
    drawn = Annotation("full", tuple(Span(*place, make_label("place")) for place in places))
    desk.answer(asked, result_of(drawn, asked.question, desk.project.schema))
    desk.project.import_files(desk.export())
    spans = desk.project.spans_frame()
    return spans[spans.text == text][["start", "end"]].to_numpy().tolist()


def test_questions_suggest_and_keep_a_name_without_its_particle(tmp_path, tiny_encoder):
    project = Project.create(tmp_path / "project", encoder=tiny_encoder)
    records = attached("{name}{particle}", ["oulu", "pori"], ["ssa", "sta"], seed=0)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", records))
    project.import_files(write_jsonl(tmp_path / "b.jsonl", [{"text": "we oulussa came as ever"}]))
    desk = Desk(project)
    (asked,) = desk.ask("1m", questions=["full"])
    assert replace(asked.question.suggestion[0], label=()) == Span(3, 7)
    assert marked(desk, asked, [(3, 6)]) == [[3, 7]]


def test_the_first_korean_answer_is_not_widened_over_its_particle(tmp_path, tiny_encoder):
    project = Project.create(tmp_path / "project", types=["place"], encoder=tiny_encoder)
    project.import_files(write_jsonl(tmp_path / "a.jsonl", [{"text": "광주까지 Oslo로 갔다"}]))
    desk = Desk(project)
    (asked,) = desk.ask("1m", questions=["full"])
    assert marked(desk, asked, [(0, 2), (6, 8)]) == [[0, 2], [5, 9]]
