"""The commands that show mistakes and fix them everywhere: errors, find and relabel."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab.cli import options
from partialab.cli.annotate import say_sent
from partialab.cli.options import flag, invocation, names, option, with_reading
from partialab.cli.terminal import confirm, in_context, one_line, say, table
from partialab.errors import UsageError
from partialab.units import counted, split_name, tally

if TYPE_CHECKING:
    from partialab.project.data.relabelling import Relabelled
    from partialab.project.models.mistakes import Mistake, Mistakes

_SHOWN_OF_A_GROUP = 3
_LISTED, _LISTED_AS_JSON = 30, 1000

Text = Annotated[str, typer.Argument(help="A word or a phrase, in any letter case.")]
Regex = Annotated[bool, flag("--regex", "Read TEXT as a regular expression.")]
MatchCase = Annotated[bool, flag("--match-case", "Tell capitals from small letters.")]
OnlyType = Annotated[str | None, option("NAME", "Only where it now has this type.")]


@with_reading
def errors(
    context: typer.Context,
    file: Annotated[
        str | None, typer.Argument(help="Gold labels. Default: the test, dev or held-out set.")
    ] = None,
    type: Annotated[str | None, option("NAME", "Only mistakes that involve this type.")] = None,
    kind: Annotated[str | None, option("KIND", "Only missed, spurious, boundary or type.")] = None,
    only: Annotated[str | None, option("N,...", "Only the mistakes with these numbers.")] = None,
    top: Annotated[int, typer.Option(metavar="N", min=0, help="How many groups to print.")] = 15,
    output: Annotated[
        Path | None, option("PAGE", "Write them as an HTML page to filter.", "-o", "--output")
    ] = None,
    send: Annotated[bool, flag("--send", "Have a reviewer check their gold labels.")] = False,
    to: options.To = None,
    url: options.Url = None,
    annotator: options.Annotator = None,
    facets: options.Facets = None,
    model: options.Model = None,
    device: options.Device = "auto",
    **reading: Any,
) -> None:
    """List the model's mistakes in context, most repeated first, with a confusion table."""
    call = invocation(context)
    try:
        numbers = None if only is None else [int(each.lstrip("#")) for each in names(only) or ()]
    except ValueError:
        raise UsageError(f"Invalid numbers {only!r}. Write them as in --only 3,7.") from None
    given = call.arguments(only=numbers, facets=names(facets), **reading)
    del given["top"]
    found = call.project().errors(**given)
    if call.printed_json(found.as_dict()):
        return
    _say_mistakes(found, top)
    if found.page:
        say(f"The page is in {found.page}")
    elif len(found.groups) > top:
        say(f"For the other {counted(len(found.groups) - top, 'group')}, add -o errors.html.")
    if send or to or annotator:
        say_sent(found.sent, found.link, found.files)
    elif found.errors:
        say("If a gold label is wrong, send it to a reviewer by its number: --send --only N,...")


def _say_mistakes(found: Mistakes, top: int) -> None:
    from partialab.labels.mistakes import NAMES

    if not found.sentences:
        say("No gold sentence has its spans marked, so there are no mistakes to show.")
        return
    scored = counted(found.sentences, f"{split_name(found.scored_on) or 'gold'} sentence")
    counts = tally({NAMES[kind]: found.counts[kind] for kind in NAMES})
    say(f"F1 {found.f1:.3f} on {scored}. Mistakes: {counts}.\n")
    columns = [*next(iter(found.confusion.values()))]
    rows = ([gold, *(f"{n:,}" for n in row.values())] for gold, row in found.confusion.items())
    table(["Gold \\ predicted", *columns], rows, numbers=range(1, len(columns) + 1))
    for group in found.groups[:top]:
        labels = group[0].group[2:]
        types = " taken for ".join(dict.fromkeys(filter(None, labels)))
        times = f", {len(group):,} times" * (len(group) > 1)
        words, kind = one_line(group[0].words), NAMES[group[0].mismatch.kind]
        say(f"\n{words} ({kind}: {types}{times})")
        for each in group[:_SHOWN_OF_A_GROUP]:
            say(f"{each.number:>6}. {_shown(each)}")
    say()


