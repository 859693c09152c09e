"""Scoring a tagger on a file, or on the sentences that the project keeps out of training."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from partialab.errors import PartialabError, UsageError
from partialab.formats.inputs import Input
from partialab.formats.reading import read_documents
from partialab.labels import documents
from partialab.labels.levels import score_predictions
from partialab.labels.likeness import likeness
from partialab.labels.metrics import Comparison, Gold, Scores, compared, gold_of
from partialab.labels.predictions import Prediction
from partialab.labels.relabelling import Relabelling
from partialab.labels.schema import UNNAMED, Schema
from partialab.labels.sentence import Record, Sentence
from partialab.labels.tokenizers import tokenizing
from partialab.project.data.matching import StoredDocuments
from partialab.project.workspace import Workspace
from partialab.store import corpus
from partialab.store.records import stored_sentences
from partialab.units import counted, split_name

if TYPE_CHECKING:
    from partialab.model.tagger import Tagger

AS_STORED = "stored"
"""In place of a rule for splitting texts: the sentences that machines were asked about."""

_CALIBRATED_ON = 500


def dev_gold(space: Workspace) -> list[Gold]:
    """The dev split's spans."""
    with space.database.transaction() as connection:
        schema = space.schema(connection)
        return gold_of(_stored(connection, schema, "dev", space.sentence_rule(connection)), schema)


def _stored(connection: Connection, schema: Schema, name: str, rule: str | None) -> list[Record]:
    """A subset's labelled sentences, as a model with this ``rule`` would find them in bare text."""
    stored = [*stored_sentences(connection, schema, name)]
    split = stored if rule == AS_STORED else documents.as_predicted(stored, rule or "long", schema)
    found = [record for record in split if record.annotations]
    if name != "holdout":
        return found
    # A held-out text was drawn once, with its document. Its copies elsewhere add nothing.
    sizes, drawn = Counter(record.document for record in stored), dict[int, Record]()
    for record in sorted(found, key=lambda record: -sizes[record.document] * bool(record.document)):
        drawn.setdefault(likeness(record.text), record)
    kept = {id(record) for record in drawn.values()}
    return [record for record in found if id(record) in kept]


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
            labelled = _stored(connection, schema, name, rule or space.sentence_rule(connection))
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


def _scoring_set(space: Workspace, tagger: Tagger) -> tuple[str | None, list[Gold]]:
    """The stored set. Copies of it are not trained on, unless it was stored in other sentences."""
    name, gold = stored_gold(space, _scorable, tagger.sentences or "long")
    advice = f"Import the {split_name(name)} set again, with --sentences split."
    _warn_of_overlap(space, advice, [each.sentence.text for each in gold])
    return name, gold


def score_on_best(space: Workspace, tagger: Tagger) -> tuple[str | None, Scores | None]:
    """Scores on the test, dev or held-out set, with its name, or None for both."""
    name, gold = _scoring_set(space, tagger)
    if not has_spans(gold):
        return None, None
    return name, score_gold(space, tagger, gold, scored_on=name)


def has_spans(gold: Sequence[Gold]) -> bool:
    """Whether there is anything to find. If not, F1 is 0 for every model, and means nothing."""
    return any(each.annotation.spans or each.annotation.labels for each in gold)


def evaluate(
    space: Workspace,
    tagger: Tagger,
    file: Input | None,
    facets: Sequence[str] | None,
    **reading: Any,
) -> Scores:
    """Scores on ``file`` as it is, with every repeat counted, or else on a stored set."""
    name, gold = gold_for(space, tagger, file, facets, **reading)
    scores = score_gold(space, tagger, gold, facets, scored_on=name)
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
        name, gold = _scoring_set(space, tagger)
        if not gold:
            raise PartialabError(
                "There is nothing to score on. Name a labelled file, import one with --split "
                "test, or answer the full questions of `partialab annotate`."
            )
        if not has_spans(gold):
            raise PartialabError(
                f"There is no score yet, because no {split_name(name)} sentence has a gold span. "
                "Label more of them, or name a labelled file."
            )
        if name != "test":
            shown = split_name(name)
            space.progress.note(f"There is no labelled test split, so the {shown} set is scored.")
    else:
        gold = _file_gold(space, tagger, file, facets, reading)
    if any(item.annotation.kind == "type" for item in gold):
        space.progress.warn("Type-only labels have no boundaries, so the scores are approximate.")
    return name, gold


