"""Spreads a job's items over every long worker that is idle.

The job's own process lists the items in the store and works through them in parts. Helpers take parts too,
and leave their results in the store. The job gets all results in order, as if it had worked alone.
"""

import json
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import batched, islice
from typing import Any

from sqlalchemy.orm import Session

from twoclicks_core import job_parts
from twoclicks_core.errors import UnavailableError
from twoclicks_core.job_parts import Helper
from twoclicks_core.jobs import Attempt, JobLostError
from twoclicks_core.outages import patiently, read_patiently, write_patiently
from twoclicks_core.tables import Job, JobPart
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.vision.progress import Progress

PART_SECONDS = 2
MOST_IN_A_PART = 200
ITEMS_A_PAGE = 1000
WAIT_SECONDS = 0.1

type Json = Any
type Work = Callable[[Json], Json]
"""From an item to its result. It runs on two threads, and may be called again after an outage."""


@dataclass(frozen=True)
class Setting:
    """What a task is given, once in each process."""

    context: Context
    job_id: int
    brief: Json
    progress: Progress
    helping: bool


type Task = Callable[[Setting], Work]
"""Loads what the work needs. Helpers find it by its name in the tasks module's `SHARED`."""


@dataclass(frozen=True)
class _Share:
    task: str
    brief: Json
    folder: str

    def page_key(self, page: int) -> str:
        return f"{self.folder}/items-{page}"

    def results_key(self, part: JobPart) -> str:
        return f"{self.folder}/results-{part.id}"


def spread(
    context: Context,
    job: RunningJob,
    progress: Progress,
    phase: str,
    task: Task,
    brief: Json,
    items: Sequence[Json],
) -> Iterator[Json]:
    """The result for each item, in order."""
    share = _Share(task.__name__, brief, f"scratch/{job.id}/{uuid.uuid4().hex}")
    for page, listed in enumerate(batched(items, ITEMS_A_PAGE, strict=False)):
        patiently(
            partial(context.blobs.put, share.page_key(page), json.dumps(listed).encode(), durable=False)
        )
    # Offered first, so that helpers load their models while this process loads its own.
    write_patiently(
        context.database, lambda session: job_parts.offer(session, job.attempt, asdict(share), len(items))
    )
    work = patiently(partial(task, Setting(context, job.id, brief, progress, helping=False)))
    yield from _Owner(context, job.attempt, share, work).results(partial(progress.report, phase), len(items))
    write_patiently(context.database, lambda session: job_parts.withdraw(session, job.attempt))


def help_with(context: Context, helper: Helper, tasks: Mapping[str, Task]) -> None:
    """Work on parts until none is left, or a queued job needs this worker."""
    job = read_patiently(context.database, lambda session: session.get_one(Job, helper.attempt.job_id))
    if job.share is None:
        raise JobLostError
    share = _Share(**job.share)
    work = patiently(
        partial(tasks[share.task], Setting(context, job.id, share.brief, Progress(), helping=True))
    )
    hand = _Hand(context, helper, share, work)
    for part, results in hand.parts():
        hand.store(part, results)
    write_patiently(context.database, helper.hand_back, shared=True)


class _Hand[Who: Attempt | Helper]:
    """One process that takes parts."""

    def __init__(self, context: Context, who: Who, share: _Share, work: Work) -> None:
        self._database, self._blobs = context.database, context.blobs
        self._who, self._share, self._work = who, share, work
        self._in_hand: deque[JobPart] = deque()
        self._page = lru_cache(1)(self._read_page)
        self._made, self._started_at = 0, time.monotonic()

    def parts(self) -> Iterator[tuple[JobPart, Iterator[Json]]]:
        """Use up each part's results before asking for the next. The threads run on across parts."""
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(lambda item: patiently(partial(self._work, item)), self._items(), buffersize=3)
            while self._in_hand:
                part = self._in_hand[0]
                yield part, islice(self._counted(results), part.stop - part.start)
                self._in_hand.popleft()

    def store(self, part: JobPart, results: Iterable[Json]) -> None:
        def send() -> None:
            lines.seek(0)
            self._blobs.put(self._share.results_key(part), lines)

        with tempfile.TemporaryFile() as lines:
            lines.writelines(json.dumps(result).encode() + b"\n" for result in results)
            patiently(send)
        write_patiently(
            self._database, lambda session: job_parts.finish(session, self._who, part.id), shared=True
        )

    def _items(self) -> Iterator[Json]:
        while part := write_patiently(self._database, self._take, shared=True):
            self._in_hand.append(part)
            for index in range(part.start, part.stop):
                yield self._page(index // ITEMS_A_PAGE)[index % ITEMS_A_PAGE]

    def _take(self, session: Session) -> JobPart | None:
        """As much as this process does in `PART_SECONDS`, be it on one core or on a GPU."""
        size = int(PART_SECONDS * self._made / max(time.monotonic() - self._started_at, 1e-3))
        in_hand = [part.id for part in self._in_hand]
        return job_parts.take(session, self._who, min(max(size, 1), MOST_IN_A_PART), in_hand)

    def _counted(self, results: Iterator[Json]) -> Iterator[Json]:
        for result in results:
            self._made += 1
            yield result

    def _read_page(self, page: int) -> Json:
        return json.loads(self._fetch(self._share.page_key(page)))

    def _fetch(self, key: str) -> bytes:
        if (content := patiently(partial(self._blobs.get, key))) is None:
            raise UnavailableError(
                "A file of the job is missing. Give all workers the same TWOCLICKS_STORAGE."
            )
        return content


class _Owner(_Hand[Attempt]):
    """The job's own process. It stores a part of its own only if an earlier one is still out."""

    _given = 0
    """How many results the job has had."""
    _waiting = 0
    """How many more are ready."""

    def results(self, report: Callable[[int, int], None], total: int) -> Iterator[Json]:
        def reported(made: Iterable[Json]) -> Iterator[Json]:
            for count, result in enumerate(made, 1):
                yield result
                report(self._given + self._waiting + count, total)

        report(0, total)
        while self._given < total:
            for part, made in self.parts():
                yield from self._collect()
                if part.start == self._given:
                    yield from reported(made)
                    self._given = part.stop
                else:
                    self.store(part, reported(made))
            yield from self._collect()
            report(self._given + self._waiting, total)
            if self._given < total:
                time.sleep(WAIT_SECONDS)

    def _take(self, session: Session) -> JobPart | None:
        job_parts.forget(session, self._who, self._given)
        return super()._take(session)

    def _collect(self) -> Iterator[Json]:
        """The stored results that are next in order."""
        ready = read_patiently(
            self._database, lambda session: job_parts.finished(session, self._who, self._given)
        )
        self._waiting = 0
        for part in ready:
            if part.start > self._given:
                self._waiting += part.stop - part.start
                continue
            key = self._share.results_key(part)
            yield from map(json.loads, self._fetch(key).splitlines())
            self._given = part.stop
            patiently(partial(self._blobs.delete, key))
