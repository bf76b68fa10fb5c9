"""Trains the detector."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from twoclicks_worker.vision.muon import Muon
from twoclicks_worker.vision.objects.assignment import assign
from twoclicks_worker.vision.objects.boxes import centres, clip, overlap, sides
from twoclicks_worker.vision.objects.crops import Batch, Crops, Lesson, crop_side
from twoclicks_worker.vision.objects.network import Detector, Proposals

RATE, FILTER_RATE, DECAY = 3e-3, 0.02, 0.03
BACKGROUND_WEIGHT = 1 / 12
"""Of an anchor with no object, where all of a typical object's anchors weigh 1."""
BOX_WEIGHT = 2
RECONSIDERED = 128, 64
"""How many proposals, and how many shaken true boxes, the second stage gets in a batch."""
SHAKE = 0.17
LEAST_OVERLAP = 0.35
"""The second stage learns to move a box onto an object that it overlaps this much."""


class DetectorFitting:
    """One schedule of `steps`, which can be run in parts that stress other lessons."""

    def __init__(
        self, detector: Detector, lessons: Sequence[Lesson], steps: int, random: np.random.Generator
    ) -> None:
        self._detector, self._lessons, self._steps, self._done = detector, lessons, steps, 0
        side = crop_side(lessons)
        self._crops = Crops(side, bool(detector.mirrors), random, detector.mean.device)
        detector.reach.fill_(0.6 * side)
        _calibrate(detector, lessons)
        filters = {weight: None for weight in detector.hidden.parameters() if weight.ndim > 1}
        others = [weight for weight in detector.parameters() if weight not in filters]
        self._adam = torch.optim.AdamW(others, RATE, (0.9, 0.98), weight_decay=DECAY, fused=True)
        self._muon = Muon(filters, DECAY, iterations=4)

    def run(self, emphasis: np.ndarray, until: int) -> Iterator[float]:
        """Yields each step's loss. `emphasis` multiplies how often each lesson is drawn."""
        detector, steps = self._detector.train(), self._steps
        batches = self._crops.batches(self._lessons, emphasis)
        while self._done < until:
            loss = detection_loss(detector, next(batches))
            detector.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(detector.parameters(), 2)
            pace = min((self._done + 1) / (0.05 * steps), (steps - self._done) / (0.7 * steps), 1)
            self._adam.param_groups[0]["lr"] = RATE * pace
            self._adam.step()
            self._muon.step(FILTER_RATE * pace)
            self._done += 1
            yield loss.item()
        detector.eval()


def _calibrate(detector: Detector, lessons: Sequence[Lesson]) -> None:
    """Sets how the detector standardises tokens, and which classes it may give."""
    stride = 1 + sum(lesson.tokens.shape[:2].numel() for lesson in lessons) // 10_000
    spread = torch.cat([lesson.tokens.flatten(0, 1)[::stride] for lesson in lessons]).float()
    detector.mean.copy_(spread.mean(0))
    # The floor keeps a handful of alike tokens from blowing up the noise between them.
    detector.deviation.copy_(spread.std(0).clamp(min=1))
    classes = np.concatenate([lesson.classes for lesson in lessons])
    detector.taught.copy_(torch.from_numpy(np.bincount(classes, minlength=len(detector.taught)) > 0))


