"""The commands for machine annotators: machine add, run, list, prompt and remove."""

from __future__ import annotations

import json
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab.cli import options
from partialab.cli.options import flag, invocation, option, pairs
from partialab.cli.terminal import confirm, records_stream, say, table
from partialab.errors import UsageError
from partialab.project.machines.money import money
from partialab.units import counted, duration, split_name, tally

if TYPE_CHECKING:
    from partialab.project.machines.running import Work
    from partialab.project.machines.scores import MachineSummary

app = typer.Typer(help="Use LLMs, models and term lists as annotators.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The machine's name.")]

_STOPS = {
    "limit": "It stopped at --limit. Run it again for more.",
    "max-spend": "It stopped because more answers could pass --max-spend.",
}


@app.command()
def add(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A name of your choice.")],
    llm: Annotated[str | None, option("MODEL", "An LLM with an OpenAI-compatible API.")] = None,
    url: Annotated[
        str | None, option("URL", "The LLM's address, ending in /v1. Default: OpenAI's.", "--url")
    ] = None,
    key_env: Annotated[
        str | None, option("VAR", "The environment variable that holds the LLM's key.")
    ] = None,
    price: Annotated[
        str | None, option("IN,OUT", "The prices of a million input and output tokens.")
    ] = None,
    runs: Annotated[int | None, option("N", "How many answers to get for each sentence.")] = None,
    examples: Annotated[
        int | None, option("N", "How many of people's labels the prompt shows.")
    ] = None,
    prompt: Annotated[Path | None, option("FILE", "Your own template for the prompt.")] = None,
    concurrency: Annotated[int | None, option("N", "How many requests to send at once.")] = None,
    max_tokens: Annotated[int | None, option("N", "The longest answer, in tokens.")] = None,
    temperature: Annotated[float | None, option("T", "The sampling temperature.")] = None,
    hf: Annotated[
        str | None, option("MODEL", "A Hugging Face token classifier's name or folder.")
    ] = None,
    map: Annotated[
        list[str] | None, option("OLD=NEW", "Rename a classifier's label. Can be repeated.")
    ] = None,
    terms: Annotated[Path | None, option("FILE", "A term list, with or without types.")] = None,
    kind: Annotated[str | None, option("NAME", "A plugin's kind of machine.")] = None,
    options: Annotated[
        list[str] | None,
        option("KEY=VALUE", "Any other option, such as a plugin's. Can be repeated.", "--option"),
    ] = None,
) -> None:
    """Add a machine, or change the options of an existing one. Nothing is sent."""
    call = invocation(context)
    given = {key: _value(text) for key, text in pairs(options, "--option KEY=VALUE").items()}
    given |= {"price": ""} if price == "" else {}
    renames = pairs(map, "--map OLD=NEW") or None
    added = call.project().add_machine(
        **call.arguments(price=_prices(price), map=renames, options=given)
    )
    if call.printed_json(added.as_dict()):
        return
    say(f"Updated {name}, and kept its answers." if added.updated else f"Added {name}.")
    # Without its name, the command would also run the machines that cost money.
    command = f"partialab machine run {shlex.quote(name)}"
    if added.address:
        say(f"Running it sends the text to {added.address}.")
        say(f"Next: estimate the bill with `{command} --dry-run`.")
    else:
        say(f"Next: label the pool with `{command}`.")


def _value(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return text


def _prices(text: str | None) -> list[float] | None:
    if not text:
        return None
    try:
        first, second = (float(each) for each in text.split(","))
    except ValueError:
        raise UsageError(
            f"Invalid price {text!r}. Give the prices of a million input and output tokens, as in "
            "--price 0.15,0.60."
        ) from None
    return [first, second]


@app.command()
def run(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME]...", help="Default: every machine.")
    ] = None,
    limit: Annotated[int | None, option("N", "The most sentences to give each machine.")] = None,
    max_spend: Annotated[
        float | None, option("MONEY", "The most that this command may spend in all.")
    ] = None,
    retry_failed: Annotated[
        bool, flag("--retry-failed", "Ask again where an answer was refused, cut off or invalid.")
    ] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Estimate the bill, and send nothing.")] = False,
    device: options.Device = "auto",
) -> None:
    """Have machines label the sentences that they have not answered yet."""
    call = invocation(context)
    done = call.project().run_machines(**call.arguments(names=names or ()))
    if call.printed_json(done.as_dict()):
        return
    for work in done.machines:
        (_say_estimate if dry_run else _say_work)(work)
    if dry_run:
        say("Nothing was sent.")
    elif done.answered:
        say("Next: learn from the answers with `partialab train`.")


def _say_estimate(work: Work) -> None:
    say(f"{work.name} would label {counted(work.answered, 'sentence')}.")
    if work.address and work.answered:
        say(f"  It would send them to {work.address}, and use about {_tokens(work)}.")
        if work.spent:
            say(f"  The bill would be about {money(work.spent)}.")
        else:
            say("  It has no price. If the server charges, set one with `machine add --price`.")
    if work.stopped:
        say(f"  It would stop at --{work.stopped}, with sentences left to answer.")


