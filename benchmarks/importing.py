"""The time and memory that `partialab import` and `export` take on JSON Lines, and how they grow.

    python -m benchmarks.importing [--sizes 100000,1000000] [--per-document N] [--checkout DIR]

Each size is imported by the real command into a new SQLite project, and exported again. Every
sentence is distinct, and has 10 to 25 words and 0 to 3 typed spans. A record has an id and N
sentences. ``--checkout`` times a version installed with `pip install --no-deps --target DIR`.
It needs a system with `wait4`.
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
from typing import Any

TYPES = ("positive", "negative", "neutral")


def write_corpus(path: Path, size: int, per_document: int = 1) -> None:
    """Write ``size`` made-up sentences with full labels."""
    rng = random.Random(0)
    lexicon = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 9))) for _ in range(20_000)
    ]
    with path.open("w", encoding="utf-8") as stream:
        for number in range(size // per_document):
            text, spans = "", []
            for _ in range(per_document):
                words = rng.choices(lexicon, k=rng.randint(10, 25))
                for index in sorted(rng.sample(range(len(words)), rng.randint(0, 3))):
                    start = len(text) + sum(map(len, words[:index])) + index
                    end = start + len(words[index])
                    spans.append({"start": start, "end": end, "label": rng.choice(TYPES)})
                text += " ".join(words).capitalize() + "! "
            stream.write(json.dumps({"id": number, "text": text.strip(), "spans": spans}) + "\n")


def run(folder: Path, checkout: Path, *words: str) -> tuple[dict[str, Any], str]:
    """Run a command in a process of its own. Returns its result, and its time and memory."""
    command = [sys.executable, "-m", "partialab", "-C", str(folder / "project"), "--json", *words]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=checkout) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status:
        sys.exit(f"`partialab {words[0]}` failed: {printed}")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return json.loads(printed), f"{wall:.1f} s, {memory:.0f} MB"


def measure(size: int, per_document: int, checkout: Path) -> list[str]:
    """The cells of one row of the table."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_corpus(corpus := folder / "corpus.jsonl", size, per_document)
        how = ["--sentences", "split"] if per_document > 1 else []
        result, imported = run(folder, checkout, "import", str(corpus), *how)
        if result["sentences"] != size:
            sys.exit(f"The import of {size:,} sentences stored {result['sentences']:,}.")
        _, exported = run(folder, checkout, "export", "-o", str(folder / "export.jsonl"))
        stored = (folder / "project" / "partialab.db").stat().st_size
        return [f"{size:,}", imported, exported, f"{stored / 1e6:.0f} MB"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", default="100000,1000000", metavar="N,...")
    parser.add_argument("--per-document", type=int, default=1, metavar="N")
    parser.add_argument("--checkout", type=Path, default=Path(), metavar="DIR")
    options = parser.parse_args()
    print("| Sentences | Import | Export | Database |\n|---|---|---|---|")
    for size in map(int, options.sizes.split(",")):
        cells = measure(size, options.per_document, options.checkout)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
