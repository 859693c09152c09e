"""import, export, undo and forget, against a real Label Studio."""

import json

import pytest

from tests.reviews import read_jsonl, reviews, write_jsonl
from tests.studio_fixtures import call_api

pytestmark = pytest.mark.studio
CONFIG = """<View><Text name="text" value="$text"/><Labels name="label" toName="text">
<Label value="positive"/><Label value="negative"/></Labels></View>"""


def test_an_export_goes_through_the_server_and_back_in_each_of_its_formats(
    cli, studio_server, tmp_path
):
    records = reviews(5)
    cli("import", write_jsonl(tmp_path / "a.jsonl", records))
    tasks = json.loads(cli("export", "--output-format", "label-studio"))
    body = {"title": "exported", "label_config": CONFIG}
    path = f"/api/projects/{call_api(studio_server, 'POST', '/api/projects/', body)['id']}"
    call_api(studio_server, "POST", f"{path}/import", tasks)
    for form in ("JSON", "JSON_MIN"):
        cli("undo")
        exported = call_api(studio_server, "GET", f"{path}/export?exportType={form}")
        (tmp_path / "b.json").write_text(json.dumps(exported))
        cli("import", tmp_path / "b.json")
        found = {record["text"]: record["spans"] for record in read_jsonl(cli("export"))}
        assert found == {record["text"]: record["spans"] for record in records}


def test_answers_come_back_by_file_and_a_forgotten_document_leaves_the_server(
    cli, studio_server, tiny_encoder, tmp_path, monkeypatch
):
    monkeypatch.setenv("LABEL_STUDIO_URL", studio_server.url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", studio_server.api_key)
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    texts = {"my zq81 word.": "case", "more zq81.": "case", "they left.": "other"}
    records = [{"text": text, "document": name} for text, name in texts.items()]
    cli("import", write_jsonl(tmp_path / "a.jsonl", records))
    queue = cli("annotate", "--budget", "9m", "--questions", "full", "--json")["projects"]["full"]

    def tasks():
        return call_api(studio_server, "GET", f"/api/tasks/?project={queue}")["tasks"]

    for task in tasks():
        call_api(studio_server, "POST", f"/api/tasks/{task['id']}/annotations/", {"result": []})
    exported = call_api(studio_server, "GET", f"/api/projects/{queue}/export?exportType=JSON")
    (tmp_path / "b.json").write_text(json.dumps(exported))
    assert "Stored 3 answers" in cli("import", tmp_path / "b.json")

    erased = cli("forget", "case", "--json")
    assert (erased["sentences"], erased["labels"], erased["tasks"]) == (2, 2, 2)
    assert [task["data"]["text"] for task in tasks()] == ["they left."]
    assert b"zq81" not in (tmp_path / "project" / "partialab.db").read_bytes()
    assert cli("undo", "--json")["kept"] == 1
    assert cli("undo", "--discard-answers", "--json")["tasks"] == 1
    assert (tasks(), cli("export")) == ([], "")
