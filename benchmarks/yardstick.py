"""Record the learning curves of release 0.1.0's `random` policy, with that release's own code.

    python -m benchmarks.yardstick --data DIR [--seeds 3] [CORPUS...]

The curves are kept in benchmarks/yardstick.json, and later releases are measured against them, so
a curve that is there is never recorded again. Rounds end at the mean cost of 75 sentences, then at
twice as many each time, until they pass both 1,200 sentences and five hours, or the pool ends.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks import corpora
from benchmarks.trials import arguments
from partialab import formats
from partialab.simulation.fitted_saving import FittedSaving, fitted_saving

FILE = Path(__file__).with_suffix(".json")
_RELEASE = "2db28e2a9b20777e369159596324c81e173da529"
_SCRIPT = """
import json, sys
from pathlib import Path
import torch
from partialab.formats import read
from partialab.model.encoder import Encoder
from partialab.model.features import features_of
from partialab.model.settings import Settings
from partialab.sampling.costs import PRESETS
from partialab.simulation.replay import Encoded, Replay
from partialab.simulation.runs import Run
from partialab.simulation.task import Task

encoder, preset, cache, seeds = sys.argv[1:]
task, costs = Task.of(list(read("train.jsonl")), list(read("test.jsonl"))), PRESETS[preset]
torch.set_num_threads(1)
encoded = Encoded(*(
    features_of(sentences, Encoder(encoder), cache=Path(cache))
    for sentences in (task.pool, [each.sentence for each in task.test])
))
mean, sizes = task.whole_cost(costs) / len(task.pool), [75]
while sizes[-1] < min(max(1200, 5 * 3600 / mean), len(task.pool)):
    sizes.append(min(2 * sizes[-1], len(task.pool)))
budgets = tuple(round(size * mean) for size in sizes)
runs = (Run("random", costs, seed, budgets, Settings()) for seed in range(int(seeds)))
replays = (Replay(task, encoded, run, torch.device("cpu")) for run in runs)
f1 = [[round(point.f1, 4) for point in each.rounds()] for each in replays]
print(json.dumps({"sentences": sizes, "budgets": budgets, "f1_by_seed": f1}))
"""


def recorded() -> dict[str, Any]:
    """By corpus: the ``sentences`` and ``budgets`` at which rounds end, and ``f1_by_seed``."""
    return dict(json.loads(FILE.read_text(encoding="utf-8"))) if FILE.exists() else {}


def saving(name: str, budgets: Sequence[float], scores: Sequence[Sequence[float]]) -> FittedSaving:
    """What ``[seeds, budgets]`` test ``scores`` on a corpus save against its recorded curves."""
    curves = recorded()[name]
    return fitted_saving(budgets, curves["f1_by_seed"], scores, baseline_budgets=curves["budgets"])


def record(name: str, data: Path, seeds: int) -> Any:
    corpus, source = corpora.load(name, data), corpora.SOURCES[name]
    with tempfile.TemporaryDirectory() as folder:
        git = ["git", "-C", FILE.parent.parent, "archive", _RELEASE, "partialab"]
        archive = subprocess.check_output(git)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for part, records in vars(corpus).items():
            with Path(folder, f"{part}.jsonl").open("w", encoding="utf-8") as stream:
                formats.write(records, stream, schema=corpus.schema)
        options = source.encoder, source.costs, corpora.CACHE.resolve(), str(seeds)
        command = [sys.executable, "-c", _SCRIPT, *options]
        return json.loads(subprocess.check_output(command, cwd=folder))


if __name__ == "__main__":
    parser = arguments(__doc__, seeds=3)
    parser.add_argument("names", nargs="*", metavar="CORPUS", help=", ".join(corpora.FIVE))
    given = parser.parse_args()
    for each in given.names or corpora.FIVE:
        if each not in recorded():
            curves = record(each, given.data, given.seeds)
            FILE.write_text(json.dumps(recorded() | {each: curves}) + "\n", encoding="utf-8")
