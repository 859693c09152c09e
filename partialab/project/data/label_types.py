"""Adding and renaming the types of a project that already has labels."""

from collections.abc import Sequence

from partialab.errors import PartialabError, UsageError
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.tags import TagSet
from partialab.project.config import rename_in_config, write_config
from partialab.project.workspace import Workspace
from partialab.store import label_types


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
        grown = schema.extended((facet, _checked(name)) for name in names)
        TagSet(grown)  # refuses too many labels
        label_types.record_arrivals(connection, grown, late=not already_sought)
        # All of them are written, since their order decides keys and colours.
        write_config(space.folder, grown.as_dict())
        return grown


def rename_type(space: Workspace, old: str, new: str, facet: str | None) -> Schema:
    """Rename a type in the labels and settings. Its key and colour stay."""
    new = _checked(new)
    with space.exclusive(), space.database.transaction(write=True) as connection:
        schema = space.schema(connection)
        facets = [owner for owner, name in schema.pairs() if name == old and facet in (None, owner)]
        if not facets:
            known = "; ".join(f"{f.name}: {', '.join(f.types)}" for f in schema.facets) or "none"
            raise PartialabError(f"There is no type {old!r} to rename. The types are {known}.")
        if len(facets) > 1:
            raise UsageError(f"Say which {old!r} with --facet: {', '.join(facets)}.")
        # A name that only partialab.toml has is free: the user may have begun by editing it.
        if old == new or (facets[0], new) in label_types.stored_schema(connection).pairs():
            raise PartialabError(
                f"{new!r} is already a type. To merge two types, export the project and import it "
                f"into a new one with --map '{old}={new}'."
            )
        label_types.rename_type(connection, facets[0], old, new)
        rename_in_config(space.folder, facets[0], old, new)
        return space.schema(connection)


def _checked(name: str) -> str:
    if not name.strip():
        raise UsageError("A type needs a name.")
    return name.strip()
