"""The speed and F1 of `predict`, beside spaCy's NER and a plain transformers pipeline.

    python -m benchmarks.predicting --data DIR [--sentences 20000] [int8] [exact] [spacy] [pipeline]

Each tagger is trained on SemEval-16 English the first time, and kept in runs/predicting. It then
tags a file of numbered copies of the training sentences in a process of its own, on every core,
which is timed from its start to its exit. F1 is that of the same command on the test set.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from benchmarks import corpora
from benchmarks.rounds import Usage, timed, write_pool
from benchmarks.trials import arguments, print_header, print_row, with_interval
from partialab import Tagger, formats
from partialab.labels.metrics import Scores, gold_of, score_against
from partialab.labels.schema import label_name
from partialab.labels.tags import TagSet
from partialab.model.settings import DEFAULT_ENCODER, INT8

MODELS = corpora.RUNS / "predicting"
TAGGERS = {
    "int8": "partialab with `+int8`",
    "exact": "partialab with the exact encoder",
    "spacy": "spaCy's default NER",
    "pipeline": "The same encoder fine-tuned, in a transformers pipeline",
}

_READ = """
import json, sys
model, source, target, cores = sys.argv[1:]
texts = [json.loads(line)["text"] for line in open(source, encoding="utf-8")]
"""
_TAG = {
    "spacy": """
import spacy
docs = spacy.load(model).pipe(texts, batch_size=256, n_process=int(cores))
found = [[(each.start_char, each.end_char, each.label_) for each in doc.ents] for doc in docs]
""",
    # Sorted by length, so that batches have little padding.
    "pipeline": """
from transformers import pipeline
tag = pipeline("token-classification", model, aggregation_strategy="first", device="cpu")
ordered = sorted(texts, key=len)
by_text = dict(zip(ordered, tag(ordered, batch_size=32)))
found = [[(e["start"], e["end"], e["entity_group"]) for e in by_text[text]] for text in texts]
""",
}
_WRITE = """
with open(target, "w", encoding="utf-8") as stream:
    for text, spans in zip(texts, found):
        spans = [{"start": start, "end": end, "label": label} for start, end, label in spans]
        print(json.dumps({"text": text, "spans": spans}), file=stream)
"""


def train(name: str, corpus: corpora.Corpus) -> None:
    """Train and keep a tagger, as `benchmarks.tagging speed` trains it."""
    from benchmarks.finetuning import fine_tune
    from benchmarks.spacy_ner import train_spacy
    from benchmarks.tagging import project_of

    MODELS.mkdir(parents=True, exist_ok=True)
    if name == "spacy":
        train_spacy(corpus, epochs=20, keep=MODELS / name)
    elif name == "pipeline":
        fine_tune(corpus, DEFAULT_ENCODER, epochs=5, keep=MODELS / name)
    else:
        with project_of(corpus, corpus.train) as project:
            trained = project.train(encoder=DEFAULT_ENCODER + (INT8 if name == "int8" else ""))
            Tagger.load(trained.model).save(MODELS / name)


def tag(name: str, source: Path, target: Path) -> Usage:
    """Tag one file of JSON Lines into another."""
    if name in _TAG:
        script = _READ + _TAG[name] + _WRITE
        return timed("-c", script, MODELS / name, source, target, torch.get_num_threads())
    options = "-o", target, "--model", MODELS / name, "--device", "cpu"
    return timed("-m", "partialab", "predict", source, *options)


def score(name: str, corpus: corpora.Corpus, folder: Path) -> Scores:
    gold, source = gold_of(corpus.test, corpus.schema), folder / "test.jsonl"
    lines = (json.dumps({"text": each.sentence.text}) + "\n" for each in gold)
    source.write_text("".join(lines), encoding="utf-8")
    tag(name, source, target := folder / "scored.jsonl")
    labels = {label_name(label): label for label in TagSet(corpus.schema).labels}
    found = (
        [replace(s, label=labels[label_name(s.label)]) for a in record.annotations for s in a.spans]
        for record in formats.read(target, format="jsonl", keep_predicted=True)
    )
    return score_against(gold, found, corpus.schema.names)


def main(options: argparse.Namespace) -> None:
    corpus, names = corpora.load("semeval", options.data), options.taggers or TAGGERS
    if unknown := set(names) - set(TAGGERS):
        sys.exit(f"Unknown tagger {min(unknown)!r}. Choose from {', '.join(TAGGERS)}.")
    for name in names:
        if not (MODELS / name).is_dir():
            train(name, corpus)
    print_header("Tagger", "Sentences a second", "Time (CPU seconds)", "Test F1")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_pool(folder / "new.jsonl", corpus, options.sentences)
        for name in names:
            f1 = with_interval(score(name, corpus, folder).as_dict())  # also warms the disk cache
            usage = tag(name, folder / "new.jsonl", folder / "tagged.jsonl")
            print_row(TAGGERS[name], f"{options.sentences / usage.wall:,.0f}", usage, f1)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--sentences", type=int, default=20_000)
    parser.add_argument("taggers", nargs="*", help=f"any of {', '.join(TAGGERS)}; default: all")
    main(parser.parse_args())
