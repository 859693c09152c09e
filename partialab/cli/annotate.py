"""The commands of the annotation loop: select, annotate, pull, review, reask and audit."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli import options
from partialab.cli.models import say_trained
from partialab.cli.options import Annotator, flag, invocation, names, option
from partialab.cli.terminal import one_line, say, table
from partialab.units import counted, duration, tally

if TYPE_CHECKING:
    from partialab.labels.questions import Question
    from partialab.project.loop.review import Finding
    from partialab.project.loop.rounds import Round

Budget = Annotated[str, option("TIME", "How much annotator time to fill, such as 90s, 30m or 2h.")]
_POLICIES = "coverage, coverage-full, random, mnlp, entropy, disputed or fixed-mix"
Policy = Annotated[str, option("NAME", f"The active learning strategy: {_POLICIES}.")]
_PRESETS = "default, entities, same-reading, two-tier, or a preset in partialab.toml"
Costs = Annotated[str | None, option("NAME", f"The assumed answer times: {_PRESETS}.")]

_STOPS = {
    "total-budget": "The total budget is spent, so no more questions were asked.",
    "target-f1": "The model has reached the target F1, so no more questions were asked.",
    "nothing-left": "None of the remaining questions fits the budget.",
    "interrupted": "Stopped watching. The next run will fetch the answers to the open questions.",
}
_NOTHING = "No new questions. The open ones fill the budget, or no remaining question fits it."


def select(
    context: typer.Context,
    budget: Budget = "20m",
    policy: Policy = "coverage",
    questions: options.Questions = None,
    costs: Costs = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    goal: options.Goal = "model",
) -> None:
    """Preview the questions that annotate would ask, and why. Nothing is stored."""
    call = invocation(context)
    selection = call.project().select(**call.arguments(questions=names(questions)))
    chosen = selection.questions
    if call.printed_json(selection.as_dict()):
        return
    if not chosen:
        say(_NOTHING)
        return
    rows = ([q.kind, f"{q.seconds:.0f}", _marked(q), q.reason] for q in chosen)
    table(["Kind", "Seconds", "Sentence", "Why"], rows, numbers=range(1, 2))
    kinds = tally(Counter(question.kind for question in chosen))
    say(f"{counted(len(chosen), 'question')} ({kinds}), about {duration(selection.seconds)}.")


def _marked(question: Question) -> str:
    text = question.text
    if question.highlight is None:
        return text
    start, end = question.highlight
    return f"{text[:start]}«{text[start:end]}»{text[end:]}"


def annotate(
    context: typer.Context,
    budget: Budget = "20m",
    policy: Policy = "coverage",
    questions: options.Questions = None,
    costs: Costs = None,
    to: options.To = None,
    watch: Annotated[
        bool, flag("--watch", "Keep running and asking new questions, until Ctrl-C.")
    ] = False,
    total_budget: Annotated[
        str | None, option("TIME", "Stop asking when the project has used this much time.")
    ] = None,
    target_f1: Annotated[
        float | None, option("F1", "Stop asking when the model reaches this F1, such as 0.75.")
    ] = None,
    interval: Annotated[float, option("SECONDS", "How often --watch checks for answers.")] = 10,
    url: options.Url = None,
    annotator: Annotator = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    goal: options.Goal = "model",
    max_spend: Annotated[
        float | None, option("MONEY", "Have the machines label first, for at most this much.")
    ] = None,
) -> None:
    """Fetch answers, retrain, and ask new questions until the open ones fill the budget."""
    call = invocation(context)
    begun = False

    def on_round(done: Round) -> None:
        nonlocal begun
        _say_machines(done)
        if done.trained:
            say_trained(done.trained)
        if done.asked:
            say(f"Asked {counted(done.asked, 'new question')}.")
        if done.asked or not begun:
            _say_queues(done, login=not begun)
        begun = True
        sys.stdout.flush()

    done = call.project().annotate(
        **call.arguments(questions=names(questions)), on_round=None if call.as_json else on_round
    )
    if call.printed_json(done.as_dict()):
        return
    if watch:
        say(f"Pulled {counted(done.pulled, 'answer')} and asked {counted(done.asked, 'question')}.")
    elif to or done.files:
        if done.pulled:
            say(f"Pulled {counted(done.pulled, 'answer')}.")
        _say_machines(done)
        if done.trained:
            say_trained(done.trained)
        say_files(done.files)
        _say_order(done)
    else:
        say(f"Pulled {counted(done.pulled, 'answer')}.")
        on_round(done)
    if done.stopped:
        say(_STOPS[done.stopped])
    elif not done.asked:
        say(_NOTHING)
    elif not done.files:
        say("When they are answered, run the same command again.")


def _say_machines(done: Round) -> None:
    from partialab.project.machines.money import money

    if done.voted or done.spent:
        say(f"Machines labelled {counted(done.voted, 'sentence')} for {money(done.spent)}.")


def _say_order(done: Round) -> None:
    from partialab.labels.questions import SHARED

    shared = any(Path(path).name.startswith(f"{SHARED}-") for path in done.files)
    if len(done.open_questions) > 1 and not shared:
        say(f"Answer them in this order: {', '.join(done.open_questions)}.")


def _say_queues(done: Round, *, login: bool) -> None:
    for queue in done.queues:
        first = "  <- open this first" * (queue is done.queues[0] and len(done.queues) > 1)
        kinds = f" ({tally(queue.open)})" * ([*queue.open] != [queue.name])
        say(f"  {queue.name}: {sum(queue.open.values()):,} open{kinds}  {queue.link}{first}")
    if done.open_questions and not done.queues:
        say(f"  Open: {tally(done.open_questions)}")
    if login and done.login and done.open_questions:
        if done.login.network_url:
            say(f"Colleagues can log in at {done.login.network_url}")
        say(f"Log in as {done.login.email}. For the password, run `partialab studio status`.")


def say_files(files: Mapping[str, int]) -> None:
    """Print the task files that were written, and what to do with them."""
    for path, count in files.items():
        say(f"Wrote {counted(count, 'task')} to {path}.")
    if files:
        say(
            "Import each file once, into a Label Studio project with the matching config.xml. "
            "Then export that project as JSON, and run `partialab import` on the export."
        )


def pull(context: typer.Context, url: options.Url = None, annotator: Annotator = None) -> None:
    """Fetch answers, without retraining or asking new questions."""
    call = invocation(context)
    pulled = call.project().pull(url=url, annotator=annotator)
    if not call.printed_json(pulled.as_dict()):
        rest = {name: count for name, count in pulled.as_dict().items() if name != "pulled"}
        also = f" ({tally(rest)})" if any(rest.values()) else ""
        say(f"Pulled {counted(pulled.pulled, 'answer')}{also}.")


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
    found = call.project().review(**call.arguments())
    if call.printed_json(found.as_dict()):
        return
    say(f"Sentences with conflicting labels, which training skips: {len(found.conflicts):,}")
    for number, finding in enumerate(found.conflicts, start=1):
        _say_finding(number, finding)
    if top:
        say(f"Suspected errors, found by cross-validation: {len(found.doubts):,}")
    for number, finding in enumerate(found.doubts, start=1):
        _say_finding(number, finding)
    for heading, listed in (
        ("Rejected answers, which their annotators must correct", found.set_aside),
        ("Answers that may be slips, which are used as they are", found.flagged),
    ):
        if listed:
            say(f"{heading}: {len(listed):,}")
        for number, answer in enumerate(listed, start=1):
            task = f", task {answer['task']}" if answer["task"] else ""
            say(f"{number:>4}. {one_line(answer['text'])}")
            say(f"        {answer['annotator']}{task}: {one_line(answer['reason'])}")
    if found.terms:
        say("Terms that are labelled most inconsistently (`partialab find TERM` shows where):")
    for number, term in enumerate(found.terms, start=1):
        say(f"{number:>4}. {one_line(term.text)}: {tally(term.labels)}")
    if to or send:
        say_sent(found.sent, found.link, found.files)
    elif not all(finding.sent for finding in (*found.conflicts, *found.doubts)):
        say("To send them to a reviewer, run this again with --send.")


def say_sent(count: int, link: str | None, files: Mapping[str, int]) -> None:
    """Print what was sent to a reviewer, and where it is."""
    if files:
        say_files(files)
    else:
        say(f"Sent {counted(count, 'sentence')} for review. {link or ''}".rstrip())


def reask(
    context: typer.Context,
    type: Annotated[
        str | None, option("NAME", "Labels that have this type, or are older than it.")
    ] = None,
    term: Annotated[str | None, option("TEXT", "Sentences that have this word or phrase.")] = None,
    guidelines: Annotated[
        int | None, option("N", "Labels made under this version of the guidelines.")
    ] = None,
    before: Annotated[str | None, option("DATE", "Labels made before this day (UTC).")] = None,
    dry_run: options.DryRun = False,
    to: options.To = None,
    url: options.Url = None,
    annotator: Annotator = None,
) -> None:
    """Send labelled sentences back to a reviewer, by type, term, guidelines or date."""
    call = invocation(context)
    done = call.project().reask(**call.arguments())
    if call.printed_json(done.as_dict()):
        return
    say(f"Found {counted(done.sentences, 'labelled sentence')}, about {duration(done.seconds)}.")
    if done.sentences and not dry_run:
        say_sent(done.sent, done.link, done.files)


def audit(
    context: typer.Context,
    budget: Budget = "20m",
    to: options.To = None,
    url: options.Url = None,
    annotator: Annotator = None,
) -> None:
    """Ask people about a random sample of the guessed labels, to measure them."""
    call = invocation(context)
    done = call.project().audit(**call.arguments())
    if call.printed_json(done.as_dict()):
        return
    say(
        f"Asked {counted(done.asked, 'new question')}. The audit has {done.answered:,} answered "
        f"and {done.open:,} open, about {duration(done.seconds)}. {done.link or ''}".rstrip()
    )
    say_files(done.files)
    fetch = "" if to else "`partialab pull` and then "
    say(f"When they are answered, run {fetch}`partialab export --complete` for their verdict.")


def _say_finding(number: int, finding: Finding) -> None:
    say(f"{number:>4}. {one_line(finding.sentence.text)}{'  (sent for review)' * finding.sent}")
    for line in finding.lines():
        say(f"        {one_line(line)}")