def _shown(mistake: Mistake) -> str:
    text, span, guess = (
        mistake.item.sentence.text,
        mistake.mismatch.span,
        mistake.mismatch.predicted,
    )
    line = in_context(text, span.start, span.end)
    if guess and mistake.mismatch.kind == "boundary":
        return f"{line}  (predicted «{one_line(text[guess.start : guess.end])}»)"
    return line


def find(
    context: typer.Context,
    text: Text,
    regex: Regex = False,
    match_case: MatchCase = False,
    type: OnlyType = None,
    limit: Annotated[
        int | None,
        option("N", f"How many to list. Default: {_LISTED}, or {_LISTED_AS_JSON} with --json."),
    ] = None,
    everything: Annotated[bool, flag("--all", "List every occurrence.")] = False,
) -> None:
    """Show where a term occurs, and how it is labelled in each place."""
    call = invocation(context)
    if limit is None and not everything:
        limit = _LISTED_AS_JSON if call.as_json else _LISTED
    found = call.project().find(text, regex=regex, match_case=match_case, type=type, limit=limit)
    if call.printed_json(found.as_dict()):
        return
    if found.matches:
        rows = (
            [
                each.label,
                split_name(each.split),
                "" if each.id is None else each.id,
                in_context(each.sentence, each.start - each.offset, each.end - each.offset),
            ]
            for each in found.matches
        )
        table(["Label", "Split", "Id", "Context"], rows, numbers=range(0))
    labels = f": {tally(found.labels)}" * bool(found.labels)
    rest = f" {len(found.matches):,} are shown; --all lists them all."
    say(
        f"{counted(found.occurrences, 'occurrence')}{labels}."
        + rest * (len(found.matches) < found.occurrences)
    )


def relabel(
    context: typer.Context,
    text: Text,
    as_type: Annotated[
        str | None, option("TYPE", "Make each occurrence a span of this type.", "--as")
    ] = None,
    outside: Annotated[bool, flag("--outside", "Put each occurrence in no span.")] = False,
    regex: Regex = False,
    match_case: MatchCase = False,
    type: OnlyType = None,
    labelled_only: Annotated[
        bool, flag("--labelled-only", "Leave alone the occurrences that nobody has labelled.")
    ] = False,
    all_splits: Annotated[
        bool, flag("--all-splits", "Change dev, test, held-out and audited sentences too.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
) -> None:
    """Label every occurrence of a term at once. `partialab undo` takes it back."""
    call = invocation(context)
    project, given = call.project(), call.arguments()
    del given["yes"], given["dry_run"]
    if previewed := not (dry_run or yes):
        preview = project.relabel(**given, dry_run=True)
        if previewed := bool(preview.changed):
            for line in _relabelled(preview):
                call.progress.note(line)
            confirm("Go on?", "changed")
    done = project.relabel(**given, dry_run=dry_run)
    if call.printed_json(done.as_dict()):
        return
    for line in (
        [f"Changed {counted(done.changed, 'occurrence')}."] if previewed else _relabelled(done)
    ):
        say(line)
    if done.import_id is not None:
        say(f"To take this back, run `partialab undo {done.import_id}`.")


def _relabelled(done: Relabelled) -> Iterator[str]:
    changed = (
        f"{'Would change' if done.dry_run else 'Changed'} {counted(done.changed, 'occurrence')}"
    )
    yield f"{changed} to {done.label}" + (f", from: {tally(done.before)}." if done.changed else ".")
    for each in sorted(done.examples, key=lambda each: [*done.before].index(each.before)):
        yield f"  {each.before}: {in_context(each.sentence, each.start, each.end)}"
    if len(done.spellings) > 1:
        yield f"Spelled: {tally({f'«{text}»': n for text, n in done.spellings.items()})}."
    left = {
        "already so labelled": done.unchanged,
        "inside longer spans": done.in_longer_spans,
        "in dev, test, held-out or audited sentences (see --all-splits)": done.protected,
    }
    if any(left.values()):
        yield f"Left alone: {tally(left)}."
    if done.dry_run and done.in_longer_spans and "unknown" in done.before:
        yield "Some unknown ones may be inside longer spans too. --labelled-only leaves them alone."
