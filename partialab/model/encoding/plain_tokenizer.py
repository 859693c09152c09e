"""A tokenizer read straight from tokenizer.json, which saves the time of importing transformers."""

import json
from pathlib import Path
from typing import Any

PLAIN_REVISIONS = {"ffb93f3bd4047442299a41ebb6fa998a38507c52"}  # intfloat/e5-small-v2
"""The encoders for which transformers is known to build exactly the tokenizer in that file.

In general it keeps only the file's vocabulary, and takes the rest from the tokenizer's class.
"""


class PlainTokenizer:
    """As much of a transformers tokenizer as it takes to split text into word pieces."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        self.backend_tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        config = json.loads((folder / "tokenizer_config.json").read_bytes())
        self.model_max_length: int = config["model_max_length"]

    def __call__(
        self, texts: str | list[str], *, add_special_tokens: bool = True, **_: Any
    ) -> dict[str, Any]:
        """The ids, offsets and special pieces of one text, or a list of each for several."""
        if isinstance(texts, str):
            several = self([texts], add_special_tokens=add_special_tokens)
            return {key: values[0] for key, values in several.items()}
        found = self.backend_tokenizer.encode_batch(texts, add_special_tokens=add_special_tokens)
        return {
            "input_ids": [each.ids for each in found],
            "offset_mapping": [each.offsets for each in found],
            "special_tokens_mask": [each.special_tokens_mask for each in found],
        }
