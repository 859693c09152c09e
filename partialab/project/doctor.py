"""Checking what partialab depends on, and saying how to fix it. Nothing is started."""

import os
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from partialab.errors import PartialabError, cause_of
from partialab.labels.sentence import Sentence
from partialab.model.settings import INT8
from partialab.progress import SILENT, Progress
from partialab.project.annotators.label_studio import PRIVATE, connect
from partialab.project.config import FILE_NAME
from partialab.project.models.options import TrainOptions, encoder_name
from partialab.project.workspace import Workspace
from partialab.store import queues
from partialab.store.database import REVISION
from partialab.studio.server import PrivateServer
from partialab.units import counted

State = Literal["ok", "warning", "failed"]
_Found = tuple[State, str]

_LITTLE_SPACE = 2e9


@dataclass(frozen=True)
class Check:
    """The result of one check. Unless it is ``ok``, the message says how to fix it."""

    name: str
    state: State
    message: str


@dataclass(frozen=True)
class Diagnosis:
    """The checks. It is ``ok`` if none failed."""

    checks: list[Check]

    @property
    def ok(self) -> bool:
        return all(check.state != "failed" for check in self.checks)

    def as_dict(self) -> dict[str, Any]:
        """The checks as JSON values."""
        return {"ok": self.ok, **asdict(self)}


def doctor(
    folder: str | Path = ".",
    *,
    db: str | None = None,
    device: str = "auto",
    url: str | None = None,
    api_key: str | None = None,
    progress: Progress = SILENT,
) -> Diagnosis:
    """Check the folder, device, encoder, database, model and server. It needs no project."""
    space = Workspace(Path(folder), db, progress)
    probes: dict[str, Callable[[], _Found]] = {
        "folder": lambda: _folder(space),
        "device": lambda: _device(device),
        "encoder": lambda: _encoder(space),
        "database": lambda: _database(space),
        "model": lambda: _model(space),
        "server": lambda: _server(space, url, api_key),
    }
    checks = []
    with progress.task("Checking", len(probes)) as advance:
        for name, probe in probes.items():
            checks.append(Check(name, *_tried(probe)))
            advance(1)
    return Diagnosis(checks)


def _tried(probe: Callable[[], _Found]) -> _Found:
    try:
        return probe()
    except PartialabError as error:
        return "failed", str(error)
    except Exception as error:  # a broken install fails in any way, and the rest must still run
        return "failed", f"{cause_of(error, with_type=True)}. Install partialab again."


def _folder(space: Workspace) -> _Found:
    if not space.folder.is_dir():
        return "warning", f"{space.folder} does not exist. `partialab init` creates it."
    if not os.access(space.folder, os.W_OK):
        return "failed", f"{space.folder} is not writable. Change its permissions."
    types = len(space.config.declared.pairs())
    free = shutil.disk_usage(space.folder).free
    if free < _LITTLE_SPACE:
        return "warning", f"Only {free / 1e9:.1f} GB are free. Make room; .cache is safe to delete."
    if not (space.folder / FILE_NAME).is_file():
        return "ok", f"{space.folder} has no {FILE_NAME}, so the defaults apply."
    return "ok", f"{FILE_NAME} is valid, and declares {counted(types, 'type')}."


def _device(name: str) -> _Found:
    import torch

    from partialab.crf import CRF
    from partialab.model.device import resolve_device

    device = resolve_device(name)
    scores = torch.zeros(1, 2, 3, device=device, requires_grad=True)
    allowed = torch.ones_like(scores, dtype=torch.bool)
    CRF(3).to(device).log_likelihood(scores, allowed, torch.tensor([2], device=device)).sum().item()
    if device.type == "cuda":
        return "ok", f"{torch.cuda.get_device_name(device)}, with torch {torch.__version__}."
    if name == "auto" and device.type == "cpu" and shutil.which("nvidia-smi"):
        way = "Update its driver" if torch.version.cuda else "Install a CUDA build from pytorch.org"
        return "warning", f"torch {torch.__version__} cannot use the NVIDIA card. {way}."
    threads = counted(torch.get_num_threads(), "thread")
    return "ok", f"{device}, with torch {torch.__version__} on {threads}."


def _encoder(space: Workspace) -> _Found:
    from huggingface_hub import try_to_load_from_cache

    from partialab.model.encoding.encoder import Encoder
    from partialab.model.encoding.registry import open_encoder

    encoder = open_encoder(name := encoder_name(space, TrainOptions()))
    model, revision = encoder.name.removesuffix(INT8), encoder.revision
    if isinstance(encoder, Encoder) and not Path(model).is_dir():
        weights = ("model.safetensors", "model.safetensors.index.json")
        found = (try_to_load_from_cache(model, file, revision=revision) for file in weights)
        if not any(isinstance(each, str) for each in found):
            return "ok", f"{name} was found, and is downloaded when first used."
    encoder.encode([Sentence.of("The soup was great.")])
    return "ok", f"{name} loads and encodes."


def _has_database(space: Workspace) -> bool:
    return bool(space.db_url) or not space.is_new


def _database(space: Workspace) -> _Found:
    if not _has_database(space):
        return "ok", "There is no database yet. `partialab import FILE` creates it."
    with space.database.transaction() as connection:
        sqlite = connection.dialect.name == "sqlite"
        verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() if sqlite else "ok"
    if verdict != "ok":
        return "failed", (
            f"{space.database.name} is damaged ({' '.join(str(verdict).split())}). Keep a copy, "
            "then restore a backup, or rescue its rows with the `.recover` command of sqlite3."
        )
    return "ok", f"{space.database.name} opens, in format {REVISION}."


def _model(space: Workspace) -> _Found:
    from partialab.model.tagger import Tagger

    if not space.latest_model.exists():
        return "ok", "There is no model yet. `partialab train` creates it."
    Tagger.load(space.latest_model, device="cpu").predict("The soup was great.")
    return "ok", "models/latest loads and predicts."


def _server(space: Workspace, url: str | None, api_key: str | None) -> _Found:
    places = []
    if usable := _has_database(space) and _tried(lambda: _database(space))[0] == "ok":
        with space.database.transaction() as connection:
            places = [queue.url for queue in queues.all_queues(connection) if not queue.retired]
    if not (url or os.environ.get("LABEL_STUDIO_URL") or set(places) - {PRIVATE}):
        own = PrivateServer().status()
        if own is None:
            return "ok", "No URL is set, so `partialab annotate` sets up a private Label Studio."
        if not own.running:
            state: State = "warning" if places else "ok"
            return state, "The private Label Studio is stopped. `partialab studio start` starts it."
    # Connecting reads the project's queues, so an empty database stands in for a missing one.
    known = space if usable else Workspace(space.folder, "sqlite://", space.progress)
    studio = connect(known, url, api_key, start=False).studio
    studio.projects()
    return "ok", f"Label Studio at {studio.url} accepts the API key."
