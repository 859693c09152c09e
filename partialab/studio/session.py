"""Requests through Label Studio's SDK, which loads slowly. Failures come as one safe line."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from partialab.studio.faults import StudioError

T = TypeVar("T")

_TIMEOUT = httpx.Timeout(180, connect=10)


class Session:
    """A server and a key to it. With ``direct``, or on loopback, no proxy is used."""

    def __init__(self, url: str, api_key: str, *, direct: bool = False) -> None:
        address = _address(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self.clock: datetime | None = None
        """The server's time when the last request began."""

        self._key = api_key.strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise StudioError("the Label Studio key is empty or garbled; set LABEL_STUDIO_API_KEY")
        self._sdk: LabelStudio | None = None
        self._http = httpx.Client(
            timeout=_TIMEOUT,
            follow_redirects=True,
            # A proxy cannot reach this machine's loopback, and must not see the key.
            trust_env=not direct and address.host not in ("127.0.0.1", "localhost", "::1"),
            # With no connection left open, there is nothing for a caller to close.
            limits=httpx.Limits(max_keepalive_connections=0),
            event_hooks={"response": [self._read_clock]},
        )

    def call(self, doing: str, request: Callable[[LabelStudio], T]) -> T:
        """Run a request, and turn any failure into one line that holds no secret."""
        status, passing = None, False
        try:
            return self._authorised(request)
        except ApiError as error:
            status, cause = error.status_code, _refusal(error)
            passing = status is not None and (status >= 500 or status in (408, 429))
        except httpx.TimeoutException:
            cause, passing = "it did not answer in time; try again", True
        except httpx.HTTPError as error:
            cause = f"it cannot be reached ({error}); check the address and that it is running"
            passing = True
        except Exception as error:  # the SDK fails in many ways on a reply of another shape
            cause = f"its reply is not Label Studio's ({type(error).__name__}); check the address"
            passing = True  # such as a proxy's page while the server is down
        # Raised out here so as not to chain the SDK's error, whose text holds a session cookie.
        message = f"could not {doing} on Label Studio at {self.url}: {cause}"
        line = " ".join(message.replace(self._key, "***").split())
        raise StudioError(line, status, passing=passing)

    def _authorised(self, request: Callable[[LabelStudio], T]) -> T:
        if self._sdk is not None:
            try:
                return request(self._sdk)
            except ApiError as error:
                # A personal token buys five minutes, which may end on the server's clock first.
                # A refused request has stored nothing, so it is safe to repeat with a new one.
                if error.status_code != 401:
                    raise
        # The SDK would repeat a failed import, and the server would store it twice.
        self._sdk = LabelStudio(  # type: ignore[no-untyped-call]
            base_url=f"{self.url}/",
            api_key=self._key,
            max_retries=0,
            timeout=_TIMEOUT.read,
            httpx_client=self._http,
        )
        return request(self._sdk)

    def _read_clock(self, response: httpx.Response) -> None:
        with suppress(ValueError):
            sent = parsedate_to_datetime(response.headers.get("date", "")).replace(tzinfo=UTC)
            # The header is written last, and the query may have run long before it.
            response.read()
            self.clock = sent - response.elapsed


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url.strip())
        if address.scheme in ("http", "https") and address.host:
            return address.copy_with(query=None, fragment=None)
    raise StudioError("the Label Studio address must look like http://HOST:PORT or https://HOST")


def _refusal(error: ApiError) -> str:
    body = error.body if isinstance(error.body, dict) else {}
    detail = str(body.get("validation_errors") or body.get("detail") or "")[:300].rstrip(".")
    if error.status_code == 401:
        return (
            f"it refused the key ({detail or 'HTTP 401'}); "
            "set LABEL_STUDIO_API_KEY to a token from its Account & Settings page"
        )
    if (error.status_code or 0) >= 500:
        return f"it answered HTTP {error.status_code}; try again, or see the server's log"
    if not detail:
        return f"it answered HTTP {error.status_code}; check the address and the server's log"
    return f"it answered HTTP {error.status_code}: {detail}"
