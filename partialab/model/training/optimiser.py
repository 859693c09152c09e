"""The optimiser loop: gradient steps, learning-rate schedules and early stopping."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from partialab.model.batches import shuffled_batches, split_batch
from partialab.model.device import is_out_of_memory, out_of_memory_error
from partialab.model.encoding.finetuning import half_precision
from partialab.model.network.embedding import Projection
from partialab.model.network.layers import length_mask
from partialab.model.network.modular_crf import Network
from partialab.model.settings import PRESETS, Settings
from partialab.model.training.examples import Example
from partialab.model.training.gpu_features import GpuFeatures
from partialab.model.training.losses import sentence_losses
from partialab.progress import logger
from partialab.units import counted

DevScorer = Callable[[Network], float]
"""Returns a network's score on the development set."""

_CLIP = 5.0
# A batch of ordinary sentences stays under this, so it needs no gradient accumulation.
_MAX_TOKENS_PER_PASS = 4096
_MOMENTUM = 0.9
_SGD_DECAY = 0.05


def learning_rate_factor(settings: Settings, step: int, steps: int, per_epoch: int) -> float:
    """The factor that multiplies the learning rate at a step.

    SGD follows the paper. AdamW warms up and then decays to zero, so it needs no early stopping.
    """
    if settings.optimiser == "sgd":
        return 1 / (1 + _SGD_DECAY * (step // per_epoch))
    return min((step + 1) / (0.1 * steps), (1 - step / steps) / 0.9, 1)


def optimise(
    network: Network,
    examples: Sequence[Example],
    steps: int,
    decay: float,
    rng: np.random.Generator,
    advance: Callable[[int], None],
    dev_score: DevScorer | None = None,
) -> list[float]:
    """Train in place, and return the ``dev_score`` of each epoch.

    With ``dev_score`` and ``patience``, the network ends with the weights of its best epoch.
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
            group["lr"] = rate * learning_rate_factor(settings, step, steps, per_epoch)
        stepper.step([examples[index] for index in next(batches)])
        advance(1)
        if dev_score and (step + 1) % per_epoch == 0:
            curve.append(dev_score(network))
            network.train()
            # The latest of equal scores wins, so that a run of zeros does not end untrained.
            if settings.patience and curve[-1] == max(curve):
                best = {key: value.clone() for key, value in network.state_dict().items()}
            if should_stop_early(curve, settings):
                break
    optimiser.zero_grad()
    if best:
        network.load_state_dict(best)
    return curve


def should_stop_early(curve: Sequence[float], settings: Settings) -> bool:
    """Whether to stop, given the development score of each epoch so far."""
    waited = len(curve) - 1 - int(np.argmax(curve))
    return 0 < settings.patience <= waited and len(curve) >= settings.min_epochs


def batch_loss(
    network: Network, batch: Sequence[Example], gpu_features: GpuFeatures | None = None
) -> Tensor:
    """The mean loss of a batch, plus any adversarial and language-model losses."""
    features, lengths = (gpu_features or network).inputs([each.features for each in batch])
    shared = network.embedder(features, lengths)
    scores = network.above(shared, lengths)
    loss: Tensor = sentence_losses(network, scores, batch, lengths).mean()
    if network.settings.adversarial and loss.requires_grad:
        (gradient,) = torch.autograd.grad(loss, shared, retain_graph=True)
        real = shared.detach() * length_mask(lengths, shared.shape[1])[:, :, None]
        # each [B, 1, 1]
        size, gradient_norm = (each.norm(dim=(1, 2), keepdim=True) for each in (real, gradient))
        shift = network.settings.adversarial * size * gradient / gradient_norm.clamp(min=1e-12)
        perturbed = network.above(shared + shift, lengths)
        loss = loss + sentence_losses(network, perturbed, batch, lengths).mean()
    if network.language_models:
        words = features[:, :, 0]
        loss = loss + network.language_models(words, shared, scores.states, lengths).mean()
    return loss


class Stepper:
    """Takes the steps of one run, within the memory of its device.

    A batch with many tokens is split into parts, and their gradients are accumulated. When memory
    runs out, the features held on the GPU are released first, and then the parts get smaller.
    """

    def __init__(self, network: Network, examples: Sequence[Example], decay: float) -> None:
        self.network = network
        self.optimiser = _optimiser(network, decay)
        preset, on_cpu = PRESETS[network.settings.preset], network.device.type == "cpu"
        # On a GPU, the frozen encoder's small network waits for launches, not for arithmetic.
        worthwhile = preset.tuned_encoder or (preset.frozen_encoder and on_cpu)
        half = half_precision(network.device) if worthwhile else None
        self._half_on_cpu = on_cpu and half is not None
        self._scaler = torch.amp.GradScaler(network.device.type, enabled=half == torch.float16)
        self._max_sentences = len(examples)
        self._gpu_features = None
        if isinstance(network.embedder, Projection):
            self._gpu_features = GpuFeatures.upload(
                [each.features for each in examples], network.device
            )

    def step(self, batch: Sequence[Example]) -> None:
        while True:
            try:
                has_gradients = self._backward(batch)
                break
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self._reduce_memory_use(batch)
        try:
            if has_gradients:
                self._update()
        except RuntimeError as error:
            # A half-finished update cannot be retried.
            if is_out_of_memory(error):
                raise out_of_memory_error(self.network.device, "the optimiser") from error
            raise

    def _backward(self, batch: Sequence[Example]) -> bool:
        """Compute the gradients. False if there are none, as can happen under the masked loss."""
        self.optimiser.zero_grad()
        has_gradients = False
        lengths = [len(each.features) for each in batch]
        for indices in split_batch(lengths, _MAX_TOKENS_PER_PASS, self._max_sentences):
            part = [batch[index] for index in indices]
            with torch.autocast("cpu", enabled=self._half_on_cpu):
                loss = batch_loss(self.network, part, self._gpu_features)
            if loss.requires_grad:
                torch.autograd.backward(self._scaler.scale(loss * (len(part) / len(batch))))
                has_gradients = True
        return has_gradients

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

    def _reduce_memory_use(self, batch: Sequence[Example]) -> None:
        device, tried = self.network.device, min(self._max_sentences, len(batch))
        if self._gpu_features:
            self._gpu_features = None
        elif tried > 1:
            self._max_sentences = math.ceil(tried / 2)
            logger.warning(
                f"The device {device} ran out of memory. "
                f"Continuing with {counted(self._max_sentences, 'sentence')} at a time."
            )
        else:
            longest = max(len(each.features) for each in batch)
            raise out_of_memory_error(device, f"one sentence of up to {counted(longest, 'token')}")


def _optimiser(network: Network, decay: float) -> torch.optim.Optimizer:
    rate = network.settings.learning_rate
    if network.settings.optimiser == "sgd":
        return torch.optim.SGD(network.parameters(), rate, momentum=_MOMENTUM)
    pretrained, lower_rate = network.embedder.pretrained()
    # The sentence classifier's scores must be free to reach 0 and 1.
    undecayed = list(network.attention.parameters()) if network.attention else []
    special = {id(each) for each in (*pretrained, *undecayed)}
    groups: list[dict[str, Any]] = [
        {"params": [each for each in network.parameters() if id(each) not in special]},
        {"params": undecayed, "weight_decay": 0.0},
        {"params": pretrained, "weight_decay": 0.01, "lr": lower_rate},
    ]
    used = [group for group in groups if group["params"]]
    return torch.optim.AdamW(used, rate, weight_decay=decay, fused=True)
