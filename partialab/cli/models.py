"""train, evaluate, predict and encode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab.cli.invocation import (
    Commands,
    Device,
    Encoder,
    Executor,
    Facets,
    Jobs,
    Model,
    Output,
    OutputFormat,
    Seed,
    flag,
    invocation,
    names,
    option,
)
from partialab.cli.reader_options import with_reading
from partialab.cli.terminal import records_stream, say, show, table
from partialab.errors import UsageError
from partialab.units import counted, duration, tally

if TYPE_CHECKING:
    from partialab.project.models.training import Trained


def train(
    context: typer.Context,
    preset: Annotated[
        str,
        option("P", "fast freezes the encoder, finetune trains it too, and paper needs none."),
    ] = "fast",
    architecture: Annotated[
        str | None, option("A", "crf, t, ti or tig. Default: by preset.")
    ] = None,
    loss: Annotated[str | None, option("L", "lattice or masked. Default: by preset.")] = None,
    encoder: Encoder = None,
    device: Device = "auto",
    seed: Seed = 0,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: by the number of labels.")
    ] = None,
    self_training: Annotated[
        bool | None, typer.Option(help="Also learn from unlabelled text. Default: under fast.")
    ] = None,
    crf: Annotated[bool, typer.Option(help="Without it, each token is tagged by itself.")] = True,
    attention: Annotated[
        bool | None,
        typer.Option(help="Add a sentence classifier. Default: if sentence labels are common."),
    ] = None,
    language_models: Annotated[
        str | None, option("word,character", "Extra objectives for --preset paper.")
    ] = None,
    vectors: Annotated[
        str | None, option("FILE", "GloVe or word2vec text vectors for --preset paper.")
    ] = None,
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
        epochs=epochs,
        crf=crf,
        attention=attention,
        language_models=names(language_models),
        vectors=vectors,
    )
    if not call.printed_json(trained.as_dict()):
        say_trained(trained)
        say(f"The model is in {trained.model}.")


def say_trained(trained: Trained) -> None:
    """What a model was trained on, and its score if it has one."""
    from partialab.project.loop.rounds import FEWEST_GOLD_SPANS

    say(
        f"Trained on {counted(trained.sentences, 'sentence')} (labels: {tally(trained.kinds)}) "
        f"in {duration(trained.seconds)} on {trained.device}."
    )
    if (scores := trained.scores) and not scores.sentences:
        say(f"Sentence F1 {scores.sentence_f1:.3f} on the {trained.scored_on} sentences.")
    elif scores:
        low, high = scores.interval()
        say(
            f"F1 {scores.f1:.3f} (95% interval {low:.2f} to {high:.2f}) on "
            f"{counted(scores.sentences, f'{trained.scored_on} sentence')}."
        )
        if scores.spans.gold < FEWEST_GOLD_SPANS:
            say(f"With only {counted(scores.spans.gold, 'gold span')}, that score says little yet.")


@with_reading
def evaluate(
    context: typer.Context,
    file: Annotated[str | None, typer.Argument(help="Default: the test split.")] = None,
    facets: Facets = None,
    model: Model = None,
    device: Device = "auto",
    **reading: Any,
) -> None:
    """Score the tagger on exact spans, and on the types of sentences and tokens."""
    call = invocation(context)
    project = call.project()
    scores = project.evaluate(file, facets=names(facets), model=model, device=device, **reading)
    if call.printed_json(scores.as_dict()):
        return
    rows = [*scores.per_type.items(), ("all", scores.spans), ("boundaries", scores.segmentation)]
    levels = [("sentence labels", scores.sentence_level), ("token labels", scores.token_level)]
    rows = rows * bool(scores.sentences) + [row for row in levels if row[1].gold]
    table(
        ["Type", "F1", "Precision", "Recall", "Support"],
        (
            [name, f"{c.f1:.3f}", f"{c.precision:.3f}", f"{c.recall:.3f}", c.gold]
            for name, c in rows
        ),
        numbers=range(1, 5),
    )
    if scores.sentences:
        low, high = scores.interval()
        count = counted(scores.sentences, "sentence")
        say(f"{count}; 95% interval for F1: {low:.3f} to {high:.3f}.")


@with_reading
def predict(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="- is standard input.")],
    output: Output = None,
    output_format: OutputFormat = None,
    model: Model = None,
    device: Device = "auto",
    executor: Executor = None,
    jobs: Jobs = None,
    shown: Annotated[bool, flag("--show", "Print the text with its spans highlighted.")] = False,
    **reading: Any,
) -> None:
    """Tag new text."""
    from partialab.project.models import prediction as bulk

    call = invocation(context)
    model = model or call.folder / "models" / "latest"
    if shown:
        if output or output_format or executor or jobs or call.as_json:
            raise UsageError("--show is for reading. Leave it out to write records or spread work.")
        for prediction in bulk.predictions(model, file, device=device, **reading):
            show(prediction)
        return
    output = call.output_file(output)
    counts = bulk.predict(
        model,
        file,
        output or records_stream(),
        output_format=output_format,
        device=device,
        executor=executor,
        jobs=jobs,
        progress=call.progress,
        **reading,
    )
    if not call.printed_json({**counts, "output": str(output)}) and output:
        found, read = counted(counts["spans"], "span"), counted(counts["sentences"], "sentence")
        say(f"Wrote {found} in {read} to {output}.")


def encode(
    context: typer.Context,
    encoder: Encoder = None,
    device: Device = "auto",
    executor: Executor = None,
    jobs: Jobs = None,
) -> None:
    """Fill the feature cache with the pool, so that no round waits for the encoder."""
    call = invocation(context)
    done = call.project().encode(encoder=encoder, device=device, executor=executor, jobs=jobs)
    if not call.printed_json(done.as_dict()):
        say(
            f"Encoded {counted(done.encoded, 'sentence')} in {duration(done.seconds)}; "
            f"{done.sentences - done.encoded:,} were already in the cache."
        )


COMMANDS: Commands = {"train": train, "evaluate": evaluate, "predict": predict, "encode": encode}
