"""Reading a simulation's files into a task."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from partialab.formats.inputs import as_input
from partialab.formats.reading import Change, read_documents
from partialab.labels import documents
from partialab.labels.particles import learned_particles
from partialab.labels.relabelling import Relabelling
from partialab.labels.schema import Schema
from partialab.labels.sentence import Record
from partialab.labels.tokenizers import in_force, tokenizing, with_particles
from partialab.progress import Progress
from partialab.project.data.machine_labels import MachineLabels
from partialab.simulation.task import Task
from partialab.units import counted

if TYPE_CHECKING:
    from pandas import DataFrame

    File: TypeAlias = str | Path | DataFrame


def read_task(
    gold: File,
    test: File | None,
    machine: File | None,
    examples: File | None,
    *,
    facets: Sequence[str] | None,
    progress: Progress,
    **reading: Any,
) -> Task:
    """Every file is split as in a new project whose first import was the ``gold`` file."""
    relabelling = Relabelling(Schema(), facets)

    def read(file: File, change: Change = relabelling.apply, **how: Any) -> list[Record]:
        how |= {"rule": "long", "progress": progress, **reading}
        return list(read_documents(as_input(file), change, **how))

    def sentences(wholes: list[Record]) -> list[Record]:
        return [each for whole in wholes for each in documents.bare_sentences(whole, rule)]

    records = read(gold)
    if (rule := reading.get("sentences", "auto")) == "auto":
        rule = documents.rule_for(documents.mean_sentences(records)) or "long"
    relabelling.check_facets()
    pairs = (pair for record in records for each in record.annotations for pair in each.pairs())
    relabelling.schema = Schema().extended(pairs)
    # The text is encoded once for all runs, so its particles cannot wait for the answers.
    particles = learned_particles((each.text, each.annotations) for each in records)
    with tokenizing(with_particles(in_force(), particles)):
        scored = None if test is None else sentences(read(test))
        task = Task.of(sentences(records), scored, progress)
    if machine is None:
        return task
    labels = MachineLabels(task.schema, kind="full", facets=facets, renames={}, notes=Counter())
    answers = sentences(read(machine, labels.change, lenient=True))
    said = (each for record in answers for each in record.annotations)
    if failed := sum(not each.complete and each.kind != "spans" for each in said):
        progress.warn(
            f"In {counted(failed, 'answer')} of the machine, a misplaced span or a type that the "
            "gold file lacks was left out."
        )
    return task.with_machine(
        answers, [] if examples is None else sentences(read(examples)), progress
    )
