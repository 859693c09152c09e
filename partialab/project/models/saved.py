"""The saved model: how it was trained, and whether it is intact and up to date."""

from __future__ import annotations

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from partialab.errors import PartialabError
from partialab.labels.schema import Schema
from partialab.model.fingerprints import is_intact
from partialab.model.settings import PRESETS
from partialab.project.models.options import TrainOptions, after_move, encoder_name
from partialab.project.workspace import Workspace
from partialab.store import history, label_types, votes

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

_FINAL_PRESETS = [name for name, preset in PRESETS.items() if preset.final]


def last_training(space: Workspace) -> tuple[history.Training | None, bool]:
    """The newest training, and whether its model is intact and has the current labels and task."""
    with space.database.transaction() as connection:
        last = newest_training(space, connection)
        fresh = (
            last is not None
            and last.digest == history.labels_digest(connection)
            and same_task(space, connection, last)
        )
    return last, fresh and last is not None and not model_problem(space, last)


def is_final(training: history.Training) -> bool:
    """Whether a training had a preset that rounds do not use."""
    return training.summary["options"]["preset"] in _FINAL_PRESETS


def warn_if_stale(space: Workspace, *, scoring: bool = True) -> None:
    """Warn if ``models/latest`` is out of date, so that a score or a prediction could mislead."""
    last, fresh = last_training(space)
    if last is None or fresh:
        return
    if problem := model_problem(space, last):
        space.progress.warn(problem + " It may have seen the text that is scored." * scoring)
    elif not scoring:
        space.progress.warn(
            "The model is out of date: the labels, types or machines have changed since it was "
            "trained. Run `partialab train` to update it."
        )
    else:
        space.progress.warn(
            "The model is out of date. The project has changed since this model was trained, so it "
            "may have seen text that is now scored, or lack labels. Run `partialab train` first."
        )


def latest_for_predicting(space: Workspace) -> Path:
    """``models/latest``, with a warning if it is stale. A database out of reach is no error."""
    with suppress(PartialabError):
        if space.latest_model.is_dir():
            space.check_readable()
            warn_if_stale(space, scoring=False)
    return space.latest_model


def check_types(space: Workspace, tagger: Tagger) -> None:
    """Refuse a tagger that would bring back a type that was merged or removed."""
    with space.database.transaction() as connection:
        gone = {*tagger.schema.pairs()} - {*space.schema(connection).pairs()}
        if gone and label_types.retired_types(connection):
            raise PartialabError(
                f"The model has types that the project no longer has: "
                f"{', '.join(sorted(name for _, name in gone))}. Run `partialab train` first."
            )


def warn_of_removed_machines(space: Workspace, tagger: Tagger) -> None:
    """Warn if the tagger would bring back the labels of a machine that the project has dropped."""
    learned = {run["machine"] for run in tagger.facts.get("reliability", []) if run["weight"]}
    with space.database.transaction() as connection:
        gone = ", ".join(sorted(learned - votes.stored_machines(connection).keys()))
    if gone:
        space.progress.warn(
            f"The model has learned from {gone}, which was removed. Run `partialab train` first."
        )


def model_problem(space: Workspace, last: history.Training) -> str | None:
    """Why ``models/latest`` is not what the ``last`` training saved, or None if it is."""
    if not space.latest_model.is_dir():
        return f"{last.folder} is missing."
    if holds(space.latest_model, last):
        return None
    shared = ", unless another folder has trained on this database since" * bool(space.db_url)
    return f"{last.folder} has been damaged or replaced since it was trained{shared}."


def holds(folder: Path, training: history.Training) -> bool:
    """Whether a folder has the model that a training saved, intact."""
    summary = training.summary
    with suppress(OSError, ValueError, KeyError, TypeError):
        facts = json.loads((folder / "model.json").read_bytes())["facts"]
        same = all(facts[key] == summary[key] for key in ("sentences", "kinds", "scores"))
        frozen = PRESETS[summary["options"]["preset"]].frozen_encoder
        return same and is_intact(folder, summary.get("fingerprint"), frozen=frozen)
    return False


def newest_training(
    space: Workspace, connection: Connection, skipping: Collection[str] = ()
) -> history.Training | None:
    """The newest training, with its paths as they are where the project is now."""
    last = history.last_training(connection, skipping=skipping)
    if last is None or "project" not in last.summary:
        return last
    summary = dict(last.summary)
    here = partial(after_move, Path(summary.pop("project")), space.folder)
    options = summary["options"]
    paths = {key: here(options[key]) for key in ("encoder", "vectors") if options[key]}
    summary |= {"encoder": here(summary["encoder"]), "options": options | paths}
    return replace(last, summary=summary)


def same_task(space: Workspace, connection: Connection, last: history.Training) -> bool:
    """Whether a training had the current types, encoder and rule for sentences."""
    encoder = encoder_name(space, TrainOptions(**last.summary["options"]))
    return (
        Schema.of(last.summary["facets"]) == space.schema(connection)
        and last.summary["encoder"] == encoder
        and last.summary.get("splitting", "long") == (space.sentence_rule(connection) or "long")
    )


def last_options(space: Workspace, seed: int = 0) -> TrainOptions:
    """The options for a round: of the newest training that was not final, or else the defaults."""
    with space.database.transaction() as connection:
        last = newest_training(space, connection, _FINAL_PRESETS)
    return TrainOptions(**last.summary["options"]) if last else TrainOptions(seed=seed)
