"""Unpacks a zip that may have come from anyone."""

import lzma
import re
import shutil
import stat
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import is_hidden
from twoclicks_core.outages import is_disk_full

MAX_FILES = 2_000_000
MAX_DEPTH = 32
MAX_EXPANSION = 100
"""Times the zip's own size. Labels shrink to about a tenth, and images hardly at all."""
ALWAYS_ALLOWED = 256 * 2**20
_OUTSIDE = re.compile(r"^/|(^|/)([a-zA-Z]:|\.\.(/|$))")
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


def unpack(zip: Path, into: Path) -> None:
    """Every entry is checked before any is written. Hidden files, and those of __MACOSX, are left out."""
    try:
        with zipfile.ZipFile(zip) as archive:
            entries = check_entries(archive.infolist(), zip.stat().st_size)
            into.mkdir(parents=True, exist_ok=True)
            if (size := sum(entry.file_size for entry, _ in entries)) > shutil.disk_usage(into).free:
                raise InputError(
                    f"The zip holds {size // 2**20} MB, more than is free. Make room on the disk."
                )
            for entry, name in entries:
                _extract(archive, entry, into, name)
    except _DAMAGE as error:
        raise InputError(
            f"The file is not a zip, or is cut off or damaged ({error}). Zip it again."
        ) from None


def check_entries(entries: list[zipfile.ZipInfo], packed: int) -> list[tuple[zipfile.ZipInfo, str]]:
    """The files of a zip of `packed` bytes, each with its tidied name. Raises InputError if it is unsafe."""
    if len(entries) > MAX_FILES:
        raise InputError(f"The zip has over {MAX_FILES:,} files. Split it into several.")
    # ZipFile never gives more bytes than an entry declares.
    if (size := sum(entry.file_size for entry in entries)) > max(ALWAYS_ALLOWED, MAX_EXPANSION * packed):
        largest = max(entries, key=lambda entry: entry.file_size)
        raise InputError(
            f"The zip would expand to {size // 2**20} MB, over {MAX_EXPANSION} times its size. Its largest "
            f"file is {largest.filename!r}. Leave that out, or zip the files with no compression."
        )
    kept = []
    for entry in entries:
        name = _name(entry)
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if _OUTSIDE.search(name):
            raise InputError(f"The zip's entry {name!r} leads outside it. Zip the data set's own folder.")
        if stat.S_ISLNK(entry.external_attr >> 16):
            raise InputError(f"The zip's entry {name!r} is a link. Zip the file that it points to.")
        if entry.flag_bits & _ENCRYPTED:
            raise InputError(f"The zip's entry {name!r} is encrypted. Zip it with no password.")
        if is_too_long("/".join(parts)):
            raise InputError(
                f"The zip's entry {name[:200]!r} has too long a name, or lies over {MAX_DEPTH} folders deep. "
                "Shorten its path."
            )
        if parts and not name.endswith("/") and not any(map(is_hidden, parts)):
            kept.append((entry, "/".join(parts)))
    return kept


def is_too_long(name: str) -> bool:
    parts = name.encode(errors="replace").split(b"/")
    return len(parts) > MAX_DEPTH or max(map(len, parts)) > 255 or sum(map(len, parts)) > 1000


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        # macOS and Linux write UTF-8 without saying so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _extract(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, into: Path, name: str) -> None:
    path = into / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(entry) as source, path.open("xb") as file:
            shutil.copyfileobj(source, file)
    except FileExistsError, NotADirectoryError:
        raise InputError(f"The zip's entry {name!r} has the name of another. Rename one of them.") from None
    except (*_DAMAGE, OSError) as error:
        if is_disk_full(error):
            raise
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise InputError(f"The zip's entry {name!r} cannot be unpacked ({cause}). Zip it again.") from None
