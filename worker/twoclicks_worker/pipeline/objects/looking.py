"""From a photo to its tokens and pixels."""

from collections.abc import Sequence

from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import Scale, Window, tiles
from twoclicks_worker.vision.objects.sight import Sight


def look(
    encoders: Encoders,
    photo: Photo,
    scale: Scale,
    network: str,
    block: Sequence[Window] = (),
    *,
    keep: bool = True,
) -> Sight:
    """At the working size: the whole photo, or the rectangle that `block`, some of its tiles, makes."""
    working = scale.working_size(photo.size)
    block = block or tiles(working)
    left, top, right, bottom = span = *block[0][:2], *block[-1][2:]
    whole = span == (0, 0, *working)
    pixels = photo.pixels(working) if whole else next(photo.windows(working, [(left, top, right, bottom)]))
    moved = [(x0 - left, y0 - top, x1 - left, y1 - top) for x0, y0, x1, y1 in block]
    return Sight.stitch(encoders.tokens(photo, working, block, network, keep=keep), moved, pixels)
