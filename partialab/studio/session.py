"""Requests through Label Studio's SDK, which loads slowly. Failures come as one safe line."""

from __future__ import annotations

import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from partialab.studio.errors import StudioError
from partialab.studio.transport import Client, UnusableReplyError

T = TypeVar("T")


class Session:
    """A server and a key to it. With ``direct``, or on loopback, no proxy is used."""

    def __init__(self, url: str, api_key: str, *, direct: bool = False) -> None:
        address = _address(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._key = api_key.strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise StudioError("The Label Studio key is empty or garbled. Set LABEL_STUDIO_API_KEY.")
        self._sdk: LabelStudio | None = None
        self._http = Client(address, direct=direct)

    @property
    def clock(self) -> datetime | None:
        """The server's time when the last request began."""
        return self._http.clock

    def call(self, doing: str, request: Callable[[LabelStudio], T]) -> T:
        """Run a request, and turn any failure into one line that holds no secret."""
        status, passing = None, False
        try:
            return self._authorised(request)
        except ApiError as error:
            status, cause = error.status_code, _refusal(error)
            passing = status is not None and (status >= 500 or status == 408)
        except UnusableReplyError as error:
            cause, passing = str(error), error.passing
        except httpx.HTTPError as error:
            cause, passing = _unreachable(error, self._http.proxy), True
        except Exception as error:  # the SDK fails in many ways on a reply of another shape
            cause = f"its reply is not Label Studio's ({type(error).__name__}). Check the address"
            passing = True  # such as a proxy's page while the server is down
        # Raised out here so as not to chain the SDK's error, whose text holds a session cookie.
        raise self.fault(doing, cause, status, passing=passing)

    def fault(
        self, doing: str, cause: str, status: int | None = None, *, passing: bool = False
    ) -> StudioError:
        """The error for something that could not be done on this server."""
        message = f"Could not {doing} on Label Studio at {self.url}: {cause}."
        line = " ".join(message.replace(self._key, "***").split())
        return StudioError(line, status, passing=passing)

    def _authorised(self, request: Callable[[LabelStudio], T]) -> T:
        if self._sdk is not None:
            try:
                return request(self._sdk)
            except ApiError as error:
                # A personal token buys five minutes, which may end on the server's clock first.
                # A refused request has stored nothing, so it is safe to repeat with a new one.
                if error.status_code != 401:
                    raise
        # The SDK would repeat a failed import, and the server would store it twice. It gets no
        # timeout, which would replace all of the client's.
        self._sdk = LabelStudio(  # type: ignore[no-untyped-call]
            base_url=f"{self.url}/",
            api_key=self._key,
            max_retries=0,
            httpx_client=self._http,
        )
        return request(self._sdk)


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url.strip())
        if address.scheme in ("http", "https") and address.host:
            return address.copy_with(query=None, fragment=None)
    raise StudioError("The Label Studio address must look like http://HOST:PORT or https://HOST.")


def _unreachable(error: httpx.HTTPError, proxy: httpx.Proxy | None) -> str:
    # httpx wraps httpcore's error, which holds the original.
    reasons = getattr(error.__cause__, "args", ())
    if any(isinstance(reason, ssl.SSLCertVerificationError) for reason in reasons):
        return (
            f"its certificate is not trusted ({error}). If a private authority signed it, add "
            "that authority to the system's store, or set SSL_CERT_FILE to its PEM file"
        )
    route = f" through the proxy {proxy.url.netloc.decode()} (NO_PROXY avoids it)" if proxy else ""
    if isinstance(error, httpx.TimeoutException):
        return f"it did not answer in time{route}. Check the address, and try again"
    return f"it cannot be reached{route} ({error}). Check the address and that it is running"


def _refusal(error: ApiError) -> str:
    body = error.body if isinstance(error.body, dict) else {}
    detail = str(body.get("validation_errors") or body.get("detail") or "")[:300].rstrip(".")
    if error.status_code == 401:
        return (
            f"it refused the key ({detail or 'HTTP 401'}). "
            "Set LABEL_STUDIO_API_KEY to a token from its Account & Settings page"
        )
    if (error.status_code or 0) >= 500:
        return f"it answered HTTP {error.status_code}. Try again, or see the server's log"
    if not detail:
        return f"it answered HTTP {error.status_code}. Check the address and the server's log"
    return f"it answered HTTP {error.status_code}: {detail}"
