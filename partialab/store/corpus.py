"""Queries that read sentences and their labels."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Select, Text, cast, func, null, select, union

from partialab.labels.annotation import KINDS, Annotation
from partialab.labels.likeness import likeness
from partialab.labels.schema import Schema
from partialab.labels.sentence import SPLITS, Record, Sentence, Vote
from partialab.labels.settle import in_conflict
from partialab.labels.terms import Rules
from partialab.store.label_types import LateTypes
from partialab.store.rows import (
    LEARNED,
    LIVE,
    LIVE_VOTE,
    annotation_from,
    chunks,
    select_in,
    stretches_from,
)
from partialab.store.tables import (
    annotation_rows,
    answers,
    machines,
    occurrences,
    questions,
    records,
    sentences,
    term_contexts,
    votes,
)
from partialab.store.terms import stored_rules


def _with_copies(ids: Select[Any]) -> Select[Any]:
    """These sentences, and those that differ from them only in spacing, case or tokenisation."""
    own, other = sentences.alias(), sentences.alias()
    wanted = select(own.c.likeness).where(own.c.id.in_(ids))
    return select(other.c.id).where(other.c.likeness.in_(wanted))


HOLDOUT = select(questions.c.sentence_id).where(questions.c.purpose == "holdout")
SCORED = select(occurrences.c.sentence_id).where(occurrences.c.split.in_(["dev", "test"]))
_TRANSFER = select(occurrences.c.sentence_id).where(occurrences.c.split == "transfer")
_OTHER_SPLITS = [split for split in SPLITS if split != "pool"]
_LIKE_SCORED = _with_copies(SCORED)
UNSEEN = (_LIKE_SCORED, _with_copies(HOLDOUT))
"""The sentences that no model may see, or its score would be too high."""

_UNTRAINABLE = union(*UNSEEN, _TRANSFER)
TRAINABLE = sentences.c.id.not_in(_UNTRAINABLE)
"""The sentences that can be trained on and asked about: not dev, test, held-out or transfer."""

OWN_TASK = sentences.c.id.not_in(_TRANSFER)
_OVERRULING = ("review", "audit")
_LABEL_COLUMNS = [column for column in annotation_rows.c if column.name != "created_at"]
LABELLED = sentences.c.id.in_(select(annotation_rows.c.sentence_id).where(LEARNED))
VOTED = sentences.c.id.in_(select(votes.c.sentence_id).where(LIVE_VOTE, votes.c.informative))
"""The sentences about which a machine says something."""


def trainable_ids(connection: Connection, *, labelled: bool) -> list[int]:
    """The labelled trainable sentences, ordered by their first label, or the unlabelled ones."""
    if labelled:
        # Joined to the sentences, SQLite would scan the whole pool.
        key = annotation_rows.c.sentence_id
        query = select(key).where(key.not_in(_UNTRAINABLE), LEARNED).group_by(key)
        query = query.order_by(func.min(annotation_rows.c.id))
    else:
        query = select(sentences.c.id).where(TRAINABLE, ~LABELLED).order_by(sentences.c.id)
    return list(connection.scalars(query))


def transfer_ids(connection: Connection) -> list[int]:
    """The labelled sentences from other tasks, except those that are used for evaluation."""
    unscored = sentences.c.id.not_in(union(*UNSEEN))
    query = select(sentences.c.id).where(sentences.c.id.in_(_TRANSFER), unscored, LABELLED)
    return list(connection.scalars(query.order_by(sentences.c.id)))


def load_sentences(connection: Connection, ids: Iterable[int]) -> dict[int, Sentence]:
    """Sentences with their labels, votes and implied labels, for training, in the order of ``ids``.

    A newly added type counts as absent until one of these sentences has it. Without an example, a
    model could not tell it from O, and would predict it everywhere.
    """
    found, late = {}, LateTypes(connection)
    rules = Rules(stored_rules(connection, late))
    has_machines = connection.scalar(select(machines.c.id).limit(1)) is not None
    for chunk in chunks(ids):
        labels = labels_of(connection, chunk, late, audits=False)
        voted = votes_of(connection, chunk, late) if has_machines else {}
        query = select(sentences).where(sentences.c.id.in_(chunk))
        rows = {row.id: row for row in connection.execute(query)}
        ruled = set(trainable_among(connection, chunk)) if rules else ()
        for key in chunk:
            distinct = tuple(dict.fromkeys(each.annotation for each in labels[key]))
            sentence = Sentence.of(rows[key].text, distinct, stretches_from(rows[key].tokens))
            implied = rules.implied(sentence) if key in ruled else ()
            found[key] = replace(sentence, id=key, votes=voted.get(key, ()), implied=implied)
    stated = [each for s in found.values() for each in (*s.annotations, *s.implied)]
    stated += [vote.annotation for sentence in found.values() for vote in sentence.votes]
    unseen = {pair for each in stated for pair in each.unasked}
    if unseen := unseen and unseen - {pair for each in stated for pair in each.pairs()}:
        for key, sentence in found.items():
            denied = dict.fromkeys(each.denying(unseen) for each in sentence.annotations)
            cast = (v._replace(annotation=v.annotation.denying(unseen)) for v in sentence.votes)
            implied = tuple(each.denying(unseen) for each in sentence.implied)
            changes: dict[str, Any] = {"votes": tuple(cast), "implied": implied}
            found[key] = replace(sentence, annotations=tuple(denied), **changes)
    return found


def trainable_among(connection: Connection, ids: Collection[int]) -> list[int]:
    """Those of these sentences that are trainable, in the same order."""
    rows = select_in(connection, select(sentences.c.id).where(TRAINABLE), sentences.c.id, ids)
    found = {key for (key,) in rows}
    return [key for key in ids if key in found]


def votes_of(
    connection: Connection, ids: Iterable[int], late: LateTypes, *, failed: bool = True
) -> dict[int, tuple[Vote, ...]]:
    """The votes of each of these sentences that has any, ordered by machine and run.

    ``failed`` includes what could be used of the answers that failed.
    """
    wanted = "sentence_id run kind complete spans outside labels unasked before_type"
    nobody = (null().label(name) for name in ("annotator", "seconds"))
    query = select(machines.c.name, *(votes.c[name] for name in wanted.split()), *nobody)
    query = query.join_from(votes, machines).where(LIVE_VOTE)
    query = query if failed else query.where(votes.c.outcome == "label")
    found = defaultdict(list)
    for row in select_in(connection, query, votes.c.sentence_id, set(ids)):
        annotation = late.applied(annotation_from(row), row.before_type)
        found[row.sentence_id].append(Vote(row.name, row.run, annotation))
    return {key: tuple(sorted(cast, key=lambda vote: vote[:2])) for key, cast in found.items()}


def multiply_labelled(connection: Connection) -> list[int]:
    """The pool sentences that have several labels, and so could be in conflict."""
    query = select(annotation_rows.c.sentence_id).where(LEARNED)
    query = query.where(annotation_rows.c.sentence_id.not_in(union(SCORED, _TRANSFER)))
    query = query.group_by(annotation_rows.c.sentence_id).having(func.count() > 1)
    return list(connection.scalars(query.order_by(annotation_rows.c.sentence_id)))


@dataclass(frozen=True)
class LabelRow:
    """A current annotation, and its row. An answer to a question has no ``occurrence``."""

    annotation: Annotation
    id: int
    occurrence: int | None
    import_id: int | None
    continued: bool
    continues: bool


def labels_of(
    connection: Connection, ids: Iterable[int], late: LateTypes, *, audits: bool = True
) -> dict[int, list[LabelRow]]:
    """Each sentence's current annotations, oldest first, with or without answers to ``audits``."""
    query = _live(*_LABEL_COLUMNS).order_by(annotation_rows.c.id)
    rows = defaultdict(list)
    for row in select_in(connection, query, annotation_rows.c.sentence_id, set(ids)):
        if audits or row.purpose != "audit":
            rows[row.sentence_id].append(row)
    labels = defaultdict(list)
    for key, held in rows.items():
        for row in _not_overruled(held):
            annotation = late.applied(annotation_from(row), row.before_type)
            source = (
                row.id,
                row.occurrence_id,
                row.import_id,
                bool(row.continued),
                bool(row.continues),
            )
            labels[key].append(LabelRow(annotation, *source))
    return labels


