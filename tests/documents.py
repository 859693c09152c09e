"""Made-up documents with odd whitespace and repeated sentences, and answers about them."""

from partialab.labels.questions import Question
from partialab.store import answers, corpus, label_types, queues
from tests.reviews import reviews

GAPS = [" ", " ", "  ", "\n", "\r\n", "\n\n", " \t", "\u00a0", " \u2028"]
EDGES = ["", "", " ", "\n", "\t ", "\r\n\r\n"]
IDS = ["00234000", 7, "8", "a b", "=x", -3, 'q"r', "é,;"]


def span(text, words, label):
    start = text.index(words)
    return {"start": start, "end": start + len(words), "label": label}


def documents(rng, count=6):
    """Fully labelled native records. The same sentence always has the same labels."""
    stock, made = reviews(12, rng.randrange(1000)), {}
    while len(made) < count:
        text, spans = rng.choice(EDGES), []
        for at in range(rng.choice([1, 2, 3, 4]) if len(made) > 2 else 4):
            text += rng.choice(GAPS) if at else ""
            sentence = rng.choice(stock)
            moved = ({**s, "start": s["start"] + len(text)} for s in sentence["spans"])
            spans += [{**s, "end": s["end"] + len(text)} for s in moved]
            text += sentence["text"].capitalize()
        record = {"id": IDS[len(made)], "text": text + rng.choice(EDGES), "spans": spans}
        made.setdefault(text.strip(), record | {"meta": {"year": str(rng.randrange(99))}})
    return list(made.values())


def answer(project, choose, label, purpose="train"):
    """Ask about the sentence that ``choose`` picks, and store ``label(sentence)`` as the answer."""
    with project._space.database.transaction(write=True) as connection:
        ids = [
            key
            for known in (False, True)
            for key in corpus.trainable_ids(connection, labelled=known)
        ]
        if not ids:
            return
        sentence = choose(list(corpus.load_sentences(connection, ids).values()))
        label_types.add_types(connection, project._space.schema(connection))
        queues.add_questions(connection, [Question("full", sentence)], purpose, "open")
        (asked,) = queues.questions_in(connection, ["open"])
        answers.record(connection, answers.Response.of(asked, label(sentence), annotator="a"))
