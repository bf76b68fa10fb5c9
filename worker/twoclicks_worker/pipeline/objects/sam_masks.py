"""SAM as the mask head, for the objects that are worth its time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from twoclicks_core.labels import Prompt
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import Window, sam_view
from twoclicks_worker.vision.objects.overlaps import shared_pixels
from twoclicks_worker.vision.objects.records import Found

WORTHY_SCORE = 0.2
LEAST_SIDE = 32
"""In pixels. The mask head sees every pixel of a smaller object, and SAM does no better."""
MOST_OBJECTS, MOST_VIEWS = 100, 4
"""Of an image. Each view is a pass of SAM's encoder, which costs as much as dozens of objects."""
LEAST_AGREEMENT = 0.5
"""The IoU with the mask at hand under which SAM has outlined something else, as it knows no classes."""


def redraw_with_sam(encoders: Encoders, photo: Photo, found: Sequence[Found], *, keep: bool) -> list[Found]:
    """`found` come best first, each with a mask and the box around it. SAM keeps within that box."""
    prompts: dict[int, Prompt] = {}
    views: set[Window] = set()
    for number, one in enumerate(found[:MOST_OBJECTS]):
        prompt = Prompt(box=one.box)
        view, (x0, y0, x1, y1) = sam_view(prompt, photo.size), one.box
        worthy = one.score >= WORTHY_SCORE and max(x1 - x0, y1 - y0) >= LEAST_SIDE
        if worthy and len(views | {view}) <= MOST_VIEWS:
            prompts[number] = prompt
            views.add(view)
    redrawn = list(found)
    for number, theirs in zip(
        prompts, encoders.decoded_masks(photo, [*prompts.values()], keep=keep), strict=True
    ):
        ours = found[number].mask
        assert ours
        shared = shared_pixels(ours, theirs)
        if shared >= LEAST_AGREEMENT * (
            np.count_nonzero(ours.pixels) + np.count_nonzero(theirs.pixels) - shared
        ):
            redrawn[number] = replace(found[number], box=theirs.box, mask=theirs)
    return redrawn
