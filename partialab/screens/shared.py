"""One label config for every built-in kind of question, so that annotators have a single queue.

Each kind's screen is inside a ``Repeater``, which the editor builds once for each item of a list
in the task's data. Only the list of the task's own kind has an item. The server wants every tag's
name to be unique, so most names get the prefix of their screen.
"""

from xml.etree.ElementTree import Element, SubElement

from partialab.labels.questions import QUESTION_KINDS, SHARED
from partialab.labels.schema import Schema
from partialab.screens.instructions import PLAIN, Wording
from partialab.screens.names import QUESTION, shared_name
from partialab.screens.results import Json
from partialab.screens.screen import SCREENS, Screen, finished_screen, new_view, screen_view


def shared_screen(schema: Schema, wording: Wording = PLAIN) -> Screen:
    """Everything that the shared queue's Label Studio project shows."""
    view, steps = new_view(schema, wording), []
    for kind in QUESTION_KINDS:
        screen = SCREENS[kind](schema, wording)
        if screen.needs_types and not schema.facets:
            continue
        own = screen_view(kind, screen)
        for tag in own.iter():
            _rename(tag, kind)
        SubElement(view, "Repeater", on=f"${QUESTION}.show.{kind}").append(own)
        steps.append(f"{kind}: {' '.join([screen.headline(), *screen.steps])}")
    return finished_screen(view, SHARED, steps, schema, wording, keyed=True)


def _rename(tag: Element, kind: str) -> None:
    for attribute in ("name", "toName", "whenTagName"):
        if name := tag.get(attribute):
            tag.set(attribute, shared_name(kind, name))


def shared_task(task: Json) -> Json:
    """A task of a built-in kind, as the shared queue needs it."""
    asked = task["data"][QUESTION]
    kind = asked["kind"]
    # The server wants every task to have the fields of every screen.
    shared = {"data": {"html": "", **task["data"], QUESTION: asked | {"show": {kind: [1]}}}}
    if "predictions" not in task:
        return shared
    (prediction,) = task["predictions"]
    result = [
        item | {end: shared_name(kind, item[end]) for end in ("from_name", "to_name")}
        for item in prediction["result"]
    ]
    return {**shared, "predictions": [prediction | {"result": result}]}
