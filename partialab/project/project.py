"""The public face of a project. Each method does what the command of its name does."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from partialab import formats
from partialab.atomic import new_file
from partialab.errors import PartialabError, UsageError
from partialab.labels.metrics import Scores
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Record
from partialab.labels.tags import TagSet
from partialab.progress import SILENT, Progress
from partialab.project import importing, learning, scoring, selecting
from partialab.project.config import FILE_NAME, write_config
from partialab.project.pricing import pricing
from partialab.project.status import Status, status
from partialab.project.workspace import DATABASE_NAME, Workspace
from partialab.sampling.planning import Request
from partialab.store import asking, corpus

if TYPE_CHECKING:
    from partialab.project.exchange import Pulled
    from partialab.project.reporting import Report
    from partialab.studio.server import ServerInfo


@dataclass(frozen=True)
class Round:
    """What ``annotate`` did. ``projects`` and ``links`` are by kind of question."""

    pulled: int
    asked: int
    open_questions: dict[str, int]
    projects: dict[str, int]
    links: dict[str, str]
    trained: learning.Trained | None
    login: ServerInfo | None = field(default=None, repr=False)
    """The private server's account, if that server was used. It is not in :meth:`as_dict`."""

    def as_dict(self) -> dict[str, Any]:
        """The round as JSON values."""
        values = {key: value for key, value in vars(self).items() if key != "login"}
        return {**values, "trained": self.trained.as_dict() if self.trained else None}


