"""The base class of results that are printed as they are."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Result:
    def as_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        return asdict(self)
