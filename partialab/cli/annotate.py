"""select, annotate and pull."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.invocation import Commands, Device, Questions, Seed, invocation, names, option
from partialab.cli.models import say_trained
from partialab.cli.terminal import say, table
from partialab.units import counted, duration, tally

if TYPE_CHECKING:
    from partialab.labels.questions import Question
    from partialab.project.loop.rounds import Round

Budget = Annotated[str, option("B", "Annotator time, such as 90s, 30m or 2h.")]
Policy = Annotated[str, option("P", "coverage, coverage-full, random, mnlp, entropy or fixed-mix.")]
Costs = Annotated[
    str | None, option("C", "default, entities, same-reading, two-tier, or one in partialab.toml.")
]
Url = Annotated[
    str | None,
    option("URL", "Your Label Studio. Also LABEL_STUDIO_URL. Default: a private one.", "--url"),
]
To = Annotated[Path | None, option("DIR", "Write task files and label configs, and use no server.")]
Annotator = Annotated[
    str | None,
    option("NAME[:ARG]", "Who answers, such as gold:FILE or a plugin's. Default: Label Studio."),
]

_STOPS = {
    "total-budget": "The total budget is spent, so nothing more is asked.",
    "target-f1": "The model has reached the target F1, so nothing more is asked.",
    "nothing-left": "No question is left that fits the budget.",
    "interrupted": "Stopped watching. The next run pulls the answers to the open questions.",
}
_NOTHING = "Nothing new to ask: the open questions fill the budget, or none that is left fits it."


def select(
    context: typer.Context,
    budget: Budget = "20m",
    policy: Policy = "coverage",
    questions: Questions = None,
    costs: Costs = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Show what annotate would ask, and why. Stores nothing."""
    call = invocation(context)
    selection = call.project().select(
        budget, policy=policy, questions=names(questions), costs=costs, device=device, seed=seed
    )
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
    questions: Questions = None,
    costs: Costs = None,
    to: To = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Go on, and keep the queue filled. Ctrl-C ends it.")
    ] = False,
    total_budget: Annotated[
        str | None, option("B", "Ask no more once the project has used this much time.")
    ] = None,
    target_f1: Annotated[
        float | None, option("F", "Ask no more once the model scores this, such as 0.75.")
    ] = None,
    interval: Annotated[float, option("S", "Seconds between the polls of --watch.")] = 10,
    url: Url = None,
    annotator: Annotator = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Pull answers, retrain, and top the open questions in Label Studio up to the budget."""
    call = invocation(context)
    begun = False

    def on_round(done: Round) -> None:
        nonlocal begun
        if done.trained:
            say_trained(done.trained)
        if done.asked:
            say(f"Asked {counted(done.asked, 'new question')}.")
        if done.asked or not begun:
            _say_queues(done, login=not begun)
        begun = True
        sys.stdout.flush()

    done = call.project().annotate(
        budget,
        policy=policy,
        questions=names(questions),
        costs=costs,
        to=to,
        watch=watch,
        total_budget=total_budget,
        target_f1=target_f1,
        interval=interval,
        on_round=None if call.as_json else on_round,
        url=url,
        annotator=annotator,
        device=device,
        seed=seed,
    )
    if call.printed_json(done.as_dict()):
        return
    if watch:
        say(f"Pulled {counted(done.pulled, 'answer')} and asked {counted(done.asked, 'question')}.")
    elif to or done.files:
        if done.pulled:
            say(f"Pulled {counted(done.pulled, 'answer')}.")
        if done.trained:
            say_trained(done.trained)
        say_files(done.files)
        if len(done.open_questions) > 1:
            say(f"Answer them in this order: {', '.join(done.open_questions)}.")
    else:
        say(f"Pulled {counted(done.pulled, 'answer')}.")
        on_round(done)
    if done.stopped:
        say(_STOPS[done.stopped])
    elif not done.asked:
        say(_NOTHING)
    elif not done.files:
        say("When they are answered, run `partialab annotate` again.")


def _say_queues(done: Round, *, login: bool) -> None:
    for kind, count in done.open_questions.items():
        first = "  <- open this first" * (kind == done.first and len(done.open_questions) > 1)
        say(f"  {kind:<12} {count:>4} open  {done.links.get(kind, '')}{first}")
    if login and done.login and done.open_questions:
        if done.login.network_url:
            say(f"Colleagues find these projects at {done.login.network_url}")
        say(f"Log in as {done.login.email}; `partialab studio status` shows the password.")


def say_files(files: Mapping[str, int]) -> None:
    """The task files that were written, and what to do with them."""
    for path, count in files.items():
        say(f"Wrote {counted(count, 'task')} to {path}.")
    if files:
        say(
            "Import each file once, into a Label Studio project that has its kind's config.xml. "
            "Then export that project as JSON, and run `partialab import` on the export."
        )


def pull(context: typer.Context, url: Url = None, annotator: Annotator = None) -> None:
    """Fetch answers from Label Studio, and do nothing else."""
    call = invocation(context)
    pulled = call.project().pull(url=url, annotator=annotator)
    if not call.printed_json(pulled.as_dict()):
        rest = {"skipped": pulled.skipped, "set aside": pulled.rejected, "deleted": pulled.deleted}
        also = f" ({tally(rest)})" if any(rest.values()) else ""
        say(f"Pulled {counted(pulled.pulled, 'answer')}{also}.")


COMMANDS: Commands = {"select": select, "annotate": annotate, "pull": pull}
