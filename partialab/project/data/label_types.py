"""Adding, renaming, merging and removing the types of a project that already has labels."""

from collections.abc import Sequence
from dataclasses import dataclass

from partialab.errors import PartialabError, UsageError
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.tags import TagSet
from partialab.project.config import rename_in_config, write_config
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import label_types, search
from partialab.units import counted, shell_word


@dataclass(frozen=True)
class RetiredType(Result):
    """The ``facets`` that are left, and how many ``sentences`` had a label with the type."""

    facets: dict[str, list[str]]
    sentences: int
    dry_run: bool


def add_types(
    space: Workspace, names: Sequence[str], facet: str | None, *, already_sought: bool
) -> Schema:
    """Add types. Existing labels say nothing about them, unless they were ``already_sought``."""
    if isinstance(names, str) or not names:
        raise UsageError('Give the new types as a list of names, such as ["neutral"].')
    with space.exclusive(), space.database.transaction(write=True) as connection:
        schema = space.schema(connection)
        if facet is None and len(schema.facets) > 1:
            raise UsageError(f"Say which facet with --facet: {', '.join(schema.names)}.")
        facet = facet or next(iter(schema.names), UNNAMED)
        pairs = [(facet, _checked(name)) for name in names]
        TagSet(grown := schema.extended(pairs))  # refuses too many labels
        label_types.record_arrivals(connection, grown, late=not already_sought)
        if already_sought:
            label_types.count_as_sought(connection, pairs)
        # All of them are written, since their order decides keys and colours.
        write_config(space.folder, grown.as_dict())
        older = search.sentences_labelled(connection, lambda e: pairs[0] in e.annotation.unasked)
    if older:
        named = f" --facet {shell_word(facet)}" * (len(grown.facets) > 1)
        words = " ".join(shell_word(name) for _, name in pairs)
        space.progress.warn(
            f"The labels of {counted(len(older), 'sentence')} were made before this, so any text "
            "that they left unmarked may hold a new type. They still train the tagger, but CoNLL "
            "and Hugging Face exports leave them out, unless you export with --complete. If none "
            f"of them has a new type, run `partialab types add {words}{named} --already-sought`. "
            f"To have them checked, run `partialab reask --type {shell_word(pairs[0][1])}`."
        )
    return grown


def rename_type(space: Workspace, old: str, new: str, facet: str | None) -> Schema:
    """Rename a type in the labels and settings. Its key and colour stay."""
    new = _checked(new)
    with space.exclusive(), space.database.transaction(write=True) as connection:
        facet = _facet_of(space.schema(connection), old, facet, "rename")
        # A name that only partialab.toml has is free: the user may have begun by editing it.
        if old == new or (facet, new) in label_types.stored_schema(connection).pairs():
            raise PartialabError(
                f"{new!r} is already a type. To merge two types, run "
                f"`partialab types merge {shell_word(old)} {shell_word(new)}`."
            )
        label_types.rename_type(connection, facet, old, new)
        rename_in_config(space.folder, facet, old, new)
        return space.schema(connection)


def retire_type(
    space: Workspace, name: str, into: str | None, facet: str | None, *, dry_run: bool
) -> RetiredType:
    """Merge a type ``into`` another or else remove it, in every label, vote and suggestion."""
    with space.exclusive(), space.database.transaction(write=True) as connection:
        schema = space.schema(connection)
        pair = _facet_of(schema, name, facet, "merge" if into else "remove"), name
        facets = schema.as_dict()
        (others := facets[pair[0]]).remove(name)
        if not others:
            raise PartialabError(f"{name!r} is the only type of {pair[0]!r}, so it must stay.")
        if into is not None and into not in others:
            raise PartialabError(f"{name!r} can only be merged into one of {', '.join(others)}.")
        having = search.sentences_labelled(connection, lambda e: pair in e.annotation.pairs())
        if not dry_run:
            label_types.retire_type(connection, schema, pair, into)
            rename_in_config(space.folder, *pair, None)
    return RetiredType(facets, len(having), dry_run)


def _facet_of(schema: Schema, name: str, facet: str | None, verb: str) -> str:
    facets = [owner for owner, each in schema.pairs() if each == name and facet in (None, owner)]
    if not facets:
        raise PartialabError(f"There is no type {name!r} to {verb}. {schema.listed()}")
    if len(facets) > 1:
        raise UsageError(f"Say which {name!r} with --facet: {', '.join(facets)}.")
    return facets[0]


def _checked(name: str) -> str:
    if not name.strip():
        raise UsageError("A type needs a name.")
    return name.strip()
