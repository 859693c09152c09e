"""A toy language in which the adjective after a dish gives its polarity."""

import json
import random

from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Schema, make_label
from partialab.labels.sentence import Sentence, Vote

DISHES = ["soup", "tea", "bread", "green curry", "wine list", "staff", "cake", "fish pie"]
OPINIONS = {"positive": ["great", "lovely", "superb"], "negative": ["awful", "cold", "rude"]}
ASIDES = ["we came late", "it rained", "i sat down", "they left", "you know", "as ever"]
WORDS = " ".join([*DISHES, *ASIDES, "the was and", *map(" ".join, OPINIONS.values())]).split()
SCHEMA = Schema.of({"label": list(OPINIONS)})


def reviews(count, seed=0):
    """Distinct native records, fully labelled, three to a document."""
    rng = random.Random(seed)
    records = {}
    while len(records) < count:
        text, spans = "", []
        for clause in range(rng.randint(1, 3)):
            text += " and " if clause else ""
            if rng.random() < 0.35:
                text += rng.choice(ASIDES)
                continue
            dish, label = rng.choice(DISHES), rng.choice(list(OPINIONS))
            start = len(text) + len("the ")
            spans.append({"start": start, "end": start + len(dish), "label": label})
            text += f"the {dish} was {rng.choice(OPINIONS[label])}"
        record = {"text": text + ".", "spans": spans, "document": f"d{len(records) // 3}"}
        records.setdefault(text, record)
    return list(records.values())


def full(record):
    spans = (Span(s["start"], s["end"], make_label(s["label"])) for s in record["spans"])
    return Annotation("full", tuple(spans))


def sentences(records):
    return [Sentence.of(record["text"], (full(record),)) for record in records]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def read_jsonl(text, drop="export_checksum"):
    records = (json.loads(line) for line in text.split("\n") if line)
    return [{key: value for key, value in each.items() if key != drop} for each in records]


def votes_on(record, runs=1, change=None, machine="llm"):
    """The votes of a machine that is right, except where ``change`` alters a run's spans."""
    spans = full(record).spans
    return tuple(
        Vote(
            machine,
            f"run-{run}",
            Annotation("full", tuple(change(run, spans) if change else spans)),
        )
        for run in range(1, runs + 1)
    )


def tea_is_missed(record):
    """A machine's record, with one systematic mistake."""
    text = record["text"]
    return record | {"spans": [s for s in record["spans"] if text[s["start"] : s["end"]] != "tea"]}
