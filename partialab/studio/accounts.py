"""Accounts for colleagues on the private server."""

from __future__ import annotations

import os
import re
import secrets
from functools import partial

import httpx

from partialab.errors import PartialabError, UsageError
from partialab.progress import Progress
from partialab.studio.server import PrivateServer, ServerInfo


def checked_email(email: str) -> str:
    """An address as the server stores it."""
    if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", email.strip()):
        raise UsageError(f"{email!r} is no e-mail address. Write one such as name@example.org.")
    return email.strip().lower()


def own_server(progress: Progress) -> ServerInfo:
    """The private server, started if need be, unless the user works with another."""
    server, named = PrivateServer(), os.environ.get("LABEL_STUDIO_URL", "").rstrip("/")
    if named and named != getattr(server.status(), "url", None):
        raise PartialabError(
            "LABEL_STUDIO_URL names another Label Studio. Invite people from its Organization "
            "page, or unset the variable to make an account on the private server."
        )
    return server.start(progress=progress)


def add_user(server: ServerInfo, email: str) -> str:
    """Make an account, and give its password. Nothing keeps the password, and no mail is sent."""
    email, password = checked_email(email), secrets.token_hex(10)
    owner = {"Authorization": f"Token {server.api_key}"}
    client = partial(httpx.Client, base_url=server.url, trust_env=False, timeout=120)
    try:
        with client(headers=owner) as api:
            users = api.get("/api/users/").raise_for_status().json()
            invitation = api.get("/api/invite").raise_for_status().json()["token"]
        if any(user["email"].lower() == email for user in users):
            raise PartialabError(f"{email} has an account already. Its password is unchanged.")
        # The API makes accounts that cannot log in, so this fills in the sign-up form.
        with client() as browser:
            browser.get("/user/login/")
            form = {"email": email, "password": password, "how_find_us": "Other"}
            form["csrfmiddlewaretoken"] = browser.cookies.get("csrftoken") or ""
            reply = browser.post("/user/signup/", params={"token": invitation}, data=form)
    except httpx.HTTPError as error:
        raise PartialabError(
            f"could not add {email} to Label Studio at {server.url} ({type(error).__name__}); "
            "see `partialab studio status`, and try again"
        ) from None
    if not reply.is_redirect:
        raise PartialabError(
            f"Label Studio refused to make an account for {email} (HTTP {reply.status_code}). "
            "Check the address."
        )
    return password