def _file_gold(
    space: Workspace,
    tagger: Tagger,
    file: Input,
    facets: Sequence[str] | None,
    reading: dict[str, Any],
) -> list[Gold]:
    """A file's gold labels, in the sentences that ``predict`` would find in its bare texts."""
    relabelling, notes, formats = Relabelling(tagger.schema, facets), Counter[str](), Counter[str]()
    reading = reading | {"notes": notes, "formats": formats}
    rule = tagger.sentences or "long"
    with space.database.transaction() as connection:
        stored = StoredDocuments(connection, space.schema(connection), "test")
        wholes = [*read_documents(file, relabelling.apply, rule=rule, stored=stored, **reading)]
        if (stated := reading.get("sentences", "auto")) != "auto":
            rule = stated
        elif formats["brat"]:
            rule = "split"
        records = [r for each in wholes for r in documents.bare_sentences(each, rule)]
        gold = _scorable(records, tagger.schema)
    relabelling.check_facets()
    for note, count in (+notes).items():
        space.progress.note(f"{note}: {count:,}")
    if not gold:
        raise PartialabError(f"{file} has no fully labelled sentence to score on.")
    if len(gold) < len(records):
        space.progress.warn(
            f"{len(records) - len(gold)} sentences lack full labels, so are not scored."
        )
    own = [record.text for whole in wholes for record in documents.split(whole)]
    advice = "To keep them out of training, import the file with --split test, and train again."
    _warn_of_overlap(space, advice, [each.sentence.text for each in gold], own)
    return gold


def _warn_of_overlap(space: Workspace, advice: str, *forms: Sequence[str]) -> None:
    """Warn if the scored text, in any of the ``forms`` in which it can be split, was trained on."""
    with space.database.transaction() as connection:
        learned, total = max((corpus.count_learned(connection, f), len(f)) for f in forms)
    if learned:
        space.progress.warn(
            f"The score is too high for new text: {learned:,} of the {counted(total, 'sentence')} "
            "overlap with the project's training data, apart from spacing, case or tokenisation. "
            + advice
        )


def score_gold(
    space: Workspace,
    tagger: Tagger,
    gold: Sequence[Gold],
    facets: Sequence[str] | None = None,
    *,
    scored_on: str | None = None,
) -> Scores:
    """Score on ``facets``: by default those that both the model and the gold labels have."""
    facets = scored_facets(space, tagger, gold, facets)
    scores = score_predictions(gold, _tagged(space, tagger, gold), tagger.schema, facets)
    if scored_on != "holdout":
        return scores
    with space.database.transaction() as connection:
        shared = corpus.trained_documents(connection, {e.document for e in gold if e.document})
    return replace(scores, shared_documents=len(shared))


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
        unseen = [r for name in ("holdout", "dev") for r in _stored(connection, schema, name, rule)]
        gold = gold_of(unseen[:_CALIBRATED_ON], schema)
    if gold and (expected := tagger.calibration):
        pairs = span_comparisons(space, tagger, gold, tagger.labelled_facets)
        items = [item for each, item in pairs if item.typed and each.annotation.kind != "type"]
        outcomes = [(s.score or 0, s in item.gold) for item in items for s in item.predicted]
        tagger.facts["calibration"] = [*expected.corrected(outcomes)]


def _tagged(space: Workspace, tagger: Tagger, gold: Sequence[Gold]) -> list[Prediction]:
    """What ``predict`` gives for each text. One with a sentence label has not been split yet."""
    cache = space.cache if space.cache.is_dir() else None
    whole, split = (
        [item.sentence.text for item in gold if (item.annotation.kind == "sentence") == is_whole]
        for is_whole in (True, False)
    )
    with tokenizing(tagger.tokenizer):
        sentences = [Sentence.of(text) for text in split]
    tagged = iter(tagger.tag(sentences, cache=cache, progress=space.progress))
    predicted = iter(tagger.predict(whole))
    return [next(predicted if item.annotation.kind == "sentence" else tagged) for item in gold]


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
