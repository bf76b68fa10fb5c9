"""A worker's encoders, and what the page is told while they are not ready."""

import threading
import time
from functools import cache

from twoclicks_core.blobs import Blob, FolderStore, image_key
from twoclicks_core.errors import UnavailableError
from twoclicks_core.examples import Example
from twoclicks_core.labels import Labels
from twoclicks_core.tables import Image
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.vision.networks import EVERYDAY, Networks
from twoclicks_worker.vision.progress import Progress

RETRY_SECONDS = 20
_FETCHING = "The models are being fetched. Try again in a minute."


def make_encoders(context: Context, progress: Progress) -> Encoders:
    local = FolderStore(context.settings.data)
    return Encoders(Networks(context.settings, progress), context.blobs, prefix="cache/", local=local)


def example_of(context: Context, image: Image, labels: Labels) -> Example:
    path = Blob(context.blobs, image_key(image.digest))
    return Example(image.name, path, (image.width, image.height), labels, image.digest, split=image.split)


class Toolkit(Progress):
    def __init__(self, context: Context) -> None:
        self._context = context
        self._status = _FETCHING
        self._announced_at = 0.0
        self._installed = False
        self._fetching = threading.Lock()
        self._encoders = make_encoders(context, self)

    def report(self, phase: str, done: float, total: float) -> None:
        note = f"{phase}: {done / total:.0%}" if 0 < done < total else phase
        self._status = f"{note}. This happens once; try again in a minute."
        if not done or time.monotonic() - self._announced_at > 0.5:
            self._announced_at = time.monotonic()
            self._context.announce(note=note)

    def install(self) -> bool:
        """Fetch the everyday weights that are missing. If that fails, tell the page why and return False."""
        self._installed = self._installed or self._fetch(*EVERYDAY)
        return self._installed

    def encoders(self, *needed: str) -> Encoders:
        """Raises UnavailableError rather than keep a caller waiting for a download."""
        missing = [name for name in needed if not self._encoders.networks.is_installed(name)]
        if not missing:
            return self._encoders
        # Training fetched these, but perhaps on another machine, or before the weights were deleted.
        if rare := [name for name in missing if name not in EVERYDAY]:
            threading.Thread(target=self._fetch_once, args=rare, daemon=True).start()
        raise UnavailableError(self._status)

    def _fetch_once(self, *names: str) -> None:
        if self._fetching.acquire(blocking=False):
            try:
                self._fetch(*names)
            finally:
                self._fetching.release()

    def _fetch(self, *names: str) -> bool:
        try:
            networks = self._encoders.networks
            for name in names:
                networks.precision(name)
            device = f"{networks.device}, {networks.precision('dinov2')}"
        except UnavailableError as error:
            self._status = str(error)
            self._context.announce(note=None, problem=self._status)
            return False
        self._status = _FETCHING
        self._context.announce(device=device, note=None, problem=None)
        return True


@cache
def toolkit(context: Context) -> Toolkit:
    return Toolkit(context)


def warm_up(context: Context) -> None:
    """Load the everyday networks, so that the first box and the first prediction do not wait."""
    while not toolkit(context).install():
        time.sleep(RETRY_SECONDS)
    for name in EVERYDAY:
        toolkit(context).encoders().networks[name]
