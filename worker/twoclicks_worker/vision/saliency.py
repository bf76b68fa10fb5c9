"""Distinct class-specific saliency maps, and how easy an image is for them (Shimoda and Yanai, 2016, 2017).

Maps are float (classes, rows, columns), from 0 to 1, with no plane for the background.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from twoclicks_worker.vision.activation_maps import ImageClassifier, peak_at_one

LONG_SIDES = 224, 336, 448
HIDDEN = 96, 96
RIVALS = 2
"""An image's likeliest classes beyond its tags are subtracted too, or a lone tag would have no rival."""
GAIN = 3
THRESHOLD = 0.5


@dataclass(frozen=True)
class Saliency:
    """An image's maps at each size, smallest first: (sizes, classes, rows, columns) on the largest grid."""

    plain: Tensor
    distinct: Tensor

    def easiness(self, present: Tensor) -> float:
        """From 0 to 1: how little the masks change with subtraction, and with the size of the image."""
        subtraction = _agreement(self.plain, self.distinct, present)
        size = sum(_agreement(maps[:-1], maps[1:], present) for maps in (self.plain, self.distinct)) / 2
        return (subtraction + size) / 2


@torch.no_grad()
def find_saliency(classifier: ImageClassifier, grids: Sequence[Tensor], present: Tensor) -> Saliency:
    """`grids` has tokens (rows, columns, width) for each size, and `present` is bool (classes,)."""
    scores = classifier(grids[-1]).amax((0, 1)).masked_fill(present, torch.inf)
    candidates = scores.topk(min(len(scores), int(present.sum()) + RIVALS)).indices
    maps = torch.zeros(2, len(grids), len(present), *grids[-1].shape[:2], device=present.device)
    for size, grid in enumerate(grids):
        layers = guided_gradients(classifier, grid.flatten(0, 1), candidates)
        for kind, versions in enumerate((layers, list(map(subtract_rivals, layers)))):
            mean = torch.stack([(GAIN * peak_at_one(layer)).tanh() for layer in versions]).mean(0)
            planes = mean.T.unflatten(1, grid.shape[:2])[None]
            maps[kind, size, candidates] = functional.interpolate(planes, maps.shape[3:], mode="bilinear")[0]
    return Saliency(*(maps * present[:, None, None]))


def guided_gradients(classifier: ImageClassifier, tokens: Tensor, classes: Tensor) -> list[Tensor]:
    """For each hidden layer, (tokens, classes): the greatest gradient at its input, through guided ReLUs.

    The gradient is that of a soft maximum of the class's logits over the image.
    """
    inputs = classifier.activations(tokens)
    logits = classifier.output(inputs[-1])[:, classes]
    gradient = (logits / 4).softmax(0)[..., None] * classifier.output.weight[classes]
    maps = []
    for layer, output in zip(classifier.hidden[::-1], inputs[:0:-1], strict=True):
        gradient = (gradient.relu() * (output > 0)[:, None]) @ layer.weight
        maps.append(gradient.abs().amax(2))
    return maps


def subtract_rivals(maps: Tensor) -> Tensor:
    """(tokens, classes): how far each class stands above each other, summed. A lone class stays as it is."""
    return maps if maps.shape[1] == 1 else (maps[:, :, None] - maps[:, None]).relu().sum(2)


def _agreement(first: Tensor, second: Tensor, present: Tensor) -> float:
    """The mean IoU of two stacks' masks. A class that neither finds scores 0, as it was missed."""
    masks = []
    for stack in first, second:
        maps = stack.mean(0)
        masks.append(((maps > THRESHOLD) & (maps == maps.amax(0)))[present])
    shared, either = (masks[0] & masks[1]).sum((1, 2)), (masks[0] | masks[1]).sum((1, 2))
    return float((shared / either.clamp(min=1)).mean()) if present.any() else 1.0
