import io
import shutil
import sys
from collections import Counter

import pytest

from partialab import PartialabError, Project, Tagger, formats, plugins
from partialab.executors import EXECUTORS
from partialab.formats.registry import READERS, WRITERS
from partialab.labels.sentence import Sentence
from partialab.labels.tokenizers import TOKENIZERS, tokenizing
from partialab.machines.protocol import MACHINES
from partialab.model.encoding.registry import ENCODERS
from partialab.project.annotators.protocol import ANNOTATORS
from partialab.sampling.planning import POLICIES
from partialab.sampling.question_types import QUESTION_TYPES
from partialab.screens.screen import SCREENS
from tests.plugin_fixtures import install, package  # noqa: F401
from tests.reviews import read_jsonl

SOUND = """
import re, zlib
from collections import Counter
import numpy as np
from partialab.formats.notes import Omitted
from partialab.labels.sentence import Record

class Shouted:
    suffix = ".loud"
    def recognises(self, source):
        return source.head[0] == "LOUD"
    def read(self, source):
        return (Record(line.lower(), line=n) for n, line in source.lines() if n > 1)
    def write(self, records, stream, schema):
        stream.writelines(["LOUD\\n", *(record.text.upper() + "\\n" for record in records)])
        return Counter()

loud = Shouted()

class Picky:
    def __init__(self, note):
        self.note = note
    def write(self, records, stream, schema):
        return Counter({self.note: len(list(records)) - 1, "words shortened": 5})

typed, worded = Picky(Omitted("texts dropped")), Picky("sentences with soup left out")

def chunks(text, size):
    return [match.span() for match in re.finditer(".{1,%s}" % size, text)]

def lossy(text, argument):
    return [(0, 1)]

class Hashed:
    cached, revision = True, "1"
    def __init__(self, size, *, revision, device):
        self.size = int(size)
    def encode(self, sentences):
        from partialab.model.encoding.word_shapes import word_shapes
        def row(word):
            return np.random.default_rng(zlib.crc32(word.encode())).normal(size=self.size)
        rows = [[row(s.text[a:b]) for a, b in s.tokens] for s in sentences]
        return [np.hstack([r, word_shapes(s)]).astype("f2") for r, s in zip(rows, sentences)]
    def embedder(self, feature_size, settings):
        from partialab.model.network.embedding import Projection
        return Projection(feature_size, settings)
"""
BROKEN = """
class Crashing:
    def recognises(self, source):
        raise ZeroDivisionError("oops")
    read = print

crashing, shapeless = Crashing(), 3
"""


@pytest.fixture
def sound(package):  # noqa: F811
    formats = {"readers": {"loud": "loud"}, "writers": {"loud": "loud"}}
    tokenizers = {"chunks": "chunks", "lossy": "lossy"}
    return package("sound", SOUND, **formats, tokenizers=tokenizers, encoders={"hashed": "Hashed"})


def test_the_built_in_parts_are_entry_points_that_load(cli):
    listed = [
        each for each in cli("plugins", "--json")["plugins"] if each["package"] == "partialab"
    ]
    registries = [READERS, WRITERS, TOKENIZERS, ENCODERS, POLICIES, SCREENS]
    registries += [QUESTION_TYPES, ANNOTATORS, MACHINES, EXECUTORS]
    loaded = [(registry.kind, name) for registry in registries for name in registry.built_in()]
    assert [(each["kind"], each["name"]) for each in listed] == loaded
    assert {("policy", "coverage"), ("reader", "conll"), ("executor", "local")} < set(loaded)


def test_without_metadata_the_error_says_to_install(monkeypatch):
    plugins.refresh()
    monkeypatch.setattr(sys, "path", [each for each in sys.path if "-packages" not in each])
    with pytest.raises(PartialabError, match="pip install -e"):
        POLICIES.named("coverage")


@pytest.mark.parametrize("writer", ["typed", "worded"])
def test_records_that_a_writer_omits_are_not_counted(package, cli, tmp_path, writer):  # noqa: F811
    package("picky", SOUND, writers={writer: writer})
    (tmp_path / "a.txt").write_text("The soup.\nMore soup.\nTea.\n")
    cli("import", tmp_path / "a.txt")
    done = cli("export", "-o", tmp_path / "b.out", "--output-format", writer, "--json")
    assert done["records"] == 1
    assert sorted(done["left_out"].values()) == [2, 5]


def test_a_format_is_detected_and_written_by_its_suffix(sound, cli, tmp_path):
    (tmp_path / "a.txt").write_text("LOUD\nTHE SOUP\n")
    assert cli("import", tmp_path / "a.txt", "--json")["formats"] == {"loud": 1}
    assert cli("export", "--output-format", "text") == "the soup\n"
    cli("export", "-o", tmp_path / "b.loud")
    assert (tmp_path / "b.loud").read_text() == "LOUD\nTHE SOUP\n"


