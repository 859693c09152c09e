"""One request to an OpenAI-compatible server, and what its errors mean."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any, NamedTuple

import httpx
import httpx2
import openai

from partialab.errors import PartialabError, cause_of
from partialab.machines.dispatch import Retry
from partialab.machines.llm_options import LLMOptions
from partialab.machines.prompt import Messages
from partialab.machines.protocol import Outcome
from partialab.progress import Progress
from partialab.studio.network import proxy_for, ssl_context

_PLAIN_HEADERS = {
    "host",
    "accept",
    "accept-encoding",
    "content-type",
    "content-length",
    "user-agent",
}
_NO_CREDIT = r"insufficient[ _](quota|balance|credit|funds)|credit balance|billing_hard_limit"
_FILTERED = r"content[ _](filter|policy|management)|invalid_prompt|flagged|moderation"
_TOO_LONG = r"context[ _](length|size|window)|(prompt|input) is too long|input token count"
_NO_MODEL = r"model_not_found|(unknown|invalid|valid) model|model.{0,80}(not found|not exist)"
_COMPLAINTS = {
    "token limit": r"max_completion_tokens",
    "temperature": r"temperature",
    "response_format": r"response.format|json.schema|structured output|grammar",
    "n": r"(?<![\\\w])n(_cmpl)?\b|candidate|completion choice",
    "system": r"system (role|message|prompt)|'system'|developer instruction|roles must alternate",
}
"""How servers refuse each part of a request that has an alternative."""

_GATEWAY_TIMEOUTS = (502, 504, 524)


class Completion(NamedTuple):
    """A server's reply. A choice is its text, or why it has none that can be used."""

    choices: list[tuple[Outcome | None, str]]
    tokens: tuple[int, int] | None = (0, 0)
    """The input and output tokens that are billed. None if the server does not say."""


