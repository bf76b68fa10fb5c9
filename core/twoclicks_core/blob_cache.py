"""Blobs that can be made again, so that failing to keep one fails no work."""

import logging
from pathlib import Path

from twoclicks_core.blobs import BlobStore, FolderStore, StoreError, StoreFullError

logger = logging.getLogger(__name__)


def find(blobs: BlobStore, key: str) -> Path | None:
    """Its file on this machine, which is marked as used, as the cap evicts by time of change."""
    path = blobs.file(key)
    return path if FolderStore(path.parent).touch(path.name) else None


def recall(blobs: BlobStore, key: str) -> bytes:
    """Empty if it is not there."""
    try:
        path = find(blobs, key)
        return path.read_bytes() if path else b""
    except FileNotFoundError, StoreFullError:
        return blobs.get(key) or b""


def remember(blobs: BlobStore, key: str, content: bytes, *, durable: bool = False) -> bool:
    """Whether it was kept."""
    try:
        blobs.put(key, content, durable=durable)
    except (OSError, StoreError) as error:
        logger.warning("Could not cache %s: %s", key, error)
        return False
    return True
