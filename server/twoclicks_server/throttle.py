"""Slows the guessing of passwords."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException

WINDOW_SECONDS = 60
TRIES_A_NAME = 5
TRIES_AN_ADDRESS = 30


class Throttle:
    """Counts by address, so that a stranger's guesses cannot lock the real user out."""

    def __init__(self) -> None:
        self._tries: deque[tuple[float, str, str]] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def attempt(self, address: str, name: str) -> Iterator[None]:
        """Counts against the limits unless the block ends without an error. Raises 429 past them."""
        with self._lock:
            started = time.monotonic()
            while self._tries and self._tries[0][0] <= started - WINDOW_SECONDS:
                self._tries.popleft()
            from_address = [entry for entry in self._tries if entry[1] == address]
            for_name = [entry for entry in from_address if entry[2] == name]
            for earlier, limit in ((for_name, TRIES_A_NAME), (from_address, TRIES_AN_ADDRESS)):
                if len(earlier) >= limit:
                    wait = math.ceil(earlier[0][0] + WINDOW_SECONDS - started)
                    detail = f"Too many wrong passwords. Try again in {wait} seconds."
                    raise HTTPException(429, detail, {"Retry-After": str(wait)})
            # Counted before the check, or guesses sent all at once would all get through.
            self._tries.append((started, address, name))
        yield
        with self._lock:
            self._tries = deque(entry for entry in self._tries if entry[1:] != (address, name))
