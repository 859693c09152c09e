"""The time of `find`, from its start to its exit, in a pool of a million sentences.

    python -m benchmarks.finding --data DIR [--size 1000000] [--pools DIR]

The pool is that of `benchmarks.rounds`, and a time is the median of five runs.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from benchmarks import corpora
from benchmarks.rounds import imported_pool, run
from benchmarks.trials import print_header, print_row

_SEARCHES = (
    ["dim sum"],
    ["sushi"],
    ["food"],
    ["the"],
    ["café"],
    ["寿司"],
    ["ёлка"],
    [r"\$\d+", "--regex"],
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--pools", type=Path, help="a folder that keeps the imported pools")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, corpus = Path(name), corpora.load("semeval", options.data)
        database = f"sqlite:///{imported_pool(options.pools or folder, corpus, options.size)}"
        run(folder, "--db", database, "init")
        print_header("Search", "Occurrences", "Time")
        for words in _SEARCHES:
            runs = [run(folder, "--db", database, "find", *words, "--json") for _ in range(5)]
            count, wall = json.loads(runs[0].printed)["occurrences"], (each.wall for each in runs)
            print_row(f"`{' '.join(words)}`", f"{count:,}", f"{statistics.median(wall):.1f} s")


if __name__ == "__main__":
    main()
