"""The costly passes, each run once for an image and then read from the cache."""

import hashlib
import math
import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import safetensors.numpy
from cachetools import LRUCache, cachedmethod
from numpy.typing import NDArray

from twoclicks_core.blob_cache import find, recall, remember
from twoclicks_core.blobs import BlobStore, FolderStore
from twoclicks_core.labels import Prompt
from twoclicks_core.masks import Mask, Rle
from twoclicks_worker.pipeline.photo import Photo
from twoclicks_worker.vision.geometry import PATCH, SAM_SIDE, Size, Window, sam_view
from twoclicks_worker.vision.networks import TOKEN_WIDTHS, Networks
from twoclicks_worker.vision.sam import prompt_to_mask
from twoclicks_worker.vision.strokes import spread_strokes

EMBEDDINGS_IN_MEMORY = 6
EMBEDDINGS_ON_DISK = 64
"""At 7 MB each."""


class Encoders:
    """Safe to share between threads, and the cache between processes."""

    def __init__(
        self, networks: Networks, cache: BlobStore, *, prefix: str = "", local: FolderStore | None = None
    ) -> None:
        """`prefix` starts each key in `cache`. `local` takes the embeddings, which are too large to share."""
        self.networks = networks
        self._cache, self._prefix, self._local = cache, prefix, local or cache
        self._embeddings: LRUCache[object, list[np.ndarray]] = LRUCache(EMBEDDINGS_IN_MEMORY)
        self._embedding_ready = threading.Condition()

    def tokens(
        self,
        photo: Photo,
        size: Size,
        windows: Sequence[Window],
        network: str = "dinov2",
        *,
        keep: bool = True,
    ) -> list[NDArray[np.float16]]:
        """DINOv2 on each window of the photo at working `size`: (cells, width), row by row."""
        width = TOKEN_WIDTHS[network]
        keys = {window: self._key("features", network, photo.digest, size, window) for window in windows}
        contents = {window: recall(self._cache, key) for window, key in keys.items()}
        # The cache is not flushed to disk, so a power cut can leave a file short.
        missing = [
            (x0, y0, x1, y1)
            for (x0, y0, x1, y1), content in contents.items()
            if len(content) != 2 * width * (x1 - x0) * (y1 - y0) // PATCH**2
        ]
        for window, pixels in zip(missing, photo.windows(size, missing), strict=True):
            contents[window] = self.networks[network](pixels)[0].astype(np.float16).tobytes()
            if keep:
                remember(self._cache, keys[window], contents[window])
        return [np.frombuffer(contents[window], np.float16).reshape(-1, width) for window in windows]

    def masks(self, photo: Photo, prompts: Sequence[Prompt], *, keep: bool = True) -> list[Rle]:
        """A mask for each prompt, at the size of the photo. Each depends on its own prompt alone."""
        decoder = self.networks.identity("sam-decoder")
        keys = [
            self._key("masks", "sam-encoder", decoder, photo.digest, p.model_dump_json()) for p in prompts
        ]
        masks: dict[int, Rle] = {}
        missing = defaultdict(list)
        for index, key in enumerate(keys):
            try:
                masks[index] = Rle.model_validate_json(recall(self._cache, key))
            except ValueError:
                missing[_view_for(prompts[index], photo.size)].append(index)
        for view, indices in missing.items():
            embedding = self.embedding(photo, view)
            for index in indices:
                mask = prompt_to_mask(
                    self.networks["sam-decoder"], embedding, view, prompts[index], photo.size
                )
                masks[index] = mask.to_rle()
                if keep:
                    remember(self._cache, keys[index], masks[index].model_dump_json().encode())
        return [masks[index] for index in range(len(prompts))]

    def decoded_masks(self, photo: Photo, prompts: Sequence[Prompt], *, keep: bool = True) -> list[Mask]:
        return [Mask.from_rle(rle) for rle in self.masks(photo, prompts, keep=keep)]

    def stroke_masks(self, photo: Photo, strokes: NDArray[np.int16]) -> NDArray[np.int16]:
        """What `spread_strokes` makes of a painting (h, w) of the whole photo."""
        decoder, drawing = (
            self.networks.identity("sam-decoder"),
            hashlib.sha256(strokes.tobytes()).hexdigest(),
        )
        key = self._key("strokes", "sam-encoder", decoder, photo.digest, strokes.shape, drawing)
        with suppress(zlib.error):
            return np.frombuffer(zlib.decompress(recall(self._cache, key)), np.int16).reshape(strokes.shape)

        def propose(points: np.ndarray, roles: np.ndarray) -> list[np.ndarray]:
            return self.networks["sam-decoder"](*self.embedding(photo, (0, 0, *photo.size)), points, roles)

        spread = spread_strokes(photo.pixels((strokes.shape[1], strokes.shape[0])), strokes, propose)
        remember(self._cache, key, zlib.compress(spread.tobytes(), 1))
        return spread

    def warm(self, photo: Photo) -> None:
        """Get ready for prompts on this photo, in this process and in the others on this machine."""
        view = 0, 0, *photo.size
        embedding = self.embedding(photo, view)
        key = self._embedding_key(photo, view)
        if find(self._local, key):
            return
        remember(self._local, key, safetensors.numpy.save({str(i): a for i, a in enumerate(embedding)}))
        for entry in sorted(self._local.entries("embeddings"), key=lambda one: one.modified)[
            :-EMBEDDINGS_ON_DISK
        ]:
            self._local.delete(entry.key)

    def _embedding_key(self, photo: Photo, view: Window) -> str:
        return self._key("embeddings", "sam-encoder", photo.digest, view).removeprefix(self._prefix)

    @cachedmethod(lambda self: self._embeddings, _embedding_key, condition=lambda self: self._embedding_ready)
    def embedding(self, photo: Photo, view: Window) -> list[np.ndarray]:
        """SAM's, of this part of the photo: (1, channels, side, side) at its strides 4, 8 and 16."""
        try:
            stored = safetensors.numpy.load(recall(self._local, self._embedding_key(photo, view)))
        except safetensors.SafetensorError:
            return self.networks["sam-encoder"](photo.pixels((SAM_SIDE, SAM_SIDE), view))
        return [stored[name] for name in sorted(stored)]

    def _key(self, folder: str, network: str, *parts: object) -> str:
        digest = hashlib.sha256(repr((self.networks.identity(network), *parts)).encode()).hexdigest()
        return f"{self._prefix}{folder}/{digest[:2]}/{digest}"


def _view_for(prompt: Prompt, size: Size) -> Window:
    """A click does not show how small its object is, so whoever clicks may say where to look."""
    if prompt.box or not prompt.view:
        return sam_view(prompt, size)
    x0, y0, x1, y1 = prompt.view
    return math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)
