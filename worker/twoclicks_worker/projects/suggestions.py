"""Runs a project's detector beside the live model, which never waits long for it."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial

from cachetools import LRUCache

from twoclicks_core import tables
from twoclicks_core.errors import UnavailableError
from twoclicks_core.label_store import active_classes, merges
from twoclicks_core.labels import Labels
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.beliefs import Suggestion
from twoclicks_worker.pipeline.objects.suggesting import Detected, detect_boxes, unanswered
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.pipeline.tasks import finds_objects
from twoclicks_worker.process import start_thread
from twoclicks_worker.projects.loaded_models import stored_model
from twoclicks_worker.projects.toolkit import toolkit

logger = logging.getLogger(__name__)

WAIT_SECONDS = 0.15

# An image's boxes do not depend on its labels, so they are found once for all of its saves.
_searches: LRUCache[tuple[str, str], Future[Detected]] = LRUCache(64)
_lock = threading.Lock()
# Nothing queues for these: the editor asks again, unless it has moved on to another image.
_places = threading.BoundedSemaphore(2)


class Search:
    """For a model's boxes on a photo. It starts at once."""

    def __init__(self, context: Context, model_id: int, photo: Photo) -> None:
        with context.database.read() as session:
            row = session.get_one(tables.Model, model_id)
            self._merged = merges(session, row.project_id)
            self._active = {one.id for one in active_classes(session, row.project_id)}
        self._key = key = row.blob_key, photo.digest
        with _lock:
            if key not in _searches and _places.acquire(blocking=False):
                _searches[key] = Future()
                start_thread(partial(_detect, context, model_id, photo, _searches[key]))
            self._future = _searches.get(key)

    def suggestions(self, labels: Labels, live: Sequence[Suggestion]) -> list[Suggestion] | None:
        """With those of the `live` model for classes that it does not know. None while it is looking."""
        if self._future is None or not wait([self._future], WAIT_SECONDS).done:
            return None
        if self._future.exception():
            with _lock:
                _searches.pop(self._key, None)
            return list(live)
        detected = self._future.result()
        known = {self._merged.get(class_id, class_id) for class_id in detected.class_ids}
        own = [replace(one, class_id=self._merged.get(one.class_id, one.class_id)) for one in detected.boxes]
        own = unanswered([one for one in own if one.class_id in self._active], labels)
        return own + [one for one in live if one.class_id not in known]


def _detect(context: Context, model_id: int, photo: Photo, future: Future[Detected]) -> None:
    try:
        model = stored_model(context, model_id)
        assert finds_objects(model)
        future.set_result(detect_boxes(toolkit(context).encoders(model.networks[0]), model, photo))
    except Exception as error:  # The live model stands in.
        if not isinstance(error, UnavailableError):
            logger.exception("Model %d could not suggest boxes.", model_id)
        future.set_exception(error)
    finally:
        _places.release()
