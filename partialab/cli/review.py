"""The review command."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli import options
from partialab.cli.annotate import say_files
from partialab.cli.options import flag, invocation, option
from partialab.cli.terminal import say
from partialab.units import counted

if TYPE_CHECKING:
    from partialab.project.loop.review import Finding


def review(
    context: typer.Context,
    top: Annotated[int, option("N", "How many suspected errors to list. 0 skips training.")] = 20,
    folds: Annotated[int, option("N", "The number of cross-validation folds.")] = 5,
    send: Annotated[bool, flag("--send", "Send them to a reviewer in Label Studio.")] = False,
    to: options.To = None,
    url: options.Url = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> None:
    """List conflicting labels and suspected errors, and optionally have them checked."""
    call = invocation(context)
    found = call.project().review(
        top=top, folds=folds, send=send, to=to, url=url, device=device, seed=seed
    )
    if call.printed_json(found.as_dict()):
        return
    say(f"Sentences with conflicting labels, which training skips: {len(found.conflicts):,}")
    for number, finding in enumerate(found.conflicts, start=1):
        _say_finding(number, finding)
    if top:
        say(f"Suspected errors, found by cross-validation: {len(found.doubts):,}")
    for number, finding in enumerate(found.doubts, start=1):
        _say_finding(number, finding)
    if found.set_aside:
        say(f"Rejected answers, which need editing in Label Studio: {len(found.set_aside):,}")
    for number, answer in enumerate(found.set_aside, start=1):
        task = f", task {answer['task']}" if answer["task"] else ""
        say(f"{number:>4}. {_one_line(answer['text'])}")
        say(f"        {answer['annotator']}{task}: {answer['reason']}")
    if to:
        say_files(found.files)
    elif send:
        say(f"Sent {counted(found.sent, 'sentence')} for review. {found.link or ''}".rstrip())
    elif not all(finding.sent for finding in (*found.conflicts, *found.doubts)):
        say("To send them to a reviewer, run this again with --send.")


def _say_finding(number: int, finding: Finding) -> None:
    say(f"{number:>4}. {_one_line(finding.sentence.text)}{'  (sent for review)' * finding.sent}")
    for line in finding.lines():
        say(f"        {_one_line(line)}")


def _one_line(text: str) -> str:
    return " ".join(text.split())
