"""A worker's encoders, and what the page is told while they are not ready."""

import time
from functools import cache

from twoclicks_core.blobs import BlobStore, image_key
from twoclicks_core.errors import UnavailableError
from twoclicks_core.examples import Example
from twoclicks_core.labels import Labels
from twoclicks_core.tables import Image
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.vision.networks import WEIGHTS, Networks
from twoclicks_worker.vision.progress import Progress

RETRY_SECONDS = 20


def make_encoders(context: Context, progress: Progress) -> Encoders:
    return Encoders(Networks(context.settings, progress), BlobStore(context.settings.data / "cache"))


def example_of(context: Context, image: Image, labels: Labels) -> Example:
    path = context.blobs.path(image_key(image.digest))
    return Example(image.name, path, (image.width, image.height), labels, image.digest)


class Toolkit(Progress):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._status = "The models are being fetched."
        self._announced_at = 0.0
        self._installed = False
        self._encoders = make_encoders(context, self)

    def report(self, phase: str, done: float, total: float) -> None:
        note = f"{phase}: {done / total:.0%}" if 0 < done < total else phase
        self._status = f"{note}. This happens once; try again in a minute."
        if not done or time.monotonic() - self._announced_at > 0.5:
            self._announced_at = time.monotonic()
            self._context.announce(note=note)

    def install(self) -> bool:
        """Fetch whatever weights are missing. If that fails, tell the page why and return False."""
        if not self._installed:
            try:
                networks = self._encoders.networks
                for name in WEIGHTS:
                    networks.precision(name)
                device = f"{networks.device}, {networks.precision('dinov2')}"
                self._context.announce(device=device, note=None, problem=None)
                self._installed = True
            except UnavailableError as error:
                self._status = str(error)
                self._context.announce(note=None, problem=self._status)
        return self._installed

    def encoders(self, *needed: str) -> Encoders:
        """Raises UnavailableError rather than keep a caller waiting for a download."""
        if not all(map(self._encoders.networks.is_installed, needed)):
            raise UnavailableError(self._status)
        return self._encoders


@cache
def toolkit(context: Context) -> Toolkit:
    return Toolkit(context)


def warm_up(context: Context) -> None:
    """Load every network, so that the first box and the first prediction do not wait for it."""
    while not toolkit(context).install():
        time.sleep(RETRY_SECONDS)
    for name in WEIGHTS:
        toolkit(context).encoders().networks[name]
