"""What a request must pass before its body is read: the key, the host's name and the size."""

import base64
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BYTES = 2_000_000
_TOO_LARGE = f"The request is over the limit of {MAX_BYTES:,} bytes. Send less at a time."
_KEYED = ("/predict", "/setup")


class Guard:
    """With no ``key``, only loopback's names are served, so that no web page can pose as one."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self._app, self._key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (refusal := self._refusal(scope)):
            status, detail = refusal
            asking = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            return await JSONResponse({"detail": detail}, status, asking)(scope, receive, send)
        size = 0

        async def counting() -> Message:  # a chunked body states no length
            nonlocal size
            message = await receive()
            if (size := size + len(message.get("body", b""))) > MAX_BYTES:
                raise HTTPException(413, _TOO_LARGE)
            return message

        return await self._app(scope, counting, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if not self._key:
            with suppress(ValueError):
                if urlsplit(f"//{headers.get('host')}").hostname in (
                    "localhost",
                    scope["server"][0],
                ):
                    return self._size_refusal(headers)
            return (
                403,
                "Without a key, only loopback's own names are served. Set PARTIALAB_SERVE_KEY.",
            )
        if scope["path"] in _KEYED and not hmac.compare_digest(_key_in(headers), self._key):
            return 401, "The key is missing or wrong. Send it as `Authorization: Bearer KEY`."
        return self._size_refusal(headers)

    def _size_refusal(self, headers: Headers) -> tuple[int, str] | None:
        return (413, _TOO_LARGE) if int(headers.get("content-length", 0)) > MAX_BYTES else None


def _key_in(headers: Headers) -> bytes:
    """A bearer token, or the password of basic authentication, which Label Studio uses."""
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1")
