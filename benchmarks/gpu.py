"""Run the GPU tests and benchmarks on this machine, and print their tables.

    python -m benchmarks.gpu [--device auto] [--threads 2] [--quick] [--no-tests]

It runs in a checkout that is not installed, with no data and no network. docs/gpu.md lists the
packages that it needs. With no GPU it runs what the CPU can, and says so. It exits with 1 if a
test fails, or if a training on the GPU falls short of the CPU's F1.
"""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import torch

from benchmarks import crf, synthetic
from partialab import __version__
from partialab.crf import CRF
from partialab.crf.backends import backend_for
from partialab.labels.metrics import Comparison, score
from partialab.labels.schema import Schema
from partialab.labels.tags import TagSet
from partialab.model.batches import shuffled_batches
from partialab.model.device import resolve_device
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.finetuning import TunedEncoder
from partialab.model.network.embedding import Embedder, Projection
from partialab.model.network.inference import infer
from partialab.model.network.modular_crf import Network
from partialab.model.settings import Settings
from partialab.model.training.examples import labelled_examples
from partialab.model.training.optimiser import Stepper
from partialab.model.training.stages import fit
from partialab.progress import SILENT

_ROOT = Path(__file__).parents[1]
_CPU = torch.device("cpu")
_MODELS = {
    "`crf`, 13 tags": ("crf", Schema.of({"polarity": list("abc")})),
    "`tig`, 145 tags": (
        "tig",
        Schema.of({"category": list("abcdefghijkl"), "polarity": list("abc")}),
    ),
}
# Points of mean F1. A GPU draws other dropout masks, so it differs as another seed would.
_MOST_SHORTFALL = 2.0
_LEAST_F1 = 50.0

_Call = Callable[[], object]


