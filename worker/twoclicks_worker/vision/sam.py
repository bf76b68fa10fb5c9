"""From a box or clicks to a mask, with SAM 2.1."""

import cv2
import numpy as np

from twoclicks_core.labels import Prompt, Rectangle
from twoclicks_core.masks import Mask
from twoclicks_worker.vision.geometry import SAM_SIDE, Size, Window, filled_box
from twoclicks_worker.vision.networks import Network

THRESHOLD = -0.5
"""Below the usual 0, which leaves out dim and thin parts more often than it takes in too much."""


def prompt_to_mask(
    decoder: Network, embedding: list[np.ndarray], view: Window, prompt: Prompt, size: Size
) -> Mask:
    """`embedding` is that of `view`. A mask stays inside its box, unless a click asks for more."""
    points = [(click.x, click.y) for click in prompt.clicks]
    roles = [int(click.positive) for click in prompt.clicks]
    if prompt.box:
        points, roles = [prompt.box[:2], prompt.box[2:], *points], [2, 3, *roles]
    origin, extent = np.array(view[:2]), np.subtract(view[2:], view[:2])
    # The decoder takes pixel indices, and adds half a pixel itself.
    in_view = (np.array(points) - origin) * SAM_SIDE / extent - 0.5
    candidates, scores = decoder(*embedding, in_view.astype(np.float32), np.array(roles, np.int64))
    # The first candidate is trained for clear prompts, the others for the ambiguity of a lone click.
    logits = candidates[1 + scores[1:].argmax() if len(points) == 1 else 0]

    cell = extent / len(logits)
    box = prompt.box
    if box is None or any(c.positive and not _contains(box, c.x, c.y) for c in prompt.clicks):
        x, y, width, height = cv2.boundingRect((logits > THRESHOLD).astype(np.uint8))
        corners = origin + cell * [[x - 1, y - 1], [x + width + 1, y + height + 1]]
        box = tuple(np.clip(corners, view[:2], view[2:]).ravel().tolist())
    frame = filled_box(box, size)
    offset = (np.array([frame.left, frame.top]) - origin + 0.5) / cell - 0.5
    pixels = (
        cv2.warpAffine(
            logits,
            np.column_stack([np.diag(1 / cell), offset]),
            frame.pixels.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        > THRESHOLD
    )
    # A box says that there is an object, even one too small or faint for SAM.
    return frame if prompt.box and not pixels.any() else Mask(pixels, frame.left, frame.top, size)


def _contains(box: Rectangle, x: float, y: float) -> bool:
    return box[0] <= x <= box[2] and box[1] <= y <= box[3]
