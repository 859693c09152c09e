"""The machines' part of a round: they label the sentences that are most worth their price."""

from partialab.labels.lattice import implied_lattice
from partialab.project.machines.running import MachineRun, run_machines
from partialab.project.models import pool_sample
from partialab.project.models.learner import Learner
from partialab.project.workspace import Workspace
from partialab.sampling.corrections import expected_mistakes
from partialab.store import corpus


def ask_machines(space: Workspace, learner: Learner, max_spend: float) -> MachineRun:
    """Run every machine on this round's sample, where the labels are most likely wrong first."""
    with space.database.transaction() as connection:
        order = pool_sample.shuffled_sample(connection)
        sentences = [*corpus.load_sentences(connection, order).values()]
    if tagger := learner.tagger:
        tags = tagger.network.tags
        beliefs = learner.survey(sentences, [implied_lattice(each, tags) for each in sentences])[1]
        # A request's price is mostly that of its prompt, so a sentence's length matters little.
        gains = [expected_mistakes(belief, tags) if belief else 0 for belief in beliefs]
        order = [key for _, key in sorted(zip(gains, order, strict=True), reverse=True)]
    return run_machines(space, order=order, max_spend=max_spend, device=learner.device)
