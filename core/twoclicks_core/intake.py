"""Takes one file into a project: checked, stored, and only then in the database."""

import hashlib
import re
import threading
from dataclasses import asdict, dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO

import PIL.Image
from PIL.PngImagePlugin import PngInfo
from sqlalchemy import select
from sqlalchemy.orm import Session

from twoclicks_core.blobs import BlobStore, image_key
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.images import MAX_BYTES, TOO_LARGE, decode, decode_later_pages, open_image, upright_size
from twoclicks_core.label_store import ask_for_refit
from twoclicks_core.pictures import DECODERS, LONG_SIDES, decoding_turn, save_picture
from twoclicks_core.tables import Image, Project, UploadedFile, now
from twoclicks_core.tiff_pages import page_frames, page_name, split_frame

MAX_NAME_LENGTH = 500
_QUICK_PIXELS = 2**19
"""The thumbnail of an image up to this size is made in a moment, so an import leaves it until first use."""

decoding_turns = threading.BoundedSemaphore(DECODERS)


@dataclass(frozen=True)
class Stored:
    """An image whose blobs are stored. The fields are those of its row."""

    name: str
    digest: str
    original_digest: str | None
    width: int
    height: int


def clean_name(filename: str) -> str:
    """A relative path with "/" between its parts, which cannot climb out of a folder that it is put in."""
    # Multipart forms carry a quotation mark as %22.
    text = re.sub(r"[\x00-\x1f\x7f]", "", filename).replace("%22", '"')
    parts = re.split(r"[/\\]", re.sub(r"^[A-Za-z]:(?=[/\\])", "", text))
    return "/".join(part for part in parts if part not in ("", ".", "..")) or "image"


def add_image(
    database: Database,
    blobs: BlobStore,
    project_id: int,
    name: str,
    file: IO[bytes],
    modified: int | None = None,
) -> list[tuple[Image, bool]]:
    """The image of each page, and whether the project had it already; one that was deleted comes back.

    Raises InputError for a file that cannot be used.
    """
    pages = _store_pages(blobs, name, file)
    with database.write() as session:
        # Two uploads of one file take turns here, so the second finds the first's row.
        session.get_one(Project, project_id, with_for_update=True)
        added = [_add_row(session, project_id, page) for page in pages]
        if modified is not None:
            size, image_id = file.seek(0, 2), added[0][0].id
            session.merge(
                UploadedFile(
                    project_id=project_id, name=name, size=size, modified=modified, image_id=image_id
                )
            )
    # Until now no row named the blobs, so they may have been collected as unused.
    if not all(blobs.exists(image_key(page.digest)) for page in pages):
        _store_pages(blobs, name, file)
    return added


def store_image(blobs: BlobStore, name: str, path: Path) -> Stored:
    """Stores a file, or one of its `images.pages`, as an upload would, but leaves the database alone.

    Raises InputError for a file that cannot be used.
    """
    whole, frame = split_frame(path)
    if frame is None:
        with path.open("rb") as file:
            stored = _describe(name, file)
            _store_file(blobs, stored, file, thumbnail=stored.width * stored.height > _QUICK_PIXELS)
        return stored
    original = _file_digest(whole)
    if not blobs.exists(image_key(original)):
        store_image(blobs, name, whole)
    return _store_page(blobs, name, original, frame, decode(path))


def image_digest(path: Path) -> str:
    """The digest that a file, or one of its `images.pages`, has in a project."""
    whole, frame = split_frame(path)
    if frame is None:
        return _file_digest(path)
    return hashlib.sha256(_page_file(_file_digest(whole), frame, decode(path))).hexdigest()


def set_deleted(session: Session, image: Image, *, deleted: bool) -> bool:
    """Whether anything changed. The file and the labels stay either way."""
    if deleted == (image.deleted_at is not None):
        return False
    image.deleted_at = now() if deleted else None
    if image.labelled:
        ask_for_refit(session, image.project_id)
    return True


def _add_row(session: Session, project_id: int, page: Stored) -> tuple[Image, bool]:
    stored = session.scalar(select(Image).where(Image.project_id == project_id, Image.digest == page.digest))
    image = stored or Image(project_id=project_id, **asdict(page))
    session.add(image)
    session.flush()
    set_deleted(session, image, deleted=False)
    return image, stored is not None


def _describe(name: str, file: IO[bytes]) -> Stored:
    """The file itself stands for its first page."""
    if file.seek(0, 2) > MAX_BYTES:
        raise InputError(TOO_LARGE)
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"The name is over {MAX_NAME_LENGTH} characters, folders included. Shorten it.")
    file.seek(0)
    digest = hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    size = upright_size(file)
    with open_image(file) as image:
        has_pages = len(page_frames(image)) > 1
    return Stored(name, digest, digest if has_pages else None, *size)


def _store_pages(blobs: BlobStore, name: str, file: IO[bytes]) -> list[Stored]:
    pages = [first := _describe(name, file)]
    if first.original_digest:
        with decoding_turn(decoding_turns, (first.width, first.height)):
            for number, (frame, pixels) in enumerate(decode_later_pages(file), 2):
                pages.append(_store_page(blobs, page_name(name, number), first.digest, frame, pixels))
    _store_file(blobs, first, file)
    return pages


def _store_file(blobs: BlobStore, image: Stored, file: IO[bytes], *, thumbnail: bool = True) -> None:
    digest = image.digest
    if not blobs.exists(image_key(digest)):
        with decoding_turn(decoding_turns, (image.width, image.height)):
            # Only decoding to the end shows that a file is whole, and a reduced size is enough for that.
            pixels = decode(file, long_side=LONG_SIDES["thumbnail"])
            if thumbnail:
                save_picture(blobs, digest, "thumbnail", pixels)
        file.seek(0)
        blobs.put(image_key(digest), file)


def _store_page(blobs: BlobStore, name: str, original: str, frame: int, pixels: PIL.Image.Image) -> Stored:
    content = _page_file(original, frame, pixels)
    page = Stored(name, hashlib.sha256(content).hexdigest(), original, *pixels.size)
    if not blobs.exists(image_key(page.digest)):
        save_picture(blobs, page.digest, "thumbnail", pixels)
        blobs.put(image_key(page.digest), content)
    return page


def _page_file(original: str, frame: int, pixels: PIL.Image.Image) -> bytes:
    """A PNG that says where it came from, so that equal pages, such as blank ones, stay apart."""
    origin, file = PngInfo(), BytesIO()
    origin.add_text("Source", f"{original}, frame {frame}")
    pixels.save(file, "PNG", compress_level=1, pnginfo=origin)
    return file.getvalue()


def _file_digest(path: Path) -> str:
    status = path.stat()
    return _digest_of_version(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=4)
def _digest_of_version(path: Path, size: int, changed: int) -> str:
    """Remembered, or a file would be read again for each of its pages."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
