"""The time that `partialab machine run` takes to match a large term list over a large pool.

    python -m benchmarks.terms [--terms 100000] [--sentences 100000]

Each term has one to three made-up words and a type. Each sentence has 10 to 25 words of the same
lexicon, and 0 to 3 terms are put among them. The time is that of the whole command, from starting
Python to storing the last vote in SQLite. It needs a system with `wait4`.
"""

from __future__ import annotations

import argparse
import random
import resource
import sqlite3
import string
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.importing import TYPES, run


def write_files(folder: Path, term_count: int, sentence_count: int) -> None:
    """Write the terms to terms.tsv, and the sentences to pool.txt."""
    rng = random.Random(0)
    lexicon = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9))) for _ in range(term_count)
    ]
    types: dict[str, str] = {}
    while len(types) < term_count:
        (length,) = rng.choices([1, 2, 3], weights=[1, 6, 3])
        types[" ".join(rng.choices(lexicon, k=length))] = rng.choice(TYPES)
    (folder / "terms.tsv").write_text("".join(f"{term}\t{name}\n" for term, name in types.items()))
    terms = list(types)
    with (folder / "pool.txt").open("w") as stream:
        for _ in range(sentence_count):
            words = rng.choices(lexicon, k=rng.randint(10, 25))
            words += rng.choices(terms, k=rng.randint(0, 3))
            rng.shuffle(words)
            stream.write(" ".join(words).capitalize() + "!\n")


def cpu_seconds() -> float:
    """The processor time of the commands that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(term_count: int, sentence_count: int) -> str:
    """The time, memory and number of spans of one run in a new project."""
    with tempfile.TemporaryDirectory() as name:
        folder, checkout = Path(name), Path()
        write_files(folder, term_count, sentence_count)
        run(folder, checkout, "init", "--types", ",".join(TYPES))
        run(folder, checkout, "import", str(folder / "pool.txt"))
        run(folder, checkout, "machine", "add", "list", "--terms", str(folder / "terms.tsv"))
        before = cpu_seconds()
        result, used = run(folder, checkout, "machine", "run")
        cpu = cpu_seconds() - before
        if result["answered"] != sentence_count:
            sys.exit(f"The run answered {result['answered']:,} of {sentence_count:,} sentences.")
        with closing(sqlite3.connect(folder / "project" / "partialab.db")) as database:
            (spans,) = database.execute(
                "SELECT sum(json_array_length(spans)) FROM votes"
            ).fetchone()
    return f"{used}, {cpu:.1f} s of CPU, {spans:,} spans stored"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--terms", type=int, default=100_000, metavar="N")
    parser.add_argument("--sentences", type=int, default=100_000, metavar="N")
    options = parser.parse_args()
    used = measure(options.terms, options.sentences)
    print(f"{options.terms:,} terms over {options.sentences:,} sentences: {used}")


if __name__ == "__main__":
    main()
