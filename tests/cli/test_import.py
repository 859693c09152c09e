"""init, import, status and export, as a user runs them."""

import sqlite3
from contextlib import closing

import pytest

from partialab import Project
from tests.reviews import read_jsonl, write_jsonl

TEXT = "The soup was great."
SOUP = {"start": 4, "end": 8}
POSITIVE = {**SOUP, "label": "positive"}
XML = """<Reviews><Review rid="r1"><sentences><sentence id="r1:0"><text>The soup was great.</text>
<Opinions><Opinion target="soup" category="FOOD" polarity="positive" from="4" to="8"/>
<Opinion target="soup" category="PRICE" polarity="negative" from="4" to="8"/>
<Opinion target="soup" category="STYLE" polarity="positive" from="4" to="8"/></Opinions>
</sentence></sentences></Review></Reviews>"""


@pytest.fixture
def file(tmp_path):
    def write(*records, name="data.jsonl"):
        return write_jsonl(tmp_path / name, records)

    return write


@pytest.fixture
def xml(tmp_path):
    (tmp_path / "data.xml").write_text(XML)
    return tmp_path / "data.xml"


def dump(tmp_path):
    with closing(sqlite3.connect(tmp_path / "project" / "partialab.db")) as connection:
        return list(connection.iterdump())


EVERY_KIND = [
    {"text": "  🍜 odd\r\nspacing ", "kind": "none", "id": 7, "meta": {"stars": [1, None]}},
    {"text": f"{TEXT} 1", "kind": "full", "spans": [POSITIVE], "id": "7", "document": "d"},
    {"text": f"{TEXT} 2", "kind": "full", "spans": [], "split": "dev", "own key": True},
    {"text": f"{TEXT} 3", "kind": "segmentation", "spans": [SOUP]},
    {"text": f"{TEXT} 4", "kind": "type", "spans": [POSITIVE], "complete": False},
    {"text": f"{TEXT} 5", "kind": "spans", "spans": [POSITIVE], "outside": [[9, 12]]},
    {"text": f"{TEXT} 6", "kind": "sentence", "labels": ["positive"]},
    {"text": "Tea,yes", "kind": "none", "tokens": ["Tea,", "yes"]},
    {"text": f"{TEXT} 7", "kind": "full", "spans": [POSITIVE, {**SOUP, "label": "negative"}]},
]


def test_every_kind_survives_a_round_trip(cli, file):
    result = cli("import", file(*EVERY_KIND), "--json")
    assert [result[key] for key in ("sentences", "duplicates", "skipped", "spans")] == [9, 0, 0, 5]
    assert result["span_labels"] == 6
    assert read_jsonl(cli("export")) == EVERY_KIND
    kinds = {"full": 3, "segmentation": 1, "type": 1, "spans": 1, "sentence": 1, "none": 2}
    assert cli("status", "--json")["kinds"] == kinds


def test_repeating_an_import_or_importing_the_export_changes_nothing(cli, file, tmp_path):
    records = [*EVERY_KIND, EVERY_KIND[3], {"text": EVERY_KIND[1]["text"], "id": "twin"}]
    cli("import", file(*records))
    before = dump(tmp_path)
    again = cli("import", file(*records, name="renamed.jsonl"), "--json")
    assert (again["sentences"], again["duplicates"], again["spans"]) == (0, 11, 0)
    cli("export", "-o", tmp_path / "out.jsonl")
    cli("import", tmp_path / "out.jsonl")
    assert dump(tmp_path) == before


def test_identical_text_is_one_sentence_and_every_occurrence_is_exported(cli, file):
    twins = [{"text": TEXT, "id": "a", "document": "x"}, {"text": TEXT, "id": "b", "document": "y"}]
    result = cli("import", file(twins[0] | {"spans": [POSITIVE]}, twins[1]), "--json")
    assert (result["sentences"], result["duplicates"]) == (1, 1)
    assert read_jsonl(cli("export")) == [t | {"kind": "full", "spans": [POSITIVE]} for t in twins]


def test_copies_that_disagree_each_keep_their_own_labels(cli, file):
    cli("import", file({"text": TEXT, "spans": [POSITIVE]}, {"text": TEXT, "spans": []}))
    assert [record["spans"] for record in read_jsonl(cli("export"))] == [[POSITIVE], []]


def test_partial_labels_from_two_files_settle_together(cli, file):
    labelled = file({"text": TEXT, "spans": [POSITIVE]})
    cli("import", labelled, "--kind", "segmentation")
    cli("import", labelled, "--kind", "type")
    (record,) = read_jsonl(cli("export"))
    assert (record["kind"], record["spans"]) == ("full", [POSITIVE])
    assert [each["kind"] for each in record["annotations"]] == ["segmentation", "type"]


