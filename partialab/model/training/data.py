"""The data that a tagger is trained on. Importing this does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass

from partialab.labels.metrics import Gold
from partialab.labels.schema import Schema
from partialab.labels.sentence import Sentence


@dataclass(frozen=True)
class TrainingData:
    """The label schema, and the sentences to learn from."""

    schema: Schema
    labelled: Sequence[Sentence]
    unlabelled: Sequence[Sentence] = ()
    transfer: Sequence[Sentence] = ()
    """Labelled text from another task."""

    dev: Sequence[Gold] = ()
    """Scored after each epoch, for early stopping and for the ``curve`` in the tagger's facts."""
