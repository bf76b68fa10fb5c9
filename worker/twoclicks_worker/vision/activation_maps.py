"""Where an image's tags are, from a classifier of whole images.

A map is float (tokens, classes), from 0 to 1, with no column for the background.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from twoclicks_worker.vision.fitting import descend

TOKENS_EACH = 256
STEPS = 250
IMAGE_BATCH = 48
POOLED_SHARE = 0.03
"""An image's score for a class is the mean over this share of its tokens, the highest."""
CAM_THRESHOLD = 0.55
SURE_BACKGROUND, SURE_OBJECT = 0.6, 0.75
OBJECTNESS_ROUNDS = 3


@dataclass(frozen=True)
class Bags:
    """A draw of tokens from each image. Its classes leave the background out."""

    tokens: Tensor
    """float16 (images, TOKENS_EACH, width)"""
    present: Tensor
    absent: Tensor
    """bool (images, classes). A class can be neither."""


class ImageClassifier(nn.Module):
    """Tokens (..., width) to logits (..., classes). With no `hidden` layers, these are activation maps."""

    def __init__(self, bags: Bags, hidden: tuple[int, ...] = ()) -> None:
        super().__init__()
        some = bags.tokens[:, :16].flatten(0, 1).float()
        self.mean, self.deviation = nn.Buffer(some.mean(0)), nn.Buffer(some.std(0).clamp(min=0.5))
        widths = some.shape[1], *hidden
        self.hidden = nn.ModuleList(map(nn.Linear, widths, hidden, strict=False))
        self.output = nn.Linear(widths[-1], bags.present.shape[1])
        nn.init.zeros_(self.output.weight)
        with torch.no_grad():
            self.output.bias.copy_(bags.present.float().mean(0).logit(0.02))
        self.to(some.device)

    def standardise(self, tokens: Tensor) -> Tensor:
        return (tokens.float() - self.mean) / self.deviation

    def activations(self, tokens: Tensor) -> list[Tensor]:
        """The input of each layer."""
        inputs = [self.standardise(tokens)]
        for layer in self.hidden:
            inputs.append(layer(inputs[-1]).relu())
        return inputs

    def forward(self, tokens: Tensor) -> Tensor:
        logits: Tensor = self.output(self.activations(tokens)[-1])
        return logits

    def fit(self, bags: Bags, random: np.random.Generator) -> Iterator[float]:
        pooled = round(POOLED_SHARE * TOKENS_EACH)

        def step() -> Tensor:
            batch = torch.from_numpy(random.permutation(len(bags.tokens))[:IMAGE_BATCH])
            tokens, present = bags.tokens[batch], bags.present[batch]
            logits = self(tokens).topk(pooled, 1).values.mean(1)
            known = (present | bags.absent[batch]).float()
            return functional.binary_cross_entropy_with_logits(logits, present.float(), known)

        return descend(self.parameters(), step, STEPS, rate=4e-3, decay=1)

    @torch.no_grad()
    def activation_maps(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Of one image's tokens. Each class that is `present` peaks at 1, and the others are 0."""
        return peak_at_one((self(tokens) - self.output.bias).relu()) * present


class Spreader:
    """Spreads activation maps over alike tokens, and cuts them to what all tagged objects have in common.

    Water is evidence of a boat, but looks like the background of other images: so a linear probe, shared by
    the classes, learns from the maps what an object is, and learns again from its own answer.
    """

    def __init__(self, classifier: ImageClassifier, bags: Bags) -> None:
        self._classifier = classifier
        width = bags.tokens.shape[2]
        self._probe = torch.zeros(width + 1, device=bags.tokens.device)
        for round_number in range(OBJECTNESS_ROUNDS):
            self._trust = 0.65 if round_number else 0
            low, high = (0.55, 0.65) if round_number else (0.4, 0.8)
            moments, targets = self._probe.new_zeros(width + 1, width + 1), torch.zeros_like(self._probe)
            for tokens, present in zip(bags.tokens, bags.present, strict=True):
                strength = self.maps(tokens, present).amax(1)
                # Each side of each image counts the same, whatever its size. The tokens are in random order.
                for target, chosen in (-0.5, strength < low), (0.5, strength > high):
                    if len(inputs := self._inputs(tokens[chosen][:32])):
                        moments += inputs.T @ inputs / len(inputs)
                        targets += target * inputs.mean(0)
            ridge = (0.1 * moments[-1, -1] + 2) * torch.eye(width + 1, device=moments.device)
            self._probe = torch.linalg.solve(moments + ridge, targets)

    def _inputs(self, tokens: Tensor) -> Tensor:
        return functional.pad(self._classifier.standardise(tokens), (0, 1), value=1)

    def maps(self, tokens: Tensor, present: Tensor) -> Tensor:
        """Of one image's tokens. A token is more than 0 for one class at most."""
        directions = functional.normalize(tokens.float())
        affinity = (15 * directions @ directions.T).softmax(1)
        spread = peak_at_one(affinity @ (affinity @ self._classifier.activation_maps(tokens, present)))
        objectness = affinity @ (self._inputs(tokens) @ self._probe) + 0.5
        strength, best = spread.max(1, keepdim=True)
        strength = strength.lerp(objectness[:, None], self._trust).clamp(0, 1)
        return torch.zeros_like(spread).scatter(1, best, strength) * present


def peak_at_one(maps: Tensor) -> Tensor:
    return maps / maps.amax(0).clamp(min=1e-6)
