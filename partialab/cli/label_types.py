"""types add and rename."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.invocation import Invocation, invocation, names, option
from partialab.cli.status import say_facets
from partialab.cli.terminal import say

if TYPE_CHECKING:
    from partialab.labels.schema import Schema

app = typer.Typer(
    help="Add or rename types in mid-project.", no_args_is_help=True, rich_markup_mode=None
)

Facet = Annotated[str | None, option("NAME", "Which facet, if the project has several.")]


@app.command()
def add(
    context: typer.Context,
    types: Annotated[list[str], typer.Argument(metavar="TYPE...")],
    facet: Facet = None,
    already_sought: Annotated[
        bool,
        typer.Option("--already-sought", help="Older labels looked for it, and found none."),
    ] = False,
) -> None:
    """Add types. Older labels then say nothing about them, rather than denying them."""
    call = invocation(context)
    new = names(",".join(types)) or []
    _show(call, call.project().add_types(new, facet=facet, already_sought=already_sought))


@app.command()
def rename(context: typer.Context, old: str, new: str, facet: Facet = None) -> None:
    """Rename a type in every label and open question."""
    call = invocation(context)
    _show(call, call.project().rename_type(old, new, facet=facet))


def _show(call: Invocation, schema: Schema) -> None:
    if not call.printed_json({"facets": schema.as_dict()}):
        say_facets(schema.as_dict())
        say("The next `partialab annotate` updates the screens. Annotators should then reload.")
