"""Serving a tagger over HTTP. It needs the ``serve`` extra."""

import os
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from partialab.errors import PartialabError, UsageError
from partialab.labels.predictions import check_threshold
from partialab.progress import SILENT, Progress
from partialab.studio.addresses import LOOPBACK, checked_host, is_exposed, reachable

KEY_VARIABLE = "PARTIALAB_SERVE_KEY"
PORT = 9090


def serve(
    model: str | Path,
    *,
    host: str = LOOPBACK,
    port: int = PORT,
    threshold: float = 0,
    device: str = "auto",
    progress: Progress = SILENT,
) -> None:
    """Answer requests until interrupted, and follow the ``model`` folder when it is replaced.

    If ``PARTIALAB_SERVE_KEY`` is set, requests must carry it. Off loopback, it must be set.
    """
    check_threshold(threshold)
    host, key = checked_host(host), os.environ.get(KEY_VARIABLE, "").strip()
    if is_exposed(host) and not key:
        raise UsageError(
            f"Other computers can reach {host}, so requests must carry a key. Set {KEY_VARIABLE} "
            "to a long random string, or leave out --host."
        )
    if not all(map(find_spec, ("fastapi_offline", "uvicorn"))):
        raise PartialabError(
            "Serving needs the serve extra. In partialab's folder, run `pip install '.[serve]'`."
        )
    import uvicorn

    from partialab.serving.app import create_app
    from partialab.serving.service import Service

    try:
        listener = socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or "the port must be from 0 to 65535"
        raise PartialabError(f"Cannot listen there: {cause}. Check --host and --port.") from None
    with listener, Service(Path(model), device, progress) as service:
        address = f"http://{reachable(host)}:{listener.getsockname()[1]}"
        progress.note(f"Serving {model} at {address}. The API is described at {address}/docs")
        config = uvicorn.Config(create_app(service, key, threshold), log_level="warning")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
