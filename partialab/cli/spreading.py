"""The options that spread a command's work over processes or machines."""

from __future__ import annotations

from typing import Annotated

from partialab.cli.invocation import option

Executor = Annotated[
    str | None, option("NAME", "Where to work: local processes, or a plugin such as ray[:ADDRESS].")
]
Jobs = Annotated[
    int | None, option("N", "Workers, of one core each. Default: all that --executor has.")
]
