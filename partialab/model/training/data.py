"""The data that a tagger is trained on. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from partialab.errors import PartialabError
from partialab.labels.metrics import Gold
from partialab.labels.schema import Schema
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

    @property
    def voted(self) -> list[Sentence]:
        """The sentences that have votes."""
        return [each for each in (*self.labelled, *self.unlabelled) if each.votes]
