"""Running a token classifier over sentences of any length."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from partialab.errors import PartialabError
from partialab.labels.annotation import Stretch
from partialab.labels.sentence import Sentence
from partialab.machines.checkpoint import Checkpoint
from partialab.model.batches import sorted_batches
from partialab.model.device import is_out_of_memory, out_of_memory_error, resolve_device
from partialab.model.encoding.encoder import Encoder
from partialab.model.encoding.word_pieces import PIECES_PER_BATCH, WindowSplitter, joined


class PieceTagger(Encoder):
    """A model with its classifier on top. It shares an encoder's tokenizer and word pieces."""

    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        revision = checkpoint.revision
        super().__init__(checkpoint.location, revision=revision, device=resolve_device(device))
        self._checkpoint = checkpoint
        tokenizer, self._network = self.tokenizer, self._classifier()
        positions = getattr(self._network.config, "max_position_embeddings", -1)
        self._splitter = WindowSplitter(tokenizer, positions)

    def tag(self, sentences: Sequence[Sentence]) -> list[list[tuple[Stretch, int]]]:
        """Each sentence's tokens, with the number of the tag of each one's first piece.

        Tokens that start in the same piece are joined, and those with no piece are left out.
        """
        filled = [each for each in sentences if each.tokens]
        ids, ranges = self._word_pieces(filled) if filled else ([], [])
        try:
            tags = self._piece_tags(ids)
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise out_of_memory_error(self._device, self._checkpoint.name) from error
            raise
        tagged = {}
        for sentence, pieces, numbers in zip(filled, ranges, tags, strict=True):
            words: dict[int, Stretch] = {}
            for token, (first, stop) in zip(sentence.tokens, pieces.tolist(), strict=True):
                if first < stop:
                    words[first] = words.get(first, token)[0], token[1]
            tagged[sentence] = [(place, int(numbers[first])) for first, place in words.items()]
        return [tagged.get(sentence, []) for sentence in sentences]

    @torch.inference_mode()
    def _piece_tags(self, ids: Sequence[list[int]]) -> list[list[float]]:
        windows, network = self._splitter.windows(ids), self._network.to(self._device)
        best: dict[int, torch.Tensor] = {}
        for batch in sorted_batches([len(each.ids) for each in windows], PIECES_PER_BATCH):
            rows = [torch.tensor(windows[at].ids) for at in batch]
            padded = pad_sequence(rows, True, self.tokenizer.pad_token_id or 0)
            mask = pad_sequence([torch.ones_like(row) for row in rows], True)
            # [windows, pieces, tags]
            logits = network(padded.to(self._device), attention_mask=mask.to(self._device)).logits
            best.update(zip(batch, logits.argmax(dim=2).cpu(), strict=True))
        return [each.tolist() for each in joined(windows, best, len(ids), torch.zeros(0))]

    def _classifier(self) -> Any:
        from transformers import AutoModelForTokenClassification

        def load(**options: Any) -> Any:
            model, report = AutoModelForTokenClassification.from_pretrained(
                self._checkpoint.location,
                revision=None if self._checkpoint.is_local else self.revision,
                trust_remote_code=False,
                use_safetensors=True,
                dtype=torch.float32,
                output_loading_info=True,
                **options,
            )
            if missing := sorted(report["missing_keys"]):  # they would be silently random
                raise ValueError(f"its checkpoint lacks weights, such as {missing[0]}")
            return model.eval()

        try:
            with suppress(OSError):
                return load(local_files_only=True)
            return load()
        except Exception as error:
            raise self._load_error(error) from error

    def _load_error(self, error: Exception) -> PartialabError:
        return self._checkpoint.load_error(error)
