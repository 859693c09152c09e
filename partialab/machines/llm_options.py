"""The options of an LLM, and where its key comes from."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, field_validator

from partialab.errors import PartialabError
from partialab.machines.options import Options
from partialab.machines.prompt import TEMPLATE

OPENAI = "https://api.openai.com/v1"


class LLMOptions(Options):
    """The options that docs/machine-kinds.md describes."""

    model: str = Field(min_length=1)
    url: str = OPENAI
    key_env: str | None = None
    price: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    runs: int = Field(default=1, ge=1, le=100)
    prompt: str = Field(default=TEMPLATE, pattern=r"\S")
    examples: int = Field(default=10, ge=0)
    concurrency: int = Field(default=8, ge=1, le=100)
    max_tokens: int = Field(default=1024, ge=1)
    temperature: float | None = Field(default=None, ge=0, le=2)
    timeout: float = Field(default=300, gt=0)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = urlsplit(url := url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("Write the whole address, as in http://localhost:11434/v1")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError(
                "The address is stored, so it cannot have a password or a query. Put the key in "
                "an environment variable, and name that with --key-env"
            )
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("key_env")
    @classmethod
    def _check_key_env(cls, name: str) -> str:
        if not re.fullmatch("[A-Z_][A-Z0-9_]*", name):
            raise ValueError("Give an environment variable's name in capitals, and not the key")
        return name

    @property
    def is_openai(self) -> bool:
        """Whether the server is OpenAI's own."""
        return self.url == OPENAI

    @property
    def is_local(self) -> bool:
        """Whether the server is on this computer."""
        host = urlsplit(self.url).hostname or ""
        with suppress(ValueError):
            return ip_address(host).is_loopback or ip_address(host).is_unspecified
        return host == "localhost"

    @property
    def sampling_temperature(self) -> float:
        """Unless it is set, one run gives the likeliest answer, and several runs differ."""
        return (0.8 if self.runs > 1 else 0.0) if self.temperature is None else self.temperature

    @property
    def key_variable(self) -> str | None:
        """OpenAI's usual variable is never used for another server, unless the user names it."""
        return self.key_env or ("OPENAI_API_KEY" if self.is_openai else None)

    def key(self) -> str | None:
        """The key from the environment, or None for a server that needs none."""
        if (name := self.key_variable) is None:
            return None
        key = os.environ.get(name, "").strip()
        if not re.fullmatch("[!-~]+", key):
            state = "has characters that no key has" if key else "is not set"
            raise PartialabError(f"The variable {name} {state}. Set it to the key for {self.url}.")
        return key

    def price_of(self, input_tokens: int, output_tokens: int) -> float:
        """What these tokens cost. It is 0 if no price is set."""
        reading, writing = self.price or (0.0, 0.0)
        return (input_tokens * reading + output_tokens * writing) / 1e6
