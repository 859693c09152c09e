"""Run the GPU tests and benchmarks on this machine, and print their tables.

    python -m benchmarks.gpu [--device auto] [--quick] [--no-tests]

It needs the ``dev`` and ``bench`` extras, and no data: times do not depend on what features hold.
With no GPU it runs what the CPU can, and says so. The exit status is that of the tests.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import torch

from benchmarks import crf
from partialab.crf import CRF
from partialab.crf.backends import backend_for
from partialab.labels.lattice import Lattice
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet
from partialab.model.batches import shuffled_batches
from partialab.model.descent import Stepper
from partialab.model.device import resolve_device
from partialab.model.embedding import Projection
from partialab.model.examples import Example
from partialab.model.inference import infer
from partialab.model.network import Network
from partialab.model.settings import Settings

_CPU = torch.device("cpu")
_TESTS = "tests/gpu", "tests/model/test_training.py", "tests/model/test_finetuning.py"
_FEATURES = 1162  # the default encoder's
_SENTENCES = 500
_MODELS = {
    "`crf`, 13 tags": ("crf", {"polarity": list("abc")}),
    "`tig`, 145 tags": ("tig", {"category": list("abcdefghijkl"), "polarity": list("abc")}),
}


def _examples(tags: TagSet) -> list[Example]:
    """Sentences about as long as those of reviews, each with one span."""
    rng, examples = np.random.default_rng(0), []
    for length in rng.gamma(2.5, 6, _SENTENCES).astype(int) + 1:
        path = np.zeros(length, int)
        path[rng.integers(length)] = 4 * rng.integers(1, len(tags.labels) + 1)
        features = rng.standard_normal((length, _FEATURES), np.float32).astype(np.float16)
        examples.append(Example(features, Lattice(np.eye(tags.size, dtype=bool)[path])))
    return examples


def _work(
    architecture: str, schema: Schema, examples: list[Example], device: torch.device, backend: str
) -> tuple[Callable[[], object], Callable[[], object]]:
    """A step of the wide network, and its inference on all the examples."""
    torch.manual_seed(0)
    settings = Settings(architecture=architecture).sized(10**6)
    network = Network(schema, Projection(_FEATURES, settings), settings).to(device)
    for module in network.modules():
        if isinstance(module, CRF):
            module.backend = backend
    stepper, features = Stepper(network, examples, 1.0), [each.features for each in examples]
    sizes = [len(rows) for rows in features]
    batches = shuffled_batches(sizes, settings.batch_size, np.random.default_rng(0))

    def step() -> None:
        network.train()
        stepper.step([examples[index] for index in next(batches)])

    return step, lambda: infer(network, features)


def model_table(device: torch.device, rounds: int) -> Iterator[str]:
    """The lines of a Markdown table: a step and inference, on the CPU and with each back end."""
    columns = {"cpu": (_CPU, "auto"), f"{device}, torch": (device, "torch")}
    if device.type == "cuda":
        columns[f"{device}, auto"] = device, "auto"
    yield f"| Model | Work | {' | '.join(columns)} |"
    yield "|---" * (2 + len(columns)) + "|"
    for name, (architecture, facets) in _MODELS.items():
        schema = Schema.of(facets)
        examples = _examples(TagSet(schema))
        pairs = [_work(architecture, schema, examples, *column) for column in columns.values()]
        works = "a step of 16 sentences", f"inference on {_SENTENCES}"
        for work, calls in zip(works, zip(*pairs, strict=True), strict=True):
            # The first round compiles.
            times = [each[1:] for each in crf.seconds(calls, 1 + rounds, device)]
            cells = " | ".join(f"{1000 * statistics.median(each):.1f} ms" for each in times)
            yield f"| {name} | {work} | {cells} |"


def facts(device: torch.device) -> dict[str, str]:
    """What the figures were measured on."""
    try:
        triton = version("triton")
    except PackageNotFoundError:
        triton = "not installed"
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
    chosen = [backend_for("auto", torch.zeros(1, 1, tags, device=device)) for tags in crf.TAGS]
    return {
        "Device": name + (" (no figure below is a GPU's)" if device == _CPU else ""),
        "torch, Triton": f"{torch.__version__}, {triton}",
        "CPU threads": str(torch.get_num_threads()),
        f"Back ends at {crf.TAGS} tags": ", ".join(type(each).__name__ for each in chosen),
    }


def main(device: torch.device, rounds: int, sizes: list[int], *, tests: bool) -> int:
    found, status = facts(device), 0
    if tests:
        command = [sys.executable, "-m", "pytest", "-q", "-k", "gpu", *_TESTS]
        run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
        print(run.stdout, run.stderr, file=sys.stderr)
        found["Tests"], status = (run.stdout or run.stderr).strip().splitlines()[-1], run.returncode
    head = ["| Run | |", "|---|---|", *(f"| {key} | {value} |" for key, value in found.items())]
    for table in (head, model_table(device, rounds), crf.table(sizes, rounds, device)):
        for line in (*table, ""):
            print(line, flush=True)
    return status


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--quick", action="store_true", help="one round, not 9, and only 13 tags")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    size = (1, [13]) if options.quick else (9, list(crf.TAGS))
    sys.exit(main(resolve_device(options.device), *size, tests=not options.no_tests))
