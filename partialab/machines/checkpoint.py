"""Finding a token classifier and its tags, without loading torch or the weights."""

import json
from pathlib import Path

from partialab.errors import PartialabError, cause_of
from partialab.model.fingerprints import encoder_revision


class Checkpoint:
    """A model on the Hugging Face Hub, or in a folder that is absolute or inside ``project``."""

    def __init__(self, name: str, project: Path) -> None:
        self.name, folder = name, project / name
        self.is_local = folder.is_dir() or Path(name).is_absolute()
        self.location = str(folder) if self.is_local else name
        try:
            file = folder / "config.json" if self.is_local else _downloaded_config(name)
            config = json.loads(file.read_bytes())
            self.revision = encoder_revision(folder) if self.is_local else file.parent.name
            kinds = config.get("architectures") or []
            tags = config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
            self.tags = [str(tags[str(number)]) for number in range(len(tags))]
        except Exception as error:  # the Hub's client raises errors of many kinds
            raise self.load_error(error) from error
        if kinds and not any("TokenClassification" in kind for kind in kinds):
            raise PartialabError(
                f"The model {name} is a {kinds[0]}, which does not tag words. Choose a model for "
                "token classification, such as dslim/bert-base-NER."
            )

    def load_error(self, error: Exception) -> PartialabError:
        """The error for a model that cannot be found or read."""
        advice = (
            "Pass"
            if self.is_local
            else "Check the name and that huggingface.co can be reached (HF_HUB_OFFLINE forbids "
            "it, and a private or gated model needs HF_TOKEN), or pass"
        )
        return PartialabError(
            f"The model {self.name} cannot be loaded: {cause_of(error)}. {advice} --hf a folder "
            "with a downloaded model: config.json, tokenizer.json and safetensors weights."
        )


def _downloaded_config(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", local_files_only=True))
    except FileNotFoundError:
        return Path(hf_hub_download(name, "config.json"))
