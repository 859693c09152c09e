"""Scoring a tagger on a file, or on the sentences that the project keeps out of training."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from partialab.errors import PartialabError, UsageError
from partialab.formats.inputs import Input
from partialab.formats.reading import read_relabelled
from partialab.labels import documents
from partialab.labels.levels import score_predictions
from partialab.labels.metrics import Comparison, Gold, Scores, compared, gold_of
from partialab.labels.predictions import Prediction
from partialab.labels.relabelling import Relabelling
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Record, Sentence
from partialab.project.data.matching import StoredDocuments
from partialab.project.workspace import Workspace
from partialab.store.records import stored_sentences
from partialab.units import split_name

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

_CALIBRATED_ON = 500


def dev_gold(space: Workspace) -> list[Gold]:
    """The dev split's spans."""
    with space.database.transaction() as connection:
        schema = space.schema(connection)
        return gold_of(_stored(connection, schema, "dev", space.sentence_rule(connection)), schema)


def _stored(
    connection: Connection, schema: Schema, name: str, rule: str | None
) -> Iterator[Record]:
    """A subset's sentences. Texts that were stored before the rule was ``split`` are split now."""
    for record in stored_sentences(connection, schema, name):
        uncut = rule == "split" and record.piece is None
        yield from documents.split(documents.cut(record, "split")) if uncut else (record,)


def stored_gold(
    space: Workspace,
    usable: Callable[[list[Record], Schema], list[Gold]] = gold_of,
    rule: str | None = None,
    *,
    quiet: bool = False,
) -> tuple[str | None, list[Gold]]:
    """The name and ``usable`` labels of the test split, else dev, else the held-out sample."""
    with space.database.transaction() as connection:
        schema = space.schema(connection)
        for name in ("test", "dev", "holdout"):
            records = _stored(connection, schema, name, rule or space.sentence_rule(connection))
            labelled = [record for record in records if record.annotations]
            if gold := usable(labelled, schema):
                if not quiet and (left := len(labelled) - len(_scorable(labelled, schema))):
                    space.progress.warn(
                        f"{left} {name} sentences are not scored: their labels are partial, or "
                        "contradict each other."
                    )
                return name, gold
    return None, []


def _scorable(records: list[Record], schema: Schema) -> list[Gold]:
    """The records with all their spans marked, then those with one whole sentence label."""
    labels = [
        Gold(Sentence.of(record.text, (), record.tokens), label, record.document)
        for record in records
        if len(said := {each.anonymous() for each in record.annotations}) == 1
        and (label := said.pop()).kind == "sentence"
        and label.complete
    ]
    return [*gold_of(records, schema), *labels]


def score_on_best(space: Workspace, tagger: Tagger) -> tuple[str | None, Scores | None]:
    """Scores on the test, dev or held-out set, with its name. Both are None if there is none."""
    name, gold = stored_gold(space, _scorable, tagger.sentences or "long")
    return name, score_gold(space, tagger, gold) if gold else None


def evaluate(
    space: Workspace,
    tagger: Tagger,
    file: Input | None,
    facets: Sequence[str] | None,
    **reading: Any,
) -> Scores:
    """Scores on ``file`` as it is, with every repeat counted, or else on a stored set."""
    _, gold = gold_for(space, tagger, file, facets, **reading)
    scores = score_gold(space, tagger, gold, facets)
    if scores.untyped:
        space.progress.warn(
            f"{scores.untyped} sentences lack types, and count for boundaries only."
        )
    return scores


