"""Trains the mask head, on shaken true boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from twoclicks_core.masks import Mask
from twoclicks_worker.vision.muon import Muon
from twoclicks_worker.vision.objects.frames import MARGIN, SIDE, Frame, Pyramid, resample, widened, within
from twoclicks_worker.vision.objects.mask_head import Framed, MaskHead, frame_up

RATE, FILTER_RATE, DECAY = 5e-3, 0.02, 0.05
BATCH = 24
SHAKE, MOST_SHAKE = 0.2, 0.3
"""How far a side moves, as shares of the box: the largest standard deviation, and the limit."""
CONTEXT = MOST_SHAKE + MARGIN * (1 + 2 * MOST_SHAKE)
"""How far beyond its box a lesson must reach to hold every frame."""
PATCH_SIDE, MOST_CELLS = 80, 24
"""Pixels, and at most how many tokens, across a lesson."""
USUAL_STEPS, USUAL_RANK = 30, 0.2
"""The usual quality is this quantile of so many last steps, as boxes near a threshold are poorer ones."""


@dataclass(frozen=True)
class MaskLesson:
    """One object and its surroundings, at a size that does not grow with it. Frames are in its pixels."""

    index: int
    """Of its class, from 0."""
    tokens: Tensor
    """float16 (rows, columns, width)"""
    covered: Frame
    """By the tokens."""
    image: Frame
    pixels: NDArray[np.uint8]
    """(PATCH_SIDE, PATCH_SIDE, 3)"""
    truth: NDArray[np.uint8]
    """(PATCH_SIDE, PATCH_SIDE, 2): up to 255, how much of a pixel is the object, and how much is void."""

    @classmethod
    def cut(
        cls,
        index: int,
        window: Frame,
        mask: Mask,
        void: Pyramid | None,
        tokens: NDArray[np.float16],
        pixels: Pyramid,
        seen: Frame,
    ) -> Self:
        """`window` is its box widened by CONTEXT, and `seen` what `tokens` cover, in the mask's image."""
        size, grid = (PATCH_SIDE, PATCH_SIDE), np.array(tokens.shape[1::-1])
        cells = within(window, seen, (tokens.shape[1], tokens.shape[0]))
        x0, y0 = np.floor(cells[:2] - 0.5).astype(int).clip(0, grid - 1)
        x1, y1 = np.ceil(cells[2:] + 0.5).astype(int).clip(1, grid)
        near = torch.tensor(tokens[y0:y1, x0:x1])
        if max(near.shape[:2]) > MOST_CELLS:
            shape = [min(side, MOST_CELLS) for side in near.shape[:2]]
            shrunk = functional.interpolate(near.permute(2, 0, 1)[None], shape, mode="bilinear")
            near = shrunk[0].permute(1, 2, 0).contiguous()
        covered = within(np.array([x0, y0, x1, y1], np.float64), cells, size)
        figure = Pyramid(mask.pixels * np.uint8(255), mask.box).crop(window, size, 0)
        truth = cv2.merge([figure, void.crop(window, size) if void else np.zeros_like(figure)])
        image = within(np.array([0.0, 0, *mask.size]), window, size)
        return cls(index, near, covered, image, pixels.crop(window, size), np.asarray(truth, np.uint8))

    @property
    def bytes(self) -> int:
        return self.tokens.nbytes + self.pixels.nbytes + self.truth.nbytes


