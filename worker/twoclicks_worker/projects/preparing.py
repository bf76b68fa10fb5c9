"""Runs the costly passes on an image before anyone waits for them."""

import logging
import time
from itertools import islice

from cachetools import TTLCache

from twoclicks_core.label_store import active_classes, current_labels, iter_labelled
from twoclicks_core.labels import Labels
from twoclicks_core.tables import Image
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.guesses import stroke_masks
from twoclicks_worker.pipeline.labelling import SCALE_EXAMPLES, photo_of, scale_for
from twoclicks_worker.pipeline.live import RECIPE, live_tokens
from twoclicks_worker.pipeline.reading import Reader
from twoclicks_worker.projects.blame import raise_unless_fault
from twoclicks_worker.projects.toolkit import example_of
from twoclicks_worker.vision.geometry import Scale

logger = logging.getLogger(__name__)

TILES_AHEAD = 6
"""Of a labelled image with small objects. Training encodes any others that it wants."""
ANNOUNCE_SECONDS = 2


class Preparer:
    def __init__(self, context: Context, encoders: Encoders) -> None:
        self._context, self._encoders = context, encoders
        self._scales: TTLCache[int, Scale] = TTLCache(64, 30)
        self._seconds_an_image: float | None = None
        self._announced_at = -float(ANNOUNCE_SECONDS)

    def prepare(self, image: Image, *, warm: bool = False) -> str | None:
        """Says what is wrong with the image, if anything. It raises only for an outage."""
        started = time.monotonic()
        try:
            self._encode(image, warm)
        except Exception as error:  # one image must never hold up the rest
            raise_unless_fault(self._context, error)
            logger.exception("Image %d could not be prepared", image.id)
            return str(error) or type(error).__name__
        if image.wanted_at is None:
            self._announce_rate(time.monotonic() - started)
        return None

    def warm(self, image: Image) -> None:
        """SAM's embedding alone, which stays on this machine."""
        try:
            self._encoders.warm(photo_of(example_of(self._context, image, Labels())))
        except Exception as error:  # Whoever prepares the image reports it.
            raise_unless_fault(self._context, error)

    def _encode(self, image: Image, warm: bool) -> None:
        with self._context.database.read() as session:
            example = example_of(self._context, image, current_labels(session, image))
            class_ids = [row.id for row in active_classes(session, image.project_id)]
        photo = photo_of(example)
        live_tokens(self._encoders, photo)
        if warm:
            self._encoders.warm(photo)
        if class_ids and (taught := example.only(RECIPE.method.kinds)):
            scale = self._scale(image.project_id, class_ids)
            Reader(self._encoders, RECIPE.method, class_ids, scale).tiles(taught, TILES_AHEAD)
            # While strokes are still being drawn, this would hold up the live model.
            if taught.labels.done:
                stroke_masks(self._encoders, class_ids, taught, photo)

    def _scale(self, project_id: int, class_ids: list[int]) -> Scale:
        if (scale := self._scales.get(project_id)) is None:
            with self._context.database.read() as session:
                labelled = (example_of(self._context, *pair) for pair in iter_labelled(session, project_id))
                examples = list(islice((example for example in labelled if example.locates), SCALE_EXAMPLES))
            scale = self._scales[project_id] = scale_for(examples, class_ids)
        return scale

    def _announce_rate(self, seconds: float) -> None:
        self._seconds_an_image = 0.9 * (self._seconds_an_image or seconds) + 0.1 * seconds
        if time.monotonic() - self._announced_at >= ANNOUNCE_SECONDS:
            self._announced_at = time.monotonic()
            self._context.announce(rate=1 / max(self._seconds_an_image, 1e-4))
