"""The state of a project: its folder, settings, database and lock."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection

from partialab.atomic import recover
from partialab.errors import PartialabError
from partialab.labels.schema import Schema
from partialab.labels.tokenizers import particles_of, with_particles
from partialab.model.encoding.default import new_project_encoder
from partialab.progress import Progress
from partialab.project.config import (
    FILE_NAME,
    Config,
    begin_config,
    is_blank,
    read_config,
    was_generated,
    write_config,
)
from partialab.sampling.costs import Costs, costs_named
from partialab.store import guidelines, history, label_types, removal, sqlite
from partialab.store.database import Database
from partialab.store.locks import database_lock, file_lock

DATABASE_NAME = "partialab.db"


class MachineBusyError(PartialabError):
    """Another command is running this machine."""


class Workspace:
    """A project's folder, settings and database, and where its messages go."""

    def __init__(self, folder: Path, db: str | URL | None, progress: Progress) -> None:
        self.folder = folder.absolute()
        self.progress = progress
        self.cache = self.folder / ".cache"
        self.frames = self.cache / "frames"
        self.latest_model = self.folder / "models" / "latest"
        self.best_model = self.latest_model.with_name("preset-best")
        self.kept_models = self.latest_model.with_name("kept")
        self.db_url = db or os.environ.get("PARTIALAB_DB") or None
        self._settings, self._own_database = self.folder / FILE_NAME, self.folder / DATABASE_NAME
        self._url = self.db_url or URL.create("sqlite", database=str(self._own_database))
        self._lock = FileLock(self.cache / "lock")
        # Release 0.1.0 left a lock, but no settings, in a folder that only joined a database.
        self._trace = self.cache / ("has-settings" if self.db_url else "lock")

    @property
    def is_new(self) -> bool:
        """Whether no project was ever created here. The user may have prepared its settings."""
        emptied = self._settings.exists() and is_blank(self.folder)
        used = sqlite.has_content(self._own_database) or self._trace.exists()
        return not (emptied or used or was_generated(self.folder))

    @property
    def config(self) -> Config:
        """Read on each use, so that a long-lived project sees the user's edits."""
        if is_blank(self.folder) and not self.is_new:
            state = "empty" if self._settings.exists() else "missing"
            if not (self.db_url or sqlite.has_content(self._own_database)):
                state += f", and its database {DATABASE_NAME} is missing or empty too"
            raise PartialabError(
                f"The project's settings file {self._settings} is {state}. Nothing was changed. "
                "Restore what is lost from a backup. To go on with the default settings, run "
                "`partialab init --recreate`, which keeps whatever the database holds."
            )
        return read_config(self.folder)

    @property
    def encoder(self) -> str:
        """The encoder of this folder's project, or else the one that a new project would get."""
        unused = self.is_new and is_blank(self.folder) and not self.latest_model.exists()
        return new_project_encoder() if unused else read_config(self.folder).encoder

    @property
    def tokenizer(self) -> str:
        """The tokenizer of partialab.toml, with any particles that the saved model has learned."""
        used = ""
        with suppress(OSError, ValueError, KeyError, TypeError):
            used = str(json.loads((self.latest_model / "model.json").read_bytes())["tokenizer"])
        return with_particles(self.config.tokenizer, particles_of(used))

    @cached_property
    def database(self) -> Database:
        """The existing database, or a new one for settings that the user has prepared."""
        prepared = self.is_new and not self.db_url and self._settings.exists()
        database = Database(self._url, create=prepared)
        self._recover()
        return database

    def check_readable(self) -> None:
        """Fail unless the project has a database that can be read without migrating it."""
        Database(self._url, create=False, migrate=False)

    def create_missing(self) -> None:
        """Make the folder, the database and partialab.toml, where they are missing or empty."""
        self.folder.mkdir(parents=True, exist_ok=True)
        encoder = self.encoder
        # In this order, a command that starts meanwhile never finds one of the two lost.
        if (blank := is_blank(self.folder)) and not self.db_url:
            begin_config(self.folder, encoder)
        self.database = Database(self._url)
        if blank:
            write_config(self.folder, {}, encoder=encoder)

    @contextmanager
    def provisional(self, *, keep: bool) -> Iterator[None]:
        """Create a project, which stays only if ``keep`` and the block ends well."""
        files = [path for path in (self._settings, self._own_database) if not path.exists()]
        folders = [path for path in (self.cache, self.folder) if not path.exists()]
        kept = False
        try:
            self.create_missing()
            yield
            if keep:
                write_config(self.folder, {})
                kept = True
        finally:
            if not kept and self.folder.is_dir():
                self._discard(files, folders)

    def _discard(self, files: list[Path], folders: list[Path]) -> None:
        with file_lock(self._lock, self._waiting):
            if not self.db_url:
                with suppress(PartialabError), self.database.transaction() as connection:
                    if removal.past_imports(connection):
                        return  # another command has stored something meanwhile
            for file in files:
                file.unlink(missing_ok=True)
        for trace in (self._trace, Path(self._lock.lock_file)):
            with suppress(OSError):
                trace.unlink()
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    def schema(self, connection: Connection | None = None) -> Schema:
        """The declared types, then those that imports brought."""
        with nullcontext(connection) if connection else self.database.transaction() as opened:
            return self.config.declared.extended(label_types.stored_schema(opened).pairs())

    def sentence_rule(self, connection: Connection | None = None) -> str | None:
        """Which texts are split: as partialab.toml says, else as an import decided, if one has."""
        with nullcontext(connection) if connection else self.database.transaction() as opened:
            return self.config.sentences or history.sentence_rule(opened)

    def costs(self, name: str | None = None) -> Costs:
        """The assumed costs of that name, or those that partialab.toml names."""
        config = self.config
        return costs_named(name or config.cost_preset, config.costs, hourly_rate=config.hourly_rate)

    def note_new_types(self) -> None:
        """Record the types that partialab.toml has gained, before any label can follow them."""
        declared = self.config.declared
        if not declared.facets:
            return
        with self.database.transaction() as connection:
            new = label_types.unrecorded(connection, declared)
        if new:
            with self.database.transaction(write=True) as connection:
                label_types.record_arrivals(connection, declared)

    def note_guidelines(self, connection: Connection) -> None:
        """Record any change to the guidelines, before a label is imported or a question is sent."""
        config = self.config
        if not guidelines.is_recorded(connection, config.guidelines, config.descriptions):
            guidelines.record(connection, config.guidelines, config.descriptions)

    @contextmanager
    def exclusive(self, *, begin: bool = False) -> Iterator[None]:
        """Wait for any other command that is changing this project. ``begin`` creates a new one."""
        if begin and self.is_new:
            self.create_missing()
        _ = self.config, self.database  # if either is lost, nothing must be made
        if not self._settings.exists():  # a new folder, for a database that --db names
            write_config(self.folder, {})
        self.cache.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            nested = self._lock.is_locked
            stack.enter_context(file_lock(self._lock, self._waiting))
            if self.db_url and not nested:  # another folder may name the same database
                stack.enter_context(database_lock(self.database, self._waiting))
            if not nested:
                self._recover()
                if self.db_url:
                    self._trace.touch()
            self.note_new_types()
            yield

    @contextmanager
    def machine_lock(self, name: str, *, wait: bool = True) -> Iterator[None]:
        """Let no other command run this machine. Never ``wait`` inside :meth:`exclusive`."""

        def waiting() -> None:
            if not wait:
                raise MachineBusyError(f"Another command is running {name}.")
            self.progress.note(f"Waiting for another command that is running {name} to finish.")

        number = 1 + zlib.crc32(name.encode(errors="replace"))
        self.cache.mkdir(parents=True, exist_ok=True)
        with (
            file_lock(FileLock(self.cache / f"machine-{number}.lock"), waiting),
            database_lock(self.database, waiting, number) if self.db_url else nullcontext(),
        ):
            yield

    def _recover(self) -> None:
        for path in (self._settings, self._own_database, self.latest_model, self.best_model):
            recover(path)

    def _waiting(self) -> None:
        self.progress.note("Waiting for another partialab command on this project to finish.")
