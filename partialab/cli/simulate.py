"""simulate, report and demo."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab import outputs
from partialab.cli.invocation import (
    Commands,
    Device,
    Encoder,
    Executor,
    Facets,
    Output,
    Questions,
    invocation,
    names,
    option,
)
from partialab.cli.reader_options import with_reading
from partialab.cli.terminal import say, table
from partialab.model.settings import DEFAULT_ENCODER

if TYPE_CHECKING:
    from partialab.simulation.grid import Simulated

Seeds = Annotated[int, option("N", "Runs of each policy.")]


@with_reading
def simulate(
    context: typer.Context,
    gold: Annotated[Path, typer.Argument(help="Fully labelled sentences: the pool.")],
    test: Annotated[Path, option("FILE", "Fully labelled sentences to score on.")],
    output: Annotated[
        Path, option("DIR", "Where results go. Run again to resume.", "-o", "--output")
    ],
    facets: Facets = None,
    policies: Annotated[
        str, option("P,...", "Any that `partialab plugins` lists. random always runs.")
    ] = "coverage,coverage-full,mnlp,random",
    costs: Annotated[
        str | None, option("C,...", "Cost presets, or ones in partialab.toml.")
    ] = None,
    budget: Annotated[str, option("B", "A time, or a share of labelling everything.")] = "30%",
    seeds: Seeds = 3,
    jobs: Annotated[int | None, option("N", "Runs at a time. Default: one for each core.")] = None,
    executor: Executor = None,
    noise: Annotated[float, option("P", "The share of spans that the annotator gets wrong.")] = 0,
    questions: Questions = None,
    encoder: Encoder = None,
    device: Device = "auto",
    **reading: Any,
) -> None:
    """Replay the loop with gold labels as the annotator, to see what a budget buys."""
    from partialab.project.models.options import seen_from
    from partialab.project.workspace import Workspace
    from partialab.simulation import grid

    call = invocation(context)
    outputs.check_folder(output, project=call.folder)
    space = Workspace(call.folder, call.db, call.progress)
    config = space.config
    result = grid.simulate(
        gold,
        test,
        output,
        facets=names(facets),
        policies=names(policies),
        costs=[space.costs(name) for name in names(costs) or [config.cost_preset]],
        questions=names(questions),
        budget=budget,
        seeds=seeds,
        noise=noise,
        holdout_share=config.holdout_share,
        jobs=jobs,
        executor=executor,
        tokenizer=config.tokenizer,
        encoder=encoder or seen_from(call.folder, config.encoder),
        device=device,
        progress=call.progress,
        **reading,
    )
    if not call.printed_json(result.as_dict()):
        _say_simulated(result)


def _say_simulated(result: Simulated) -> None:
    rows = [
        [name, policy, f"{found['saving']:.2f}", f"{found['f1'][-1]:.3f}"]
        for name, section in result.summary["results"].items()
        for policy, found in section["policies"].items()
    ]
    table(["Costs", "Policy", "Saving", "Final F1"], rows, numbers=range(2, 4))
    say(f"The report is {result.report}")


def report(context: typer.Context, output: Output = None, device: Device = "auto") -> None:
    """Write the project as one HTML page: time, costs, F1, and what the next hour buys."""
    call = invocation(context)
    written = call.project().report(output, device=device)
    if not call.printed_json(written.as_dict()):
        say(written.facts["advice"])
        say(f"The report is {written.report}")


def demo(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: demo.")] = None,
    encoder: Encoder = None,
    seeds: Seeds = 2,
) -> None:
    """Run the whole loop on the bundled example, with a simulated annotator."""
    from partialab.demo import demo as run

    call = invocation(context)
    where = folder or call.folder / "demo"
    result = run(where, encoder=encoder or DEFAULT_ENCODER, seeds=seeds, progress=call.progress)
    if not call.printed_json(result.as_dict()):
        say(f"The project and its tagger are in {result.project}")
        _say_simulated(result.simulated)


COMMANDS: Commands = {"simulate": simulate, "report": report, "demo": demo}
