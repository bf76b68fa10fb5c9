"""Stored files as replies. They pass through the server, so that each request has its access checked."""

import hashlib
import re
from collections.abc import Generator, Mapping
from contextlib import closing
from pathlib import Path
from typing import override
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import FileResponse, Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from twoclicks_core.blobs import BlobStore

# Another data folder served at the same address has other images under the same ids, but also another cookie.
CACHED = {"Cache-Control": "private, max-age=31536000, immutable", "Vary": "Cookie, Authorization"}
_CHUNK_BYTES = 2**19
_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{1,18})?")


class JpegResponse(Response):
    media_type = "image/jpeg"


class Stream(StreamingResponse):
    """Closes its generator even if the client goes away, which frees the file or connection that it holds."""

    def __init__(
        self, chunks: Generator[bytes], status_code: int = 200, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(chunks, status_code, headers)
        self._chunks = chunks

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with closing(self._chunks):
            await super().__call__(scope, receive, send)


class Download(Stream):
    media_type = "application/octet-stream"


def jpeg(content: Path | bytes) -> Response:
    if isinstance(content, Path):
        return FileResponse(content, headers=CACHED, media_type=JpegResponse.media_type)
    return JpegResponse(content, headers=CACHED)


def download(request: Request, blobs: BlobStore, key: str, name: str) -> Download | None:
    """None if there is no such blob. It is sent as it is read, and a download that broke off can go on."""
    if (entry := blobs.entry(key)) is None:
        return None
    tag = f'"{hashlib.sha256(key.encode()).hexdigest()}"'
    filename = f'filename="{name}"' if quote(name) == name else f"filename*=utf-8''{quote(name)}"
    headers = {"ETag": tag, "Accept-Ranges": "bytes", "Content-Disposition": f"attachment; {filename}"}
    part = _asked_part(request, tag, entry.size)
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{entry.size}"
    sent = part or range(entry.size)
    headers["Content-Length"] = str(len(sent))
    return Download(_chunks(blobs, key, sent), 206 if part else 200, headers)


def _asked_part(request: Request, tag: str, size: int) -> range:
    """Empty for the whole file, which HTTP allows as the answer to any other kind of range."""
    asked = _RANGE.fullmatch(request.headers.get("Range", ""))
    if not asked or request.headers.get("If-Range", tag) != tag:
        return range(0)
    return range(int(asked[1]), min(int(asked[2] or size) + 1, size))


def _chunks(blobs: BlobStore, key: str, part: range) -> Generator[bytes]:
    left = len(part)
    with blobs.reading(key, part.start) as file:
        while left and (chunk := file.read(min(left, _CHUNK_BYTES))):
            left -= len(chunk)
            yield chunk
