"""Finding rare spans: a pool in which one sentence in a hundred has one.

    python -m benchmarks.rare --data DIR [--seeds 3]

The spans are the locations of CoNLL-2002 Dutch, with most of their sentences dropped from the
pool. The example terms are a term list, as `machine add NAME --terms FILE` makes. F1 is on the
development set, where locations are as frequent as usual.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks import corpora
from benchmarks.savings import first_rounds
from benchmarks.trials import arguments, mean_and_margin, print_header, print_row
from partialab.labels.annotation import Annotation, Span
from partialab.labels.sentence import Record
from partialab.model.device import one_thread
from partialab.project.models.training import load_data
from partialab.simulation.replay import Replay
from partialab.simulation.task import Task

_LABEL = (("label", "LOC"),)
_TERMS = re.compile(r"\b(België|Brussel|Nederland|Amsterdam|Frankrijk)\b")


def locations(records: list[Record]) -> Iterator[Record]:
    for record in records:
        spans = tuple(s for each in record.annotations for s in each.spans if s.label == _LABEL)
        yield replace(record, annotations=(Annotation("full", spans),))


def matches(record: Record) -> Record:
    spans = tuple(Span(*found.span(), _LABEL) for found in _TERMS.finditer(record.text))
    return Record(record.text, (Annotation("spans", spans),))


if __name__ == "__main__":
    options = arguments(__doc__, seeds=3).parse_args()
    corpus = corpora.load("dutch", options.data, tuning=True)
    distinct = corpora.shuffled([*{each.text: each for each in locations(corpus.train)}.values()])
    # The terms' other uses, as for football teams, are thinned out as much as the locations.
    thinned = {e.text: e for e in distinct if e.annotations[0].spans or _TERMS.search(e.text)}
    without = [each for each in distinct if each.text not in thinned]
    rare = [*thinned.values()][: len(without) // 99]
    task = Task.of([*without, *rare], [*locations(corpus.test)])
    listed = task.with_machine(map(matches, task.records), [])
    text, run = first_rounds("dutch", task, 3)
    print(f"{sum(map(bool, task.answers.values()))} of {len(task.pool):,} sentences have a span.")
    print_header("Policy", "Such sentences found in 30 min", "F1 at 7.5 min", "30 min")
    for name, policy, given in (
        ("`random`", "random", task),
        ("`coverage`", "coverage", task),
        ("`coverage`, with five terms", "coverage", listed),
    ):
        rows = []
        for seed in range(options.seeds):
            replay = Replay(given, text, replace(run, policy=policy, seed=seed), "auto")
            with one_thread():
                first, *_, last = replay.rounds()
            labelled = load_data(replay.space).labelled
            found = sum(any(each.spans for each in s.annotations) for s in labelled)
            rows.append((found, first.f1, last.f1))
        counts, *scores = np.transpose(rows)
        print_row(name, ", ".join(f"{n:.0f}" for n in counts), *map(mean_and_margin, scores))
