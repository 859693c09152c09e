"""The versions of the guidelines, and the one that each label was made under."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, update

from partialab.store.corpus import count_by_guidelines
from partialab.store.tables import annotation_rows, guidelines, questions


@dataclass(frozen=True)
class Version:
    """The guidelines and the types' descriptions as they were, and how many ``labels`` followed."""

    version: int
    date: str
    text: str
    descriptions: dict[str, str]
    labels: int


def is_recorded(connection: Connection, text: str, descriptions: Mapping[str, str]) -> bool:
    """Whether these are the newest version. Renaming or removing a type makes no new one."""
    last = connection.execute(select(guidelines).order_by(guidelines.c.id.desc()).limit(1)).first()
    if last is None or last.text.split() != text.split():
        return False
    old = last.descriptions
    return all(
        old[k] == new if k in old else new in old.values() for k, new in descriptions.items()
    )


def record(connection: Connection, text: str, descriptions: Mapping[str, str]) -> None:
    """Make these the newest version. It replaces one under which nothing was labelled or asked."""
    last = connection.scalar(select(func.max(guidelines.c.id))) or 0
    labelled = connection.scalar(select(annotation_rows.c.id).limit(1)) is not None
    if not last and labelled and (text.strip() or descriptions):
        # Releases before 0.1.3 did not record what their labels were made under.
        connection.execute(insert(guidelines).values(id=(last := 1), text="", descriptions={}))
    values = {"text": text, "descriptions": dict(descriptions), "created_at": func.now()}
    sent = update(questions).where(questions.c.state.not_in(("reserved", "planned")))
    stamps = (
        update(annotation_rows).where(annotation_rows.c.guidelines.is_(None)),
        sent.where(questions.c.guidelines.is_(None)),
    )
    if last and not sum(connection.execute(e.values(guidelines=last)).rowcount for e in stamps):
        connection.execute(update(guidelines).where(guidelines.c.id == last).values(values))
    else:
        connection.execute(insert(guidelines).values(id=last + 1, **values))


def newest(connection: Connection) -> int:
    """The version of the labels that name none."""
    return connection.scalar(select(func.max(guidelines.c.id))) or 1


def versions(connection: Connection) -> list[Version]:
    """Every version, oldest first."""
    counts = count_by_guidelines(connection)
    counts[newest(connection)] += counts[None]
    return [
        Version(row.id, f"{row.created_at:%Y-%m-%d}", row.text, row.descriptions, counts[row.id])
        for row in connection.execute(select(guidelines).order_by(guidelines.c.id))
    ]
