"""The server's routes, limits and key, and a new model under load."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from partialab import Tagger
from partialab.labels.annotation import Span
from partialab.labels.predictions import Prediction
from partialab.labels.schema import Schema, make_label
from partialab.progress import SILENT
from partialab.project.models.kept import copy_model
from partialab.serving import KEY_VARIABLE, service
from partialab.serving.app import MAX_CHARACTERS, MAX_TEXTS
from partialab.serving.guard import MAX_BYTES
from partialab.serving.label_config import LabelConfig
from tests.reviews import reviews
from tests.serving.server import MODELS, serving
from tests.studio_browser import browser_of

pytestmark = pytest.mark.slow
TEXTS = [each["text"] for each in reviews(24)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def client(folder):
    with serving(folder) as client:
        yield client


def spans_of(reply):
    found = reply.raise_for_status().json()["predictions"]
    assert all(each["predicted"] is True for each in found)
    return [[(s["start"], s["end"], s["label"]) for s in each["spans"]] for each in found]


def expected(model, texts, **options):
    found = Tagger.load(model).predict(texts, **options)
    return [[(s.start, s.end, s.label[0][1]) for s in each.spans] for each in found]


def test_a_batch_gets_what_predict_gives(client, folder):
    texts = ["", " ", "😍 the soup was great.", *TEXTS]
    everything = spans_of(client.post("/predict", json={"texts": texts}))
    assert everything == expected(folder / "model", texts)
    some = spans_of(client.post("/predict", json={"texts": texts, "threshold": 0.99}))
    assert some == expected(folder / "model", texts, threshold=0.99) != everything
    assert spans_of(client.post("/predict", json={"texts": []})) == []


@pytest.mark.parametrize(
    "body",
    [
        b"{",
        b"{}",
        b"[1]",
        b'{"texts": "a"}',
        b'{"texts": [1]}',
        b'{"texts": ["\\ud83d"]}',
        b'{"texts": ["a"], "threshold": NaN}',
        b'{"tasks": [], "label_config": "<"}',
    ],
)
def test_a_bad_request_is_told_why(client, body):
    reply = client.post("/predict", content=body, headers={"content-type": "application/json"})
    assert (reply.status_code, type(reply.json()["detail"])) == (422, str)


def test_too_much_is_refused_without_reading_it(client):
    for texts in ["a"] * (MAX_TEXTS + 1), ["a" * (MAX_CHARACTERS + 1)]:
        assert client.post("/predict", json={"texts": texts}).status_code == 413
    chunked = (b" " * 100_000 for _ in range(MAX_BYTES // 100_000 + 1))
    assert client.post("/predict", content=chunked).status_code == 413
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        connection.sendall(
            b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n\r\n"
        )
        assert b" 413 " in connection.recv(100)
    assert client.get("/health", headers={"host": "rebound.example"}).status_code == 403


def test_the_api_page_needs_nothing_from_elsewhere(client):
    with browser_of() as browser:
        page, elsewhere, own = browser.new_page(), [], str(client.base_url)
        page.route(lambda to: not to.startswith(own), lambda r: elsewhere.append(r) or r.abort())
        page.goto(str(client.base_url.join("/docs")))
        page.get_by_text("/predict").first.wait_for()
        assert f"{MAX_TEXTS:,} texts" in page.inner_text("body")
    assert elsewhere == []


def test_a_new_model_drops_no_request_and_a_damaged_one_is_not_taken(client, folder):
    answers = {client.get("/health").json()["model_version"]: expected(folder / "model", TEXTS)}
    stop, seen = threading.Event(), []

    def ask(at):
        while not stop.is_set():
            reply = client.post("/predict", json={"texts": TEXTS[at : at + 3]})
            seen.append((reply.json()["model_version"], at, spans_of(reply)))

    with ThreadPoolExecutor(8) as threads:
        clients = [threads.submit(ask, at) for at in range(0, 24, 3)]
        try:
            copy_model(MODELS["0.1.2"], folder / "model")
            version = next(line for line in client.said if "Now serving" in line).split()[-1][:-1]
            answers[version] = expected(folder / "model", TEXTS)
            (folder / "model" / "model.safetensors").write_bytes(b"cut")
            next(line for line in client.said if "Still serving the earlier model" in line)
        finally:
            stop.set()
        for each in clients:
            each.result()
    assert {version for version, *_ in seen} == answers.keys()
    assert all(spans == answers[version][at : at + 3] for version, at, spans in seen)
    shutil.copy(MODELS["0.1.2"] / "model.safetensors", folder / "model")


def test_a_key_is_required_off_loopback_and_a_taken_port_is_named(cli, monkeypatch):
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    assert KEY_VARIABLE in cli("serve", "--host", "192.0.2.1", status=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", "--port", taken.getsockname()[1], status=1)


def test_a_key_is_checked(tmp_path):
    with serving(tmp_path, key="s3cret") as client:
        for options, status in (
            ({}, 401),
            ({"headers": {"authorization": "Bearer wrong"}}, 401),
            ({"headers": {"authorization": b"Basic \xe9"}}, 401),
            ({"headers": {"authorization": "Bearer s3cret"}}, 200),
            ({"auth": ("anyone", "s3cret")}, 200),
        ):
            assert client.post("/predict", json={"texts": ["a"]}, **options).status_code == status
        assert client.post("/setup", json={"schema": ""}).status_code == 401
        assert client.get("/health").json()["status"] == "UP"


def test_a_full_queue_refuses_more(monkeypatch):
    monkeypatch.setattr(service, "_MOST_WAITING", 1)
    idle = service.Service(MODELS["0.1.0"], "cpu", SILENT)
    waiting = idle.submit(["the soup was great."])
    with pytest.raises(service.BusyError):
        idle.submit(["more"])
    with idle:
        assert waiting.result(timeout=60)[1][0].spans


def test_suggestions_use_the_names_of_the_users_own_config():
    xml = """<View><Text name="t" value="$body"/>
      <Labels name="k" toName="t"><Label value="Meal" predicted_values="x, food"/></Labels>
      <Labels name="p" toName="t"><Label value="BAD" alias="-1"/></Labels></View>"""
    config = LabelConfig.of(xml, Schema.of({"kind": ["food"], "polarity": ["bad", "good"]}))
    spans = [Span(0, 3, make_label({"kind": "food", "polarity": each})) for each in ("bad", "good")]
    result = config.result(Prediction(config.text_in({"body": "tea"}), spans))
    assert [(e["id"], e["from_name"], e["to_name"], e["value"]["labels"]) for e in result] == [
        ("span0", "k", "t", ["Meal"]),
        ("span0", "p", "t", ["-1"]),
        ("span1", "k", "t", ["Meal"]),
    ]
