"""The data that a tagger is trained on. Importing this does not import torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from partialab.errors import PartialabError
from partialab.labels.metrics import Gold
from partialab.labels.schema import Schema, description_of
from partialab.labels.sentence import Sentence


class NothingToLearnError(PartialabError):
    """No label or vote that could be trained on says that there is a span."""


@dataclass(frozen=True)
class TrainingData:
    """The label schema, and the sentences to learn from."""

    schema: Schema
    labelled: Sequence[Sentence]
    unlabelled: Sequence[Sentence] = ()
    """Without labels by people. Sentences of either list may have the votes of machines."""

    transfer: Sequence[Sentence] = ()
    """Labelled text from another task."""

    dev: Sequence[Gold] = ()
    """Scored after each epoch, for early stopping and for the ``curve`` in the tagger's facts."""

    descriptions: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """A text for each ``(facet, type)``, from which a first model starts to learn that type."""

    retokenised: Sequence[Sentence] = ()
    """Copies of ``labelled`` sentences with other tokens. They do not count as further labels."""

    @property
    def voted(self) -> list[Sentence]:
        """The sentences that have votes."""
        return [each for each in (*self.labelled, *self.unlabelled) if each.votes]


def retokenised(labelled: Sequence[Sentence]) -> list[Sentence]:
    """Those that came with tokens of their own, now with the tokens that new text will get."""
    copies = (replace(s, tokens=Sentence.of(s.text, s.annotations).tokens) for s in labelled)
    return [copy for copy, own in zip(copies, labelled, strict=True) if copy.tokens != own.tokens]


def type_texts(schema: Schema, descriptions: Mapping[str, str]) -> dict[tuple[str, str], str]:
    """Each type's name, followed by what partialab.toml's ``descriptions`` say about it."""
    texts = {}
    for facet, name in schema.pairs():
        said = description_of((facet, name), descriptions)
        texts[facet, name] = f"{name}: {said}" if said else name
    return texts