def labels_in_force(
    occurrence: int, sentence: Record, labels: Sequence[LabelRow], schema: Schema
) -> Sequence[LabelRow]:
    """The labels of one occurrence, out of all the ``labels`` of its sentence.

    If copies of a text were imported with labels that disagree, each copy keeps its own. So it
    does with a label that has part of a span, whose rest is in that copy's next or last sentence.
    """
    labels = [e for e in labels if e.occurrence == occurrence or not (e.continued or e.continues)]
    own = [each for each in labels if each.occurrence == occurrence]
    if not own or len(own) == len(labels):
        return labels
    if sentence.split != "pool" and any(
        each.annotation.kind == "full" and each.annotation.complete for each in own
    ):
        return own  # a copy in the pool must not change gold labels
    others = [each for each in labels if each.occurrence != occurrence]
    if in_conflict(sentence.text, [each.annotation for each in labels], schema, sentence.tokens):
        others = [each for each in others if each.occurrence is None]
    return [*own, *others]


def _live(*columns: Any) -> Select[Any]:
    """Select the annotations that are not superseded, each with the question it answers, if any."""
    joined = annotation_rows.outerjoin(answers, annotation_rows.c.answer_id == answers.c.id)
    joined = joined.outerjoin(questions, answers.c.question_id == questions.c.id)
    query = select(*columns, answers.c.question_id, questions.c.purpose)
    return query.select_from(joined).where(LIVE)


