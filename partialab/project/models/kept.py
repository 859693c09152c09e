"""Earlier models: keeping them, listing them, and going back to one."""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from partialab.atomic import new_folder
from partialab.errors import PartialabError
from partialab.model.settings import PRESETS
from partialab.outputs import check_model_folder
from partialab.project.models import saved
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import history
from partialab.store.history import Training

if TYPE_CHECKING:
    from pandas import DataFrame

_MOST_TUNED = 2
"""Each of these has an encoder of its own, of hundreds of megabytes."""


@dataclass(frozen=True)
class KeptModel(Result):
    """A model. Its ``f1`` is from when it was trained, on the ``scored`` sentences of that time."""

    name: str
    time: str
    preset: str
    sentences: int
    f1: float | None
    scored_on: str | None
    scored: int
    current: bool
    """Whether it is ``models/latest``."""

    folder: str


@dataclass(frozen=True)
class ModelList(Result):
    """The kept models and the current one, oldest first."""

    models: list[KeptModel]

    def to_frame(self) -> DataFrame:
        """A row for each model."""
        import pandas

        return pandas.DataFrame(
            self.as_dict()["models"], columns=[f.name for f in fields(KeptModel)]
        )


def copy_model(source: Path, target: Path) -> None:
    """Copy a model atomically. An encoder's files are shared, if the disk has hard links."""

    def copy(old: str, new: str) -> None:
        if Path(old).parent.name == "encoder":
            with suppress(OSError):
                return os.link(old, new)
        shutil.copyfile(old, new)
        return None

    with new_folder(target) as draft:
        shutil.copytree(source, draft, copy_function=copy, dirs_exist_ok=True)


def keep(space: Workspace, last: Training) -> bool:
    """Put a copy of ``models/latest`` aside, unless it is damaged. Returns whether there is one."""
    if not (space.config.keep_models and saved.holds(space.latest_model, last)):
        return False
    copy_model(space.latest_model, space.kept_models / last.name)
    return True


def prune(space: Workspace) -> None:
    """Delete the oldest models that are over the cap. The last of each day go last."""
    with space.database.transaction() as connection:
        models = history.trainings_named(connection, _names(space))
    tuned = [m for m in models if PRESETS[m.summary["options"]["preset"]].tuned_encoder]
    going = tuned[:-_MOST_TUNED]
    models = [each for each in models if each not in going]
    while len(models) > space.config.keep_models:
        days = [each.time.split()[0] for each in models]
        # The newest half stay, so that a round can always be taken back.
        older = range(len(models) // 2)
        going.append(models.pop(next((at for at in older if days[at] == days[at + 1]), 0)))
    for each in going:
        shutil.rmtree(space.kept_models / each.name, ignore_errors=True)


def available(space: Workspace) -> dict[str, tuple[Training, Path]]:
    """Every intact model with its folder, by name and oldest first."""
    with space.database.transaction() as connection:
        last, names = history.last_training(connection), _names(space)
        models = history.trainings_named(connection, {*names, *([int(last.name)] if last else ())})
    found = {}
    for each in models:
        folders = [space.latest_model] if last and each.name == last.name else []
        for folder in (*folders, space.kept_models / each.name):
            if each.name not in found and saved.holds(folder, each):
                found[each.name] = each, folder
    return found


def model_list(space: Workspace) -> ModelList:
    """What ``models list`` shows."""
    return ModelList([_described(space, *each) for each in available(space).values()])


def named(space: Workspace, name: str) -> tuple[Training, Path]:
    """A model by name. ``latest`` is the current one, and ``previous`` the newest other."""
    models = available(space)
    names = [*models]
    roles = {"latest" if models[n][1] == space.latest_model else "previous": n for n in names}
    name = roles.get(name, name)
    if name not in models:
        known = f"The models are {', '.join(names)}." if names else "Run `partialab train`."
        raise PartialabError(f"There is no model {name!r}. {known}")
    return models[name]


def use(space: Workspace, name: str) -> KeptModel:
    """Make a kept model ``models/latest``. The one that it replaces is kept."""
    with space.exclusive():
        training, folder = named(space, name)
        if folder != space.latest_model:
            check_model_folder(space.latest_model)
            with space.database.transaction() as connection:
                last = history.last_training(connection)
            if last:
                keep(space, last)
            copy_model(folder, space.latest_model)
            summary = training.summary | {"name": training.name, "time": training.time}
            with space.database.transaction(write=True) as connection:
                history.add_training(connection, replace(training, summary=summary))
            shutil.rmtree(folder, ignore_errors=True)
    if not saved.last_training(space)[1]:
        space.progress.warn(
            "This model is out of date, because the project has changed since it was trained. It "
            "stays until the next `partialab train` or `partialab annotate` trains a new one."
        )
    return _described(space, training, space.latest_model)


def _names(space: Workspace) -> set[int]:
    names = (each.name for each in space.kept_models.glob("*"))
    return {int(name) for name in names if name.isascii() and name.isdigit() and len(name) < 10}


def _described(space: Workspace, training: Training, folder: Path) -> KeptModel:
    summary, scores = training.summary, training.summary["scores"] or {}
    return KeptModel(
        training.name,
        training.time,
        summary["options"]["preset"],
        summary["sentences"],
        scores["f1"] if scores.get("support") else None,
        summary["scored_on"],
        scores.get("sentences", 0),
        folder == space.latest_model,
        str(folder),
    )
