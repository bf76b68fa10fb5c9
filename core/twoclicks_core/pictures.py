"""Upright JPEG copies that any browser can show. They are made on first use and are safe to delete."""

import os
import threading
from contextlib import AbstractContextManager
from io import BytesIO
from pathlib import Path
from typing import Literal

import PIL.Image

from twoclicks_core.blob_cache import find, remember
from twoclicks_core.blobs import BlobStore, StoreError, image_key
from twoclicks_core.images import decode, is_large, upright_size

Size = Literal["thumbnail", "preview", "full"]

LONG_SIDES: dict[Size, int] = {"thumbnail": 320, "preview": 2048, "full": 65_500}
"""At most. The last is all that JPEG can hold."""
_QUALITIES: dict[Size, int] = {"thumbnail": 82, "preview": 90, "full": 95}

NO_ORIGINAL = "The image's file is missing from the server. Upload it again, or put it back from a backup."

DECODERS = min(os.process_cpu_count() or 1, 4)
"""How many images to decode at once."""
_large_turn = threading.BoundedSemaphore(1)
# A page of thumbnails must not hold up the image that someone is opening.
_turns = {size: threading.BoundedSemaphore(DECODERS) for size in LONG_SIDES}


def decoding_turn(usual: threading.Semaphore, size: tuple[int, int]) -> AbstractContextManager[bool]:
    """Large images take hundreds of megabytes each, so they all wait in one line."""
    return _large_turn if is_large(size) else usual


def picture(blobs: BlobStore, digest: str, size: Size) -> Path | bytes:
    """The kept file, or else the JPEG that was just made."""
    if path := find(blobs, key := _key(digest, size)):
        return path
    with decoding_turn(_turns[size], upright_size(original(blobs, digest))):
        return find(blobs, key) or save_picture(
            blobs, digest, size, decode(original(blobs, digest), long_side=LONG_SIDES[size])
        )


def original(blobs: BlobStore, digest: str) -> Path:
    if not (path := blobs.file(image_key(digest))).exists():
        raise StoreError(NO_ORIGINAL)
    return path


def save_picture(blobs: BlobStore, digest: str, size: Size, image: PIL.Image.Image) -> bytes:
    """Shrinks `image`, which is upright RGB, in place."""
    image.thumbnail((LONG_SIDES[size], LONG_SIDES[size]), PIL.Image.Resampling.HAMMING)
    remember(blobs, _key(digest, size), content := as_jpeg(image, size), durable=True)
    return content


def as_jpeg(image: PIL.Image.Image, size: Size) -> bytes:
    file = BytesIO()
    image.save(file, "JPEG", quality=_QUALITIES[size], subsampling="4:4:4")
    return file.getvalue()


def _key(digest: str, size: Size) -> str:
    return f"pictures/{size}/{digest[:2]}/{digest}.jpg"
