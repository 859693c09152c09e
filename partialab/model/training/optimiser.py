"""Gradient descent on a list of examples: the optimisers, their schedules and the early stop."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from partialab.model.batches import parts_of, shuffled_batches
from partialab.model.device import no_room, out_of_memory
from partialab.model.encoding.finetuning import half_precision
from partialab.model.network.embedding import Projection
from partialab.model.network.examples import Example
from partialab.model.network.layers import within
from partialab.model.network.losses import sentence_losses
from partialab.model.network.modular_crf import Network
from partialab.model.settings import PRESETS, Settings
from partialab.model.training.gpu_features import Resident
from partialab.progress import logger
from partialab.units import counted

Judge = Callable[[Network], float]
"""Gives a network's development score."""

_CLIP = 5.0
# Ordinary sentences stay under this, so their batch is taken in one part.
_TOKENS_TOGETHER = 4096
_MOMENTUM = 0.9
_SGD_DECAY = 0.05


def rate_at(settings: Settings, step: int, steps: int, per_epoch: int) -> float:
    """The share of the learning rate at a step.

    SGD follows the paper. AdamW rises briefly and then falls to zero, so it needs no early stop.
    """
    if settings.optimiser == "sgd":
        return 1 / (1 + _SGD_DECAY * (step // per_epoch))
    return min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9, 1)


def descend(
    network: Network,
    examples: Sequence[Example],
    steps: int,
    decay: float,
    rng: np.random.Generator,
    advance: Callable[[int], None],
    judge: Judge | None = None,
) -> list[float]:
    """Train in place, and give the ``judge``'s score after each epoch.

    With a judge and ``patience``, the network ends with the weights of its best epoch.
    """
    settings = network.settings
    stepper = Stepper(network, examples, decay)
    optimiser = stepper.optimiser
    rates = [group["lr"] for group in optimiser.param_groups]
    batches = shuffled_batches([len(each.features) for each in examples], settings.batch_size, rng)
    per_epoch = math.ceil(len(examples) / settings.batch_size)
    curve: list[float] = []
    best = None
    network.train()
    for step in range(steps):
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * rate_at(settings, step, steps, per_epoch)
        stepper.step([examples[index] for index in next(batches)])
        advance(1)
        if judge and (step + 1) % per_epoch == 0:
            curve.append(judge(network))
            network.train()
            # Of equal scores the latest counts, so that a run of zeros does not end untrained.
            if settings.patience and curve[-1] == max(curve):
                best = {key: value.clone() for key, value in network.state_dict().items()}
            if out_of_patience(curve, settings):
                break
    optimiser.zero_grad()
    if best:
        network.load_state_dict(best)
    return curve


def out_of_patience(curve: Sequence[float], settings: Settings) -> bool:
    """Whether a run with these scores by epoch is to stop."""
    waited = len(curve) - 1 - int(np.argmax(curve))
    return 0 < settings.patience <= waited and len(curve) >= settings.min_epochs


def batch_loss(
    network: Network, batch: Sequence[Example], resident: Resident | None = None
) -> Tensor:
    """The mean loss of a batch, plus that on its embeddings moved the way that raises it most."""
    features, lengths = (resident or network).inputs([each.features for each in batch])
    shared = network.embedder(features, lengths)
    scores = network.above(shared, lengths)
    loss: Tensor = sentence_losses(network, scores, batch, lengths).mean()
    if network.settings.adversarial and loss.requires_grad:
        (slope,) = torch.autograd.grad(loss, shared, retain_graph=True)
        real = shared.detach() * within(lengths, shared.shape[1])[:, :, None]
        # each [B, 1, 1]
        size, steepness = (each.norm(dim=(1, 2), keepdim=True) for each in (real, slope))
        moved = shared + network.settings.adversarial * size * slope / steepness.clamp(min=1e-12)
        loss = loss + sentence_losses(network, network.above(moved, lengths), batch, lengths).mean()
    if network.language_models:
        loss = (
            loss + network.language_models(features[:, :, 0], shared, scores.states, lengths).mean()
        )
    return loss


class Stepper:
    """Takes the steps of one run, within the memory of its device.

    A batch of many tokens is taken in parts, whose gradients add up to the same step. When the
    memory runs out, the resident features go first, and after that the parts get ever smaller.
    """

    def __init__(self, network: Network, examples: Sequence[Example], decay: float) -> None:
        self.network = network
        self.optimiser = _optimiser(network, decay)
        tuned = PRESETS[network.settings.preset].tuned_encoder
        half = half_precision(network.device) if tuned else None
        self._scaler = torch.amp.GradScaler(network.device.type, enabled=half == torch.float16)
        self._together = len(examples)
        self._resident = None
        if isinstance(network.embedder, Projection):
            self._resident = Resident.if_room([each.features for each in examples], network.device)

    def step(self, batch: Sequence[Example]) -> None:
        while True:
            try:
                learnt = self._backward(batch)
                break
            except RuntimeError as error:
                if not out_of_memory(error):
                    raise
                self._give_way(batch)
        try:
            if learnt:
                self._update()
        except RuntimeError as error:
            # Half an update cannot be taken again.
            if out_of_memory(error):
                raise no_room(self.network.device, "the optimiser") from error
            raise

    def _backward(self, batch: Sequence[Example]) -> bool:
        """Set the gradients. Under the masked loss, a batch may hold nothing for any module."""
        self.optimiser.zero_grad()
        learnt = False
        lengths = [len(each.features) for each in batch]
        for indices in parts_of(lengths, _TOKENS_TOGETHER, self._together):
            part = [batch[index] for index in indices]
            loss = batch_loss(self.network, part, self._resident)
            if loss.requires_grad:
                torch.autograd.backward(self._scaler.scale(loss * (len(part) / len(batch))))
                learnt = True
        return learnt

    def _update(self) -> None:
        self._scaler.unscale_(self.optimiser)
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        if self.network.settings.optimiser == "sgd":
            torch.nn.utils.clip_grad_value_(parameters, _CLIP)
        else:
            foreach = self.network.device.type != "mps"
            torch.nn.utils.clip_grad_norm_(parameters, _CLIP, foreach=foreach)
        self._scaler.step(self.optimiser)
        self._scaler.update()

    def _give_way(self, batch: Sequence[Example]) -> None:
        device, tried = self.network.device, min(self._together, len(batch))
        if self._resident:
            self._resident = None
        elif tried > 1:
            self._together = math.ceil(tried / 2)
            logger.warning(
                f"The device {device} ran out of memory. "
                f"Going on with {counted(self._together, 'sentence')} at a time."
            )
        else:
            longest = max(len(each.features) for each in batch)
            raise no_room(device, f"one sentence of up to {counted(longest, 'token')}")


def _optimiser(network: Network, decay: float) -> torch.optim.Optimizer:
    rate = network.settings.learning_rate
    if network.settings.optimiser == "sgd":
        return torch.optim.SGD(network.parameters(), rate, momentum=_MOMENTUM)
    pretrained, gentle = network.embedder.pretrained()
    # The sentence classifier's scores must be free to reach 0 and 1.
    free = list(network.attention.parameters()) if network.attention else []
    apart = {id(each) for each in (*pretrained, *free)}
    groups: list[dict[str, Any]] = [
        {"params": [each for each in network.parameters() if id(each) not in apart]},
        {"params": free, "weight_decay": 0.0},
        {"params": pretrained, "weight_decay": 0.01, "lr": gentle},
    ]
    used = [group for group in groups if group["params"]]
    return torch.optim.AdamW(used, rate, weight_decay=decay, fused=True)