class Endpoint:
    """A connection that threads share. It learns which parts of a request the server refuses."""

    def __init__(self, options: LLMOptions, schema: dict[str, Any], progress: Progress) -> None:
        self._options, self._schema, self._progress = options, schema, progress
        self._key = options.key()
        self._has_answered = False
        self.refused: set[str] = set()
        proxy = None if options.is_local else proxy_for(httpx.URL(options.url))
        self.client = openai.OpenAI(
            base_url=options.url,
            api_key=self._key or "none",
            # Its own retries would wait on an empty account, and could pay twice without telling.
            max_retries=0,
            timeout=httpx2.Timeout(options.timeout, connect=10),
            http_client=httpx2.Client(
                trust_env=False,
                verify=ssl_context(),
                proxy=httpx2.Proxy(str(proxy.url), auth=proxy.auth) if proxy else None,
                event_hooks={"request": [] if options.is_openai else [self._plain_headers]},
            ),
        )

    def complete(self, messages: Messages, choices: int) -> Completion:
        """Ask once. There may be fewer choices. It raises ``Retry`` if asking again could help."""
        body, optional = self._body(messages, choices)
        try:
            response = self.client.post("/chat/completions", body=body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            cause = self._clean(cause_of(error.__cause__ or error))
            unsent = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError
            if isinstance(error.__cause__, unsent):
                advice = "Check the address, that the server is running, and any proxy"
                raise self._error(f"cannot be reached ({cause})", advice) from None
            raise Retry(f"did not answer ({cause})", maybe_billed=True) from None
        if response.status_code != 200:
            return Completion([(self._failure(response, optional), "")] * choices)
        try:
            reply = response.json()
            if reply.get("error") and not reply.get("choices"):  # a gateway's provider has failed
                raise Retry(f"failed ({self._message(response)})", maybe_billed=True)
            found = [*map(_choice, reply["choices"][:choices])] or [("invalid", "")]
            completion = Completion(found, _tokens(reply.get("usage") or {}))
        except (ValueError, LookupError, TypeError, AttributeError):
            advice = "Check the address, which usually ends in /v1"
            raise self._error("does not answer in OpenAI's format", advice) from None
        self._has_answered = True
        if len(found) < choices:
            self.refused.add("n")
        return completion

    def _body(self, messages: Messages, choices: int) -> tuple[dict[str, Any], list[str]]:
        """A request without what the server has refused, and the parts that it could still lose."""
        options, refused = self._options, set(self.refused)
        if "system" in refused:
            joined = "\n\n".join(message["content"] for message in messages[:2])
            messages = [{"role": "user", "content": joined}, *messages[2:]]
        # Some servers would ignore the newer name, and write without a limit.
        is_new = options.is_openai or "token limit" in refused
        limit = "max_completion_tokens" if is_new else "max_tokens"
        form = {"name": "spans", "strict": True, "schema": self._schema}
        body = {
            "model": options.model,
            "messages": messages,
            limit: options.max_tokens,
            "temperature": options.sampling_temperature,
            "response_format": {"type": "json_schema", "json_schema": form},
            "n": choices,
        }
        unsent = refused | {"n"} if choices == 1 else refused
        body = {name: value for name, value in body.items() if name not in unsent}
        return body, [name for name in _COMPLAINTS if name not in unsent]

    def _failure(self, response: httpx2.Response, optional: list[str]) -> Outcome:
        """The outcome of an error that concerns one sentence. Any other error is raised."""
        status, message, model = response.status_code, self._message(response), self._options.model
        said = f"HTTP {status}: {message}" if message else f"HTTP {status}"

        def says(pattern: str) -> bool:
            return re.search(pattern, response.text[:5000], re.IGNORECASE) is not None

        if status == 402 or says(_NO_CREDIT):
            raise self._error(f"says that the account is empty ({said})", "Add credit to it")
        if status in (400, 403) and says(_FILTERED):
            return "refused"
        if status == 401 or (status in (400, 403) and says("api.?key")):
            # Its message is left out, since it may quote a part of the key.
            if name := self._options.key_variable:
                raise self._error(f"refuses the key in {name}", f"Set {name} to a valid key")
            raise self._error("needs a key", "Set a variable to it, and name that with --key-env")
        if status == 413 or (status in (400, 422) and says(_TOO_LONG)):
            return "too-long"
        if status in (408, 409, 429) or status >= 500:
            raise Retry(
                f"{'limits the rate of requests' if status == 429 else 'failed'} ({said})",
                after=_retry_after(response.headers.get("retry-after", "")),
                maybe_billed=status in _GATEWAY_TIMEOUTS,
                maybe_own_fault=status == 500,
            )
        if status == 404 or says(_NO_MODEL):
            advice = "Check the model's name, and the address, which usually ends in /v1"
            raise self._error(f"does not have the model {model!r} ({said})", advice)
        if status in (400, 422):
            blamed = [name for name in optional if says(_COMPLAINTS[name])]
            if not self._has_answered:
                blamed += [name for name in ("n", "response_format") if name in optional]
            if blamed:
                if blamed[0] == "temperature" and "temperature" not in self.refused:
                    self._progress.note(f"{model} refuses a temperature, so it uses its own.")
                self.refused.add(blamed[0])
                raise Retry(f"refuses the request ({said})", after=0)
            if self._has_answered:
                return "refused"
        advice = "Check the address, the machine's options, and that the key may use the model"
        raise self._error(f"refuses the request ({said})", advice)

    def _plain_headers(self, request: httpx2.Request) -> None:
        """The library adds the headers of OPENAI_ORG_ID and its like, which are only for OpenAI."""
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _message(self, response: httpx2.Response) -> str:
        text = "" if "html" in response.headers.get("content-type", "") else response.text
        with suppress(ValueError, LookupError, TypeError):
            text = str(response.json()["error"]["message"])
        return self._clean(text)

    def _clean(self, text: str) -> str:
        """Another program's words as one short line, without the key."""
        text = text.replace(self._key, "[key]") if self._key else text
        return "".join(filter(str.isprintable, " ".join(text.split())))[:300].rstrip(".")

    def _error(self, what: str, advice: str) -> PartialabError:
        return PartialabError(f"The server at {self._options.url} {what}. {advice}.")


def _choice(choice: dict[str, Any]) -> tuple[Outcome | None, str]:
    message, reason = choice.get("message") or {}, choice.get("finish_reason")
    text = message.get("content") or ""
    if not isinstance(text, str):  # a list of parts, of which some are thoughts
        text = "".join(part.get("text", "") for part in text)
    if message.get("refusal") or reason in ("content_filter", "refusal"):
        return "refused", text
    return "cut-off" if reason in ("length", "model_length", "error") else None, text


def _tokens(usage: dict[str, Any]) -> tuple[int, int] | None:
    """Some servers count reasoning only in the total, though they bill it as output."""
    read, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
    if not read or written is None:
        return None
    return int(read), max(int(written), int(usage.get("total_tokens") or 0) - int(read))


def _retry_after(header: str) -> float | None:
    """The seconds to wait. The header gives them, or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time())
    return None