def test_a_bad_record_is_named_and_nothing_is_stored(cli, file, tmp_path):
    good = file(*({"text": f"line {n}", "labels": ["new"]} for n in range(2000)), name="good.jsonl")
    bad = file({"text": "fine"}, {"text": "short", "spans": [{"start": 2, "end": 99}]})
    assert "data.jsonl:2: offsets 2-99" in cli("import", good, bad, status=1)
    assert not (tmp_path / "project").exists()
    cli("init")
    before = dump(tmp_path)
    cli("import", good, bad, status=1)
    assert dump(tmp_path) == before
    result = cli("import", bad, "--skip-bad", "--json")
    assert (result["sentences"], result["skipped"]) == (1, 1)


def test_a_dry_run_counts_and_stores_nothing(cli, file, tmp_path):
    data = file(*EVERY_KIND)
    assert cli("import", data, "--dry-run", "--json")["sentences"] == 9
    assert not (tmp_path / "project").exists()
    cli("init")
    before = dump(tmp_path)
    assert "Would import 9" in cli("import", data, "--dry-run")
    assert dump(tmp_path) == before


def test_facets_are_kept_or_dropped_and_a_span_keeps_both_labels(cli, xml, file):
    assert "category, polarity" in cli("import", xml, "--facets", "mood", status=1)
    assert cli("import", xml, "--facets", "polarity", "--json")["spans"] == 1
    assert read_jsonl(cli("export"))[0]["spans"] == [POSITIVE, {**SOUP, "label": "negative"}]
    cli("import", file({"text": "Tea.", "labels": ["neutral"]}))
    assert cli("status", "--json")["facets"] == {"polarity": ["positive", "negative", "neutral"]}


def test_a_bare_label_finds_its_facet_among_several(cli, xml, file):
    cli("import", xml)
    cli("import", file({"text": "The stew.", "spans": [POSITIVE]}))
    assert read_jsonl(cli("export"))[1]["spans"] == [{**SOUP, "label": {"polarity": "positive"}}]
    assert "--facets NAME" in cli("import", file({"text": "Tea.", "labels": ["odd"]}), status=1)


def test_declared_types_refuse_others_until_they_are_mapped(cli, file, xml):
    cli("init", "--types", "positive,negative")
    data = file({"text": "The stew.", "spans": [{**SOUP, "label": "POS"}]})
    assert "data.jsonl:1: 'POS' is not a declared type" in cli("import", data, status=1)
    cli("import", data, "--map", "POS=positive")
    assert "--facets" in cli("import", xml, status=1)
    cli("import", xml, "--facets", "polarity")
    assert [record["spans"][0] for record in read_jsonl(cli("export"))] == [POSITIVE, POSITIVE]


def test_init_again_adds_types_and_keeps_comments(cli, tmp_path):
    cli("init", "--facet", "polarity=positive")
    config = tmp_path / "project" / "partialab.toml"
    config.write_text("# mine\n" + config.read_text())
    assert cli("init", "--types", 'a "b"', "--json")["facets"] == {
        "polarity": ["positive", 'a "b"']
    }
    assert config.read_text().startswith("# mine")


@pytest.mark.parametrize(
    ("line", "message"),
    [("encoder = 3", "encoder must be"), ("colour = 1", "unknown setting"), ("= =", "line 1")],
)
def test_a_broken_config_is_explained(cli, tmp_path, line, message):
    cli("init")
    (tmp_path / "project" / "partialab.toml").write_text(line)
    assert message in cli("status", status=1)


def test_another_database_can_be_named(cli, file, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/elsewhere.db"
    cli("--db", url, "import", file({"text": TEXT}))
    assert not (tmp_path / "project" / "partialab.db").exists()
    monkeypatch.setenv("PARTIALAB_DB", url)
    assert cli("status", "--json")["sentences"] == 1


def test_names_stay_text_in_the_terminal(cli, file):
    cli("import", file({"text": TEXT, "labels": ["[red]x\x1b[2J"]}))
    assert "[red]x\\x1b[2J" in cli("status")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["status"], 1, "no project"),
        (["import", "nowhere.txt"], 1, "nowhere.txt"),
        (["import", "x", "--split", "training"], 2, "pool, dev, test"),
        (["import", "x", "--map", "a"], 2, "OLD=NEW"),
        (["export", "--json"], 2, "-o"),
        (["frobnicate"], 2, "No such command"),
    ],
)
def test_faults_exit_1_and_misuse_exits_2(cli, words, status, message):
    error = cli(*words, status=status)
    assert message in error
    assert "Traceback" not in error


def test_a_corrected_file_replaces_its_label_but_another_file_conflicts(cli, file):
    negative = {**SOUP, "label": "negative"}
    cli("import", file({"text": TEXT, "spans": [POSITIVE]}))
    assert cli("import", file({"text": TEXT, "spans": [negative]}), "--json")["corrected"] == 1
    assert read_jsonl(cli("export")) == [{"text": TEXT, "kind": "full", "spans": [negative]}]
    cli("import", file({"text": TEXT, "spans": []}, name="other.jsonl"))
    (record,) = read_jsonl(cli("export"))
    assert (record["kind"], len(record["annotations"])) == ("none", 2)


