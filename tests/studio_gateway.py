"""Servers on loopback that play what a real Label Studio cannot: proxies and the paid editions."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from partialab.screens.names import KEY


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        target = httpx.URL(self.server.url).join(self.path)
        request = httpx.Request(self.command, target, headers=self.headers.items(), content=body)
        reply = self.server.answer(request)
        self.send_response_only(reply.status_code)
        for name in {"content-type", "date", "location", "retry-after"} & set(reply.headers):
            self.send_header(name, reply.headers[name])
        self.send_header("content-length", len(reply.content))
        self.end_headers()
        self.wfile.write(reply.content * (self.command != "HEAD"))

    do_GET = do_HEAD = do_POST = do_PATCH = do_DELETE = respond


@contextmanager
def serving(answer, *, tls=None, handler=Handler):
    """A server that gives each ``httpx.Request`` to its ``answer``. It has a ``url``."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.answer = answer
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def forward(server, request):
    """The real server's reply to a request that was sent to a stand-in."""
    url = server.url + request.url.raw_path.decode()
    options = {"headers": request.headers, "content": request.content, "timeout": 120}
    return httpx.request(request.method, url, trust_env=False, **options)


class PaidEdition:
    """The real server, made to import in the background and to refuse its list of users.

    An import is stored when it is asked after for the second time, unless the workers are
    ``stalled`` or have a ``failure``.
    """

    def __init__(self, server):
        self.server, self.imports = server, []
        self.stalled, self.failure = False, None

    def __call__(self, request):
        path = request.url.path
        if path.startswith("/api/users"):
            return httpx.Response(403, json={"detail": "You do not have permission."})
        if path.endswith("/import"):
            self.imports.append((request, {"status": "created"}))
            return httpx.Response(201, json={"import": len(self.imports)})
        if "/imports/" in path:
            sent, state = self.imports[int(path.split("/")[-2]) - 1]
            if state["status"] == "created":
                state["status"] = "in_progress"
            elif state["status"] == "in_progress" and self.failure:
                state.update(status="failed", error=self.failure)
            elif state["status"] == "in_progress" and not self.stalled:
                forward(self.server, sent).raise_for_status()
                state["status"] = "completed"
            return httpx.Response(200, json=state)
        return forward(self.server, request)

    def keys_sent(self):
        tasks = (task for sent, _ in self.imports for task in json.loads(sent.content))
        return [task["data"][KEY] for task in tasks if KEY in task["data"]]