def fit_mask_head(
    head: MaskHead, lessons: Sequence[MaskLesson], steps: int, mirrors: bool, random: np.random.Generator
) -> Iterator[float]:
    """Yields each step's loss."""
    spread = torch.cat([lesson.tokens.flatten(0, 1)[:: 1 + len(lessons) // 50] for lesson in lessons]).float()
    head.mean.copy_(spread.mean(0))
    head.deviation.copy_(spread.std(0, correction=0).clamp(min=1))
    filters = {weight: None for weight in head.hidden.parameters() if weight.ndim > 1}
    others = [weight for weight in head.parameters() if weight not in filters]
    adam = torch.optim.AdamW(others, RATE, (0.9, 0.98), weight_decay=DECAY, fused=True)
    muon, usual = Muon(filters, DECAY, iterations=4), []
    classes = np.array([lesson.index for lesson in lessons])
    shares = np.bincount(classes)[classes] ** -0.5
    count = int(np.clip(len(lessons), BATCH // 3, BATCH))
    head.train()
    for step in range(steps):
        chosen = [lessons[number] for number in random.choice(len(lessons), count, p=shares / shares.sum())]
        framed, truth, void = _shaken(head, chosen, random)
        if mirrors and step % 2:
            flipped = {name: getattr(framed, name).flip(2) for name in ("features", "pixels", "inside")}
            framed, truth, void = replace(framed, **flipped), truth.flip(2), void.flip(2)
        logits, rough, quality = head(framed)
        weights = framed.inside * (1 - void)
        halved = (functional.avg_pool2d(grid, 2) for grid in (truth, weights))
        overlaps = _overlaps((logits > 0).float(), truth, weights)
        loss = _loss(logits, truth, weights) + _loss(rough, *halved) / 2
        loss = loss + functional.binary_cross_entropy_with_logits(quality, overlaps)
        head.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 2)
        pace = min((step + 1) / (0.05 * steps), (steps - step) / (0.7 * steps), 1)
        adam.param_groups[0]["lr"] = RATE * pace
        adam.step()
        muon.step(FILTER_RATE * pace)
        usual.append(quality.detach().sigmoid())
        yield loss.item()
    head.usual_quality.copy_(torch.cat(usual[-USUAL_STEPS:]).quantile(USUAL_RANK))
    head.eval()


def _shaken(
    head: MaskHead, lessons: Sequence[MaskLesson], random: np.random.Generator
) -> tuple[Framed, Tensor, Tensor]:
    """With the truth and the void, each (boxes, SIDE, SIDE)."""
    size, side = (SIDE, SIDE), PATCH_SIDE / (1 + 2 * CONTEXT)
    moves = random.normal(0, random.uniform(0.1, 1, (len(lessons), 1)) * SHAKE, (len(lessons), 4))
    boxes = side * (CONTEXT + np.array([0, 0, 1, 1]) + moves.clip(-MOST_SHAKE, MOST_SHAKE))
    images, covered = (
        np.stack([getattr(lesson, name) for lesson in lessons]) for name in ("image", "covered")
    )
    frames = widened(boxes.clip(np.tile(images[:, :2], 2), np.tile(images[:, 2:], 2)))
    pixels = np.stack([resample(one.pixels, frame, size) for one, frame in zip(lessons, frames, strict=True)])
    truth = np.stack([resample(one.truth, frame, size) for one, frame in zip(lessons, frames, strict=True)])
    shapes = np.array([lesson.tokens.shape[1::-1] for lesson in lessons])
    framed = frame_up(
        head.read(torch.cat([lesson.tokens.flatten(0, 1) for lesson in lessons])),
        np.column_stack([shapes.prod(1).cumsum() - shapes.prod(1), shapes]),
        within(frames, covered, (1, 1)) * np.tile(shapes, 2),
        pixels,
        within(images, frames, size),
        np.array([lesson.index for lesson in lessons]),
    )
    figure, void = (torch.from_numpy(truth).to(head.mean.device) / 255).unbind(-1)
    return framed, figure, void


def _loss(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """The overlap counts a thin object as much as one that fills its box."""
    errors = functional.binary_cross_entropy_with_logits(logits, truth, weights)
    return 2 * errors + 1 - _overlaps(logits.sigmoid(), truth, weights).mean()


def _overlaps(chances: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    shared = (chances * truth * weights).sum((1, 2))
    return shared / (((chances + truth) * weights).sum((1, 2)) - shared + 1e-3)
