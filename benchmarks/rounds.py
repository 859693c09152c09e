"""The time and peak memory of the commands of a round, as the pool grows.

    python -m benchmarks.rounds --data DIR [--sizes 10000,100000,1000000] [--pools DIR] [--studio]

A pool is made of numbered copies of SemEval-16's training sentences, in their documents. Every
command runs in a process of its own, and is timed from its start to its exit:

1. `annotate` on the fresh pool, with no labels and an empty cache.
2. The 2,000 sentences themselves are imported with their labels, and their features are cached.
3. `annotate` trains its first model, and encodes the rest of its sample of the pool.
4. A round: `annotate` takes in twenty minutes of answers, retrains, and asks as much again.

A round encodes the text that is new to its sample, unless --warm has had that cached beforehand.
Without --studio, the questions go to files, and the time of importing the answers is added to the
round. It needs a system with `wait4`.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count, islice
from pathlib import Path
from typing import Any

import httpx

from benchmarks import corpora
from partialab import Project, formats
from partialab.project.annotators.gold import GoldAnnotator
from partialab.project.config import read_config
from partialab.screens.names import KEY
from partialab.screens.screen import result_of
from partialab.store import queues
from partialab.store.database import Database
from partialab.studio.addresses import free_port
from partialab.studio.server import PrivateServer, ServerInfo

_QUICK_RUNS = 5


@dataclass(frozen=True)
class Usage:
    """What commands took, with the peak ``memory`` in MB, and what the last one printed."""

    wall: float
    cpu: float
    memory: float
    printed: str

    def __add__(self, later: Usage) -> Usage:
        memory = max(self.memory, later.memory)
        return Usage(self.wall + later.wall, self.cpu + later.cpu, memory, later.printed)

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.0f})"


def run(folder: Path, *words: object) -> Usage:
    """Run a command on the project in ``folder``."""
    return timed("-m", "partialab", "-C", folder, *words)


def timed(*words: object) -> Usage:
    """Run Python with these arguments."""
    command = [sys.executable, *map(str, words)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed.")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return Usage(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, memory, printed)


def write_pool(path: Path, corpus: corpora.Corpus, size: int) -> None:
    """Write ``size`` distinct sentences without labels."""
    distinct = {record.text: record.document for record in corpus.train}
    records = (
        {"text": f"{text} {copy}", "document": f"{document}-{copy}"}
        for copy in count(1)
        for text, document in distinct.items()
    )
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in islice(records, size))


def imported_pool(home: Path, corpus: corpora.Corpus, size: int) -> Path:
    """The database of a project with only the pool, which is made if ``home`` lacks it."""
    kept = home / f"pool-{size}.db"
    if not kept.exists():
        with tempfile.TemporaryDirectory(dir=home) as name:
            write_pool(Path(name, "pool.jsonl"), corpus, size)
            run(Path(name), "import", Path(name, "pool.jsonl"))
            Path(name, "partialab.db").rename(kept)
    return kept


class Desk:
    """Runs a project's rounds, and answers their questions from the gold labels."""

    def __init__(self, folder: Path, corpus: corpora.Corpus, server: ServerInfo | None) -> None:
        self._folder, self._server, self._schema = folder, server, corpus.schema
        self._gold = {r.text: r.annotations[0].spans for r in corpus.train if r.annotations}
        self._export: Path | None = None

    def annotate(self) -> Usage:
        """Take in the answers, if there are any, and ask for twenty minutes more."""
        if self._server:
            return run(self._folder, "annotate", "--json")
        words = "annotate", "--to", self._folder / "tasks", "--json"
        if self._export is None:
            return run(self._folder, *words)
        return run(self._folder, "import", self._export) + run(self._folder, *words)

    def answer(self) -> None:
        """Answer every open question, in its expected time."""
        with Database(f"sqlite:///{self._folder}/partialab.db").transaction() as connection:
            waiting = queues.questions_in(connection, ["open"])
        tasks, now = [], datetime.now(UTC).isoformat()
        for asked in waiting:
            question = asked.question
            spans = self._gold.get(question.text.rpartition(" ")[0], ())
            label = GoldAnnotator({question.text: spans}, self._schema).answer(question)
            answer: dict[str, Any] = {"result": result_of(label, question, self._schema)}
            answer |= {"lead_time": question.seconds, "was_cancelled": False}
            if server := self._server:
                httpx.post(
                    f"{server.url}/api/tasks/{asked.task_id}/annotations/",
                    json=answer,
                    headers={"Authorization": f"Token {server.api_key}"},
                    timeout=120,
                    trust_env=False,
                ).raise_for_status()
            else:
                answer |= {"id": asked.id, "completed_by": {"email": "gold@example.org"}}
                task = {"id": asked.id, "data": {KEY: asked.key}, "annotations": [answer]}
                tasks.append({**task, "created_at": now, "updated_at": now})
        self._export = self._folder / "export.json"
        self._export.write_text(json.dumps(tasks), encoding="utf-8")


