"""Term questions that a test chooses itself, where no model would."""

import sqlalchemy as sa

from partialab.labels.questions import Question
from partialab.labels.terms import Occurrence
from partialab.store import corpus, queues, tables


def loaded(project):
    """Every stored sentence, by its text."""
    with project._space.database.transaction() as connection:
        ids = connection.scalars(sa.select(tables.sentences.c.id).order_by("id")).all()
        return {each.text: each for each in corpus.load_sentences(connection, ids).values()}


def term_question(term, sentences):
    starts = ((each, each.text.lower().index(term)) for each in sentences)
    first, *rest = (Occurrence(each, (start, start + len(term))) for each, start in starts)
    return Question("term", *first, seconds=8, cost=8, value=99, contexts=tuple(rest))


def ask_about(project, term, texts=None):
    """Plan a question that shows ``term`` in ``texts``, or the first three that have it."""
    stored = loaded(project)
    texts = texts or [text for text in stored if term in text][:3]
    question = term_question(term, [stored[text] for text in texts])
    with project._space.database.transaction(write=True) as connection:
        queues.add_questions(connection, [question], "train", "planned")
        return queues.questions_in(connection, ["planned"])[-1]
