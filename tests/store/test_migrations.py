"""A released project's rows, moved to each kind of database and then migrated."""

import json
import shutil

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from partialab import Project
from partialab.bundled import bundled
from partialab.store.rows import digest
from tests.releases.interface import HOME, exported

SAVED = HOME / "0.1.0"


def released(url, extra=()):
    """Fill a database at revision 0003 with the saved project, and ``extra`` occurrences."""
    config = Config()
    config.set_main_option("script_location", str(bundled("migrations")))
    source = f"sqlite:///file:{SAVED / 'partialab.db'}?immutable=1&uri=true"
    engines = (sa.create_engine(each, poolclass=sa.NullPool) for each in (source, url))
    with next(engines).connect() as old, next(engines).begin() as new:
        config.attributes["connection"] = new
        command.upgrade(config, "0003")
        (tables := sa.MetaData()).reflect(new)
        for table in tables.sorted_tables:
            for row in old.execute(sa.select(table)) if table.name != "alembic_version" else ():
                new.execute(
                    table.insert(), {k: v for k, v in row._asdict().items() if v is not None}
                )
        if new.dialect.name == "postgresql":
            new.exec_driver_sql("ALTER SEQUENCE imports_id_seq RESTART 1000")
        for key, (text, piece) in enumerate(extra, 1000):
            sentence = {"id": key, "digest": digest(text), "text": text}
            new.execute(tables.tables["sentences"].insert(), sentence)
            place = {"id": key, "sentence_id": key, "import_id": 1, "digest": str(key)}
            place |= {"split": "pool", **({"piece": piece} if piece else {})}
            new.execute(tables.tables["occurrences"].insert(), place)


def test_a_released_project_comes_along_whole(database_url, tmp_path):
    lone = ["abc", 7, " ", "\n"]  # the first sentence of this text was erased
    released(database_url, [("  Spaced out. ", None), ("The rest.", lone)])
    shutil.copytree(
        SAVED, tmp_path / "project", dirs_exist_ok=True, ignore=lambda *_: ["partialab.db"]
    )
    project = Project.open(tmp_path / "project")
    *records, spaced, rest = exported(project)
    assert records == json.loads((SAVED / "expected.json").read_text("utf-8"))["records"]
    assert any("sentences" in record for record in records)
    assert (spaced["text"], rest["text"]) == ("  Spaced out. ", "The rest.")
    assert project.status().splitting == "long"
    project.export(tmp_path / "all.csv")
    assert project.import_files(tmp_path / "all.csv").import_id is None