def test_a_line_that_two_files_share_is_two_occurrences(cli, file):
    files = file({"text": TEXT}, name="a.jsonl"), file({"text": TEXT}, name="b.jsonl")
    assert [cli("import", *files, "--json")["occurrences"] for _ in range(2)] == [2, 0]


def test_a_file_with_one_named_facet_joins_a_nameless_one_whole(cli, file, xml):
    cli("import", file({"text": TEXT, "spans": [POSITIVE]}))
    labels = [{"polarity": name} for name in ("neutral", "positive")]
    cli("import", file(*({"text": f"Tea {i}", "labels": [each]} for i, each in enumerate(labels))))
    assert "--facets NAME" in cli("import", xml, "--split", "test", status=1)
    assert cli("status", "--json")["facets"] == {"label": ["positive", "neutral"]}


def test_a_copy_in_the_pool_does_not_change_gold_labels(cli, file):
    either = [POSITIVE, {**SOUP, "label": "negative"}]
    cli("import", file({"text": TEXT, "spans": either}), "--split", "test")
    cli("import", file({"text": TEXT, "spans": either[1:]}, name="pool.jsonl"))
    assert [record["spans"] for record in read_jsonl(cli("export"))] == [either, either[1:]]


def test_more_labels_than_a_model_can_have_are_refused_before_they_are_stored(cli, file):
    labels = [{"a": f"a{n}", "b": f"b{n}"} for n in range(30)]
    cli("init")
    assert "900 labels" in cli("import", file({"text": TEXT, "labels": labels}), status=1)
    assert cli("status", "--json")["facets"] == {}


def test_every_bad_record_is_named_at_once(cli, file):
    error = cli("import", file({"text": 1}, {"text": TEXT}, {"text": " ", "id": "b"}), status=1)
    assert all(part in error for part in ("data.jsonl:1: ", "data.jsonl:3: ", "id b", "--skip-bad"))
    assert cli("import", file(*[{"text": 1}] * 500), status=1).count("data.jsonl") == 10


def test_the_summary_says_what_was_read_and_repaired(cli, file):
    spans = [[0, 9, "a"], [4, 8, "a"], [4, 8, "b"], [13, 15, "a"]]
    summary = cli("import", file({"text": TEXT, "label": spans}, {"text": "Hi", "label": []}))
    for part in ("1 doccano", "1 full, 1 none", "trimmed", "--empty-is-labelled", "undo 1"):
        assert part in summary
    for part in ("training uses the longer", "further labels", "inside a word"):
        assert part in summary


def test_slips_in_names_and_splits_are_pointed_out(tmp_path, file, caplog):
    project = Project.create(tmp_path / "project")
    project.import_files(file({"text": TEXT, "labels": ["good"]}), split="test")
    project.import_files(file({"text": TEXT, "labels": ["Good", "bad"]}), map={"odd": "bad"})
    for part in (
        "--map Good=good",
        "new to the project: bad.",
        "'odd'",
        "has the same text",
    ):
        assert part in caplog.text


def test_reading_options_reach_the_reader(cli, tmp_path):
    (tmp_path / "a.tsv").write_text("He\tc\ngo\ti\nhome\tc\n\nOk\tc\n")
    assert "--default-label 'c'" in cli("import", tmp_path / "a.tsv", status=1)
    cli("import", tmp_path / "a.tsv", "--default-label", "c", "--split", "transfer")
    first = read_jsonl(cli("export"))[0]
    assert (first["split"], first["spans"]) == ("transfer", [{"start": 3, "end": 5, "label": "i"}])
    cli("export", "-o", tmp_path / "out.csv")
    assert cli("import", tmp_path / "out.csv", "--json")["import_id"] is None


def test_suggestions_are_not_labels(cli, file):
    result = cli("import", file({"text": TEXT, "spans": [POSITIVE]}), "--suggestions", "--json")
    assert (result["suggestions"], result["spans"]) == (1, 0)
    assert read_jsonl(cli("export")) == [{"text": TEXT, "kind": "none"}]


def test_imports_are_listed_undone_and_forgotten(cli, file):
    cli("import", file({"text": TEXT, "id": "a"}, {"text": "Tea.", "id": "b"}))
    cli("import", file({"text": "Jam."}, name="[red]more.jsonl"))
    assert "[red]more.jsonl" in cli("imports")
    assert "Undid import 2: 1 record" in cli("undo")
    assert "Erased 1 record" in cli("forget", "a")
    assert [record["id"] for record in read_jsonl(cli("export"))] == ["b"]


def test_an_export_to_a_terminal_carries_no_escape_codes(cli, file, monkeypatch):
    cli("import", file({"text": "a\x1b[2J\x9bb"}))
    assert "\x1b" in cli("export", "--output-format", "text")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert cli("export", "--output-format", "text") == "a\\x1b[2J\\x9bb\n"
