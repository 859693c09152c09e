"""Accounts on the private server: the owner's, and those of colleagues."""

import os
import re
import secrets
from dataclasses import replace

import httpx

from partialab.errors import PartialabError, StudioError, UsageError
from partialab.progress import Progress
from partialab.studio.server import PrivateServer, ServerInfo


def checked_email(email: str) -> str:
    """Validate an email address, and normalise it as the server does."""
    if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", email.strip()):
        raise UsageError(f"Invalid e-mail address {email!r}. Use the form name@example.org.")
    return email.strip().lower()


def own_server(progress: Progress) -> ServerInfo:
    """Start the private server if necessary. Fails if the user has configured another one."""
    server, named = PrivateServer(), os.environ.get("LABEL_STUDIO_URL", "").rstrip("/")
    if named and named != getattr(server.status(), "url", None):
        raise PartialabError(
            "LABEL_STUDIO_URL points to another Label Studio. Invite people from its Organization "
            "page, or unset the variable to create an account on the private server."
        )
    return with_working_key(server, server.start(progress=progress), progress)


def with_working_key(server: PrivateServer, info: ServerInfo, progress: Progress) -> ServerInfo:
    """``info`` with an API key that the running server accepts.

    Any user can turn legacy tokens off, and the owner can reset theirs, but the password still
    works then. A personal access token is no alternative, because the owner can only have one.
    """
    try:
        with _client(info, info.api_key) as api:
            if api.get("/api/current-user/whoami").status_code != 401:
                return info
        with _client(info) as browser:
            login = {"email": info.email, "password": info.password}
            if not _submit(browser, "/user/login/", login).is_redirect:
                raise PartialabError(
                    f"Label Studio at {info.url} rejected both the key and the password that "
                    "partialab created for it. Set LABEL_STUDIO_URL to that address, and "
                    "LABEL_STUDIO_API_KEY to a token from its Account & Settings page."
                )
            allowed = {"legacy_api_tokens_enabled": True}
            browser.post("/api/jwt/settings", json=allowed).raise_for_status()
            api_key = browser.get("/api/current-user/token").raise_for_status().json()["token"]
    except httpx.HTTPError as error:
        raise StudioError(
            f"Could not log in to Label Studio at {info.url} ({type(error).__name__}). Try "
            f"again, or see {server.log}.",
            transient=True,
        ) from None
    server.save_key(api_key)
    progress.warn(
        "The private Label Studio refused partialab's key, so partialab logged in and restored "
        "it. Leave legacy tokens turned on in its settings."
    )
    return replace(info, api_key=api_key)


def add_user(server: ServerInfo, email: str) -> str:
    """Create an account and return its password, which is neither stored nor emailed."""
    email, password = checked_email(email), secrets.token_hex(10)
    try:
        with _client(server, server.api_key) as api:
            users = api.get("/api/users/").raise_for_status().json()
            invitation = api.get("/api/invite").raise_for_status().json()["token"]
        if any(user["email"].lower() == email for user in users):
            raise PartialabError(f"{email} already has an account. Its password is unchanged.")
        # Accounts created through the API cannot log in, so this fills in the sign-up form.
        with _client(server) as browser:
            form = {"email": email, "password": password, "how_find_us": "Other"}
            reply = _submit(browser, f"/user/signup/?token={invitation}", form)
    except httpx.HTTPError as error:
        raise PartialabError(
            f"Could not add {email} to Label Studio at {server.url} ({type(error).__name__}). "
            "Check `partialab studio status`, and try again."
        ) from None
    if not reply.is_redirect:
        raise PartialabError(
            f"Label Studio refused to create an account for {email} (HTTP {reply.status_code}). "
            "Check the address."
        )
    return password


def _client(server: ServerInfo, api_key: str | None = None) -> httpx.Client:
    headers = {"Authorization": f"Token {api_key}"} if api_key else {}
    return httpx.Client(base_url=server.url, headers=headers, trust_env=False, timeout=120)


def _submit(browser: httpx.Client, path: str, form: dict[str, str]) -> httpx.Response:
    browser.get("/user/login/")
    token = browser.cookies.get("csrftoken") or ""
    return browser.post(path, data={**form, "csrfmiddlewaretoken": token})