def run_tests(folder: Path) -> tuple[str, bool]:
    """pytest's last line, and whether it passed. ``folder`` gets what an install would write."""
    project = tomllib.loads((_ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    lines = [
        line
        for group, entries in project["entry-points"].items()
        for line in (f"[{group}]", *map(" = ".join, entries.items()))
    ]
    (info := folder / f"partialab-{__version__}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: partialab\nVersion: {__version__}\n", encoding="utf-8")
    (info / "entry_points.txt").write_text("\n".join(lines), encoding="utf-8")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    # conftest.py serves the other tests, with the database and Label Studio.
    options = "-q", "--noconftest", "-p", "tests.tiny_bert", "tests/gpu"
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        cwd=_ROOT,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    print(run.stdout, run.stderr, file=sys.stderr)
    return (run.stdout or run.stderr).strip().splitlines()[-1], not run.returncode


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


def _step_and_inference(
    corpus: synthetic.Corpus,
    schema: Schema,
    settings: Settings,
    embedder: Callable[[int, Settings], Embedder],
    device: torch.device,
    backend: str,
) -> tuple[_Call, _Call]:
    """A step of the wide network, and its inference on the whole corpus."""
    torch.manual_seed(0)
    settings, features = settings.sized(10**6), corpus.features
    network = Network(schema, embedder(features[0].shape[1], settings), settings).to(device)
    for module in network.modules():
        if isinstance(module, CRF):
            module.backend = backend
    encoded = list(zip(corpus.sentences, features, strict=True))
    examples = labelled_examples(encoded, network.tags, SILENT, levels=False)
    stepper, sizes = Stepper(network, examples, 1.0), [len(rows) for rows in features]
    batches = shuffled_batches(sizes, settings.batch_size, np.random.default_rng(0))

    def step() -> None:
        network.train()
        stepper.step([examples[index] for index in next(batches)])

    return step, lambda: infer(network, features)


def step_seconds(
    calls: Sequence[_Call], rounds: int, steps: int, device: torch.device
) -> list[list[float]]:
    """The mean time of ``steps`` steps, for each call in each round.

    A step's time depends on its batch. So every call takes the same number of steps, however fast
    it is, and they all meet the same batches.
    """

    def several(step: _Call) -> None:
        for _ in range(steps):
            step()

    times = crf.seconds([partial(several, each) for each in calls], rounds, device, repeat=False)
    return [[total / steps for total in each] for each in times]


def timing_table(
    device: torch.device, rounds: int, steps: int, encoder: str, size: int
) -> Iterator[str]:
    """The lines of a Markdown table: each piece of work on the CPU, and with each back end."""
    columns = {"cpu": (_CPU, "auto"), f"{device}, torch back end": (device, "torch")}
    if device.type == "cuda":
        columns[f"{device}, Triton"] = device, "auto"

    # The first round compiles, and is left out.
    timed = partial(crf.seconds, rounds=1 + rounds, device=device)
    stepped = partial(step_seconds, rounds=1 + rounds, steps=steps, device=device)

    def row(name: str, work: str, times: Sequence[list[float]]) -> str:
        cells = " | ".join(f"{1000 * statistics.median(each[1:]):,.1f} ms" for each in times)
        return f"| {name} | {work} | {cells} |"

    yield f"| Model | Work | {' | '.join(columns)} |"
    yield "|---" * (2 + len(columns)) + "|"
    for name, (architecture, schema) in _MODELS.items():
        corpus, settings = (
            synthetic.corpus(TagSet(schema), size, 0),
            Settings(architecture=architecture),
        )
        pairs = [
            _step_and_inference(corpus, schema, settings, Projection, *each)
            for each in columns.values()
        ]
        yield row(name, "A step of 16 sentences", stepped([step for step, _ in pairs]))
        yield row(name, f"Inference on {size}", timed([inference for _, inference in pairs]))

    _, schema = next(iter(_MODELS.values()))
    sentences, tuned = synthetic.corpus(TagSet(schema), size, 0).sentences, TunedEncoder(encoder)
    corpus, settings = synthetic.Corpus(sentences, tuned.encode(sentences)), Settings.of("finetune")
    pairs = [
        _step_and_inference(corpus, schema, settings, tuned.embedder, *each)
        for each in columns.values()
    ]
    yield row("`finetune`, 13 tags", "A step of 16 sentences", stepped([step for step, _ in pairs]))
    frozen = [Encoder(encoder, device=place) for place, _ in columns.values()]
    yield row(
        "The frozen encoder",
        f"Encoding {size}",
        timed([partial(e.encode, sentences) for e in frozen]),
    )


def _trained(
    schema: Schema, settings: Settings, train: synthetic.Corpus, device: torch.device
) -> tuple[float, float]:
    """The seconds of a whole training, and its points of F1 on other made-up sentences."""
    tags = TagSet(schema)
    test, began = synthetic.corpus(tags, 1000, 1), time.perf_counter()
    network = fit(schema, train.sentences, train.features, settings=settings, device=device).network
    if device != _CPU:
        torch.accelerator.synchronize(device)
    seconds, found = (
        time.perf_counter() - began,
        zip(test.sentences, infer(network, test.features), strict=True),
    )
    pairs = (
        Comparison(s.annotations[0].spans, belief.spans(s.tokens, tags)) for s, belief in found
    )
    return seconds, 100 * score(pairs).f1


def training_table(device: torch.device, seeds: int, size: int, faults: list[str]) -> Iterator[str]:
    """The lines of a Markdown table of whole trainings. Those that fall short go in ``faults``."""
    yield f"| Model, on {size:,} sentences | Device | Median time | Mean F1 | F1 by seed |"
    yield "|---|---|---|---|---|"
    for name, (architecture, schema) in _MODELS.items():
        train, needed = synthetic.corpus(TagSet(schema), size, 0), _LEAST_F1
        for place in dict.fromkeys([_CPU, device]):
            runs = (Settings(architecture=architecture, seed=seed) for seed in range(seeds))
            times, scores = zip(
                *(_trained(schema, each, train, place) for each in runs), strict=True
            )
            mean, each = statistics.mean(scores), ", ".join(f"{f1:.1f}" for f1 in scores)
            yield f"| {name} | {place} | {statistics.median(times):.1f} s | {mean:.1f} | {each} |"
            if not mean >= needed:
                faults.append(f"{name} reached F1 {mean:.1f} on {place}, and needs {needed:.1f}.")
            needed = mean - _MOST_SHORTFALL


def main(device: torch.device, *, quick: bool, tests: bool) -> list[str]:
    """Print the tables, and give what failed."""
    rounds, seeds, tags = (1, 1, crf.TAGS[:1]) if quick else (5, 3, crf.TAGS)
    steps, timed, trained = (1, 50, 500) if quick else (12, 500, 1000)
    found, faults = facts(device), []
    with tempfile.TemporaryDirectory() as folder:
        if tests:
            found["Tests"], passed = run_tests(Path(folder))
            faults += [] if passed else ["The tests failed."]
        synthetic.save_encoder(encoder := Path(folder, "encoder"))
        for table in (
            ["| Run | |", "|---|---|", *(f"| {key} | {value} |" for key, value in found.items())],
            timing_table(device, rounds, steps, str(encoder), timed),
            training_table(device, seeds, trained, faults),
            crf.backend_table(tags, rounds, device),
        ):
            for line in table:
                print(line, flush=True)
            print()
    return faults


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=2, help="for the CPU's figures")
    parser.add_argument("--quick", action="store_true", help="one round and seed, on less text")
    parser.add_argument("--no-tests", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    failed = main(resolve_device(options.device), quick=options.quick, tests=not options.no_tests)
    sys.exit("\n".join(failed) or 0)
