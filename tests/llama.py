"""OpenAI-compatible servers on loopback: a real llama-server, and a mock for what it cannot do."""

import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from filelock import FileLock

from partialab.studio.addresses import LOOPBACK, free_port
from tests.machines.llama_setup import TOOLS, model, program

LLAMA_KEY = "the-right-key"


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The base URL of a server with two slots of 1,024 tokens. Its model is often wrong."""
    with _running(tmp_path_factory.mktemp("llama") / "log") as url:
        yield url


@pytest.fixture
def locked_llama_server(tmp_path):
    """The same, but it demands ``LLAMA_KEY``."""
    with _running(tmp_path / "llama.log", "--api-key", LLAMA_KEY) as url:
        yield url


@contextmanager
def _running(log, *options):
    TOOLS.mkdir(exist_ok=True)
    with FileLock(TOOLS / "llama.lock"):
        if not (server := program()):
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("This test needs llama-server on PATH, or micromamba to install it with.")
        command = [server, "--model", model(), "--ctx-size", 2048, "--parallel", 2, "--threads", 1]
    command += ["--host", LOOPBACK, "--port", port := free_port(), "--no-warmup", *options]
    environment = {name: value for name, value in os.environ.items() if "LLAMA_" not in name}
    with log.open("wb") as output:
        process = subprocess.Popen(map(str, command), stdout=output, stderr=output, env=environment)
    try:
        while not _is_ready(f"http://{LOOPBACK}:{port}"):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield f"http://{LOOPBACK}:{port}/v1"
    finally:
        process.kill()
        process.wait()


def _is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success
    return False


@pytest.fixture
def mock_llm():
    """A :class:`MockLLM`, which answers "no spans" until a test sets its ``respond``."""
    with MockLLM() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def completion(*choices, tokens=(100, 10)):
    """A reply. A choice is a list of spans, a message's text, or the choice's whole JSON."""

    def whole(choice):
        text = json.dumps({"spans": choice}) if isinstance(choice, list) else choice
        usual = {"finish_reason": "stop", "message": {"role": "assistant", "content": text}}
        return choice if isinstance(choice, dict) else usual

    usage = tokens and dict(zip(["prompt_tokens", "completion_tokens", "total_tokens"], tokens))  # noqa: B905
    return 200, {"choices": [*map(whole, choices)], "usage": usage}, {}


def failure(status, message="Failed.", code=None, retry_after=None):
    """An error reply in OpenAI's format."""
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return status, {"error": {"message": message, "code": code}}, headers


def text_of(request):
    """The sentence that a request asks about."""
    return json.loads(request["messages"][-1]["content"].splitlines()[-1])["text"]


class MockLLM(ThreadingHTTPServer):
    """Serves at ``url``, and keeps the JSON ``requests`` and their ``headers``.

    ``respond`` takes a request, and returns a :func:`completion`, a :func:`failure`, or None to
    hang up.
    """

    request_queue_size = 100

    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}/v1"
        self.requests, self.headers = [], []
        self.respond = lambda request: completion(*[[]] * request.get("n", 1))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        if reply := self.server.respond(request):
            status, body, headers = reply
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {"Content-Type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

    def log_message(self, *words):
        pass
