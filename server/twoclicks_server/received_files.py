"""An uploaded file that waits for its job."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from twoclicks_core.blobs import BlobStore


@contextmanager
def received(blobs: BlobStore, content: IO[bytes]) -> Iterator[str]:
    """Its key, for the job's options. It goes if the block fails."""
    key = f"uploads/{uuid.uuid4().hex}"
    content.seek(0)
    blobs.put(key, content)
    try:
        yield key
    except BaseException:
        blobs.delete(key)
        raise
