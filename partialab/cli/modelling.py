"""train, evaluate and predict."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from partialab.cli.invocation import (
    Commands,
    Device,
    Encoder,
    Facets,
    Format,
    Model,
    Output,
    OutputFormat,
    Seed,
    invocation,
    names,
    option,
)
from partialab.cli.terminal import say, table
from partialab.units import counted, duration, tally

if TYPE_CHECKING:
    from partialab.project.learning import Trained


def train(
    context: typer.Context,
    preset: Annotated[str, option("P", "fast: a frozen encoder with cached features.")] = "fast",
    architecture: Annotated[str | None, option("A", "crf (the default), t, ti or tig.")] = None,
    loss: Annotated[str | None, option("L", "lattice (the default) or masked.")] = None,
    encoder: Encoder = None,
    device: Device = "auto",
    seed: Seed = 0,
    self_training: Annotated[bool, typer.Option(help="Also learn from unlabelled text.")] = True,
) -> None:
    """Train a tagger on every label of every kind."""
    call = invocation(context)
    trained = call.project().train(
        preset=preset,
        architecture=architecture,
        loss=loss,
        encoder=encoder,
        device=device,
        seed=seed,
        self_training=self_training,
    )
    if not call.printed_json(trained.as_dict()):
        say_trained(trained)
        say(f"The model is in {trained.model}.")


def say_trained(trained: Trained) -> None:
    """What a model was trained on, and its score if it has one."""
    say(
        f"Trained on {counted(trained.sentences, 'sentence')} (labels: {tally(trained.kinds)}) "
        f"in {duration(trained.seconds)} on {trained.device}."
    )
    if scores := trained.scores:
        low, high = scores.interval()
        say(
            f"F1 {scores.f1:.3f} (95% interval {low:.2f} to {high:.2f}) on "
            f"{counted(scores.sentences, f'{trained.scored_on} sentence')}."
        )


def evaluate(
    context: typer.Context,
    file: Annotated[str | None, typer.Argument(help="Default: the test split.")] = None,
    facets: Facets = None,
    format: Format = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Score the tagger on exact spans."""
    call = invocation(context)
    project = call.project()
    scores = project.evaluate(file, facets=names(facets), format=format, model=model, device=device)
    if call.printed_json(scores.as_dict()):
        return
    rows = [*scores.per_type.items(), ("all", scores.spans), ("boundaries", scores.segmentation)]
    table(
        ["Type", "F1", "Precision", "Recall", "Spans"],
        (
            [name, f"{c.f1:.3f}", f"{c.precision:.3f}", f"{c.recall:.3f}", c.gold]
            for name, c in rows
        ),
        numbers=range(1, 5),
    )
    low, high = scores.interval()
    say(f"{counted(scores.sentences, 'sentence')}; 95% interval for F1: {low:.3f} to {high:.3f}.")


def predict(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="- is standard input.")],
    output: Output = None,
    format: Format = None,
    output_format: OutputFormat = None,
    model: Model = None,
    device: Device = "auto",
) -> None:
    """Tag new text."""
    from partialab import formats
    from partialab.atomic import new_file
    from partialab.model.tagger import Tagger
    from partialab.project.predicting import predict_file

    call = invocation(context)
    output = call.output_file(output)
    name = formats.output_format(output, output_format)
    tagger = Tagger.load(model or call.folder / "models" / "latest", device=device)
    with new_file(output) if output else nullcontext(sys.stdout) as stream:
        counts = predict_file(
            tagger, file, stream, format=format, output_format=name, progress=call.progress
        )
    if not call.printed_json({**counts, "output": str(output)}) and output:
        found, read = counted(counts["spans"], "span"), counted(counts["sentences"], "sentence")
        say(f"Wrote {found} in {read} to {output}.")


COMMANDS: Commands = {"train": train, "evaluate": evaluate, "predict": predict}
