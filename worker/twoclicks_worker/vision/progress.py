"""How long work tells its caller, a job or a terminal, where it stands."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from twoclicks_worker.vision.threads import thread_limit


class Progress:
    """Ignores everything; subclasses show it."""

    def report(self, phase: str, done: float, total: float) -> None:
        """`done` of this phase's `total` steps are finished."""

    def log(self, text: str) -> None:
        """Something that the user should know."""

    def track[Item](self, phase: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        self.report(phase, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            self.report(phase, done, total)

    def map[Item, Result](
        self, phase: str, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Results in order. Two items are under way at once, so decoding one overlaps encoding another."""
        if thread_limit() == 1:
            yield from self.track(phase, map(work, items), len(items))
            return
        with ThreadPoolExecutor(2) as pool:
            yield from self.track(phase, pool.map(work, items, buffersize=3), len(items))