class Project:
    """A folder with partialab.toml, a database and models. See :meth:`open` and :meth:`create`.

    ``db`` is any SQLAlchemy URL, in place of ``PARTIALAB_DB`` or the folder's own SQLite file.
    """

    def __init__(self, space: Workspace) -> None:
        self._space = space

    @classmethod
    def open(
        cls, folder: str | Path = ".", *, db: str | None = None, progress: Progress = SILENT
    ) -> Project:
        """The project in ``folder``."""
        space = Workspace(Path(folder), db, progress)
        if not _exists(space) and not space.db_url:
            raise PartialabError(
                f"There is no project in {space.folder}. Run `partialab import FILE` or "
                "`partialab init` there, or name the project's folder with -C."
            )
        return cls(space)

    @classmethod
    def create(
        cls,
        folder: str | Path = ".",
        *,
        types: Sequence[str] = (),
        facets: Mapping[str, Sequence[str]] | None = None,
        encoder: str | None = None,
        language: str | None = None,
        db: str | None = None,
        progress: Progress = SILENT,
    ) -> Project:
        """A new project, or the existing one with these types added and these settings changed."""
        project = cls(Workspace(Path(folder), db, progress))
        project.folder.mkdir(parents=True, exist_ok=True)
        known = project.schema.names
        only = known[0] if len(known) == 1 else UNNAMED
        declared = {**({only: types} if types else {}), **(facets or {})}
        if any(isinstance(names, str) for names in declared.values()):
            raise UsageError('Give types as a list of names, such as ["positive", "negative"].')
        TagSet(project.schema.extended(Schema.of(declared).pairs()))  # refuses too many labels
        write_config(project.folder, declared, encoder=_located(encoder), language=language)
        return project

    @classmethod
    @contextmanager
    def for_import(
        cls, folder: str | Path, *, db: str | None, progress: Progress, keep: bool
    ) -> Iterator[Project]:
        """The project in ``folder``. A new one stays only if ``keep`` and the block ends well."""
        space = Workspace(Path(folder), db, progress)
        if _exists(space):
            yield cls(space)
            return
        made = [path for path in (space.cache, space.folder) if not path.exists()]
        space.folder.mkdir(parents=True, exist_ok=True)
        try:
            yield cls(space)
            if keep:
                write_config(space.folder, {})
        finally:
            if not (space.folder / FILE_NAME).exists():
                (space.folder / DATABASE_NAME).unlink(missing_ok=True)
                for path in made:
                    shutil.rmtree(path, ignore_errors=True)

    @property
    def folder(self) -> Path:
        return self._space.folder

    @property
    def schema(self) -> Schema:
        """The project's facets and types."""
        with self._space.database.transaction() as connection:
            return self._space.schema(connection)

    def import_files(
        self,
        files: str | Path | Sequence[str | Path],
        *,
        kind: str | None = None,
        split: str | None = None,
        format: str | None = None,
        facets: Sequence[str] | None = None,
        map: Mapping[str, str] | None = None,
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> importing.Imported:
        """Store sentences and labels: all of them or, on a fault, none. A repeat adds nothing."""
        options = importing.ImportOptions(kind, split, format, facets, map, skip_bad, dry_run)
        paths = [files] if isinstance(files, str | Path) else list(files)
        with self._space.exclusive():
            return importing.import_files(self._space, paths, options)

    def status(self) -> Status:
        """What is stored, asked and spent, the model's score, and what to do next."""
        return status(self._space)

    def train(
        self,
        *,
        preset: str = "fast",
        architecture: str | None = None,
        loss: str | None = None,
        encoder: str | None = None,
        device: str = "auto",
        seed: int = 0,
        self_training: bool = True,
    ) -> learning.Trained:
        """Train on every label of every kind, and save the tagger as ``models/latest``."""
        options = learning.TrainOptions(
            preset, architecture, loss, _located(encoder), seed, self_training
        )
        with self._space.exclusive():
            return learning.train(self._space, options, device)[0]

    def select(
        self,
        budget: str | float = "20m",
        *,
        policy: str = "coverage",
        questions: Sequence[str] | None = None,
        costs: str | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> selecting.Selection:
        """What :meth:`annotate` would ask now, had it no answers to pull. Nothing is stored."""
        request = Request.of(budget, policy, questions, seed)
        prices = pricing(self._space, costs)
        tagger, _ = learning.current_tagger(self._space, device, save=False)
        return selecting.select(self._space, tagger, request, prices, device)

    def annotate(
        self,
        budget: str | float = "20m",
        *,
        policy: str = "coverage",
        questions: Sequence[str] | None = None,
        costs: str | None = None,
        url: str | None = None,
        api_key: str | None = None,
        device: str = "auto",
        seed: int = 0,
    ) -> Round:
        """Pull answers, retrain on any new ones, and top the open questions up to ``budget``."""
        from partialab.project.exchange import Exchange

        space = self._space
        request = Request.of(budget, policy, questions, seed)
        pricing(space, costs)  # a wrong name should not wait for a server to be installed
        before = self.status()
        if not before.splits["pool"]:
            raise PartialabError("There is no text to ask about. Run `partialab import FILE`.")
        if not before.facets:
            space.progress.warn(
                "The project has no types, so annotators only mark spans. "
                "To have them typed, run `partialab init --types a,b`."
            )
        with space.exclusive():
            exchange = Exchange(space, url, api_key)
            pulled = exchange.pull()
            tagger, trained = learning.current_tagger(space, device, save=True)
            selection = selecting.select(space, tagger, request, pricing(space, costs), device)
            selecting.store_selection(space, selection)
            asked = exchange.push()
        projects = {str(kind): project for kind, project in exchange.projects.items()}
        links = {kind: exchange.studio.link(project) for kind, project in projects.items()}
        waiting = self.status().open_by_kind
        return Round(pulled.pulled, asked, waiting, projects, links, trained, exchange.private)

    def pull(self, *, url: str | None = None, api_key: str | None = None) -> Pulled:
        """Fetch new, edited and deleted answers."""
        from partialab.project.exchange import Exchange, Pulled

        with self._space.exclusive():
            with self._space.database.transaction() as connection:
                if not asking.active_boards(connection):
                    return Pulled()
            return Exchange(self._space, url, api_key).pull()

    def evaluate(
        self,
        file: str | Path | None = None,
        *,
        facets: Sequence[str] | None = None,
        format: str | None = None,
        model: str | Path | None = None,
        device: str = "auto",
    ) -> Scores:
        """Exact-span scores on ``file``, else on the test, dev or held-out set."""
        from partialab.model.tagger import Tagger

        tagger = Tagger.load(model or self._space.latest_model, device=device)
        last, fresh = learning.last_training(self._space)
        if model is None and last and not fresh:
            self._space.progress.warn(
                "The project has changed since this model was trained, so it may have seen text "
                "that is now scored, or lack labels. Run `partialab train` first."
            )
        return scoring.evaluate(self._space, tagger, file, facets, format)

    def export(
        self, output: str | Path | TextIO, *, output_format: str | None = None
    ) -> dict[str, Any]:
        """Write every occurrence with its labels. Counts ``records`` and what is ``left_out``."""
        if isinstance(output, str | Path):
            name = formats.output_format(Path(output), output_format)
            with new_file(Path(output)) as stream:
                return self.export(stream, output_format=name)
        count = 0

        def counted(records: Iterator[Record]) -> Iterator[Record]:
            nonlocal count
            for record in records:
                count += 1
                yield record

        name = formats.output_format(None, output_format)
        with self._space.database.transaction() as connection:
            schema = self._space.schema(connection)
            records = counted(corpus.records(connection, schema))
            left_out = formats.write(records, output, schema=schema, format=name)
        return {"records": count, "left_out": dict(left_out)}

    def report(self, output: str | Path | None = None, *, device: str = "auto") -> Report:
        """Write one HTML page: time spent, measured costs, the score and what more time buys."""
        from partialab.project.reporting import report

        return report(self._space, Path(output or self.folder / "report.html"), device)


def _exists(space: Workspace) -> bool:
    return any((space.folder / name).is_file() for name in (FILE_NAME, DATABASE_NAME))


def _located(encoder: str | None) -> str | None:
    """An encoder's name, made absolute if it is a folder seen from the current one."""
    return str(Path(encoder).resolve()) if encoder and Path(encoder).is_dir() else encoder
