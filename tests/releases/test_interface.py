"""A program that was written for an earlier release keeps working, and so do its files.

Each folder VERSION-interface holds what ``record.py`` saw when it ran that release.
"""

import json
import shutil
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest

from partialab import Project, __version__
from tests.plugin_fixtures import install  # noqa: F401
from tests.releases import interface
from tests.releases.interface import HOME

RELEASES = sorted(path.name.removesuffix("-interface") for path in HOME.glob("*-interface"))

# The recording errs on the wide side. These are in it, but no manual, example or plugin used them.
INTERNAL = {
    # Readers are given a source, and only the package makes one.
    "partialab.formats.source.Source.()",
    # Nothing ever called this.
    "partialab.model.embedding.Embedder.on_host",
    "partialab.model.embedding.Projection.on_host",
    # One benchmark used it. It is now train_tagger(earlier=...).
    "partialab.model.resuming.resume_tagger",
    # Policies use Pool.seconds. Each question kind now works these out itself.
    "partialab.sampling.costs.Work.done",
    "partialab.sampling.costs.Work.expected",
    # The simulator's input, which is made by Task.of.
    "partialab.simulation.task.Task.()",
}


@pytest.fixture(params=RELEASES)
def recorded(request):
    """The folder of a release's recordings."""
    return HOME / f"{request.param}-interface"


@pytest.fixture
def project(recorded, tmp_path, monkeypatch):
    """Work in a copy of the project that the release saved, with the recorded input files."""
    saved = HOME / recorded.name.removesuffix("-interface")
    monkeypatch.chdir(shutil.copytree(saved, tmp_path / "project"))
    shutil.copytree(recorded / "inputs", ".", dirs_exist_ok=True)
    interface.name_encoder(Path("encoder").resolve())


@pytest.fixture
def questions(recorded, project):
    """Give the project open questions of every kind. The folder has their tasks and answers."""
    shutil.copy(recorded / "questions" / "partialab.db", ".")
    interface.name_encoder(Path("encoder").resolve())
    return recorded / "questions"


def load(path):
    return json.loads(path.read_text("utf-8"))


def imported(name):
    """What ``from a.b import c`` gives for ``a.b.c``."""
    module, _, last = name.rpartition(".")
    return getattr(__import__(module, fromlist=[last]), last) if module else import_module(name)


def test_this_release_has_been_recorded():
    assert __version__ in RELEASES, "run `make release-project`"


def test_every_name_imports_and_takes_the_same_arguments(recorded):
    broken = []
    for name, old in load(recorded / "python.json").items():
        if name in INTERNAL:
            continue
        try:
            new = interface.describe(imported(name))
        except (ImportError, AttributeError) as error:
            broken.append(f"{name} does not import: {error}")
            continue
        for member, parameters in old.items():
            if f"{name}.{member}" in INTERNAL or (member == "()" and parameters is None):
                continue
            if member not in new:
                broken.append(f"{name} has lost {member}")
            else:
                causes = interface.broken_calls(parameters, new[member])
                broken += [f"{name}.{member} {cause}" for cause in causes]
    assert not broken, "\n".join(["For a moved name, add a row to partialab/compat.py.", *broken])


def test_every_entry_point_has_its_name_and_its_old_target(recorded):
    now = interface.entry_points(HOME.parent.parent)
    for name, target in load(recorded / "entry-points.json").items():
        assert now[name] == target or resolve_name(now[name]) is resolve_name(target), name


def test_every_command_and_flag_takes_what_it_took(recorded):
    old, new = load(recorded / "flags.json"), interface.flags()
    for name, flag in old.items():
        assert new.get(name) in (flag, flag | {"required": False}), name
    required = [name for name in new.keys() - old.keys() if new[name].get("required")]
    assert [name for name in required if name.split(" -")[0].split(" <")[0] in old] == []


def lost_keys(path):
    """Run the recorded steps, and list the keys that they no longer give."""
    account = f"{path.parent.name}@"  # the releases share a server
    return [
        f"{step}: {lost}"
        for step, old in load(path).items()
        for lost in interface.lost_keys(old, interface.keys_of(step.replace("released@", account)))
    ]