def gold_for(
    space: Workspace,
    tagger: Tagger,
    file: Input | None,
    facets: Sequence[str] | None = None,
    **reading: Any,
) -> tuple[str | None, list[Gold]]:
    """The gold labels of ``file``, or else those of a stored set, with that set's name."""
    name, names = None, tagger.schema.names
    if names != (UNNAMED,) and (unknown := [name for name in facets or () if name not in names]):
        raise UsageError(f"The model has no facet {unknown[0]!r}. It has: {', '.join(names)}.")
    if file is None:
        name, gold = stored_gold(space, _scorable, tagger.sentences or "long")
        if not gold:
            raise PartialabError(
                "There is nothing to score on. Name a labelled file, import one with --split "
                "test, or answer the full questions of `partialab annotate`."
            )
        if name != "test":
            shown = split_name(name)
            space.progress.note(f"There is no labelled test split, so the {shown} set is scored.")
    else:
        relabelling = Relabelling(tagger.schema, facets)
        reading |= {"rule": tagger.sentences or "long", "progress": space.progress}
        with space.database.transaction() as connection:
            stored = StoredDocuments(connection, space.schema(connection), "test")
            records = list(read_relabelled(file, relabelling.apply, stored=stored, **reading))
        relabelling.check_facets()
        gold = _scorable(records, tagger.schema)
        if not gold:
            raise PartialabError(f"{file} has no fully labelled sentence to score on.")
        if len(gold) < len(records):
            space.progress.warn(
                f"{len(records) - len(gold)} sentences lack full labels, so are not scored."
            )
    if any(item.annotation.kind == "type" for item in gold):
        space.progress.warn("Type-only labels have no boundaries, so the scores are approximate.")
    return name, gold


def score_gold(
    space: Workspace, tagger: Tagger, gold: Sequence[Gold], facets: Sequence[str] | None = None
) -> Scores:
    """Score on ``facets``: by default those that both the model and the gold labels have."""
    facets = scored_facets(space, tagger, gold, facets)
    return score_predictions(gold, _tagged(space, tagger, gold), tagger.schema, facets)


def span_comparisons(
    space: Workspace, tagger: Tagger, gold: Sequence[Gold], facets: Sequence[str]
) -> list[tuple[Gold, Comparison]]:
    """What the tagger predicts for each gold sentence that has all its spans marked."""
    marked = [each for each in gold if each.annotation.kind != "sentence"]
    guesses = (each.spans for each in _tagged(space, tagger, marked))
    return list(zip(marked, compared(marked, guesses, facets), strict=True))


def calibrate(space: Workspace, tagger: Tagger) -> None:
    """Correct the tagger's scores by how often they are right on dev and held-out sentences."""
    with space.database.transaction() as connection:
        schema, rule = space.schema(connection), tagger.sentences
        unseen = chain.from_iterable(
            _stored(connection, schema, n, rule) for n in ("holdout", "dev")
        )
        gold = gold_of(islice((r for r in unseen if r.annotations), _CALIBRATED_ON), schema)
    if gold and (expected := tagger.calibration):
        pairs = span_comparisons(space, tagger, gold, tagger.labelled_facets)
        items = [item for each, item in pairs if item.typed and each.annotation.kind != "type"]
        outcomes = [(s.score or 0, s in item.gold) for item in items for s in item.predicted]
        tagger.facts["calibration"] = [*expected.corrected(outcomes)]


def _tagged(space: Workspace, tagger: Tagger, gold: Sequence[Gold]) -> list[Prediction]:
    cache = space.cache if space.cache.is_dir() else None
    return tagger.tag([item.sentence for item in gold], cache=cache, progress=space.progress)


def scored_facets(
    space: Workspace, tagger: Tagger, gold: Sequence[Gold], facets: Sequence[str] | None = None
) -> Sequence[str]:
    """The ``facets`` that were asked for, or else those that the model and the gold both have."""
    if facets is None or tagger.schema.names == (UNNAMED,):
        present = {facet for item in gold for facet, _ in item.annotation.pairs()}
        learned = tagger.labelled_facets or tagger.schema.names
        facets = [name for name in learned if name in present]
        if present and learned and not facets:
            space.progress.warn(
                f"The gold labels have the facets {', '.join(sorted(present))}, and the model "
                f"{', '.join(learned)}. With none in common, only the boundaries can be scored."
            )
        # Spans without types must not pass for spans with the right ones.
        facets = facets or learned
    return facets
