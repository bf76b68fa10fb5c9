"""How long work tells its caller, a job or a terminal, where it stands."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Progress:
    """Ignores everything; subclasses show it."""

    def report(self, phase: str, done: float, total: float) -> None:
        """`done` of this phase's `total` steps are finished."""

    def log(self, text: str) -> None:
        """Something that the user should know."""

    def track(self, phase: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        self.report(phase, 0, total)
        for done, item in enumerate(items, 1):
            yield item
            self.report(phase, done, total)

    def map(self, phase: str, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Results in order. Two items are under way at once, so decoding one overlaps encoding another."""
        return self.track(phase, _look_ahead(work, items), len(items))


def _look_ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    # Executor.map would queue every item, and hold every result that the caller has not taken yet.
    with ThreadPoolExecutor(2) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 3:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
