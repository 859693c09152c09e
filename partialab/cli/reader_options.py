"""The options that say how to read a file, for every command that reads one."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from partialab.cli.invocation import flag, names, option

_READERS = (
    "jsonl, text, document, csv, conll, label-studio, doccano, prodigy, brat, spacy, "
    "huggingface or semeval"
)


def _reader_options(
    *,
    format: Annotated[str | None, option("NAME", f"{_READERS}. Default: detected.")] = None,
    text_column: Annotated[
        str | None, option("NAME", "The JSON key, or the column's name or number, of the text.")
    ] = None,
    id_column: Annotated[str | None, option("NAME", "The JSON key or column of the id.")] = None,
    label_columns: Annotated[
        list[str] | None,
        option("NAME", "The JSON key or column of the labels. Can be repeated.", "--label-column"),
    ] = None,
    default_label: Annotated[
        str | None, option("LABEL", "The label that means no span, if the file does not use O.")
    ] = None,
    tag_names: Annotated[
        str | None, option("O,B-X,...", "The names of the integer tags 0, 1 and so on.")
    ] = None,
    empty_is_labelled: Annotated[
        bool, flag("--empty-is-labelled", "Read an empty list as no spans, not as unlabelled.")
    ] = False,
    keep_predicted: Annotated[
        bool, flag("--keep-predicted", "Read spans that are marked as predicted as labels.")
    ] = False,
    offsets: Annotated[
        str | None, option("UNIT", "How offsets count, such as code-points, utf-16 or inclusive.")
    ] = None,
    sentences: Annotated[
        str, option("HOW", "Split texts into sentences: split, keep, or auto for long texts only.")
    ] = "auto",
    encoding: Annotated[str | None, option("NAME", "Such as utf-8. Default: detected.")] = None,
    separator: Annotated[str | None, option("CHAR", "For CSV files. Default: detected.")] = None,
    sheet: Annotated[str | None, option("NAME", "The sheet to read in an Excel file.")] = None,
) -> None:
    """The options that say how to read a file, for every command that reads one."""


def with_reading(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's ``**reading`` parameter with the options of ``_reader_options``."""
    signature = inspect.signature(command, eval_str=True)
    parameters = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
    parameters += inspect.signature(_reader_options, eval_str=True).parameters.values()

    @wraps(command)
    def run(**given: Any) -> None:
        command(**{**given, "tag_names": names(given["tag_names"])})

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
