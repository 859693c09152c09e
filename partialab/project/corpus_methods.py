"""The methods of a project that move text and labels in and out."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from partialab import formats
from partialab.atomic import new_file
from partialab.labels.sentence import Record
from partialab.project import importing
from partialab.project.workspace import Workspace
from partialab.store import corpus

if TYPE_CHECKING:
    pass


class CorpusMethods:
    """Part of :class:`Project`."""

    _space: Workspace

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
