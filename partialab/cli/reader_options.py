"""The options that say how to read a file, for every command that reads one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from partialab.cli.invocation import Format, names, option

_OPTIONS: dict[str, tuple[Any, Any]] = {
    "format": (Format, None),
    "text_column": (
        Annotated[str | None, option("NAME", "The column or key of the text, or its number.")],
        None,
    ),
    "id_column": (Annotated[str | None, option("NAME", "The column or key of the id.")], None),
    "label_columns": (
        Annotated[
            list[str] | None,
            option("NAME", "The column or key of the labels. Repeatable.", "--label-column"),
        ],
        None,
    ),
    "default_label": (
        Annotated[str | None, option("L", "The label that marks nothing, such as c beside i.")],
        None,
    ),
    "tag_names": (
        Annotated[str | None, option("O,B-X,...", "What the tags 0, 1 and so on stand for.")],
        None,
    ),
    "empty_is_labelled": (
        Annotated[
            bool, typer.Option("--empty-is-labelled", help="An empty list means no span is there.")
        ],
        False,
    ),
    "keep_predicted": (
        Annotated[
            bool, typer.Option("--keep-predicted", help="Read what is marked predicted as labels.")
        ],
        False,
    ),
    "offsets": (
        Annotated[str | None, option("UNIT", "code-points, inclusive, utf-16, bytes and others.")],
        None,
    ),
    "sentences": (
        Annotated[str, option("HOW", "split every text, keep each whole, or auto for long ones.")],
        "auto",
    ),
    "encoding": (Annotated[str | None, option("E", "Such as cp1251. Default: detected.")], None),
    "separator": (Annotated[str | None, option("C", "Of a table. Default: detected.")], None),
    "sheet": (Annotated[str | None, option("NAME", "Of a workbook.")], None),
}


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes ``**reading`` these options in its place."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=hint, default=default)
        for name, (hint, default) in _OPTIONS.items()
    ]

    @wraps(command)
    def run(**given: Any) -> None:
        command(**{**given, "tag_names": names(given["tag_names"])})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
