"""How many planted mistakes `review` finds in the training set of SemEval-16 English.

    python -m benchmarks.review --data DIR [--seeds 1 2 3]

One sentence in twenty gets one mistake, a quarter of them of each kind.
"""

from __future__ import annotations

import argparse
import random
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks import corpora
from partialab import Project, formats
from partialab.labels.annotation import Annotation, Span, first_labels
from partialab.labels.schema import Label
from partialab.labels.sentence import Record
from partialab.labels.tokens import token_range, tokenize
from partialab.simulation.savings import margin_of_mean

MISTAKES = ("wrong type", "missed span", "moved boundary", "extra span")
SHARE, TOP = 0.05, 50


def spoiled(record: Record, mistake: str, labels: Sequence[Label]) -> Iterator[list[Span]]:
    """Every way to make one mistake of a kind. ``labels`` are those of all the corpus's spans."""
    spans, tokens = record.annotations[0].spans, tokenize(record.text)
    free = [
        index
        for index, (start, end) in enumerate(tokens)
        if record.text[start:end].isalpha()
        and not any(span.start < end and start < span.end for span in spans)
    ]
    if mistake == "extra span":
        yield from ([*spans, Span(*tokens[index], label)] for index in free for label in labels)
    for span in first_labels(spans):
        same = [each for each in spans if (each.start, each.end) == (span.start, span.end)]
        rest = [each for each in spans if each not in same]
        first, last = token_range(tokens, span.start, span.end)
        if mistake == "missed span":
            yield rest
        elif mistake == "wrong type":
            wrong = [label for label in labels if label not in {each.label for each in same}]
            yield from ([*rest, replace(span, label=label)] for label in wrong)
        elif mistake == "moved boundary":
            moves = [(first - 1, last)] * (first - 1 in free) + [(first, last + 1)] * (last in free)
            moves += [(first + 1, last), (first, last - 1)] * (last - first > 1)
            yield from ([*rest, Span(tokens[a][0], tokens[b - 1][1], span.label)] for a, b in moves)


def plant(records: Sequence[Record], seed: int) -> tuple[list[Record], dict[str, str]]:
    """The records with mistakes in some, and the kind of mistake by text.

    A wrong or extra type is as frequent as it is in the corpus, so that rarity gives nothing away.
    """
    rng = random.Random(seed)
    labels = [span.label for record in records for span in record.annotations[0].spans]
    records, planted = rng.sample(records, len(records)), {}
    for index, record in enumerate(records):
        mistake = MISTAKES[len(planted) % len(MISTAKES)]
        if len(planted) < SHARE * len(records) and (ways := [*spoiled(record, mistake, labels)]):
            spans = sorted(rng.choice(ways), key=lambda span: span.start)
            records[index] = replace(record, annotations=(Annotation("full", tuple(spans)),))
            planted[record.text] = mistake
    return rng.sample(records, len(records)), planted


def main(data: Path, seeds: Sequence[int]) -> None:
    corpus = corpora.load("semeval", data)
    # A mistake in one copy of a text would show as a conflict, and not need a model.
    distinct = list({record.text: record for record in corpus.train if record.annotations}.values())
    hits, found, sown = [], Counter[str](), Counter[str]()
    for seed in seeds:
        records, planted = plant(distinct, seed)
        with tempfile.TemporaryDirectory() as name:
            project = Project.create(name)
            with (project.folder / "data.jsonl").open("w", encoding="utf-8") as stream:
                formats.write(records, stream, schema=corpus.schema)
            project.import_files(project.folder / "data.jsonl")
            if corpora.CACHE.is_dir():
                shutil.copytree(corpora.CACHE, project.folder / ".cache", dirs_exist_ok=True)
            doubts = project.review(top=TOP, seed=seed).doubts
        caught = [planted[each.sentence.text] for each in doubts if each.sentence.text in planted]
        hits.append(len(caught))
        found.update(caught)
        sown.update(planted.values())
        print(f"Seed {seed}: {len(caught)} of the top {TOP} are among the", end=" ")
        print(f"{len(planted)} planted in {len(records)} sentences", flush=True)
    print(f"Mean {np.mean(hits):.1f} ± {margin_of_mean(np.array(hits)):.1f} (95%, over seeds)")
    for mistake in MISTAKES:
        print(f"  {mistake}: {found[mistake]} of {sown[mistake]} are in the top {TOP}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    arguments = parser.parse_args()
    main(arguments.data, arguments.seeds)
