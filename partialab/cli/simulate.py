"""The commands that write HTML reports: simulate, report and demo."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from partialab import outputs
from partialab.cli import options
from partialab.cli.options import invocation, names, option, with_reading
from partialab.cli.terminal import say, table

if TYPE_CHECKING:
    from partialab.simulation.grid import Simulated

Seeds = Annotated[int, option("N", "How many random seeds to run for each policy.")]


@with_reading
def simulate(
    context: typer.Context,
    gold: Annotated[Path, typer.Argument(help="Fully labelled sentences to choose from.")],
    output: Annotated[
        Path, option("DIR", "The folder for the results. Reuse it to resume.", "-o", "--output")
    ],
    test: Annotated[
        Path | None, option("FILE", "Fully labelled sentences to evaluate the model on.")
    ] = None,
    goal: options.Goal = "model",
    machine: Annotated[
        Path | None, option("FILE", "A machine's recorded labels for the gold file's sentences.")
    ] = None,
    examples: Annotated[
        Path | None, option("FILE", "People's labels that its prompt used. They are charged for.")
    ] = None,
    facets: options.Facets = None,
    policies: Annotated[
        str, option("NAME,...", "The sampling policies to compare with random selection.")
    ] = "coverage,coverage-full,mnlp,random",
    costs: Annotated[
        str | None, option("NAME,...", "The presets of assumed answer times to try.")
    ] = None,
    budget: Annotated[
        str, option("TIME", "A time, or a percentage of labelling everything.")
    ] = "30%",
    seeds: Seeds = 3,
    jobs: options.Jobs = None,
    executor: options.Executor = None,
    noise: Annotated[float, option("SHARE", "The share of spans to get wrong, from 0 to 1.")] = 0,
    questions: options.Questions = None,
    encoder: options.Encoder = None,
    device: options.Device = "auto",
    **reading: Any,
) -> None:
    """Compare sampling policies on a gold corpus, whose labels answer the questions."""
    from partialab.project.models.options import resolved
    from partialab.project.workspace import Workspace
    from partialab.simulation import grid

    call = invocation(context)
    outputs.check_folder(output, project=call.folder)
    space = Workspace(call.folder, call.db, call.progress)
    config = space.config
    result = grid.simulate(
        **call.arguments(
            facets=names(facets),
            policies=names(policies),
            costs=[space.costs(name) for name in names(costs) or [config.cost_preset]],
            questions=names(questions),
            encoder=encoder or resolved(call.folder, space.encoder),
            **reading,
        ),
        holdout_share=config.holdout_share,
        tokenizer=config.tokenizer,
        progress=call.progress,
    )
    if not call.printed_json(result.as_dict()):
        _say_simulated(result)


def _say_simulated(result: Simulated) -> None:
    from partialab.reports.verdicts import saving_cells, verdicts

    sections, seeds, rows = result.summary["results"], result.summary["seeds"], []
    for name, section in sections.items():
        for policy, found in (section["policies"] | section["alone"]).items():
            fitted = saving_cells(section, policy, seeds)
            saving = f"{found['saving']:.2f}" if "saving" in found else ""
            rows.append([name, policy, *fitted, saving, f"{found['f1'][-1]:.3f}"])
    headings = ["Costs", "Policy", "Fitted saving", "95% interval", "Saving", "Final F1"]
    table(headings, rows, numbers=range(2, 6))
    for name, section in sections.items():
        if len(sections) > 1:
            say(f"With the {name} costs:")
        for text in verdicts(section, seeds):
            say(text)
    say(f"The report is in {result.report}")


def report(
    context: typer.Context, output: options.Output = None, device: options.Device = "auto"
) -> None:
    """Write an HTML report with the time spent, the scores and a forecast."""
    call = invocation(context)
    written = call.project().report(output, device=device)
    if not call.printed_json(written.as_dict()):
        for key in ("headline", "score_note", "advice", "model_advice"):
            if written.facts[key]:
                say(written.facts[key])
        say(f"The report is in {written.report}")


def demo(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Default: demo.")] = None,
    encoder: options.Encoder = None,
    seeds: Seeds = 2,
) -> None:
    """Run the annotation loop on the bundled example, with a simulated annotator."""
    from partialab.demo import demo as run

    call = invocation(context)
    where = folder or call.folder / "demo"
    result = run(where, encoder=encoder, seeds=seeds, progress=call.progress)
    if not call.printed_json(result.as_dict()):
        say(f"The project and its tagger are in {result.project}")
        _say_simulated(result.simulated)
