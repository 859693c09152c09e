"""The commands that set up and inspect a project: init, types, status, doctor and plugins."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli import options
from partialab.cli.machines import say_machines
from partialab.cli.options import Invocation, flag, invocation, names, option, pairs
from partialab.cli.terminal import confirm, say, table
from partialab.units import counted, duration, score_text, tally

if TYPE_CHECKING:
    from partialab.labels.schema import Schema
    from partialab.project.data.label_types import RetiredType
    from partialab.project.loop.team import AnnotatorStats
    from partialab.project.status import SettledTerm


def init(
    context: typer.Context,
    types: Annotated[str | None, option("A,B", "The span types, such as PER,ORG,LOC.")] = None,
    facets: Annotated[
        list[str] | None,
        option("NAME=A,B", "A named set of types. Repeat for several types per span.", "--facet"),
    ] = None,
    encoder: options.Encoder = None,
    language: Annotated[
        str | None, option("CODE", "The text's language, such as es, to choose the encoder.")
    ] = None,
    tokenizer: Annotated[
        str | None, option("NAME", "The tokenizer. `partialab plugins` lists the choices.")
    ] = None,
    costs: Annotated[
        str | None, option("NAME", "The preset of assumed answer times. For NER, use entities.")
    ] = None,
    sentences: Annotated[
        str | None,
        option("HOW", "split, keep, or long (split only those). Default: decided by an import."),
    ] = None,
    recreate: Annotated[
        bool, flag("--recreate", "Replace a lost database or partialab.toml with a new one.")
    ] = False,
) -> None:
    """Create a project, or add types to an existing one."""
    from partialab.project.project import Project

    call = invocation(context)
    named = {key: names(value) or [] for key, value in pairs(facets, "--facet NAME=a,b").items()}
    settings = call.arguments(types=names(types) or (), facets=named)
    project = Project.create(call.folder, **settings, db=call.db, progress=call.progress)
    state = project.status()
    if not call.printed_json({"project": str(project.folder), "facets": state.facets}):
        say(f"The project is in {project.folder}.")
        _say_facets(state.facets)
        say(f"Next: {state.next}")


types_app = typer.Typer(help="Add, rename, merge or remove span types.", no_args_is_help=True)

Facet = Annotated[str | None, option("NAME", "The facet, if the project has several.")]


@types_app.command()
def add(
    context: typer.Context,
    types: Annotated[list[str], typer.Argument(metavar="TYPE")],
    facet: Facet = None,
    already_sought: Annotated[
        bool, flag("--already-sought", "Assume that the labelled text has no span of these types.")
    ] = False,
) -> None:
    """Add types. Existing labels count as unknown for a new type, not as negative examples."""
    call = invocation(context)
    new = names(",".join(types)) or []
    _say_types(call, call.project().add_types(new, facet=facet, already_sought=already_sought))


@types_app.command()
def rename(context: typer.Context, old: str, new: str, facet: Facet = None) -> None:
    """Rename a type in every label and open question."""
    call = invocation(context)
    _say_types(call, call.project().rename_type(old, new, facet=facet))


@types_app.command()
def merge(
    context: typer.Context,
    old: str,
    into: str,
    facet: Facet = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> None:
    """Give every span of the type OLD the type INTO. This cannot be undone."""
    call = invocation(context)
    action = partial(call.project().merge_types, old, into, facet=facet)
    _retire(call, action, f"merge {old} into {into}", dry_run=dry_run, yes=yes)


@types_app.command()
def remove(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="TYPE")],
    facet: Facet = None,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> None:
    """Remove a type from every label. This cannot be undone."""
    call = invocation(context)
    action = partial(call.project().remove_type, name, facet=facet)
    _retire(call, action, f"remove {name}", dry_run=dry_run, yes=yes)


def _retire(
    call: Invocation, action: Callable[..., RetiredType], what: str, *, dry_run: bool, yes: bool
) -> None:
    if not (dry_run or yes):
        labelled = counted(action(dry_run=True).sentences, "labelled sentence")
        confirm(f"This will {what} in {labelled}, and cannot be undone. Go on?", "changed")
    done = action(dry_run=dry_run)
    if call.printed_json(done.as_dict()):
        return
    labelled = counted(done.sentences, "labelled sentence")
    say(f"This would {what} in {labelled}." if dry_run else f"Changed {labelled}.")
    if not dry_run:
        _say_facets(done.facets)
        say("Run `partialab train`. The next `partialab annotate` updates Label Studio.")


def _say_types(call: Invocation, schema: Schema) -> None:
    if not call.printed_json({"facets": schema.as_dict()}):
        _say_facets(schema.as_dict())
        say("The next `partialab annotate` updates Label Studio. Annotators should then reload.")


def status(
    context: typer.Context,
    terms: Annotated[bool, flag("--terms", "List only the terms that are settled.")] = False,
) -> None:
    """Show the project's data, questions, time spent and score, and the next step."""
    from partialab.project.machines.scores import tagger_score

    call = invocation(context)
    state = call.project().status()
    if call.printed_json(state.as_dict()):
        return
    if terms:
        _say_terms(state.terms)
        return
    split = state.documents < sum(state.splits.values())
    whole = f"{counted(state.documents, 'document')}, " if split else ""
    say(f"Text:     {whole}{counted(state.sentences, 'distinct sentence')} ({tally(state.splits)})")
    if state.left_out:
        say(f"          {state.left_out:,} are not trained on, as dev or test has a copy")
    if state.held_out:
        say(f"          {state.held_out:,} are held out at random to score the model")
    say(f"Labels:   {counted(state.spans, 'span')}; sentences by kind: {tally(state.kinds)}")
    if state.terms:
        say(
            f"          {counted(len(state.terms), 'term')} settled; see `partialab status --terms`"
        )
    _say_facets(state.facets)
    if len(state.guidelines) > 1:
        older = tally({f"under version {e.version}": e.labels for e in state.guidelines[:-1]})
        say(f"          guidelines version {state.guidelines[-1].version}; older labels: {older}")
    kinds = state.open_by_kind
    waiting = f" ({tally(kinds)}), about {duration(state.open_seconds)}" if kinds else ""
    say(f"Open:     {counted(state.open_questions, 'question')}{waiting}")
    if state.awaiting_second:
        say(
            f"          {state.awaiting_second:,} more have one answer and are waiting for a second"
        )
    money = "" if state.spent_money is None else f", costing {state.spent_money:,.2f}"
    say(f"Spent:    {duration(state.spent_seconds)} on {counted(state.answers, 'answer')}{money}")
    if state.compared:
        say(f"Agreed:   {_share(state.agreement, state.compared)} pairs of answers")
    if state.conflicts or state.set_aside:
        found = {"in conflict": state.conflicts, "rejected": state.set_aside}
        say(f"Review:   {tally(found)}; `partialab review` lists them")
    if model := state.model:
        stale = "; out of date" * model["stale"]
        voted = f" and the votes on {model['voted']:,}" if model.get("voted") else ""
        say(f"Model:    trained on {counted(model['sentences'], 'sentence')}{voted}{stale}")
        say(f"Score:    {score_text(model['scores'], model['scored_on'])}")
    elif state.model_fault:
        say(f"Model:    {state.model_fault}")
    say(f"Next:     {state.next}")
    if state.model_advice:
        say(f"          {state.model_advice}")
    if state.machines:
        say()
        say_machines(state.machines, tagger_score(state.model), state.machine_advice)
    if state.annotators:
        say()
        headings = ["Annotator", "Answers", "Skips", "Time", "Mean", "Accepted", "Agreed"]
        table(headings, map(_annotator_row, state.annotators), numbers=range(1, len(headings)))


