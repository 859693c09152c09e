import json
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from partialab import Project, demo
from partialab.simulation import runs
from tests.releases.interface import HOME, keys, lost_keys


@pytest.mark.usefixtures("short_training")
@pytest.mark.slow
def test_the_demo_runs_the_loop_in_its_own_database_and_ends_with_a_report(
    cli, tiny_encoder, tmp_path, monkeypatch
):
    # Fewer rounds of the same code keep the test quick.
    monkeypatch.setattr(demo, "_ROUNDS", 2)
    monkeypatch.setattr(runs, "ROUNDS", (0.1, 0.15, 0.2))
    monkeypatch.setattr(demo, "simulate", partial(demo.simulate, jobs=1))
    monkeypatch.setenv("PARTIALAB_DB", f"sqlite:///{tmp_path}/real.db")
    result = cli("demo", tmp_path / "demo", "--encoder", tiny_encoder, "--seeds", 1, "--json")
    assert "Learning curves" in Path(result["report"]).read_text()
    assert len(result["f1"]) == 2
    for recorded in HOME.glob("*-interface/keys-demo.json"):
        (released,) = json.loads(recorded.read_bytes()).values()
        assert lost_keys(released, keys(result)) == []
    assert not (tmp_path / "real.db").exists()
    with closing(sqlite3.connect(tmp_path / "demo" / "partialab.db")) as connection:
        # One on the votes alone, and one after each round.
        assert connection.execute("SELECT count(*) FROM trainings").fetchone() == (3,)
    project = Project.open(result["project"], db=f"sqlite:///{tmp_path}/demo/partialab.db")
    (machine,) = project.machines().as_dict()["machines"]
    assert (machine["name"], machine["answered"]) == ("terms", 520)


def test_the_demo_leaves_a_folder_in_use_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in cli("demo", tmp_path, status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
