"""Work that a server does by itself, again and again."""

import logging
from collections.abc import AsyncIterator, Callable

import anyio
from anyio.to_thread import run_sync

logger = logging.getLogger(__name__)


async def every[Result](seconds: float, action: Callable[[], Result]) -> AsyncIterator[Result]:
    """The results of `action`, called in a thread after each pause. Of failures in a row, one is logged."""
    was_well = True
    while True:
        await anyio.sleep(seconds)
        try:
            result = await run_sync(action, abandon_on_cancel=True)
        except Exception as error:
            if was_well:
                logger.warning("A periodic task failed, and will be tried again: %s", error)
            was_well = False
        else:
            was_well = True
            yield result


async def repeat(seconds: float, action: Callable[[], object]) -> None:
    async for _ in every(seconds, action):
        pass
