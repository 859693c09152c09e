"""A trained tagger: an encoder's name, a schema and weights. It needs no database."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError
from torch.nn import ModuleDict

from partialab.atomic import new_folder
from partialab.errors import PartialabError
from partialab.labels.annotation import Annotation, Span
from partialab.labels.schema import Label, Schema
from partialab.labels.sentence import Sentence
from partialab.model.device import resolve_device
from partialab.model.encoder import Encoder
from partialab.model.features import RECIPE, features_of
from partialab.model.inference import infer
from partialab.model.network import Network
from partialab.model.settings import Settings
from partialab.model.training import Fitted
from partialab.progress import SILENT, Progress

FORMAT = 1
_DESCRIPTION, _WEIGHTS = "model.json", "model.safetensors"
_PREDICTED_TOGETHER = 1024


@dataclass(frozen=True)
class Prediction:
    """The spans found in a text, each with a ``score`` from 0 to 1."""

    text: str
    spans: tuple[Span, ...]

    @property
    def labels(self) -> tuple[Label, ...]:
        """The sentence's labels: those of its spans, each once."""
        return tuple(dict.fromkeys(span.label for span in self.spans if span.label))


class Tagger:
    """Finds and types spans. ``facts`` says what it was trained on, as JSON values."""

    def __init__(
        self, encoder: Encoder, fitted: Fitted, facts: Mapping[str, Any] | None = None
    ) -> None:
        self.encoder = encoder
        self.network = fitted.network
        self.teacher = fitted.teacher
        self.facts = dict(facts or {})

    @property
    def schema(self) -> Schema:
        """The facets and types that it can predict."""
        return self.network.tags.schema

    @property
    def labelled_facets(self) -> tuple[str, ...]:
        """The facets that it saw labels of. Any other would be a blind guess, and is left out."""
        seen = self.facts.get("labelled_facets", self.schema.names)
        return tuple(name for name in self.schema.names if name in seen)

    def predict(self, texts: Iterable[str] | str) -> list[Prediction]:
        """A prediction for each text, of any length. A lone string counts as one text."""
        texts = [texts] if isinstance(texts, str) else texts
        return self.tag([Sentence.of(text) for text in texts])

    def tag(
        self,
        sentences: Sequence[Sentence],
        *,
        cache: Path | None = None,
        progress: Progress = SILENT,
    ) -> list[Prediction]:
        """Like :meth:`predict`, for tokenised sentences. Their annotations are not looked at."""
        spans: dict[int, tuple[Span, ...]] = {}
        worded = [index for index, sentence in enumerate(sentences) if sentence.tokens]
        for start in range(0, len(worded), _PREDICTED_TOGETHER):
            chunk = worded[start : start + _PREDICTED_TOGETHER]
            features = features_of(
                [sentences[index] for index in chunk], self.encoder, cache=cache, progress=progress
            )
            for index, belief in zip(chunk, infer(self.network, features), strict=True):
                found = Annotation("full", belief.spans(sentences[index].tokens, self.network.tags))
                spans[index] = found.with_facets(self.labelled_facets).spans
        return [Prediction(s.text, spans.get(index, ())) for index, s in enumerate(sentences)]

    def save(self, folder: str | Path) -> None:
        """Write a folder of safetensors and JSON, whole or not at all."""
        description = {
            "format": FORMAT,
            "encoder": {
                "name": self.encoder.name,
                "revision": self.encoder.revision,
                "recipe": RECIPE,
            },
            "facets": self.schema.as_dict(),
            "feature_size": len(self.network.mean),
            "settings": asdict(self.network.settings),
            "facts": self.facts,
        }
        target = Path(folder)
        if target.exists() and any(target.iterdir()) and not (target / _DESCRIPTION).is_file():
            raise PartialabError(f"{target} holds other files. Save the model to a new folder.")
        both = ModuleDict({"network": self.network, "teacher": self.teacher})
        weights = {key: value.cpu().clone() for key, value in both.state_dict().items()}
        with new_folder(target) as draft:
            (draft / _WEIGHTS).write_bytes(safetensors.torch.save(weights))
            text = json.dumps(description, indent=2, ensure_ascii=False)
            (draft / _DESCRIPTION).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(
        cls, folder: str | Path, *, device: str = "auto", encoder: str | None = None
    ) -> Tagger:
        """Read a saved tagger. ``encoder`` says where its encoder is, if that has moved."""
        folder, where = Path(folder), resolve_device(device)
        if not (folder / _DESCRIPTION).is_file():
            raise PartialabError(
                f"There is no model in {folder}. Run `partialab train`, or name a folder that "
                f"holds {_DESCRIPTION}."
            )
        try:
            description = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
            if description["format"] > FORMAT:
                raise PartialabError(
                    f"The model in {folder} is from a newer release. Upgrade partialab to load it."
                )
            known = {field.name for field in fields(Settings)}
            settings = Settings(**{k: v for k, v in description["settings"].items() if k in known})
            schema = Schema.of(description["facets"])
            network, teacher = (
                Network(schema, description["feature_size"], settings) for _ in "12"
            )
            both = ModuleDict({"network": network, "teacher": teacher})
            both.load_state_dict(safetensors.torch.load((folder / _WEIGHTS).read_bytes()))
            name, revision = (description["encoder"][key] for key in ("name", "revision"))
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise PartialabError(
                f"The model in {folder} is damaged ({str(error).splitlines()[0]}). "
                "Copy it again, or run `partialab train`."
            ) from error
        source = Encoder(encoder or name, revision=None if encoder else revision, device=where)
        if not encoder and Path(name).is_dir() and source.revision != revision:
            raise PartialabError(
                f"The encoder in {name} has changed since the model in {folder} was trained. "
                "Put the old one back, or run `partialab train`."
            )
        both.to(where).eval()
        return cls(source, Fitted(network, teacher), description.get("facts"))
