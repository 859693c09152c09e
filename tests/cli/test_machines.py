"""Adding, running and removing machines, with a term list and an LLM server on loopback."""

import io
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from partialab import Project
from partialab.progress import SILENT, Progress
from partialab.project.machines import running
from partialab.project.workspace import Workspace
from partialab.store import corpus as stored
from tests.database_fixtures import dump
from tests.plugin_fixtures import install, package  # noqa: F401
from tests.reviews import DISHES, read_jsonl, reviews, write_jsonl

RECORDS = reviews(160)
GOLD = {record["text"]: record["spans"] for record in RECORDS}
POOL, TEST = list(GOLD)[:120], list(GOLD)[120:]
PRICE = 0.0012
"""Of one request, at --price 1,2."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = json.loads(body["messages"][-1]["content"])["text"]
        self.server.asked.append(text)
        self.server.prompts.append(body["messages"][:-1])
        status, reply = self.server.on_request(text) or (200, right_reply(text))
        choice = {"message": {"content": reply}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 900, "completion_tokens": 150}
        data = {"choices": [choice] * body.get("n", 1), "usage": usage}
        content = json.dumps(data if status == 200 else {"error": {"message": reply}}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def right_reply(text):
    def quote(start, end, label):
        words = text[start:end]
        return {"text": words, "occurrence": text[:end].count(words), "type": label}

    return json.dumps({"spans": [quote(**span) for span in GOLD[text]]})


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.prompts, server.on_request = [], [], lambda _: None
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def pool(cli, corpus):
    cli("init", "--types", "positive,negative")
    cli("import", corpus["text"])


@pytest.fixture
def llm(cli, pool, server):
    cli("machine", "add", "gpt", "--llm", "m", "--url", server.url, "--price", "1,2")
    return server


@pytest.fixture
def terms(tmp_path):
    (path := tmp_path / "dishes.txt").write_text("\n".join(DISHES))
    return path


def listed(cli):
    return {each["name"]: each for each in cli("machine", "list", "--json")["machines"]}


def votes_in(folder):
    space = Workspace(folder, None, SILENT)
    with space.database.transaction() as connection:
        ids = stored.trainable_ids(connection, labelled=False)
        return [v for each in stored.load_sentences(connection, ids).values() for v in each.votes]


def test_a_term_list_is_run_scored_and_removed(database_url, cli, corpus, terms, tmp_path):
    cli("import", corpus["text"])
    cli("import", corpus["test"], "--split", "test")
    before, exported = dump(database_url), cli("export")
    cli("machine", "add", "dishes", "--terms", terms)
    assert "machine run" in cli("status", "--json")["next"]
    assert cli("machine", "run", "--dry-run", "--json")["answered"] == 160
    assert cli("machine", "run", "--json")["answered"] == 160
    assert "no sentences left" in cli("machine", "run")
    found = listed(cli)["dishes"]
    assert (found["f1"], found["boundaries_only"], found["scored"]) == (1, True, 40)
    state = cli("status", "--json")
    assert (state["next"][-5:], state["kinds"]["none"], state["annotators"]) == ("train", 120, [])
    assert "boundaries only" in cli("status")
    assert cli("export") == exported

    terms.write_text("soup\n")
    assert cli("machine", "run", "--json")["answered"] == 160
    assert len(dump(database_url)["votes"]) == 160
    assert 0 < listed(cli)["dishes"]["f1"] < 0.5
    assert cli("machine", "remove", "dishes", "--yes", "--json")["votes"] == 160
    assert dump(database_url) == before


@pytest.mark.parametrize(("answer", "status"), [("", 1), ("n\n", 1), ("y\n", 0)])
def test_removing_asks_first(cli, pool, terms, monkeypatch, answer, status):
    cli("machine", "add", "dishes", "--terms", terms)
    monkeypatch.setattr("sys.stdin", io.StringIO(answer))
    cli("machine", "remove", "dishes", status=status)
    assert len(listed(cli)) == status


def test_a_project_without_types_takes_those_of_a_term_list(cli, corpus, tmp_path):
    cli("import", corpus["text"])
    (path := tmp_path / "project" / "terms.tsv").write_text("soup\tfood\ntea\tdrink\n")
    assert cli("machine", "add", "menu", "--terms", path, "--json")["options"] == {
        "file": "./terms.tsv"
    }
    moved = Project.open(shutil.copytree(tmp_path / "project", tmp_path / "moved"))
    path.unlink()
    assert moved.run_machines().answered == 120
    assert set(moved.schema.as_dict()["label"]) == {"food", "drink"}
    assert set(moved.remove_machine("menu").types) == {"food", "drink"}


def test_nothing_is_paid_for_twice(cli, llm):
    estimate = cli("machine", "run", "--dry-run", "--json")
    assert (estimate["answered"], estimate["spent"] > 0, llm.asked) == (120, True, [])
    llm.on_request = lambda text: (200, "Sorry!") if text in POOL[:5] else None
    assert "--limit" in cli("machine", "run", "--limit", "30")
    assert len(llm.asked) == 30
    cli("machine", "add", "gpt", "--llm", "another-model")
    cli("machine", "run")
    assert sorted(llm.asked) == sorted(POOL)
    found = listed(cli)["gpt"]
    assert (found["answered"], found["failures"]) == (115, {"invalid": 5})
    assert cli("machine", "run", "--json")["spent"] == 0

    llm.on_request = lambda _: None
    assert cli("machine", "run", "--retry-failed", "--json")["answered"] == 5
    found = listed(cli)["gpt"]
    assert (found["failed"], found["spent"]) == (0, pytest.approx(125 * PRICE))
    assert cli("undo", "--json")["kept"] == 120


def test_an_estimate_without_a_price_does_not_promise_a_free_run(cli, llm):
    assert "The bill would be about" in cli("machine", "run", "--dry-run")
    assert "`partialab machine run gpt --dry-run`" in cli("machine", "add", "gpt", "--price", "")
    said = cli("machine", "run", "--dry-run", "--limit", "5")
    assert "It has no price" in said
    assert "would stop at --limit" in said


def test_answers_before_an_error_are_kept(cli, llm):
    cli("machine", "add", "gpt", "--concurrency", "1")
    llm.on_request = lambda _: (401, "Bad key") if len(llm.asked) == 8 else None
    said = cli("machine", "run", status=1)
    assert f"{llm.url}, a server on this computer" in said
    assert "Stored 7 answers" in said
    assert cli("machine", "run", "--json")["answered"] == 113


def test_the_user_is_warned_before_text_leaves_the_computer(llm, tmp_path, monkeypatch):
    assert not running.is_local("https://localhost.example.org/v1")
    monkeypatch.setattr(running, "is_local", lambda _: False)
    warned = []

    class Listener(Progress):
        def warn(self, message):
            warned.append((len(llm.asked), message))

    Project.open(tmp_path / "project", progress=Listener()).run_machines(limit=1)
    assert [(n, "leaves this computer" in said) for n, said in warned] == [(0, True)]


def test_max_spend_is_for_all_machines_together(cli, llm):
    cli("machine", "add", "two", "--llm", "m", "--url", llm.url, "--price", "1,2")
    done = cli("machine", "run", "--limit", "20", "--max-spend", "0.04", "--json")
    first, second = done["machines"]
    assert (first["answered"], second["stopped"]) == (20, "max-spend")
    assert 20 * PRICE < done["spent"] <= 0.04
    assert done["spent"] == pytest.approx(len(llm.asked) * PRICE)
    assert cli("machine", "run", "--dry-run", "--max-spend", "0.01", "--json")["spent"] == 0.01


def test_labelled_sentences_take_a_small_share_and_scored_ones_are_no_examples(
    cli, llm, corpus, tmp_path, monkeypatch
):
    monkeypatch.setattr("partialab.project.machines.jobs._CHECKED", 15)
    monkeypatch.setattr("partialab.project.machines.jobs._SCORED", 30)
    cli("import", corpus["test"], "--split", "test")
    bare = [{"text": text, "spans": GOLD[text]} for text in POOL[:50]]
    cli("import", write_jsonl(tmp_path / "labels.jsonl", bare))

    def asked(texts):
        return len(set(llm.asked) & set(texts))

    cli("machine", "run", "--limit", "24")
    assert (asked(POOL[50:]), asked(POOL[:50]), asked(TEST)) == (15, 5, 4)
    cli("machine", "run")
    assert (asked(POOL[50:]), asked(POOL[:50]), asked(TEST)) == (70, 15, 30)
    shown = {json.loads(turn["content"])["text"] for each in llm.prompts for turn in each[1::2]}
    assert len(shown) == 10
    assert shown <= set(POOL[:50]) - set(llm.asked)
    found = listed(cli)["gpt"]
    assert (found["f1"], found["scored"], found["unscored"]) == (1, 30, 10)
    assert found["price_per_thousand"] == pytest.approx(1000 * PRICE)


def test_a_round_gives_its_own_order(cli, llm, corpus, tmp_path):
    cli("import", corpus["test"], "--split", "test")
    cli("machine", "add", "gpt", "--concurrency", "1")
    space = Workspace(tmp_path / "project", None, SILENT)
    with space.exclusive():
        running.run_machines(space, order=[9, 3, 125, 7, 1, 5])
    assert [text in TEST for text in llm.asked] == [False] * 4 + [True, False]
    assert [POOL.index(text) + 1 for text in llm.asked if text in POOL] == [9, 3, 7, 1, 5]


def test_a_run_blocks_only_another_run_of_its_machine(database_url, llm, tmp_path):
    folder, begun, go, waiting = tmp_path / "project", *(threading.Event() for _ in range(3))

    def hold(_):
        begun.set()
        go.wait(60)

    llm.on_request = hold

    class Listener(Progress):
        def note(self, message):
            waiting.set()

    with ThreadPoolExecutor() as threads:
        try:
            first = threads.submit(Project.open(folder).run_machines, limit=60)
            assert begun.wait(60)
            second = threads.submit(Project.open(folder, progress=Listener()).run_machines)
            assert waiting.wait(60)
            with (space := Workspace(folder, None, SILENT)).exclusive():
                assert running.run_machines(space).machines[0].stopped == "busy"
            project = Project.open(folder)
            project.rename_type("positive", "good")
            project.add_types(["mixed"])
        finally:
            go.set()
        assert first.result().answered == 60
        second.result()
    assert sorted(llm.asked) == sorted(POOL)
    assert project.schema.as_dict() == {"label": ["good", "negative", "mixed"]}
    names = {name for vote in votes_in(folder) for _, name in vote.annotation.pairs()}
    assert names == {"good", "negative"}
    assert sum("mixed" in row for row in dump(database_url)["votes"]) == 60


def test_forget_and_rename_reach_votes(cli, terms, tmp_path):
    records = [{"id": 1, "text": "Zebedee had soup."}, {"id": 2, "text": "More soup."}]
    cli("import", write_jsonl(tmp_path / "two.jsonl", records))
    (path := tmp_path / "terms.tsv").write_text("soup\tfood\n")
    cli("machine", "add", "menu", "--terms", path)
    cli("machine", "run")
    cli("types", "rename", "food", "dish")
    assert cli("forget", "1", "--json")["votes"] == 1
    (vote,) = votes_in(tmp_path / "project")
    assert list(vote.annotation.pairs()) == [("label", "dish")]
    assert [each["id"] for each in read_jsonl(cli("export"))] == [2]


@pytest.mark.parametrize(
    "words",
    [
        "--key-env sk-hunter2hunter2",
        "--key-env gsk_hunter2hunter2hunter2",
        "--key-env " + "0HUNTER2" * 5,
        "--key-env A" + "0HUNTER2" * 5,
        "--url http://me:hunter2@127.0.0.1/v1",
        "--url http://127.0.0.1/v1?key=hunter2",
        "--url http://127.0.0.1/sk-hunter2hunter2hunter2/v1",
        "--option api_key=hunter2",
    ],
)
def test_a_secret_is_neither_stored_nor_repeated(cli, llm, tmp_path, words):
    said = cli("machine", "add", "gpt", *words.split(), status=2)
    assert "environment variable" in said
    assert "hunter2" not in said.lower()
    assert b"hunter2" not in (tmp_path / "project" / "partialab.db").read_bytes().lower()


@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        ("add new", 2, "--llm, --hf, --terms"),
        ("add new --llm m --hf m", 2, "only one"),
        ("add gpt --terms x.txt", 1, "another name"),
        ("add gpt --price 1", 2, "--price 0.15,0.60"),
        ("add gpt --runs 0", 2, "runs"),
        ("add new --terms missing.txt", 1, "missing.txt"),
        ("add new --kind abacus", 2, "terms"),
        ("run nobody", 1, "Its machines are gpt"),
        ("run --max-spend nan", 2, "such as 0.50"),
        ("run --limit -1", 2, "such as 500"),
    ],
)
def test_mistakes_say_what_to_do_and_change_nothing(cli, llm, words, status, advice):
    before = listed(cli)
    assert advice in cli("machine", *words.split(), status=status)
    assert (listed(cli), llm.asked) == (before, [])


def test_the_prompt_can_be_printed_and_replaced(cli, llm, tmp_path):
    usual = cli("machine", "prompt", "gpt", "--template")
    (path := tmp_path / "prompt.txt").write_text("Find the dishes.\n" + usual)
    shown = cli("machine", "prompt", "gpt", "--file", path, "--text", "A pie.")
    assert all(words in shown for words in ("Find the dishes.", "- positive", "A pie."))
    path.unlink()
    cli("machine", "run", "--limit", "1")
    assert llm.prompts[0][0]["content"].startswith("Find the dishes.")
    assert cli("machine", "prompt", "gpt", "--reset", "--template") == usual


PLUGIN = """
from partialab.labels.annotation import Annotation, Span
from partialab.machines.protocol import Answer

class First:
    model, version, runs, address = "first", "1", ["a"], None

    def __init__(self, options, task):
        self.span = Span(0, options["length"], (("label", options["type"]),))

    def label(self, jobs, max_spend):
        yield [Answer(job.sentence, "a", "label", Annotation("full", (self.span,))) for job in jobs]
"""


def test_a_plugins_machine_cannot_add_a_type(cli, pool, package, tmp_path):  # noqa: F811
    package("first_letters", PLUGIN, machines={"first": "First"})
    cli("machine", "add", "m", "--kind", "first", "--option", "length=2", "--option", "type=odd")
    assert cli("machine", "run", "--json")["failures"] == {"invented": 120}
    assert not any(vote.annotation.complete for vote in votes_in(tmp_path / "project"))
    cli("machine", "add", "m", "--option", "type=positive")
    assert cli("machine", "run", "--retry-failed", "--json")["answered"] == 120
    assert cli("status", "--json")["facets"] == {"label": ["positive", "negative"]}