def _say_terms(terms: Sequence[SettledTerm]) -> None:
    if not terms:
        say("No term is settled. Answers to `term` questions settle them.")
        return
    rows = []
    for each in terms:
        always = "/".join((each.label or {}).values()) or "in a span"
        rule = "never in a span" if each.label is None else f"always {always}"
        rows.append([each.text, rule, each.task or "-"])
    table(["Term", "Rule", "Task"], rows, numbers=range(2, 3))


def _annotator_row(person: AnnotatorStats) -> list[object]:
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


def _say_facets(facets: Mapping[str, Sequence[str]]) -> None:
    for name, types in facets.items():
        say(f"Types:    {f'{name}: ' * (len(facets) > 1)}{', '.join(types)}")


def doctor(
    context: typer.Context,
    device: options.Device = "auto",
    url: options.Url = None,
) -> None:
    """Check the device, encoder, database, model and server, and suggest fixes."""
    from partialab.project.doctor import doctor as run

    call = invocation(context)
    found = run(call.folder, db=call.db, device=device, url=url, progress=call.progress)
    if not call.printed_json(found.as_dict()):
        for check in found.checks:
            say(f"{check.state:<8} {check.name:<9} {check.message}")
    if not found.ok:
        raise typer.Exit(1)


def plugins(context: typer.Context) -> None:
    """List the installed components, such as file formats, policies and annotators."""
    from partialab.plugins import installed

    found = installed()
    if invocation(context).printed_json({"plugins": found}):
        return
    names: dict[tuple[str, str], list[str]] = {}
    for each in found:
        row = names.setdefault((str(each["kind"]), f"{each['package']} {each['version']}"), [])
        row.append(f"{each['name']} (broken)" if each["error"] else str(each["name"]))
    rows = ([*key, ", ".join(row)] for key, row in names.items())
    table(["Kind", "Package", "Names"], rows, numbers=range(0))
