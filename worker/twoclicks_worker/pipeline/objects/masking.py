"""From detected boxes to masks, and the training of what makes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.recipes import Recipe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.objects.mask_lessons import gather, read_mask_lessons
from twoclicks_worker.pipeline.objects.sam_masks import redraw_with_sam
from twoclicks_worker.pipeline.phases import MASKING, OUTLINING
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.training import PRESETS
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.networks import TOKEN_WIDTHS
from twoclicks_worker.vision.objects.frames import Pyramid, widened, within
from twoclicks_worker.vision.objects.mask_drawing import draw_mask, without_specks
from twoclicks_worker.vision.objects.mask_fitting import fit_mask_head
from twoclicks_worker.vision.objects.mask_head import GRID, MaskHead, predict_masks
from twoclicks_worker.vision.objects.overlaps import box_array
from twoclicks_worker.vision.objects.records import LEAST_SCORE, Found
from twoclicks_worker.vision.objects.regions import settle
from twoclicks_worker.vision.objects.sight import Sight
from twoclicks_worker.vision.progress import Progress

STEPS = 100, 400
"""The fewest and the most, before a preset's effort."""
STEPS_AN_OBJECT = 2
RESCORING = 2
"""The power of a mask's expected quality, over the usual, by which its score is multiplied."""
MOST_GAIN = 1.5
SURE, WEAK = 0.3, 0.1
"""Scores from which a mask takes pixels from its neighbours, and under which it gets the least work."""
GUIDE_SIDE = 2048
"""Outlines follow the colours of the image at its own size, up to this long side."""
WEAK_PIXELS = 2**28
"""The most, and so the most bytes, that the weak masks of an image take. The weakest past it are dropped."""


class MaskingInfo(BaseModel):
    grid: int = Field(default=GRID, ge=1, le=16)
    """Location-specific classifiers across a box."""
    top_only: bool = False
    """Whether masks come from the encoder's tokens alone, with no pixels: a baseline."""
    sam: bool = False
    """Whether SAM draws the best masks again."""

    @classmethod
    def for_recipe(cls, recipe: Recipe) -> Self:
        # The baselines are there to show what can be done without SAM.
        guided = PRESETS[recipe.preset].snap and recipe.method.box_masks == "sam"
        return cls(sam=guided or recipe.method.sam_head)


@dataclass(frozen=True)
class Masker:
    info: MaskingInfo
    head: MaskHead

    @classmethod
    def untrained(cls, info: MaskingInfo, classes: int, width: int, device: str) -> Self:
        """`classes` counts no background, and `width` is that of a token."""
        return cls(info, MaskHead(classes, width, info.grid, top_only=info.top_only).eval().to(device))

    @classmethod
    def build(
        cls, info: MaskingInfo, classes: int, width: int, tensors: dict[str, Tensor], device: str
    ) -> Self:
        masker = cls.untrained(info, classes, width, device)
        masker.head.load_state_dict(tensors)
        return masker

    @property
    def tensors(self) -> dict[str, Tensor]:
        return self.head.state_dict()

    @property
    def networks(self) -> tuple[str, ...]:
        """Those that it needs beside the encoder."""
        return ("sam-encoder", "sam-decoder") if self.info.sam else ()

    def least_for(self, least: float) -> float:
        """The score under which no box can reach `least`, or take pixels from one that does."""
        return max(LEAST_SCORE, min(least, SURE) / MOST_GAIN)

    def outline(
        self,
        encoders: Encoders,
        photo: Photo,
        sight: Sight,
        found: Sequence[Found],
        *,
        least: float,
        keep: bool,
    ) -> list[Found]:
        """With masks and new scores of `least` or more, best first. Repeats and empty masks are dropped."""
        if not found:
            return []
        frames, classes = widened(box_array(one.box for one in found)), np.array([one.index for one in found])
        working = within(frames, np.array([0.0, 0, *photo.size]), sight.size)
        logits, qualities = predict_masks(self.head, sight, working, classes - 1)
        factors = ((qualities / max(self.head.usual_quality.item(), 0.01)) ** RESCORING).clip(0.01, MOST_GAIN)
        scores = _rescored(np.array([one.score for one in found]), factors)
        # A speck must go before it can take pixels from the object that it lies on.
        logits, scores = settle(
            np.stack([without_specks(one) for one in logits]), frames, classes, scores, SURE
        )
        guide = None if self.info.top_only or scores.max() < WEAK else _guide(photo, sight)
        outlined, room = [], WEAK_PIXELS
        for number in sorted(
            np.flatnonzero(scores >= max(least, LEAST_SCORE)).tolist(), key=lambda number: -scores[number]
        ):
            weak = scores[number] < WEAK
            mask = draw_mask(logits[number], frames[number], photo.size, None if weak else guide)
            if weak and (room := room - mask.pixels.size) < 0:
                break
            if mask.pixels.size:
                outlined.append(Found(found[number].index, mask.box, float(scores[number]), mask))
        return redraw_with_sam(encoders, photo, outlined, keep=keep) if self.info.sam else outlined


def train_masker(
    encoders: Encoders,
    examples: Sequence[Example],
    classes: dict[int, str],
    recipe: Recipe,
    scale: Scale,
    network: str,
    progress: Progress,
    seed: int,
    info: MaskingInfo | None = None,
) -> tuple[Masker, dict[str, list[float]]]:
    """With the loss of every step, by phase. `info` stands in for what the recipe asks for."""
    random, info = np.random.default_rng(seed), info or MaskingInfo.for_recipe(recipe)
    read = partial(read_mask_lessons, encoders, recipe.method, list(classes), scale, network, len(examples))
    lessons = gather(progress.map(OUTLINING, read, examples), random)
    if not lessons:
        raise InputError(
            "No box gave a mask to learn from. Draw masks on a few objects, or choose the task detect."
        )
    encoders.networks.unload()
    torch.manual_seed(seed)
    masker = Masker.untrained(info, len(classes), TOKEN_WIDTHS[network], encoders.networks.device)
    steps = PRESETS[recipe.preset].effort * int(np.clip(STEPS_AN_OBJECT * len(lessons), *STEPS))
    fitting = fit_mask_head(masker.head, lessons, steps, recipe.task != "parts", random)
    return masker, {MASKING: list(progress.track(MASKING, fitting, steps))}


def _rescored(scores: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """A gain shrinks as a score nears 1, so the best keep their order."""
    return np.asarray(scores * factors / (1 + scores * (factors - 1).clip(0)))


def _guide(photo: Photo, sight: Sight) -> Pyramid:
    zoom = min(1, GUIDE_SIDE / max(photo.size))
    width, height = (max(1, round(zoom * side)) for side in photo.size)
    # A little more detail is not worth another pass over the photo.
    pixels = photo.pixels((width, height)) if width > 1.25 * sight.size[0] else sight.pixels
    return Pyramid(pixels, (0, 0, *photo.size))
