"""Asks a part of the installation something, without ever waiting long for one that hangs."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 2
FRESH_SECONDS = 2


class Probe[Answer]:
    """However many callers there are, it has one thread at a time, apart from those that serve people."""

    def __init__(self, name: str, ask: Callable[[], Answer]) -> None:
        self._name, self._ask = name, ask
        self._asking: Future[Answer | None] = Future()
        self._asking.set_result(None)
        self._started = self._ended = -math.inf
        self._was_well = True

    async def answer(self) -> Answer | None:
        """None if asking fails or takes too long. The log is told why, once for each spell of trouble."""
        if self._asking.done() and time.monotonic() - self._ended >= FRESH_SECONDS:
            self._asking, self._started = Future(), time.monotonic()
            threading.Thread(target=self._run, args=[self._asking], daemon=True).start()
        asking = self._asking
        if not asking.done() and (left := self._started + PATIENCE_SECONDS - time.monotonic()) > 0:
            await asyncio.wait([asyncio.wrap_future(asking)], timeout=left)
        if asking.done():
            return asking.result()
        self._complain(f"No answer came within {PATIENCE_SECONDS} seconds.")
        return None

    def _run(self, asking: Future[Answer | None]) -> None:
        try:
            answer, self._was_well = self._ask(), True
        except Exception as error:
            answer = None
            self._complain(str(error))
        self._ended = time.monotonic()
        asking.set_result(answer)

    def _complain(self, cause: str) -> None:
        if self._was_well:
            logger.warning("The check of the %s failed. %s", self._name, cause)
        self._was_well = False
