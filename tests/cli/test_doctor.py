import json
import socket

import pytest

from partialab.project.doctor import doctor


def states(folder, **options):
    return {each.name: (each.state, each.message) for each in doctor(folder, **options).checks}


@pytest.fixture
def folder(cli, corpus, tiny_encoder, tmp_path):
    cli("init", "--encoder", tiny_encoder)
    cli("import", corpus["gold"])
    return tmp_path / "project"


@pytest.mark.slow
def test_a_sound_project_passes_every_check(cli, folder):
    cli("train", "--epochs", 1)
    found = cli("doctor", "--json")
    assert found["ok"]
    said = {each["name"]: each["message"] for each in found["checks"]}
    assert "encodes" in said["encoder"]
    assert "predicts" in said["model"]
    assert "private Label Studio" in said["server"]


def test_it_leaves_a_folder_without_a_database_as_it_was(tiny_encoder, tmp_path):
    (tmp_path / "partialab.toml").write_text(f"encoder = {json.dumps(tiny_encoder)}")
    assert doctor(tmp_path).ok
    assert [path.name for path in tmp_path.iterdir()] == ["partialab.toml"]


def test_each_fault_is_named_with_its_way_out_and_stops_no_other_check(cli, folder, tmp_path):
    (folder / "partialab.db").write_text("not a database" * 100)
    (folder / "models" / "latest").mkdir(parents=True)
    (folder / "empty").mkdir()
    (folder / "partialab.toml").write_text('encoder = "empty"')
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        found = states(folder, device="cuda:99", url=url, api_key="secret")
    ways = {
        "device": "--device cpu",
        "encoder": "--encoder",
        "database": "Check its URL",
        "model": "partialab train",
        "server": "that it is running",
    }
    for name, way in ways.items():
        assert found[name][0] == "failed"
        assert way in found[name][1]
    assert "secret" not in str(found)
    cli("doctor", status=1)


def test_a_damaged_page_of_the_database_is_found(folder):
    with (folder / "partialab.db").open("r+b") as file:
        file.seek(-3 * 4096, 2)
        file.write(b"\xff" * 4096)
    assert states(folder)["database"][0] == "failed"


@pytest.mark.studio
def test_a_real_server_takes_the_right_key_and_refuses_a_wrong_one(folder, studio_server):
    right = states(folder, url=studio_server.url, api_key=studio_server.api_key)
    assert right["server"][0] == "ok"
    wrong = states(folder, url=studio_server.url, api_key="0" * 40)
    assert wrong["server"][0] == "failed"
    assert "LABEL_STUDIO_API_KEY" in wrong["server"][1]
