"""Filling the templates. Everything but the charts is escaped."""

from __future__ import annotations

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from partialab.units import counted, duration


def render(template: str, **values: Any) -> str:
    """A whole page from ``templates/``."""
    environment = Environment(
        loader=PackageLoader("partialab.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=duration, counted=counted, score="{:.3f}".format)
    return environment.get_template(template).render(**values)
