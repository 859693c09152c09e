"""init."""

from __future__ import annotations

from typing import Annotated

import typer

from partialab.cli.invocation import (
    Commands,
    Encoder,
    flag,
    invocation,
    names,
    option,
    pairs,
)
from partialab.cli.status import say_facets
from partialab.cli.terminal import say


def init(
    context: typer.Context,
    types: Annotated[str | None, option("a,b", "The types that a span can have.")] = None,
    facet: Annotated[
        list[str] | None, option("NAME=a,b", "A named facet and its types. Repeat for several.")
    ] = None,
    encoder: Encoder = None,
    language: Annotated[
        str | None, option("CODE", "The text's language, such as es. It picks the encoder.")
    ] = None,
    tokenizer: Annotated[
        str | None, option("NAME", "How text is split into words. `partialab plugins` lists them.")
    ] = None,
    costs: Annotated[
        str | None, option("C", "What questions are assumed to cost. For names, use entities.")
    ] = None,
    recreate: Annotated[
        bool, flag("--recreate", "Make a new database or partialab.toml in place of a lost one.")
    ] = False,
) -> None:
    """Create a project, or add types to one."""
    from partialab.project.project import Project

    call = invocation(context)
    facets = {key: names(value) or [] for key, value in pairs(facet, "--facet NAME=a,b").items()}
    project = Project.create(
        call.folder,
        types=names(types) or (),
        facets=facets,
        encoder=encoder,
        language=language,
        tokenizer=tokenizer,
        costs=costs,
        recreate=recreate,
        db=call.db,
        progress=call.progress,
    )
    state = project.status()
    if not call.printed_json({"project": str(project.folder), "facets": state.facets}):
        say(f"The project is in {project.folder}.")
        say_facets(state.facets)
        say(f"Next: {state.next}")


COMMANDS: Commands = {"init": init}
