"""Play the first hour of docs/first-hour.md on a temporary server, and remake docs/images.

    python -m docs.screenshots

The example's own labels stand in for the annotator.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from docs.first_hour import EXAMPLE, PAGE, answer_open_questions, guidelines
from partialab import Project, cli
from partialab.screens.names import KEY
from partialab.studio.addresses import free_port
from partialab.studio.server import PrivateServer
from tests.studio_browser import annotator_at
from tests.studio_fixtures import configure, questions_of
from tests.term_questions import ask_about

IMAGES = Path(__file__).parent / "images"


def shoot(person, name, height=None):
    clip = height and {"x": 0, "y": 50, "width": 860, "height": height}
    person.page.locator(".partialab-left[data-left$=left]").wait_for()
    person.page.screenshot(path=IMAGES / f"{name}.png", clip=clip)


def play(folder, server, person):
    def run(*words):
        print("$ partialab", *words, flush=True)
        with suppress(SystemExit):
            cli.main(["-C", str(folder), *words])

    def open_queue():
        person.open(Project.open(folder).annotate("1s").queues[0].link)

    run("init", "--types", "positive,negative,neutral")
    configure(folder, guidelines(PAGE.read_text(encoding="utf-8")))
    run("import", str(EXAMPLE / "train.jsonl"), "--kind", "none")
    run("annotate", "--budget", "10m")
    open_queue()
    shoot(person, "first-question")
    person.page.get_by_role("button", name="Instructions").click()
    person.page.wait_for_timeout(1000)
    shoot(person, "instructions")
    answer_open_questions(folder, server)
    run("annotate", "--budget", "20m")
    open_queue()
    best = sorted(questions_of(folder), key=lambda asked: -asked.task_id)
    shown = {asked.question.kind: asked.key for asked in best if asked.question.suggestion}
    wanted = {key: kind for kind, key in shown.items()}
    while wanted:  # a postponed task stays open
        if kind := wanted.pop(person.task()[KEY], None):
            shoot(person, f"question-{kind}", 270)
        last = person.page.evaluate("Htx.task.id")
        person.page.evaluate("Htx.postponeTask()")
        person.wait(last)
    answer_open_questions(folder, server)
    run("annotate", "--budget", "30m", "--total-budget", "1h")
    answer_open_questions(folder, server)
    run("pull")
    run("train")
    run("status")
    run("review", "--top", "3", "--send")
    open_queue()
    shoot(person, "question-review", 330)


def play_term(folder, person):
    """The first hour asks about no term, so this screen has a project of its own."""
    project = Project.create(folder, types=["positive", "negative", "neutral"])
    project.import_files(EXAMPLE / "train.jsonl", kind="none")
    ask_about(project, "service")
    person.open(project.annotate("1s").queues[0].link)
    shoot(person, "question-term", 290)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for variable in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "PARTIALAB_DB"):
            os.environ.pop(variable, None)
        os.environ["PARTIALAB_STUDIO_HOME"] = f"{name}/studio"
        try:
            info = PrivateServer().start(port=free_port())
            with annotator_at(info.url, info.email, info.password, width=1180, height=620) as me:
                play(Path(name) / "reviews", info, me)
                play_term(Path(name) / "terms", me)
        finally:
            PrivateServer().stop()
