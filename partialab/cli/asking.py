"""select, annotate and pull."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.invocation import Commands, Device, Questions, Seed, invocation, names, option
from partialab.cli.modelling import say_trained
from partialab.cli.terminal import say, table
from partialab.units import counted, duration, tally

if TYPE_CHECKING:
    from partialab.labels.questions import Question

Budget = Annotated[str, option("B", "Annotator time, such as 90s, 30m or 2h.")]
Policy = Annotated[str, option("P", "coverage, coverage-full, random, mnlp, entropy or fixed-mix.")]
Costs = Annotated[
    str | None, option("C", "default, entities, same-reading, two-tier, or one in partialab.toml.")
]
Url = Annotated[
    str | None,
    option("URL", "Your Label Studio. Also LABEL_STUDIO_URL. Default: a private one.", "--url"),
]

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
    url: Url = None,
    device: Device = "auto",
    seed: Seed = 0,
) -> None:
    """Pull answers, retrain, and top the open questions in Label Studio up to the budget."""
    call = invocation(context)
    done = call.project().annotate(
        budget,
        policy=policy,
        questions=names(questions),
        costs=costs,
        url=url,
        device=device,
        seed=seed,
    )
    if call.printed_json(done.as_dict()):
        return
    say(f"Pulled {counted(done.pulled, 'answer')}.")
    if done.trained:
        say_trained(done.trained)
    say(f"Asked {counted(done.asked, 'new question')}." if done.asked else _NOTHING)
    for kind, link in done.links.items():
        if count := done.open_questions.get(kind):
            say(f"  {kind:<12} {count:>4} open  {link}")
    if done.login:
        say(f"Log in as {done.login.email}; `partialab studio status` shows the password.")
    if done.open_questions:
        say("When they are answered, run `partialab annotate` again.")


def pull(context: typer.Context, url: Url = None) -> None:
    """Fetch answers from Label Studio, and do nothing else."""
    call = invocation(context)
    pulled = call.project().pull(url=url)
    if not call.printed_json(pulled.as_dict()):
        rest = {"skipped": pulled.skipped, "set aside": pulled.rejected, "deleted": pulled.deleted}
        also = f" ({tally(rest)})" if any(rest.values()) else ""
        say(f"Pulled {counted(pulled.pulled, 'answer')}{also}.")


COMMANDS: Commands = {"select": select, "annotate": annotate, "pull": pull}
