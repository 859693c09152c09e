"""Real rounds, answered by mouse and keyboard in Chromium against the real server."""

import pytest

from partialab import Project
from partialab.labels.questions import QUESTION_KINDS
from partialab.project.annotators.protocol import Pulled
from partialab.screens.names import KEY
from tests.reviews import ASIDES, OPINIONS, write_jsonl
from tests.studio_browser import annotator_at
from tests.studio_fixtures import answer_task, configure, labelled, questions_of

pytestmark = pytest.mark.studio

# The emoji before every span are six code points, ten UTF-16 units and two graphemes.
START = len("😍👨‍👩‍👧 the ")
# The term question has no suggestion to contradict, and is answered in test_terms.py.
KINDS = [kind for kind in QUESTION_KINDS if kind != "term"]
KEYS = {"positive": "1", "negative": "2"}
RECORDS = [
    {
        "text": f"😍👨‍👩‍👧 the {dish} was {words[index % 3]} and {aside}.",
        "spans": [{"start": START, "end": START + len(dish), "label": label}],
    }
    for index, aside in enumerate(ASIDES)
    for dish in ("soup", "bread", "staff", "cake")
    for label, words in OPINIONS.items()
]


@pytest.fixture
def person(studio_server, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_URL", studio_server.url)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", studio_server.api_key)
    with annotator_at(studio_server.url, studio_server.email, studio_server.password) as annotator:
        yield annotator


def ask_every_kind(project):
    """Add a few questions of each kind, and give the links."""
    for kind in KINDS:
        done = project.annotate(project.status().open_seconds + 20, questions=[kind])
        assert done.asked
    return done.links


def contradict(person, question):
    """Check that the suggestion shows, then answer otherwise. Gives the label to expect."""
    suggested = [span.label[0][1] for span in question.suggestion if span.label]
    label = "negative" if "positive" in suggested else "positive"
    if question.kind in ("type", "sentence"):
        nothing = ["none (not in a span)"] * (question.kind == "type")
        assert set(person.chosen()) == set(suggested or nothing)
    if question.kind == "sentence":
        person.press("0", KEYS[label])
        return {"kind": "sentence", "labels": [label]}
    start, end = question.highlight or (START, question.text.index(" was"))
    span = {"start": start, "end": end, "label": label}
    if question.kind == "type":
        person.press(KEYS[label])
        return {"kind": "type", "spans": [span]}
    words = [question.text[each.start : each.end] for each in question.suggestion]
    assert "".join(person.marked()) == "".join(words)
    assert words or question.kind == "focus"
    for word in words:
        person.click(word.split()[0])
        person.press("Backspace")
    if question.kind == "segmentation":
        del span["label"]
    else:
        person.press(KEYS[label])
    person.drag(question.text[start:end])
    return {"kind": "spans" if question.kind == "focus" else question.kind, "spans": [span]}


def test_all_five_kinds_are_answered_in_the_stream_in_a_second_round(
    cli, person, studio_server, tiny_encoder, tmp_path
):
    project = Project.create(tmp_path / "project", types=list(KEYS), encoder=tiny_encoder)
    project.import_files(write_jsonl(tmp_path / "text.jsonl", RECORDS[20:]), kind="none")
    ask_every_kind(project)
    for asked in questions_of(project.folder):
        assert asked.question.suggestion is None
        answer_task(studio_server, asked.task_id, [], skip=True)
    project.import_files(write_jsonl(tmp_path / "gold.jsonl", RECORDS[:20]))
    project.pull()

    links, expected = ask_every_kind(project), {}
    (link,) = set(links.values())
    waiting = {asked.key: asked.question for asked in questions_of(project.folder)}
    assert {question.kind for question in waiting.values()} == set(KINDS)
    person.open(link)
    while task := person.task():
        expected[task["text"]] = contradict(person, waiting[task[KEY]])
        person.submit()

    assert cli("pull", "--json") == Pulled(len(waiting)).as_dict()
    stored = {record["text"]: record for record in labelled(cli)}
    assert len(stored) == 20 + len(waiting)
    for text, label in expected.items():
        assert {key: stored[text][key] for key in label} == label
    (me,) = project.status().annotators
    assert (me.name, me.answers, me.suggested) == (studio_server.email, *[len(waiting)] * 2)


def test_awkward_text_and_names_stay_text_and_drafts_and_skips_are_no_labels(
    cli, person, tiny_encoder, tmp_path
):
    names = ["<b>R&D</b>", "$text", "שלום 😍", *(f"type {number}" for number in range(27))]
    facets = {"topic $x": names, "polarity": list(KEYS)}
    project = Project.create(tmp_path / "project", facets=facets, encoder=tiny_encoder)
    configure(project.folder, 'guidelines = "Mark <i>dishes</i> & $text."\nshow_meta = ["by"]')
    steps = {
        "😍 <img src=x> $text &amp;\r\n\r\nthe soup": ("soup", "2", "$text"),
        "😍 היה המרק מצוין": ("המרק", "shift+d", "type 26"),
        "a <b>draft</b> of tea": ("tea", "1", None),
    }
    records = [{"text": text, "document": "d", "meta": {"by": "<u>$x</u>"}} for text in steps]
    project.import_files(write_jsonl(tmp_path / "text.jsonl", records))
    person.open(project.annotate("9m", questions=["full"]).links["full"])
    page = person.page
    page.get_by_role("button", name="Instructions").click()
    page.get_by_text("Mark <i>dishes</i> & $text.").wait_for()
    page.reload()
    person.wait()

    for asked in sorted(questions_of(project.folder), key=lambda asked: asked.task_id):
        word, key, name = steps[asked.question.text]
        person.sees(word)
        assert page.locator(".partialab-about").inner_text() == "by: <u>$x</u>"
        if word == "המרק":
            around = [page.locator(f".partialab-{s}").text_content() for s in ("before", "after")]
            assert around == [records[0]["text"], records[2]["text"]]
        person.press(key.replace("shift", "Shift"), "w")
        if name:
            person.drag(word)
            assert person.tags() == [f"{name.replace('$', '$' + chr(0x2060))} · negative"]
            person.submit()
            continue
        person.drag(word)
        person.save_draft()
        project.pull()
        assert asked.question.text not in [record["text"] for record in labelled(cli)]
        person.submit("Control+Space")

    project.pull()
    assert {record["text"]: record["spans"] for record in labelled(cli)} == {
        text: [
            {
                "start": text.index(word),
                "end": text.index(word) + len(word),
                "label": {"topic $x": name, "polarity": "negative"},
            }
        ]
        for text, (word, _, name) in steps.items()
        if name
    }
