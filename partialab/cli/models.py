"""The commands that train and use a model: train, evaluate, predict, serve and encode."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab.cli import options
from partialab.cli.options import flag, invocation, names, option, with_reading
from partialab.cli.terminal import records_stream, say, show, table
from partialab.errors import UsageError
from partialab.units import counted, duration, score_text, tally, texts

if TYPE_CHECKING:
    from partialab.project.models.training import Trained


def train(
    context: typer.Context,
    preset: Annotated[
        str, option("NAME", "fast (for rounds), best (for the final model), finetune or paper.")
    ] = "fast",
    architecture: Annotated[
        str | None, option("NAME", "crf, or the modular t, ti or tig. Default: from the preset.")
    ] = None,
    loss: Annotated[
        str | None, option("NAME", "lattice or masked. Default: from the preset.")
    ] = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    epochs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Default: depends on the data size.")
    ] = None,
    self_training: Annotated[
        bool | None, typer.Option(help="Also learn from unlabelled text. Default: on for fast.")
    ] = None,
    crf: Annotated[bool, typer.Option(help="Use a CRF, or else a softmax for each token.")] = True,
    attention: Annotated[
        bool | None,
        typer.Option(help="Add a sentence classifier. Default: on if sentence labels are common."),
    ] = None,
    language_models: Annotated[
        str | None, option("word,character", "Language model objectives for --preset paper.")
    ] = None,
    vectors: Annotated[
        str | None, option("FILE", "A GloVe or word2vec text file for --preset paper.")
    ] = None,
) -> None:
    """Train a tagger on all the labels, full and partial, and save it to models/latest."""
    call = invocation(context)
    trained = call.project().train(**call.arguments(language_models=names(language_models)))
    if not call.printed_json(trained.as_dict()):
        say_trained(trained)
        say(f"The model is in {trained.model}.")


def say_trained(trained: Trained) -> None:
    """Print what a model was trained on, and its score if it has one."""
    from partialab.project.loop.rounds import FEWEST_GOLD_SPANS

    people = f"{counted(trained.sentences, 'sentence')} (labels: {tally(trained.kinds)})"
    voted = f"machines' votes on {counted(trained.voted, 'sentence')}"
    sources = [people] * bool(trained.sentences) + [voted] * bool(trained.voted)
    say(f"Trained on {' and '.join(sources)} in {duration(trained.seconds)} on {trained.device}.")
    if (scores := trained.scores) is None:
        say("There is no score yet. That needs a gold span in the test, dev or held-out set.")
        return
    phrase = score_text(scores.as_dict(), trained.scored_on)
    say(f"{phrase[0].upper()}{phrase[1:]}.")
    if 0 < scores.spans.gold < FEWEST_GOLD_SPANS:
        say(f"That score is unreliable, with only {counted(scores.spans.gold, 'gold span')}.")


@with_reading
def evaluate(
    context: typer.Context,
    file: Annotated[
        str | None, typer.Argument(help="Gold labels. Default: the test split.")
    ] = None,
    facets: options.Facets = None,
    model: options.Model = None,
    device: options.Device = "auto",
    **reading: Any,
) -> None:
    """Score the tagger against gold labels, at span, sentence and token level."""
    call = invocation(context)
    project = call.project()
    scores = project.evaluate(file, facets=names(facets), model=model, device=device, **reading)
    if call.printed_json(scores.as_dict()):
        return
    if not (scores.segmentation.gold or scores.sentence_level.gold):
        found = counted(scores.segmentation.predicted, "span")
        say(f"There is no score, because the file has no gold span. The model found {found}.")
        return
    rows = [*scores.per_type.items()]
    if scores.spans.gold:
        rows.append(("all", scores.spans))
    if scores.sentences:
        rows.append(("boundaries", scores.segmentation))
    levels = [("sentence labels", scores.sentence_level), ("token labels", scores.token_level)]
    rows += [row for row in levels if row[1].gold]
    table(
        ["Type", "F1", "Precision", "Recall", "Support"],
        (
            [name, f"{c.f1:.3f}", f"{c.precision:.3f}", f"{c.recall:.3f}", c.gold]
            for name, c in rows
        ),
        numbers=range(1, 5),
    )
    if scores.spans.gold:
        low, high = scores.interval()
        source = counted(scores.documents, "document")
        if scores.shared_documents:
            source += f", {scores.shared_documents:,} shared with training"
        count = counted(scores.sentences, "sentence")
        say(f"{count} from {source}; 95% interval for F1: {low:.3f} to {high:.3f}.")


@with_reading
def predict(
    context: typer.Context,
    file: Annotated[str, typer.Argument(help="The text to tag, or - for stdin.")],
    output: options.Output = None,
    output_format: options.OutputFormat = None,
    model: options.Model = None,
    device: options.Device = "auto",
    executor: options.Executor = None,
    jobs: options.Jobs = None,
    threshold: options.Threshold = 0,
    shown: Annotated[bool, flag("--show", "Print the text with its spans highlighted.")] = False,
    **reading: Any,
) -> None:
    """Tag new text with the trained model."""
    from partialab.project.models import prediction

    call = invocation(context)
    model = call.model_folder(model)
    if shown:
        if output or output_format or executor or jobs or call.as_json:
            others = "-o, --output-format, --executor, --jobs or --json"
            raise UsageError(f"--show cannot be combined with {others}.")
        for tagged in prediction.predictions(
            model, file, device=device, threshold=threshold, **reading
        ):
            show(tagged)
        return
    output = call.output_file(output)
    counts = prediction.predict(
        model,
        file,
        output or records_stream(),
        output_format=output_format,
        device=device,
        executor=executor,
        jobs=jobs,
        threshold=threshold,
        progress=call.progress,
        **reading,
    )
    if not call.printed_json({**counts, "output": str(output)}) and output:
        found, read = (
            counted(counts["spans"], "span"),
            texts(counts["documents"], counts["sentences"]),
        )
        say(f"Wrote {found} in {read} to {output}.")


def serve(
    context: typer.Context,
    model: options.Model = None,
    host: Annotated[
        str, option("ADDRESS", "Any other than loopback needs a key in $PARTIALAB_SERVE_KEY.")
    ] = "127.0.0.1",
    port: Annotated[int, option("N", "The port. 0 chooses a free one.")] = 9090,
    threshold: options.Threshold = 0,
    device: options.Device = "auto",
) -> None:
    """Serve the tagger over HTTP, for programs and as a Label Studio ML backend."""
    from partialab import serving

    call = invocation(context)
    serving.serve(**call.arguments(model=call.model_folder(model)), progress=call.progress)
    call.printed_json({"stopped": True})


def encode(
    context: typer.Context,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    executor: options.Executor = None,
    jobs: options.Jobs = None,
) -> None:
    """Cache the encoder's features for the pool, so that later rounds are faster."""
    call = invocation(context)
    done = call.project().encode(encoder=encoder, device=device, executor=executor, jobs=jobs)
    if not call.printed_json(done.as_dict()):
        say(
            f"Encoded {counted(done.encoded, 'sentence')} in {duration(done.seconds)}; "
            f"{done.sentences - done.encoded:,} were already in the cache."
        )
