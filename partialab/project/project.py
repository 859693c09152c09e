"""The public face of a project. Each method does what the command of its name does."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from partialab.errors import PartialabError, UsageError
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.tags import TagSet
from partialab.model.settings import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, encoder_for
from partialab.progress import SILENT, Progress
from partialab.project import learning
from partialab.project.asking_methods import AskingMethods
from partialab.project.config import FILE_NAME, write_config
from partialab.project.corpus_methods import CorpusMethods
from partialab.project.model_methods import ModelMethods
from partialab.project.workspace import DATABASE_NAME, Workspace

_DEFAULT_ENCODERS = (DEFAULT_ENCODER, MULTILINGUAL_ENCODER)


class Project(CorpusMethods, AskingMethods, ModelMethods):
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
        if language and not encoder and project._space.config.encoder in _DEFAULT_ENCODERS:
            encoder = encoder_for(language)
        write_config(project.folder, declared, encoder=learning.located(encoder), language=language)
        project._space.note_new_types()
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


def _exists(space: Workspace) -> bool:
    return any((space.folder / name).is_file() for name in (FILE_NAME, DATABASE_NAME))