def _say_work(work: Work) -> None:
    if not (work.answered or work.failed or work.stopped):
        say(f"{work.name} has no sentences left to answer.")
        return
    price = f", costing {money(work.spent)}" if work.spent else ""
    used = f" It used {_tokens(work)}{price}." if work.input_tokens else ""
    say(f"{work.name} labelled {counted(work.answered, 'sentence')}.{used}")
    if work.failed:
        failed = counted(work.failed, "answer")
        say(f"  {failed} failed ({tally(work.failures)}). --retry-failed asks again.")
    if work.stopped in _STOPS:
        say(f"  {_STOPS[work.stopped]}")


def _tokens(work: Work) -> str:
    return f"{work.input_tokens:,} input and {work.output_tokens:,} output tokens"


@app.command("list")
def list_machines(context: typer.Context) -> None:
    """Show each machine's answers, cost and score against people's labels."""
    call = invocation(context)
    found = call.project().machines()
    if call.printed_json(found.as_dict()):
        return
    if not found.machines:
        say("The project has no machines. Add one with `partialab machine add`.")
        return
    say_machines(found.machines, found.tagger, found.advice)
    for each in found.machines:
        if each.failed:
            say(f"Failed answers of {each.name}: {tally(each.failures)}.")
    say_reliability([(m.name, *each) for m in found.machines for each in m.reliability.items()])
    say(f"People have spent {duration(found.people_seconds)} on questions.")


def say_machines(
    machines: Sequence[MachineSummary], tagger: dict[str, Any] | None, advice: Sequence[str]
) -> None:
    """Print a table of the machines and the tagger, then what to make of it."""
    rows: list[list[object]] = []
    for each in machines:
        counts = (f"{count:,}" for count in (each.runs, each.answered, each.failed))
        scope = "" if each.all_facets else f", {' and '.join(each.facets) or 'boundaries'} only"
        score = _score(each.f1, each.f1_interval, each.scored, each.scored_on, scope)
        rows.append([each.name, each.kind, *counts, money(each.spent), *score])
    if tagger:
        shown = (tagger[key] for key in ("f1", "f1_interval", "sentences", "scored_on"))
        score = _score(*shown, ", out of date" * tagger["stale"])
        rows.append(["(the tagger)", *[""] * 5, *score])
    headings = [
        "Machine",
        "Kind",
        "Runs",
        "Answered",
        "Failed",
        "Spent",
        "F1",
        "95% interval",
        "Scored on",
    ]
    table(headings, rows, numbers=range(2, 8))
    if any(each.scored_on == "labels" for each in machines):
        say(
            "There is no test, dev or held-out set, so the scores are against people's training "
            "labels, which are not a random sample."
        )
    if unscored := [each.name for each in machines if each.unscored and not each.scored]:
        say(
            f"No score for {', '.join(unscored)}: that needs answers about the test, dev or "
            "held-out sentences, from `machine run` or `import --machine`."
        )
    for line in advice:
        say(line)


def _score(*values: Any) -> list[str]:
    f1, interval, count, scored_on, remark = values
    if f1 is None:
        return ["-", "-", "-"]
    where = "labelled" if scored_on == "labels" else split_name(scored_on)
    scope = counted(count, f"{where} sentence") + remark
    return [f"{f1:.3f}", "{:.2f} to {:.2f}".format(*interval), scope]


def say_reliability(weights: Sequence[tuple[str, str, float]]) -> None:
    """Print the weight that training gave to each ``(machine, run)``."""
    for name in dict.fromkeys(machine for machine, _, _ in weights):
        runs = ", ".join(f"{run} {weight:.2f}" for own, run, weight in weights if own == name)
        say(f"Trust in {name}, from 0 (ignored) to 1: {runs}.")


@app.command()
def prompt(
    context: typer.Context,
    name: Name,
    text: Annotated[str | None, option("TEXT", "The sentence to show it for.", "--text")] = None,
    template: Annotated[bool, flag("--template", "Print the template, to edit it.")] = False,
    file: Annotated[
        Path | None, option("FILE", "Replace the template with this file's.", "--file")
    ] = None,
    reset: Annotated[bool, flag("--reset", "Go back to the built-in template.")] = False,
) -> None:
    """Print an LLM's prompt, or replace its template. Nothing is sent."""
    call = invocation(context)
    shown = call.project().machine_prompt(**call.arguments())
    if not call.printed_json({"name": name, "template" if template else "prompt": shown}):
        records_stream().write(shown.removesuffix("\n") + "\n")
    if file or reset:
        call.progress.note("The template was replaced. Answers that were already given stay.")


@app.command()
def remove(
    context: typer.Context,
    name: Name,
    yes: options.Yes = False,
) -> None:
    """Remove a machine and all of its answers."""
    call = invocation(context)
    project = call.project()
    if not yes:
        going = project.remove_machine(name, dry_run=True)
        price = f", which cost {money(going.spent)}" if going.spent else ""
        confirm(f"Remove {name} and its {counted(going.votes, 'answer')}{price}?", "removed")
    removed = project.remove_machine(name)
    if call.printed_json(removed.as_dict()):
        return
    say(f"Removed {name} and its {counted(removed.votes, 'answer')}.")
    if removed.types:
        say(f"  unused types removed: {', '.join(removed.types)}")
    if removed.votes:
        say("If the tagger has learned from them, run `partialab train` again.")
