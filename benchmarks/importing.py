"""The time and memory that `partialab import` takes on JSON Lines, and how they grow.

    python -m benchmarks.importing [--sizes 100000,1000000]

Each size is imported by the real command into a new SQLite project. Every sentence is distinct,
and has an id, 10 to 25 words and 0 to 3 typed spans. It needs a system with `wait4`.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TYPES = ("positive", "negative", "neutral")


def write_corpus(path: Path, size: int) -> None:
    """Write ``size`` made-up sentences with full labels."""
    rng = random.Random(0)
    lexicon = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(20_000)
    ]
    with path.open("w", encoding="utf-8") as stream:
        for number in range(size):
            words = rng.choices(lexicon, k=rng.randint(10, 25))
            spans = []
            for index in sorted(rng.sample(range(len(words)), rng.randint(0, 3))):
                start = sum(map(len, words[:index])) + index
                end = start + len(words[index])
                spans.append({"start": start, "end": end, "label": rng.choice(TYPES)})
            stream.write(json.dumps({"id": number, "text": " ".join(words), "spans": spans}) + "\n")


def measure(size: int) -> dict[str, float]:
    """Import a corpus of ``size`` sentences in a process of its own."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_corpus(folder / "corpus.jsonl", size)
        command = [sys.executable, "-m", "partialab", "-C", str(folder / "project"), "--json"]
        started = time.perf_counter()
        with subprocess.Popen(
            [*command, "import", str(folder / "corpus.jsonl")], stdout=subprocess.PIPE, text=True
        ) as run:
            printed = run.stdout.read()
            _, status, usage = os.wait4(run.pid, 0)
        wall = time.perf_counter() - started
        if status or json.loads(printed)["sentences"] != size:
            sys.exit(f"The import of {size:,} sentences failed: {printed}")
        return {
            "wall": wall,
            "cpu": usage.ru_utime + usage.ru_stime,
            "memory": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
            "database": (folder / "project" / "partialab.db").stat().st_size / 1e6,
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", default="100000,1000000", metavar="N,...")
    print("| Sentences | Wall, s | CPU, s | CPU a sentence, µs | Peak memory, MB | Database, MB |")
    print("|---|---|---|---|---|---|")
    for size in map(int, parser.parse_args().sizes.split(",")):
        found = measure(size)
        print(
            f"| {size:,} | {found['wall']:.1f} | {found['cpu']:.1f} | "
            f"{found['cpu'] / size * 1e6:.0f} | {found['memory']:.0f} | {found['database']:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
