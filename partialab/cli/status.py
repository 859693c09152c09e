"""status."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import typer

from partialab.cli.invocation import (
    Commands,
    invocation,
)
from partialab.cli.terminal import say, table
from partialab.units import counted, duration, tally

if TYPE_CHECKING:
    from partialab.project.loop.team import AnnotatorStats


def status(context: typer.Context) -> None:
    """Show what is stored, asked and spent, the model's score, and what to do next."""
    call = invocation(context)
    state = call.project().status()
    if call.printed_json(state.as_dict()):
        return
    say(f"Text:     {counted(state.sentences, 'distinct sentence')} ({tally(state.splits)})")
    if state.left_out:
        say(f"          {state.left_out:,} in the pool are also in dev or test, and not trained on")
    if state.held_out:
        say(f"          {state.held_out:,} are held out at random, to score the model")
    say(f"Labels:   {counted(state.spans, 'span')}; sentences by kind: {tally(state.kinds)}")
    say_facets(state.facets)
    waiting = f" ({tally(state.open_by_kind)}), about {duration(state.open_seconds)}"
    say(
        f"Open:     {counted(state.open_questions, 'question')}{waiting * bool(state.open_by_kind)}"
    )
    if state.awaiting_second:
        say(f"          {state.awaiting_second:,} more have one answer, and wait for a second")
    money = "" if state.spent_money is None else f", costing {state.spent_money:,.2f}"
    say(f"Spent:    {duration(state.spent_seconds)} on {counted(state.answers, 'answer')}{money}")
    if state.compared:
        say(f"Agreed:   {_share(state.agreement, state.compared)} pairs of answers")
    if state.conflicts or state.set_aside:
        found = {"in conflict": state.conflicts, "set aside": state.set_aside}
        say(f"Review:   {tally(found)}; `partialab review` lists them")
    if model := state.model:
        scores = model["scores"]
        score = ""
        if scores:
            name, key = ("F1", "f1") if scores["sentences"] else ("sentence F1", "sentence_f1")
            score = f"; {name} {scores[key]:.3f} on the {model['scored_on']} set"
        stale = "; out of date" * model["stale"]
        say(f"Model:    trained on {counted(model['sentences'], 'sentence')}{score}{stale}")
    elif state.model_fault:
        say(f"Model:    {state.model_fault}")
    say(f"Next:     {state.next}")
    if state.annotators:
        say()
        headings = ["Annotator", "Answers", "Skips", "Time", "Each", "Accepted", "Agreed"]
        table(headings, map(_row, state.annotators), numbers=range(1, len(headings)))


def _row(person: AnnotatorStats) -> list[object]:
    return [
        person.name,
        f"{person.answers:,}",
        f"{person.skipped:,}",
        duration(person.seconds),
        f"{person.seconds / person.answers:.1f} s" if person.answers else "-",
        _share(person.accepted, person.suggested),
        _share(person.agreement, person.compared),
    ]


def _share(share: float | None, count: int) -> str:
    return "-" if share is None else f"{share:.0%} of {count:,}"


def say_facets(facets: Mapping[str, Sequence[str]]) -> None:
    for name, types in facets.items():
        say(f"Types:    {f'{name}: ' * (len(facets) > 1)}{', '.join(types)}")


COMMANDS: Commands = {"status": status}