def detection_loss(detector: Detector, batch: Batch) -> Tensor:
    proposals = detector(batch.inputs)
    boxes = clip(proposals.boxes, batch.frames[:, None]).flatten(0, 1)
    classes, semantic = (
        part.flatten(0, 2).log_softmax(1) for part in (proposals.classes, proposals.semantic)
    )
    inside, known = batch.inputs.inside.flatten(1), batch.known.flatten(0, 1)
    found = assign(batch, proposals, boxes, semantic)

    # An anchor is wrong only as far as it claims a class that is known not to be there.
    refuted = (classes.exp() * known).sum(1).view_as(inside).index_select(1, proposals.cells).flatten()
    chances = proposals.logits.sigmoid().flatten() * refuted.index_fill(0, found.anchors, 1)
    targets = torch.zeros_like(chances).index_copy_(0, found.anchors, found.overlaps)
    weights = BACKGROUND_WEIGHT * inside[:, proposals.cells].flatten()
    weights[found.anchors] = found.weights
    fits = _cross_entropy(chances, targets) * (chances - targets).abs() ** 1.5

    wanted = batch.classes[found.objects, None]
    misses = 1 - overlap(boxes.index_select(0, found.anchors), batch.boxes[found.objects], generalised=True)
    named = 0.5 * classes.index_select(0, found.cells).gather(1, wanted)
    named = named + 0.3 * semantic.index_select(0, found.cells).gather(1, wanted + 1)
    of_objects = fits @ weights + (BOX_WEIGHT * misses - named[:, 0]) @ found.weights

    # A token is background, or of any class whose box covers it or which is not ruled out.
    allowed = functional.pad((1 - known).maximum(found.boxed), (1, 0), value=1)
    of_tokens = -((semantic.exp() * allowed).sum(1) + 1e-6).log() @ inside.flatten() / inside.sum()

    interest = (chances.detach() * weights).view(len(inside), -1)
    second = _second_loss(detector, batch, proposals, _pick(batch, proposals, interest))
    loss: Tensor = of_objects / max(len(batch.boxes), 1) + 2 * of_tokens + second
    return loss


@torch.no_grad()
def _pick(batch: Batch, proposals: Proposals, interest: Tensor) -> Tensor:
    """(batch, n, 4): proposals drawn by their interest (batch, anchors), and shaken true boxes."""
    proposed, shaken = (max(1, count // len(interest)) for count in RECONSIDERED)
    drawn = torch.multinomial(interest + 1e-12, proposed)
    boxes = proposals.boxes.take_along_dim(drawn[..., None], 1)
    if len(batch.boxes):
        # A crop with no object borrows those of the others, which then teach what is not one.
        true = batch.boxes[torch.multinomial(_own(batch) * batch.weights + 1e-6, shaken, replacement=True)]
        boxes = torch.cat([boxes, true + SHAKE * sides(true).repeat(1, 1, 2) * torch.randn_like(true)], 1)
    return clip(boxes, batch.frames[:, None])


def _second_loss(detector: Detector, batch: Batch, proposals: Proposals, boxes: Tensor) -> Tensor:
    moved, logits, classes = detector.reconsider(proposals, boxes)
    moved, side = clip(moved, batch.frames[:, None]), proposals.classes.shape[1]
    # With one empty box more, there is a nearest even in a batch with no objects.
    true, wanted = functional.pad(batch.boxes, (0, 0, 0, 1)), functional.pad(batch.classes, (0, 1))
    own = functional.pad(_own(batch), (0, 1))[:, None]
    overlaps, nearest = (overlap(boxes[:, :, None], true) * own).max(2)
    near, classes = overlaps > LEAST_OVERLAP, classes.log_softmax(2)
    column, row = centres(boxes).long().clamp(0, side - 1).unbind(2)
    known = batch.known.take_along_dim((row * side + column)[..., None], 1)
    chances = logits.sigmoid() * (classes.exp() * known).sum(2).masked_fill(near, 1)
    targets = ((overlap(moved.detach(), true[nearest]) * (overlaps > 0) - 0.3) / 0.55).clamp(0, 1)
    misses = 1 - overlap(moved, true[nearest], generalised=True)
    errors = BOX_WEIGHT * misses - 0.5 * classes.gather(2, wanted[nearest, None])[..., 0]
    said = near | known.any(2)
    fits = (_cross_entropy(chances, targets) * said).mean()
    return fits + errors[near].sum() / near.sum().clamp(min=1)


def _own(batch: Batch) -> Tensor:
    """(batch, objects): 1 where the object is in the crop."""
    return (batch.crops == torch.arange(len(batch.frames), device=batch.crops.device)[:, None]).float()


def _cross_entropy(chances: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy(1e-6 + (1 - 1e-5) * chances, targets, reduction="none")
