"""Sending labelled sentences back to a reviewer, after a change of mind or a model's mistake."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from partialab.errors import PartialabError, UsageError
from partialab.labels.annotation import Annotation
from partialab.labels.questions import REVIEW
from partialab.labels.search import Pattern
from partialab.project.annotators.protocol import Annotator
from partialab.project.loop.pricing import pricing
from partialab.project.loop.review import Finding, review_question, send_findings, worded
from partialab.project.models.mistakes import Mistakes
from partialab.project.results import Result
from partialab.project.workspace import Workspace
from partialab.store import corpus, search, votes
from partialab.store.corpus import LabelRow
from partialab.store.relabels import ANNOTATOR
from partialab.units import counted


@dataclass(frozen=True)
class Reasked(Result):
    """How many ``sentences`` match, the ``seconds`` that they take, and how many were ``sent``."""

    sentences: int
    seconds: float
    dry_run: bool
    sent: int = 0
    link: str | None = None
    files: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Criteria:
    """What a label must have to be asked again. All that are given must hold."""

    type: str | None = None
    term: str | None = None
    guidelines: int | None = None
    before: str | None = None

    def __post_init__(self) -> None:
        if all(value is None for value in vars(self).values()):
            raise UsageError(
                "Say what to ask again, with --type, --term, --guidelines or --before."
            )
        try:
            if self.before is not None:
                object.__setattr__(self, "before", str(date.fromisoformat(self.before)))
        except ValueError:
            raise UsageError(f"Invalid date {self.before!r}. Write it as 2026-03-31.") from None

    @property
    def note(self) -> str:
        """What the reviewer is told."""
        reasons = [f"{name} {value}" for name, value in vars(self).items() if value is not None]
        return f"Please check this again, under the current guidelines ({', '.join(reasons)})."


def reask(
    space: Workspace, criteria: Criteria, reviewer: Callable[[], Annotator] | None
) -> Reasked:
    """Find the labelled sentences that meet the criteria, and send them if there is a reviewer."""
    with space.database.transaction() as connection:
        schema, ids = space.schema(connection), []
        wanted = set(schema.label(criteria.type) if criteria.type is not None else ())

        def fits(row: LabelRow, day: str, version: int) -> bool:
            said = row.annotation
            return (
                said.annotator != ANNOTATOR
                and wanted <= {*said.pairs(), *said.unasked}
                and criteria.guidelines in (None, version)
                and (not criteria.before or day < criteria.before)
            )

        for batch in search.current_labels(connection):
            ages = search.origins(connection, (row.id for rows in batch.values() for row in rows))
            ids += [key for key, rows in batch.items() if any(fits(r, *ages[r.id]) for r in rows)]
        found = corpus.load_sentences(connection, ids)
    pattern = None if criteria.term is None else Pattern.of(criteria.term)
    findings = [
        Finding(key, sentence, note=criteria.note)
        for key, sentence in found.items()
        if not pattern or pattern.places(sentence.text)
    ]
    price = pricing(space).learned.prices["full"]
    seconds = sum(review_question(each, schema, price).seconds for each in findings)
    done = Reasked(len(findings), seconds, reviewer is None)
    if not (reviewer and findings):
        return done
    sent = send_findings(space, findings, reviewer())
    return replace(done, sent=sent.asked, link=sent.links.get(REVIEW), files=sent.files)


def send_mistakes(space: Workspace, found: Mistakes, reviewer: Callable[[], Annotator]) -> Mistakes:
    """Ask whether the gold labels of the mistakes' sentences are right."""
    notes: dict[str, list[str]] = {}
    for each in found.errors:
        text, (gold, predicted) = each.item.sentence.text, each.mismatch
        said = f"«{each.words}» in no span" if gold else ""
        said = worded(Annotation("full", (predicted,)), text) if predicted else said
        notes.setdefault(text.strip(), []).append(said)
    with space.database.transaction() as connection:
        ids = votes.sentence_ids(connection, notes)
        stored = corpus.load_sentences(connection, ids.values())
    _check_stored([text for text in notes if text not in ids])
    findings = [
        Finding(key, stored[key], note=f"model: {', '.join(dict.fromkeys(notes[text]))}")
        for text, key in ids.items()
    ]
    if not findings:
        return found
    sent = send_findings(space, findings, reviewer())
    space.progress.note(
        "Correcting only the gold labels that the model disagrees with can only raise its score. "
        "For a fair one, have a random sample of the rest checked too."
    )
    return replace(found, sent=sent.asked, link=sent.links.get(REVIEW), files=sent.files)


def _check_stored(missing: Sequence[str]) -> None:
    if missing:
        raise PartialabError(
            f"The project lacks {counted(len(missing), 'sentence')} of those, so nothing was sent. "
            "Import the file with --split test, and run `partialab errors --send` without it."
        )