def _not_overruled(rows: Sequence[Any]) -> Sequence[Any]:
    """The live rows of one sentence, without those that a reviewer has overruled.

    A review or an audit overrules earlier imports and any answer to an earlier question, even if
    that answer arrives later. This is not stored, so deleting the review restores those labels.
    """
    reviews = [row for row in rows if row.purpose in _OVERRULING]
    if not reviews:
        return rows
    last = max(reviews, key=lambda row: (row.question_id, row.id))
    return [
        row
        for row in rows
        if row is last
        or (
            _age(row) > _age(last)
            if row.question_id is None
            else row.question_id > last.question_id
        )
    ]


def _age(row: Any) -> int:
    """A relabel does not make a label newer."""
    return int(row.id if row.amends is None else row.amends)


def count_by_guidelines(connection: Connection) -> Counter[int | None]:
    """How many labels in force were made under each version. None is the newest."""
    label, overruling = annotation_rows.c, questions.c.purpose.in_(_OVERRULING)
    reviewed = label.sentence_id.in_(select(questions.c.sentence_id).where(overruling))
    plain = select(label.guidelines, func.count()).where(LIVE, ~reviewed).group_by(label.guidelines)
    counts = Counter[int | None](dict(connection.execute(plain).all()))
    query = _live(label.id, label.sentence_id, label.guidelines, label.amends).where(reviewed)
    for _, rows in groupby(connection.execute(query.order_by(label.sentence_id)), itemgetter(1)):
        counts.update(row.guidelines for row in _not_overruled([*rows]))
    return counts


def shared_with_scoring(connection: Connection) -> int:
    """How many pool sentences are kept out of training because dev or test has a copy."""
    # Written this way round, the query scans only the scored sentences, not the whole pool.
    places = occurrences.alias()
    pooled = select(func.count()).where(places.c.sentence_id == sentences.c.id)
    pooled = pooled.where(places.c.split.not_in(_OTHER_SPLITS))
    query = select(func.count(sentences.c.id))
    query = query.where(sentences.c.id.in_(_LIKE_SCORED), pooled.scalar_subquery() > 0)
    return connection.execute(query).scalar_one()


