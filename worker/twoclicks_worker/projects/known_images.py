"""A project's images, as an import must recognise them."""

import hashlib
from collections import defaultdict
from contextlib import suppress
from pathlib import PurePosixPath

from sqlalchemy import select

from twoclicks_core.blobs import Blob, image_key, on_disk
from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.images import upright_file
from twoclicks_core.intake import image_digest
from twoclicks_core.labels import Labels
from twoclicks_core.selection import in_project
from twoclicks_core.tables import Image
from twoclicks_worker.context import Context


class KnownImages:
    def __init__(self, context: Context, project_id: int) -> None:
        columns = select(Image.name, Image.digest, Image.width, Image.height, Image.split)
        query = columns.where(in_project(project_id)).order_by(Image.id)
        blobs, none = context.blobs, Labels()
        with context.database.read() as session:
            self.examples = [
                Example(name, Blob(blobs, image_key(digest)), (width, height), none, digest, split=split)
                for name, digest, width, height, split in session.execute(query)
            ]
        self._digests = {example.digest: example.digest for example in self.examples}
        """By the digest of the image itself, or of its copy."""
        self._namesakes = defaultdict(list)
        for example in self.examples:
            self._namesakes[_key(example)].append(example)

    def digest_of(self, example: Example) -> str | None:
        """That of the namesake which the file is, even if an export wrote it upright, in other bytes."""
        if example.digest or (key := _key(example)) not in self._namesakes:
            return example.digest
        digest = image_digest(on_disk(example.path))
        while digest not in self._digests and self._namesakes[key]:
            namesake = self._namesakes[key].pop()
            with suppress(InputError, FileNotFoundError):
                if isinstance(copy := upright_file(on_disk(namesake.path))[0], bytes):
                    self._digests.setdefault(hashlib.sha256(copy).hexdigest(), namesake.digest)
        return self._digests.get(digest)


def _key(example: Example) -> tuple[str, tuple[int, int]]:
    return PurePosixPath(example.name).stem, example.size
