"""Checking the stored options of a machine."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from partialab.errors import UsageError


class Options(BaseModel):
    """Subclass it with a field for each option. An option that is None takes its default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """The checked options. The error leaves out the value, which might be a secret."""
        try:
            return cls(**{name: value for name, value in options.items() if value is not None})
        except ValidationError as errors:
            error = errors.errors()[0]
        name = error["loc"][0]
        if error["type"] == "extra_forbidden":
            known = ", ".join(cls.model_fields)
            raise UsageError(f"Unknown machine option {name!r}. Choose from {known}.")
        cause = error["msg"].removeprefix("Value error, ")
        raise UsageError(f"Invalid machine option {name!r}. {cause}.")