def count_learned(connection: Connection, texts: Iterable[str]) -> int:
    """How many of these texts are copies of a sentence whose labels or votes are trained on."""
    wanted = Counter(map(likeness, texts))
    learned = sentences.c.id.not_in(union(*UNSEEN)) & (LABELLED | VOTED)
    query = select(sentences.c.likeness).where(learned).distinct()
    return sum(wanted[key] for (key,) in select_in(connection, query, sentences.c.likeness, wanted))


def touched_ids(connection: Connection) -> set[int]:
    """The sentences that have been labelled or asked about, and their copies."""
    labelled = select(annotation_rows.c.sentence_id).where(LEARNED)
    asked = (select(table.c.sentence_id) for table in (questions, term_contexts))
    return set(connection.scalars(union(*map(_with_copies, (labelled, *asked)))))


def count_held_out_documents(connection: Connection) -> int:
    """How many documents have a held-out sentence. A text without a document counts as one."""
    name = func.coalesce(records.c.document, cast(records.c.id, Text))
    query = select(func.count(name.distinct())).join_from(records, occurrences)
    return connection.execute(query.where(occurrences.c.sentence_id.in_(HOLDOUT))).scalar_one()


def trained_documents(connection: Connection, names: Iterable[str]) -> set[str]:
    """Those of these documents that have a labelled, trainable sentence."""
    query = select(records.c.document).join_from(records, occurrences).join(sentences)
    query = query.where(TRAINABLE, LABELLED)
    return {name for (name,) in select_in(connection, query, records.c.document, names)}


def has_pool(connection: Connection) -> bool:
    """Whether any text has been imported into the pool."""
    query = select(occurrences.c.id).where(occurrences.c.split == "pool").limit(1)
    return connection.scalar(query) is not None


def has_labels(connection: Connection) -> bool:
    """Whether any trainable sentence has a label."""
    query = select(sentences.c.id).join(annotation_rows).where(TRAINABLE, LEARNED).limit(1)
    return connection.scalar(query) is not None


def count_sentences(connection: Connection) -> int:
    """How many distinct sentences there are, in all splits."""
    return connection.execute(select(func.count()).select_from(sentences)).scalar_one()


def count_held_out(connection: Connection) -> int:
    """How many sentences were drawn at random for evaluation."""
    return connection.execute(select(func.count()).select_from(HOLDOUT.subquery())).scalar_one()


@dataclass(frozen=True)
class Stats:
    """Counts of what is stored. ``sentences`` counts distinct texts, ``splits`` occurrences."""

    sentences: int
    spans: int
    kinds: dict[str, int]
    splits: dict[str, int]


def stats(connection: Connection) -> Stats:
    """Count the corpus. A sentence counts once, under the first of ``KINDS`` that it has."""
    total = count_sentences(connection)
    wanted = ("id", "sentence_id", "kind", "complete", "spans", "continued", "amends")
    columns = (annotation_rows.c[name] for name in wanted)
    rows = connection.execute(_live(*columns).order_by(annotation_rows.c.sentence_id))
    kinds: Counter[str] = Counter()
    spans = 0
    for _, group in groupby(rows, key=lambda row: row.sentence_id):
        held = _not_overruled(list(group))
        names = {
            "spans" if not row.complete and row.kind in ("full", "segmentation") else row.kind
            for row in held
        }
        kinds[next(kind for kind in KINDS if kind in names)] += 1
        spans += len({(a, b) for row in held for a, b, _ in row.spans if a or not row.continued})
    by_split = select(occurrences.c.split, func.count()).group_by(occurrences.c.split)
    splits = dict(connection.execute(by_split.where(occurrences.c.split.in_(_OTHER_SPLITS))).all())
    # A whole table is counted much faster than the rows that have some value.
    everything = connection.execute(select(func.count()).select_from(occurrences)).scalar_one()
    splits["pool"] = everything - sum(splits.values())
    return Stats(
        total,
        spans,
        {**{kind: kinds[kind] for kind in KINDS}, "none": total - kinds.total()},
        {split: splits.get(split, 0) for split in SPLITS if split in splits or split != "transfer"},
    )
