"""Files in a request's body, read only once the caller is known to be allowed and the disk to have room.

FastAPI would put an `UploadFile` parameter on disk before it runs any dependency, so no route has one.
"""

import shutil
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import FormData, UploadFile
from starlette.requests import ClientDisconnect

from twoclicks_core.blobs import BlobStore, FolderStore
from twoclicks_core.errors import InputError
from twoclicks_core.outages import is_disk_full
from twoclicks_core.upkeep.pairing import check_store
from twoclicks_server.deps import ReviewerProject

FILES_A_REQUEST = 1000
_FILE = {"type": "string", "format": "binary"}
_FILES = {"type": "array", "items": _FILE, "maxItems": FILES_A_REQUEST}
_MAKE_ROOM = "Ask the server's admin to make room, or send less."


def _body(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": required}
    return {
        "requestBody": {"required": bool(required), "content": {"multipart/form-data": {"schema": schema}}}
    }


def takes_files(*, required: bool = True, **fields: Any) -> dict[str, Any]:
    """A route's `openapi_extra`. `fields` has the schemas of the form's other fields."""
    return _body({"files": _FILES, **fields}, ["files"] * required)


TAKES_FILE = _body({"file": _FILE}, ["file"])


def form_after(guard: Any, *, kept: bool = True) -> Any:
    """A dependency that gives the form. `guard` is the annotation that checks the caller's role.

    Files that are `kept` must not go into the empty folder under a share that is not mounted.
    """

    # FastAPI goes on to a route's next dependency after a malformed id, but not to one that needs it.
    async def read(_allowed: guard, request: Request) -> AsyncIterator[FormData]:
        if kept:
            await run_in_threadpool(check_store, request.app.state.database, request.app.state.blobs)
        _check_room(int(request.headers.get("content-length", 0)), request.app.state.blobs)
        try:
            form = await request.form(max_files=FILES_A_REQUEST)
        except ClientDisconnect, ValueError:
            raise HTTPException(400, "The form is cut short or malformed. Send it again.") from None
        except OSError as error:
            if not is_disk_full(error):
                raise
            raise HTTPException(413, f"The server's disk has no room for the upload. {_MAKE_ROOM}") from None
        try:
            yield form
        finally:
            await form.close()

    return Depends(read)


def files_after(guard: Any) -> Any:
    """The same for the form's `files`, of which there must be some."""

    async def get(form: Annotated[FormData, form_after(guard)]) -> list[UploadFile]:
        return files_in(form)

    return Depends(get)


def file_after(guard: Any, *, kept: bool = True) -> Any:
    """The same for its one `file`."""

    async def get(form: Annotated[FormData, form_after(guard, kept=kept)]) -> UploadFile:
        file, *others = files_in(form, "file")
        if others:
            raise InputError("file: Send one file at a time.")
        return file

    return Depends(get)


ReviewerForm = Annotated[FormData, form_after(ReviewerProject)]


def files_in(form: FormData, name: str = "files") -> list[UploadFile]:
    parts = form.getlist(name)
    files = [part for part in parts if isinstance(part, UploadFile)]
    if not parts:
        raise InputError(f"{name}: Field required.")
    if len(files) < len(parts):
        raise InputError(
            f"{name}: This is text, not a file. Send it with a file name (in curl, put @ before the path)."
        )
    return files


def _check_room(size: int, blobs: BlobStore) -> None:
    """A body goes to the temporary folder, and from there to the store. The two may be on one disk."""
    folders = {"temporary": Path(tempfile.gettempdir())}
    if isinstance(blobs, FolderStore):
        folders["data"] = next(folder for folder in (blobs.root, *blobs.root.parents) if folder.exists())
    needed: Counter[int] = Counter()
    for name, folder in folders.items():
        needed[disk := folder.stat().st_dev] += size
        if needed[disk] > (free := shutil.disk_usage(folder).free):
            raise HTTPException(
                413,
                f"The server's disk has no room for the upload: it needs {needed[disk] / 2**20:,.1f} MB, "
                f"and the {name} folder has {free / 2**20:,.1f} MB free. {_MAKE_ROOM}",
            )