def measure(
    folder: Path,
    pool: Path,
    corpus: corpora.Corpus,
    server: ServerInfo | None,
    options: argparse.Namespace,
) -> list[object]:
    """The cells of a table's row, for a new project in ``folder`` with the database ``pool``."""
    Project.create(folder, facets=corpus.schema.as_dict(), encoder=options.encoder)
    shutil.copy(pool, folder / "partialab.db")
    Project.create(folder, facets=corpus.schema.as_dict())  # records the types in this database
    desk, encoder = Desk(folder, corpus, server), read_config(folder).encoder
    first = desk.annotate()
    desk.answer()
    with (folder / "labelled.jsonl").open("w", encoding="utf-8") as stream:
        formats.write(corpus.train[: options.labelled], stream, schema=corpus.schema)
    run(folder, "import", folder / "labelled.jsonl")
    _cache_labelled(folder, encoder)
    trained, rounds = desk.annotate(), []
    for _ in range(options.rounds):
        desk.answer()
        if options.warm:
            _cache_next_sample(folder, encoder)
        rounds.append(desk.annotate())
    for usage in (trained, *rounds):
        if not ((done := json.loads(usage.printed))["trained"] and done["asked"]):
            sys.exit(f"A round did not both train and ask: {usage.printed}")
    quick = (
        statistics.median(run(folder, word).wall for _ in range(_QUICK_RUNS))
        for word in ("status", "--help")
    )
    memory = max(usage.memory for usage in (first, trained, *rounds))
    cells = [first, trained, ", ".join(map(str, rounds)), f"{memory / 1000:.2f} GB"]
    return [*cells, *(f"{seconds:.2f} s" for seconds in quick)]


def _cache_labelled(folder: Path, encoder: str) -> None:
    """As if the labels had come from earlier rounds. Another process keeps this one small."""
    script = """
import sys
from pathlib import Path
from benchmarks.corpora import CACHE
from partialab.formats import read
from partialab.labels.sentence import Sentence
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of

class Known(Encoder):
    def encode(self, sentences):
        return features_of(sentences, Encoder(self.name), cache=CACHE)

folder = Path(sys.argv[1])
labelled = [Sentence.of(each.text, each.annotations) for each in read(folder / "labelled.jsonl")]
features_of(labelled, Known(sys.argv[2]), cache=folder / ".cache")
"""
    subprocess.run([sys.executable, "-c", script, folder, encoder], check=True)


def _cache_next_sample(folder: Path, encoder: str) -> None:
    """As if `partialab encode` had cached the whole pool, of which a round reads only this much."""
    script = """
import sys
from pathlib import Path
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.features import features_of
from partialab.project.models import pool_sample
from partialab.store import corpus
from partialab.store.database import Database

folder = Path(sys.argv[1])
pool_sample.SENTENCES += 300  # the answers that are about to be pulled move the sample on
with Database(f"sqlite:///{folder}/partialab.db").transaction() as connection:
    sample = corpus.load_sentences(connection, pool_sample.unlabelled_sample(connection))
features_of([*sample.values()], Encoder(sys.argv[2]), cache=folder / ".cache")
"""
    subprocess.run([sys.executable, "-c", script, folder, encoder], check=True)


@contextmanager
def private_server(home: Path) -> Iterator[ServerInfo]:
    """A Label Studio of its own on loopback, which the commands are told of."""
    server = PrivateServer(home)
    try:
        info = server.start(port=free_port())
        os.environ.update(LABEL_STUDIO_URL=info.url, LABEL_STUDIO_API_KEY=info.api_key)
        yield info
    finally:
        server.stop()


def predictions(folder: Path, corpus: corpora.Corpus, sizes: Sequence[int]) -> None:
    """Print what `predict` takes with the model in ``folder``."""
    print("\n| Sentences | `predict` | Peak memory |\n|---|---|---|")
    for size in sizes:
        write_pool(folder / "new.jsonl", corpus, size)
        usage = run(folder, "predict", folder / "new.jsonl", "-o", folder / "tagged.jsonl")
        print(f"| {size:,} | {usage} | {usage.memory / 1000:.2f} GB |", flush=True)


def _numbers(text: str) -> list[int]:
    return [int(each) for each in text.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--sizes", type=_numbers, default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--pools", type=Path, help="a folder that keeps the imported pools")
    parser.add_argument("--studio", action="store_true", help="ask in a private Label Studio")
    parser.add_argument("--warm", action="store_true", help="cache each round's sample first")
    parser.add_argument("--labelled", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--encoder", help="default: that of a new project")
    parser.add_argument("--predict", type=_numbers, help="also tag files of these sizes")
    parser.add_argument("--keep", type=Path, help="a new folder for the projects, to look into")
    options = parser.parse_args()
    os.environ.pop("PARTIALAB_DB", None)
    corpus = corpora.load("semeval", options.data)
    with ExitStack() as stack:
        work = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home = options.pools or work
        for each in (work, home):
            each.mkdir(parents=True, exist_ok=True)
        server = stack.enter_context(private_server(work / "studio")) if options.studio else None
        print("Wall time, with CPU seconds in brackets.\n")
        print(
            "| Pool | First questions | First model | Round | Peak memory | `status` | `--help` |"
        )
        print("|---" * 7 + "|")
        for size in options.sizes:
            (folder := work / str(size)).mkdir()
            cells = measure(folder, imported_pool(home, corpus, size), corpus, server, options)
            print(f"| {size:,} | {' | '.join(map(str, cells))} |", flush=True)
        if options.predict:
            predictions(folder, corpus, options.predict)


if __name__ == "__main__":
    main()