def test_broken_plugins_warn_once_and_break_nothing_else(package, cli, corpus, caplog):  # noqa: F811
    readers = {"crashing": "crashing", "shapeless": "shapeless", "jsonl": "crashing"}
    package("faulty", BROKEN, readers=readers)
    package("needy", "import a_missing_module", readers={"needy": "x"}, policies={"needy": "x"})
    site = package("quitter", "raise SystemExit(3)", writers={"quit": "x"})
    (torn := site / "torn-1.0.dist-info").mkdir()
    (torn / "METADATA").write_text("Name: torn\nVersion: 1.0\n")
    (torn / "entry_points.txt").write_text("[partialab.readers]\nhalf a line")
    counts = Counter()
    for file in (corpus["gold"], corpus["text"]):
        assert len(list(formats.read(file, formats=counts))) == 120
    assert counts == {"jsonl": 1, "text": 1}
    assert formats.output_format(site / "a.out", None) == "jsonl"
    for words in (
        "torn has damaged metadata",
        "'jsonl' of faulty 1.2 is ignored",
        "'crashing' of faulty 1.2 failed (ZeroDivisionError: oops)",
        "'shapeless' of faulty 1.2 is invalid",
        "reader 'needy' of needy 1.2 cannot be loaded (ModuleNotFoundError",
        "'quit' of quitter 1.2 cannot be loaded (SystemExit",
    ):
        assert caplog.text.count(words) == 1, words
    assert "needy (broken)" in cli("plugins")
    cli("import", corpus["gold"])
    plugins.refresh()
    told = cli("select", "--policy", "needy", status=1)
    assert "Warning: torn has damaged metadata" in told
    assert "Error: The policy 'needy' of needy 1.2 cannot be loaded" in told


def test_a_tokenizer_is_tidied_and_may_not_lose_text(sound, cli):
    with tokenizing("chunks:3"):
        assert Sentence.of("ab    cd").tokens == ((0, 2), (6, 8))
    assert Sentence.of("abcd").tokens == ((0, 4),)
    assert "'lossy' of sound 1.2 skips" in cli("init", "--tokenizer", "lossy", status=1)
    assert "Unknown tokenizer 'best'" in cli("init", "--tokenizer", "best", status=2)


def test_a_projects_tokenizer_goes_with_its_model(cli, tiny_encoder, tmp_path):
    # Only a tokenizer that keeps the hyphens in can give these tokens.
    lines = [f'{{"text": "a-{n} b", "spans": [{{"start": 0, "end": 4}}]}}' for n in range(10, 40)]
    (gold := tmp_path / "gold.jsonl").write_text("\n".join(lines))
    cli("init", "--encoder", tiny_encoder, "--tokenizer", "whitespace")
    cli("import", gold)
    assert cli("export", "--output-format", "conll").startswith("a-10\tB\nb\tO\n")
    cli("train", "--no-self-training", "--epochs", 20)
    model = shutil.move(tmp_path / "project" / "models" / "latest", tmp_path / "model")
    cli("init", "--tokenizer", "default")
    assert cli("export", "--output-format", "conll").startswith("a\tB\n-\tI\n")
    (text := tmp_path / "new.txt").write_text("a-1-2 b,b\n")
    for spread in ([], ["--jobs", 1]):
        tagged = cli("predict", text, "--model", model, "--output-format", "conll", *spread)
        first = [line.split("\t")[0] for line in tagged.split("\n")[:3]]
        assert first == ["# predicted = true", "a-1-2", "b,b"]
    assert cli("evaluate", gold, "--model", model, "--json")["f1"] == 1
    (guess,) = Tagger.load(model).predict("a-1-2 b")
    assert [(span.start, span.end) for span in guess.spans] == [(0, 5)]


@pytest.mark.slow
def test_a_plugins_encoder_serves_every_step(sound, cli, corpus, tmp_path, monkeypatch):
    cli("init", "--encoder", "hashed:24")
    assert cli("doctor", "--json")["ok"]
    cli("import", corpus["text"])
    assert cli("select", "--json")["questions"]
    shutil.rmtree(tmp_path / "project" / ".cache")
    cli("import", corpus["gold"])
    assert cli("encode", "--json")["encoded"] == 120
    cli("import", corpus["test"])
    project = Project.open(tmp_path / "project")
    again = project.encode(executor="local", jobs=1)
    assert (again.sentences, again.encoded) == (160, 40)
    with monkeypatch.context() as patch:
        patch.delattr(sys.modules["sound"].Hashed, "encode")  # all is in the cache
        cli("train", "--no-self-training", "--epochs", 10)
    assert cli("evaluate", corpus["test"], "--json")["segmentation_f1"] > 0.9
    assert "cannot be fine-tuned" in cli("train", "--preset", "finetune", status=2)

    (many := tmp_path / "many.txt").write_text(corpus["text"].read_text() * 5)
    alone = cli("predict", many, "--jobs", 1)
    project.predict_file(many, tmp_path / "out.jsonl", executor="local", jobs=2)
    assert (tmp_path / "out.jsonl").read_text() == alone
    plain = read_jsonl(cli("predict", many))
    assert [r["labels"] for r in read_jsonl(alone)] == [r["labels"] for r in plain]
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(many.read_bytes())))
    assert cli("predict", "-", "--jobs", 1) == alone
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"text": "a"}\n{"text": 3}')))
    assert "standard input:2" in cli("predict", "-", "--jobs", 1, status=1)

    monkeypatch.setattr(sys.modules["sound"].Hashed, "revision", "2")
    assert "hashed:24 has changed" in cli("predict", many, status=1)
    shutil.rmtree(sound / "sound-1.2.dist-info")
    plugins.refresh()
    assert "Unknown encoder 'hashed'" in cli("predict", many, status=1)
