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
from partialab.labels.questions import QUESTION_KINDS
from partialab.studio.addresses import free_port
from partialab.studio.server import PrivateServer
from tests.studio_browser import annotator_at
from tests.studio_fixtures import configure

IMAGES = Path(__file__).parent / "images"


def play(folder, server, person):
    def run(*words):
        print("$ partialab", *words, flush=True)
        with suppress(SystemExit):
            cli.main(["-C", str(folder), *words])

    def shoot(name, kind=None, height=None):
        if kind:
            person.open(Project.open(folder).annotate("1s").links[kind])
            person.sees("")
        clip = height and {"x": 0, "y": 50, "width": 860, "height": height}
        person.page.screenshot(path=IMAGES / f"{name}.png", clip=clip)

    run("init", "--types", "positive,negative,neutral")
    configure(folder, guidelines(PAGE.read_text(encoding="utf-8")))
    run("import", str(EXAMPLE / "train.jsonl"), "--kind", "none")
    run("annotate", "--budget", "10m")
    shoot("first-question", "full")
    person.page.get_by_role("button", name="Instructions").click()
    person.page.wait_for_timeout(1000)
    shoot("instructions")
    answer_open_questions(folder, server)
    run("annotate", "--budget", "20m")
    for kind in QUESTION_KINDS:
        if kind not in (state := Project.open(folder).status()).open_by_kind:
            Project.open(folder).annotate(state.open_seconds + 40, questions=[kind])
        shoot(f"question-{kind}", kind, 250)
    answer_open_questions(folder, server)
    run("annotate", "--budget", "30m", "--total-budget", "1h")
    answer_open_questions(folder, server)
    run("pull")
    run("train")
    run("status")
    run("review", "--top", "3", "--send")
    shoot("question-review", "review", 300)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for variable in ("LABEL_STUDIO_URL", "LABEL_STUDIO_API_KEY", "PARTIALAB_DB"):
            os.environ.pop(variable, None)
        os.environ["PARTIALAB_STUDIO_HOME"] = f"{name}/studio"
        try:
            info = PrivateServer().start(port=free_port())
            with annotator_at(info.url, info.email, info.password, width=1180, height=620) as me:
                play(Path(name) / "reviews", info, me)
        finally:
            PrivateServer().stop()
