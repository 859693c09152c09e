"""Killing `machine run` while it asks a real llama-server, resuming it, and training."""

import subprocess
import sys
import threading
from collections import Counter

import httpx

from partialab.progress import SILENT
from partialab.project.workspace import Workspace
from partialab.store.tables import sentences, votes
from tests.llama import text_of
from tests.reviews import reviews, write_jsonl

RECORDS = [record for record in reviews(80) if len(record["spans"]) == 1]
EXAMPLES, POOL = RECORDS[:3], [record["text"] for record in RECORDS[3:10]]
BEFORE_THE_KILL, CONCURRENCY = 3, 2


class Relay:
    """Passes requests on to the server and keeps count. It holds back those after the first few."""

    def __init__(self, url):
        self.url, self.lock = url, threading.Lock()
        self.passed, self.held, self.tokens = [], [], {}
        self.all_held, self.killed = threading.Event(), threading.Event()

    def __call__(self, request):
        with self.lock:
            holds = len(self.passed) >= BEFORE_THE_KILL and not self.killed.is_set()
            (self.held if holds else self.passed).append(text_of(request))
            if len(self.held) == CONCURRENCY:
                self.all_held.set()
        if holds:
            self.killed.wait()
            return None
        reply = httpx.post(
            f"{self.url}/chat/completions", json=request, timeout=120, trust_env=False
        )
        self.tokens[text_of(request)] = reply.json()["usage"]["total_tokens"]
        return reply.status_code, reply.json(), {}


def stored_votes(folder):
    with Workspace(folder, None, SILENT).database.transaction() as connection:
        return connection.execute(votes.join(sentences).select().order_by(votes.c.id)).all()


def test_a_killed_run_loses_no_answer_and_repeats_none(
    llama_server, mock_llm, cli, tiny_encoder, short_training, tmp_path
):
    folder = tmp_path / "project"
    mock_llm.respond = relay = Relay(llama_server)
    cli("init", "--types", "positive,negative", "--encoder", tiny_encoder)
    cli("import", write_jsonl(tmp_path / "examples.jsonl", EXAMPLES))
    cli("import", write_jsonl(tmp_path / "pool.jsonl", [{"text": text} for text in POOL]))
    (prompt := tmp_path / "prompt.txt").write_text("Find the dish.")
    options = ["--prompt", prompt, "--concurrency", CONCURRENCY, "--max-tokens", 50]
    cli("machine", "add", "smol", "--llm", "smol", "--url", mock_llm.url, *options)

    command = [sys.executable, "-m", "partialab", "-C", folder, "machine", "run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            while not relay.all_held.wait(0.05):
                assert process.poll() is None, process.stderr.read()
        finally:
            process.kill()
            relay.killed.set()
    before = stored_votes(folder)
    assert Counter(vote.text for vote in before) == Counter(relay.passed)
    assert len(before) == BEFORE_THE_KILL

    resumed = cli("machine", "run", "--json")
    assert resumed["answered"] + resumed["failed"] == len(POOL) - BEFORE_THE_KILL
    assert Counter(relay.passed) == Counter(POOL)
    after = stored_votes(folder)
    assert (after[:BEFORE_THE_KILL], len(after)) == (before, len(POOL))
    assert {vote.text: vote.input_tokens + vote.output_tokens for vote in after} == relay.tokens
    assert any(vote.informative for vote in after)

    cli("train", "--device", "cpu")
    (machine,) = cli("machine", "list", "--json")["machines"]
    assert list(machine["reliability"]) == ["run-1"]
