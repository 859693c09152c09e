"""Requests through Label Studio's SDK, with timeouts, retries and errors that hold no secrets.

The SDK is slow to import, so only commands that contact a server import this module.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NoReturn, TypeVar

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError
from tenacity import RetryCallState, Retrying, retry_if_result

from partialab.errors import StudioError
from partialab.studio.network import proxy_for, ssl_context

T = TypeVar("T")

# A server that has never answered is probably not there. One that has may just be busy.
_FIRST_TIMEOUT = httpx.Timeout(20, connect=10)
_TIMEOUT = httpx.Timeout(180, connect=10)
_RETRIES = 6
_LONGEST_WAIT = 120


class Session:
    """A server's address and an API key. With ``direct``, or on loopback, no proxy is used."""

    def __init__(self, url: str, api_key: str, *, direct: bool = False) -> None:
        address = _address(url)
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._key = api_key.strip()
        if not (self._key and self._key.isascii() and self._key.isprintable()):
            raise StudioError("The Label Studio key is empty or garbled. Set LABEL_STUDIO_API_KEY.")
        self._sdk: LabelStudio | None = None
        self.http = HttpClient(address, direct=direct)

    def call(self, action: str, request: Callable[[LabelStudio], T]) -> T:
        """Run a request. If it fails, the error begins with "Could not" and the ``action``."""
        status = None
        try:
            return self._authorised(request)
        except ApiError as error:
            status, cause = error.status_code, _refusal(error)
            transient = status is not None and (status >= 500 or status == 408)
        except StudioError as error:
            cause, transient = str(error), error.transient
        except httpx.HTTPError as error:
            cause, transient = _unreachable(error, self.http.proxy), True
        except Exception as error:  # the SDK raises all kinds of errors on an unexpected response
            cause = f"its reply is not Label Studio's ({type(error).__name__}). Check the address"
            transient = True  # it may be a proxy's page, shown while the server is down
        # Raising here avoids chaining the SDK's error, whose text contains a session cookie.
        raise self.error(action, cause, status, transient=transient)

    def error(
        self, action: str, cause: str, status: int | None = None, *, transient: bool = False
    ) -> StudioError:
        """The one-line error for an action that failed on this server."""
        message = f"Could not {action} on Label Studio at {self.url}: {cause}."
        line = " ".join(message.replace(self._key, "***").split())
        return StudioError(line, status, transient=transient)

    def _authorised(self, request: Callable[[LabelStudio], T]) -> T:
        if self._sdk is not None:
            try:
                return request(self._sdk)
            except ApiError as error:
                # A personal token gives access for five minutes, which may end early by the
                # server's clock. A refused request stored nothing, so it is safe to repeat.
                if error.status_code != 401:
                    raise
        # The SDK's retries are off: they would repeat a failed import, which the server may have
        # stored. It is given no timeout, as that would replace all of the HTTP client's.
        self._sdk = LabelStudio(  # type: ignore[no-untyped-call]
            base_url=f"{self.url}/", api_key=self._key, max_retries=0, httpx_client=self.http
        )
        return request(self._sdk)


class HttpClient(httpx.Client):
    """The client under the SDK. It waits for rate limits, and rejects misleading responses."""

    def __init__(self, address: httpx.URL, *, direct: bool) -> None:
        self.clock: datetime | None = None
        """The server's time when the last request began."""

        self.proxy = None if direct else proxy_for(address)
        super().__init__(
            proxy=self.proxy,
            verify=True if direct else ssl_context(),
            trust_env=False,
            timeout=_FIRST_TIMEOUT,
            follow_redirects=True,
            # No connection is left open, so callers have nothing to close.
            limits=httpx.Limits(max_keepalive_connections=0),
            event_hooks={"response": [self._read_clock, _reject_login_page]},
        )

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        """Retry only after HTTP 429, as a request that was rate-limited has stored nothing."""
        retrying = Retrying(
            retry=retry_if_result(lambda response: response.status_code == 429),
            wait=self._retry_after,
            stop=lambda state: (
                state.attempt_number > _RETRIES or state.upcoming_sleep > _LONGEST_WAIT
            ),
            retry_error_callback=_raise_rate_limit,
        )
        response = retrying(super().send, request, **options)
        self.timeout = _TIMEOUT
        return response

    def _retry_after(self, state: RetryCallState) -> float:
        header = state.outcome.result().headers.get("retry-after", "") if state.outcome else ""
        if moment := _http_date(header):
            return max(0, (moment - (self.clock or datetime.now(UTC))).total_seconds())
        return int(header) if header.isdecimal() else 2.0 ** (state.attempt_number - 1)

    def _read_clock(self, response: httpx.Response) -> None:
        if sent := _http_date(response.headers.get("date", "")):
            # The header is written last, and the query may have run long before that.
            response.read()
            self.clock = sent - response.elapsed


def _raise_rate_limit(state: RetryCallState) -> NoReturn:
    advice = f"Try again in {state.upcoming_sleep:.0f} s"
    raise StudioError(f"it limits the rate of requests (HTTP 429). {advice}", transient=True)


def _reject_login_page(response: httpx.Response) -> None:
    """Reject what a login gateway sends instead of the API, or a write would seem to succeed."""
    # After any other redirect, the request would be repeated as a GET.
    repeatable = response.request.method == "GET" or response.status_code in (307, 308)
    if response.has_redirect_location and not repeatable:
        target = response.url.join(response.headers["location"])
        raise StudioError(
            f"it redirected the request to {target.scheme}://{target.netloc.decode()}. Set "
            "LABEL_STUDIO_URL to an address where the API answers without a redirect or login"
        )
    is_json = "json" in response.headers.get("content-type", "")
    if response.is_success and response.status_code != 204 and not is_json:
        raise StudioError(
            "it answered with a web page, such as a login page. Check the address, and that the "
            "API can be used there without logging in",
            transient=True,  # it may be a proxy's page, shown while the server is down
        )


def _http_date(header: str) -> datetime | None:
    with suppress(ValueError):
        return parsedate_to_datetime(header).replace(tzinfo=UTC)
    return None


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url.strip())
        if address.scheme in ("http", "https") and address.host:
            return address.copy_with(query=None, fragment=None)
    raise StudioError("The Label Studio address must look like http://HOST:PORT or https://HOST.")


def _unreachable(error: httpx.HTTPError, proxy: httpx.Proxy | None) -> str:
    # httpx wraps httpcore's error, which wraps the original one.
    reasons = getattr(error.__cause__, "args", ())
    if any(isinstance(reason, ssl.SSLCertVerificationError) for reason in reasons):
        return (
            f"its certificate is not trusted ({error}). If a private CA signed it, add that CA to "
            "the system's certificate store, or set SSL_CERT_FILE to its PEM file"
        )
    route = f" through the proxy {proxy.url.netloc.decode()} (see NO_PROXY)" if proxy else ""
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
