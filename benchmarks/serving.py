"""The throughput of `serve` under concurrent clients, beside that of `predict`.

    python -m benchmarks.serving --data DIR --model DIR [--clients 32] [--seconds 60] [--texts 1,4]

Both tag numbered copies of SemEval-16's sentences. The clients run on the same cores as the server,
and each sends its next request when the last is answered. `predict` is timed without its start, as
the difference between a long file and a short one.
"""

import argparse
import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.rounds import run, write_pool
from benchmarks.trials import print_header, print_row

_SIZES = (1000, 11_000)


@contextmanager
def server(model: Path) -> Iterator[int]:
    command = [sys.executable, "-m", "partialab", "serve", "--model", str(model), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"127.0.0.1:(\d+)", process.stderr.readline())[1])
        finally:
            process.terminate()


def client(port: int, texts: Sequence[str], count: int, until: float) -> list[tuple[float, bool]]:
    """The time of each request, and whether it was answered in full."""
    stream, found = cycle(texts), []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        while (began := time.perf_counter()) < until:
            body = json.dumps({"texts": (sent := [*islice(stream, count)])})
            connection.request("POST", "/predict", body, {"content-type": "application/json"})
            answered = json.load(connection.getresponse()).get("predictions", ())
            found.append((time.perf_counter() - began, [e["text"] for e in answered] == sent))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", type=Path, required=True)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--texts", default="1,4,16", help="the numbers of texts in a request")
    options = parser.parse_args()
    corpus, walls, clients = corpora.load("semeval", options.data), [], options.clients
    with tempfile.TemporaryDirectory() as name:
        for size in _SIZES:
            write_pool(file := Path(name, "new.jsonl"), corpus, size)
            words = "predict", file, "-o", Path(name, "out.jsonl"), "--model", options.model
            walls.append(run(Path(name), *words).wall)
        texts = [json.loads(line)["text"] for line in file.read_bytes().splitlines()]
    usual = (_SIZES[1] - _SIZES[0]) / (walls[1] - walls[0])
    print(f"`predict` tags {usual:.0f} sentences a second.")
    print_header(
        "Texts in a request", "Sentences a second", "Of `predict`", "Median", "99th", "Errors"
    )
    with server(options.model) as port, ThreadPoolExecutor(clients) as threads:
        for count in map(int, options.texts.split(",")):
            until = (began := time.perf_counter()) + options.seconds
            jobs = [
                threads.submit(client, port, texts[n::clients], count, until)
                for n in range(clients)
            ]
            seconds, right = np.array([each for job in jobs for each in job.result()]).T
            rate = count * right.sum() / (time.perf_counter() - began)
            waits = (f"{each:.2f} s" for each in np.quantile(seconds, [0.5, 0.99]))
            print_row(count, f"{rate:.0f}", f"{rate / usual:.0%}", *waits, int((right == 0).sum()))


if __name__ == "__main__":
    main()
