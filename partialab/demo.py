"""The whole loop on the bundled example, with its labels standing in for an annotator."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import URL

from partialab import outputs
from partialab.bundled import bundled
from partialab.errors import PartialabError
from partialab.model.settings import DEFAULT_ENCODER
from partialab.progress import SILENT, Progress
from partialab.project.config import read_config
from partialab.project.models.options import resolved
from partialab.project.project import Project
from partialab.project.workspace import DATABASE_NAME
from partialab.simulation.grid import Simulated, simulate
from partialab.units import counted

_MARK = ".partialab-demo"
_ROUNDS = 3
_BUDGET = 8 * 60


@dataclass(frozen=True)
class Demo:
    """The demo's project, its F1 after each round, and the simulation that ends it."""

    project: Path
    f1: list[float]
    simulated: Simulated

    def as_dict(self) -> dict[str, Any]:
        """The outcome as JSON values."""
        return {**self.simulated.as_dict(), "project": str(self.project), "f1": self.f1}


def demo(
    folder: str | Path,
    *,
    encoder: str | None = DEFAULT_ENCODER,
    seeds: int = 2,
    progress: Progress = SILENT,
) -> Demo:
    """Label the example with a term list and a few rounds of questions, then compare policies.

    With ``encoder=None``, as from the command line, it uses the encoder that `init` would choose.
    """
    folder, example = Path(folder).absolute(), bundled("examples/reviews")
    outputs.check_folder(folder)
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise PartialabError(f"{folder} is not empty. Give the demo a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    types = ["positive", "negative", "neutral"]
    # The demo's own database, so that PARTIALAB_DB never leads it into a real project's.
    db = URL.create("sqlite", database=str(folder / DATABASE_NAME))
    project = Project.create(folder, types=types, encoder=encoder, db=db, progress=progress)
    project.import_files(example / "unlabelled.txt")
    project.import_files(example / "test.jsonl", split="test")
    project.add_machine("terms", terms=example / "terms.txt")
    project.run_machines()
    annotator, scores = f"gold:{example / 'train.jsonl'}", []
    for number in range(1, _ROUNDS + 1):
        # With a total, running the demo again does not ask for more labels.
        project.annotate(_BUDGET, total_budget=number * _BUDGET, annotator=annotator)
        added = project.pull(annotator=annotator).pulled
        if added or not (folder / "models" / "latest").exists():
            project.train()
        scores.append(project.evaluate().f1)
        progress.note(f"Round {number}: {counted(added, 'new label')}, test F1 {scores[-1]:.2f}")
    simulated = simulate(
        example / "train.jsonl",
        example / "test.jsonl",
        folder,
        policies=["coverage"],
        seeds=seeds,
        cache=folder / ".cache",
        progress=progress,
        encoder=encoder or resolved(folder, read_config(folder).encoder),
    )
    return Demo(folder, scores, simulated)