@pytest.mark.parametrize("group", ["project", "simulation"])
def test_commands_give_every_json_key(recorded, project, short_training, group):
    """The demo is slow, so tests/test_demo.py checks its keys in the run that it makes."""
    assert lost_keys(recorded / f"keys-{group}.json") == []


@pytest.mark.studio
def test_commands_that_need_a_server_give_every_json_key(
    recorded, project, private_server, monkeypatch
):
    monkeypatch.setenv("PARTIALAB_STUDIO_HOME", str(private_server.home))
    assert lost_keys(recorded / "keys-server.json") == []


def test_every_command_has_recorded_keys(recorded):
    steps = [f" {step} " for path in recorded.glob("keys-*.json") for step in load(path)]
    commands = [name for name, takes in load(recorded / "flags.json").items() if not takes]
    for command in set(commands) - {"partialab serve"}:  # it runs until it is stopped
        assert any(f"{command.removeprefix('partialab')} " in step for step in steps), command


def test_open_questions_of_every_kind_take_answers_from_an_export(questions):
    expected = load(questions / "answered.json")
    shutil.copy(questions / "answers.json", ".")
    printed = interface.run("import answers.json")
    assert interface.lost_keys(expected["keys"], interface.keys(printed)) == []
    assert interface.exported(Project.open(".")) == expected["records"]
    assert interface.run("status")["open_questions"] == expected["open"]


def test_open_questions_are_written_as_the_same_tasks(questions):
    """The Label Studio projects that a release set up must be able to show them."""

    files = Project.open(".").annotate("1s", to="tasks", device="cpu").files
    written = {task["data"]["partialab_key"]: task for path in files for task in load(Path(path))}
    for old in load(questions / "tasks.json"):
        new = written.pop(old["data"]["partialab_key"])
        assert old["data"].keys() <= new["data"].keys()
        for field in ("text", "html"):
            assert new["data"].get(field) == old["data"].get(field)
        assert new.get("predictions") == old.get("predictions")
    assert not written


def test_saved_models_make_the_same_predictions(recorded, project):
    shutil.copytree(recorded / "models", "models", dirs_exist_ok=True)
    texts = Path("new.txt").read_text("utf-8").splitlines()
    for model, old in load(recorded / "models" / "predictions.json").items():
        new = interface.predictions(f"models/{model}", texts)
        assert new["spans"] == old["spans"], model
        # Features are half-precision, and their last bit depends on the processor.
        assert new["scores"] == pytest.approx(old["scores"], abs=2e-3), model


def test_the_saved_model_needs_no_retraining(project):
    assert interface.run("status")["model"]["stale"] is False


def test_exports_in_every_format_hold_the_same_records(recorded, project):
    for file, records in load(recorded / "exports" / "records.json").items():
        assert interface.records_of(recorded / "exports" / file) == records, file


def test_the_example_plugin_works_unchanged(recorded, project, install):  # noqa: F811
    install(recorded / "custom-policy")
    questions = interface.run("select --policy doubtful-word --device cpu")["questions"]
    asked = {(question["kind"], question["reason"]) for question in questions}
    assert asked == {("focus", "its most doubtful word")}


def released(a, b=1, *, c=2, **rest): ...


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (lambda a=0, b=1, c=2, d=3, **others: None, None),
        (lambda x, b=1, *, c=2, **rest: None, "no longer takes a"),
        (lambda a, d=0, b=1, *, c=2, **rest: None, "no longer takes b in position 1"),
        (lambda a, *, b=1, c=2, **rest: None, "no longer takes b in position 1"),
        (lambda a, /, b=1, *, c=2, **rest: None, "no longer takes a as a keyword"),
        (lambda a, b=1, *, c=3, **rest: None, "changed the default of c from ['2'] to ['3']"),
        (lambda a, b=1, *, c, **rest: None, "changed the default of c from ['2'] to []"),
        (lambda a, b=1, *, c=2, d, **rest: None, "now requires d"),
        (lambda a, b=1, *, c=2: None, "no longer takes *rest"),
    ],
)
def test_a_signature_may_only_take_more(changed, cause):
    causes = interface.broken_calls(interface.parameters(released), interface.parameters(changed))
    assert next(iter(causes), None) == cause
