"""Moves predicted outlines onto those of SAM's masks, where the two agree on the object."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from twoclicks_core.labels import Prompt
from twoclicks_core.masks import Mask, split_indices

MAX_REGIONS = 12
MIN_SIDE = 1 / 24
"""Of the image's long side. SAM knows no better than the refiner about anything smaller."""
MIN_IOU = 0.8
BAND = 1 / 40
"""How far an outline may move, as a share of the image's long side."""


def snap(indices: NDArray[np.uint16], ask: Callable[[Sequence[Prompt]], list[Mask]]) -> NDArray[np.uint16]:
    """Class indices (h, w) to the same. `ask` gives SAM's mask for each prompt."""
    regions = []
    for index, mask in split_indices(indices):
        _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.pixels.view(np.uint8))
        for number in np.flatnonzero(stats[1:, 4] >= (MIN_SIDE * max(indices.shape)) ** 2) + 1:
            region = Mask(numbers == number, mask.left, mask.top, mask.size).cropped()
            regions.append((stats[number, 4], index, region))
    regions = sorted(regions, key=lambda region: -region[0])[:MAX_REGIONS]

    snapped = indices.copy()
    band = np.ones((2 * round(BAND * max(indices.shape)) + 1,) * 2, np.uint8)
    masks = ask([Prompt(box=region.box) for _, _, region in regions]) if regions else []
    for (_, index, region), mask in zip(regions, masks, strict=True):
        ours, theirs = region.pixels, mask.to_array()[region.window]
        if (ours & theirs).sum() >= MIN_IOU * (ours | theirs).sum():
            # SAM drops whole parts, such as one of two people, so only what is near its mask is cut.
            near_theirs, near_ours = (cv2.dilate(part.view(np.uint8), band) > 0 for part in (theirs, ours))
            missed = cv2.dilate((ours & ~near_theirs).view(np.uint8), band) > 0
            window = snapped[region.window]
            window[ours & ~theirs & ~missed & (window == index)] = 0
            window[theirs & near_ours & (window == 0)] = index
    return snapped
