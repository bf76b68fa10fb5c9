"""An uploaded file that waits in the store for a worker."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from twoclicks_core.blobs import BlobStore, StoreError


@contextmanager
def received(blobs: BlobStore, content: IO[bytes], *, for_job: bool = True) -> Iterator[str]:
    """Its key. It outlasts the block only if that ends well, and it is for a job to name in its options."""
    key, stays = f"uploads/{uuid.uuid4().hex}", False
    content.seek(0)
    blobs.put(key, content, durable=for_job)
    try:
        yield key
        stays = for_job
    finally:
        if not stays:
            with suppress(StoreError):  # It is collected later.
                blobs.delete(key)
