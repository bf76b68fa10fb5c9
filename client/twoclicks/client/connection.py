"""What every part of the client does: make requests, wait for jobs and fetch their files."""

import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Self

import httpx

from twoclicks.client.errors import ApiError, JobError, read_error
from twoclicks.client.records import Job
from twoclicks_core.blobs import atomic_write
from twoclicks_core.errors import InputError

FilePath = str | PathLike[str]
POLL_SECONDS = 0.25
_POSTS_SAFE_TO_REPEAT = re.compile(r".*/(predict|masks|images|known|bulk|boundaries|promote|cancel)")


def check_is_no_folder(path: FilePath) -> None:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Give a file, such as {Path(path, 'download.zip')}.")


def given(**values: object) -> dict[str, Any]:
    """For a query, which has no way to say None."""
    return {name: value for name, value in values.items() if value is not None}


def sendable(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return os.fsencode(name).decode(errors="replace")


def _asked_wait(response: httpx.Response) -> float | None:
    """The seconds after which the server wants the request again, if sending it twice can do no harm."""
    request, seconds = response.request, response.headers.get("Retry-After", "")
    # A 503 can follow a commit whose acknowledgement was lost. A 429 always comes before any change.
    is_harmless = request.method != "POST" or _POSTS_SAFE_TO_REPEAT.fullmatch(request.url.path)
    if seconds.isdecimal() and (response.status_code == 429 or (response.status_code == 503 and is_harmless)):
        # Callers that were refused together should not all come back together.
        return max(float(seconds), 1) * random.uniform(1, 1.25)
    return None


class Connection:
    def __init__(self, url: str, token: str, *, timeout: float = 180, patience: float = 90) -> None:
        """`patience` is how many seconds a request may spend waiting, when a busy server asks it to."""
        self._patience = patience
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/",
            headers={"Authorization": f"Bearer {token.strip()}".strip()},
            timeout=httpx.Timeout(timeout, connect=10),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def request(self, method: str, path: str, **options: Any) -> Any:
        """The JSON reply of any route. `path` follows /api/, and `options` are those of `httpx.request`."""
        with self._send(method, path, **options) as response:
            return response.json() if response.read() else None

    def job(self, job_id: int) -> Job:
        return Job(**self.request("GET", f"jobs/{job_id:d}"))

    def wait_for_job(
        self, job_id: int, *, progress: Callable[[Job], object] | None = None, timeout: float | None = None
    ) -> Job:
        """A job of any kind, once it is done. `progress` is given it each time that it changes.

        Raises JobError if it fails or is cancelled, and TimeoutError after `timeout` seconds.
        """
        started_at, previous = time.monotonic(), None
        while True:
            job = self.job(job_id)
            if progress and job != previous:
                progress(job)
            if job.state == "done":
                return job
            if job.state not in ("queued", "running"):
                raise JobError(job)
            if timeout is not None and time.monotonic() - started_at >= timeout:
                raise TimeoutError(f"Job {job_id} is still {job.state}. Wait again, or cancel it.")
            previous = job
            time.sleep(POLL_SECONDS)

    def download(self, job_id: int, path: FilePath) -> None:
        """Write the file that a job made. It appears only once it is whole."""
        self._save(f"jobs/{job_id:d}/download", path)

    def _save(self, route: str, path: FilePath, **options: Any) -> None:
        check_is_no_folder(path)
        with self._send("GET", route, **options) as response, atomic_write(Path(path)) as file:
            file.writelines(response.iter_bytes())

    @contextmanager
    def _send(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A reply that is no refusal, with its body still to be read."""
        waited = 0.0
        try:
            while True:
                with self._http.stream(method, path, **options) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                wait = _asked_wait(response)
                if wait is None or (waited := waited + wait) > self._patience:
                    raise read_error(response)
                time.sleep(wait)
        except httpx.TransportError as error:
            raise ApiError(
                f"No reply came from {self._http.base_url} ({error}). "
                "Check the address, and that twoclicks is running there.",
                None,
            ) from error
