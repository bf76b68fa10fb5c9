"""Names that no two live workers share, and that a restart takes over, so that it leaves no ghosts.

Process ids and host names repeat in containers. So a name has a random id of the data folder, and the number
of the first lock in that folder that nobody holds.
"""

import itertools
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from twoclicks_core.blobs import atomic_write


@dataclass(frozen=True)
class Names:
    folder_id: str
    number: int

    def of(self, queue: str) -> str:
        return f"{queue}@{socket.gethostname()}.{self.ending}"

    @property
    def ending(self) -> str:
        """Shared with all that had this place before, whatever their host was called."""
        return f"{self.folder_id}.{self.number}"


@contextmanager
def reserve_names(data: Path) -> Iterator[Names]:
    folder = data / "workers"
    with FileLock(folder / "id.lock"):
        if not (folder / "id").exists():
            with atomic_write(folder / "id") as file:
                file.write(secrets.token_hex(3).encode())
    for number in itertools.count(1):
        try:
            lock = FileLock(folder / f"{number}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            yield Names((folder / "id").read_text(), number)
        return
