"""The commands about earlier models: models list, use and compare."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from partialab.cli import options
from partialab.cli.options import invocation, with_reading
from partialab.cli.terminal import one_line, say, table
from partialab.units import counted, split_name, tally

app = typer.Typer(help="List, compare and go back to earlier models.", no_args_is_help=True)

_NAME = "A name from `models list`, latest, previous, or the path of a model."


@app.command("list")
def list_models(context: typer.Context) -> None:
    """List the current model and those that are kept, oldest first."""
    call = invocation(context)
    found = call.project().models()
    if call.printed_json(found.as_dict()):
        return
    if not found.models:
        say("There is no model yet. Run `partialab train`.")
        return
    rows = (
        [
            each.name + " (latest)" * each.current,
            each.time[:16],
            each.preset,
            f"{each.sentences:,}",
            "-" if each.f1 is None else f"{each.f1:.3f}",
            "-" if each.f1 is None else f"{each.scored:,} {split_name(each.scored_on)}",
        ]
        for each in found.models
    )
    headings = ["Model", "Trained (UTC)", "Preset", "Sentences", "F1", "Scored on"]
    table(headings, rows, numbers=range(3, 6))
    if len(found.models) > 1:
        say("Each F1 is from its own time. `partialab models compare A B` scores two afresh.")


@app.command()
def use(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help="A name from `models list`, or previous.")],
) -> None:
    """Make a kept model models/latest. The one that it replaces is kept."""
    call = invocation(context)
    model = call.project().use_model(name)
    if not call.printed_json(model.as_dict()):
        say(f"Model {model.name} is now in {model.folder}.")


@app.command()
@with_reading
def compare(
    context: typer.Context,
    first: Annotated[str, typer.Argument(metavar="A", help=_NAME)] = "previous",
    second: Annotated[str, typer.Argument(metavar="B", help="The same.")] = "latest",
    file: Annotated[
        str | None, typer.Argument(help="Gold labels. Default: the test, dev or held-out set.")
    ] = None,
    top: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many worse and better sentences to print.")
    ] = 5,
    device: options.Device = "auto",
    **reading: Any,
) -> None:
    """Score two models on the same sentences, and show those that changed."""
    call = invocation(context)
    found = call.project().compare_models(first, second, file, device=device, **reading)
    if call.printed_json(found.as_dict()):
        return
    (old, new), gain = found.models, found.difference
    changes = {
        name: [each for each in found.changed if each.change == name]
        for name in ("worse", "better", "different")
    }
    for name in ("worse", "better"):
        for each in changes[name][:top]:
            say(f"{name.capitalize()}: {one_line(each.text)}")
            disputed = _keys(each.first) ^ _keys(each.second)
            for who, spans in (
                ("gold", each.gold),
                (old["name"], each.first),
                (new["name"], each.second),
            ):
                say(f"  {'model ' * (who != 'gold') + who:>10}: {_worded(spans, disputed)}")
    scored = counted(found.sentences, f"{split_name(found.scored_on) or 'gold'} sentence")
    say(
        f"Model {old['name']} has F1 {old['f1']:.3f}, "
        f"and model {new['name']} {new['f1']:.3f}, on {scored}."
    )
    say(f"Sentences that changed: {tally({name: len(own) for name, own in changes.items()})}.")
    verdict = f"Model {found.better} is better." if found.better else "That is within the noise."
    say(
        f"The difference is {gain['value']:+.3f} (paired 95% interval {gain['low']:+.3f} to "
        f"{gain['high']:+.3f}). {verdict}"
    )


def _keys(spans: Sequence[Mapping[str, Any]]) -> set[tuple[int, int, str]]:
    return {(span["start"], span["end"], span["label"]) for span in spans}


def _worded(spans: Sequence[Mapping[str, Any]], places: set[tuple[int, int, str]]) -> str:
    """The spans that touch some ``places``."""
    near = (s for s in spans if any(a < s["end"] and s["start"] < b for a, b, _ in places))
    return ", ".join(f"«{one_line(s['text'])}» {s['label']}" for s in near) or "no span"
