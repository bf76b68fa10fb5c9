"""The background queue's work, in short steps: live refits, then preparing images, then advice."""

import time
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import chain

from cachetools import LRUCache, TTLCache
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from twoclicks_core.batch_writes import write_in_batches
from twoclicks_core.jobs import busy_workers
from twoclicks_core.label_store import ask_for_refit
from twoclicks_core.tables import Image, Project
from twoclicks_core.upkeep.pairing import pairing_id
from twoclicks_core.workers import HEARTBEAT_SECONDS, alive_workers
from twoclicks_worker.context import Context
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.process import repeat
from twoclicks_worker.projects.advice import doubt_labels, rank_images
from twoclicks_worker.projects.claims import WANTED_FOR, Claims, has_unprepared, wanted_images
from twoclicks_worker.projects.live_model import LiveModel, free_for, stale_projects
from twoclicks_worker.projects.preparing import Preparer
from twoclicks_worker.projects.toolkit import toolkit

STEP_SECONDS = 0.15
MOST_WARMED = 12
QUIET_SECONDS = 3
"""Advice waits this long after a refit, as a person who is drawing will soon need the next one."""


def background_step(context: Context) -> bool:
    """Do a little work. True if there may be more."""
    with context.database.read() as session:
        pairing = pairing_id(session)
    return toolkit(context).install() and _background(context, pairing).step()


class Background:
    def __init__(self, context: Context, encoders: Encoders, claims: Claims) -> None:
        self._context, self._encoders, self._claims = context, encoders, claims
        self._preparer = Preparer(context, encoders)
        self._live: LRUCache[int, LiveModel] = LRUCache(4)
        self._warmed: TTLCache[int, bool] = TTLCache(256, WANTED_FOR.total_seconds())
        self._needing_advice: set[int] = set()
        self._advice: Iterator[None] | None = None
        self._refitted_at = 0.0
        self._needing_doubts: set[int] = set()
        # What went wrong before, such as a lack of memory, may have passed.
        with context.database.read() as session:
            failed = session.scalars(select(Image.id).where(Image.prepare_error.is_not(None))).all()
        again = update(Image).values(prepared=False, prepare_error=None)
        write_in_batches(context.database, again, Image.id, failed)

    def step(self) -> bool:
        refitted = self._refit()
        with self._context.database.read() as session:
            warms, gives_way = self._place(session)
            wanted = wanted_images(session)
        for image in wanted[:MOST_WARMED] if warms else ():
            if image.id not in self._warmed:
                self._warmed[image.id] = True
                if not self._prepare(self._claims.take(image), warm=True):
                    self._preparer.warm(image)
                return True
        # A job prepares what it needs itself, and should have the processor.
        if gives_way:
            return refitted
        claimed = next(filter(None, map(self._claims.take, wanted)), None) or self._claims.take_next()
        prepared = self._prepare(claimed)
        return self._advise(hurried=prepared) or prepared or refitted

    def _place(self, session: Session) -> tuple[bool, bool]:
        """Whether it makes embeddings for an interactive worker beside it, and whether a job runs here."""
        workers = {worker.name: worker for worker in alive_workers(session)}
        if (me := workers.get(self._context.name)) is None:
            return False, False
        beside = [worker for worker in workers.values() if worker.folder == me.folder]
        is_first = me.name == min(worker.name for worker in beside if worker.queues == me.queues)
        busy = [workers[name] for name in busy_workers(session) if name in workers]
        return (
            is_first and any("interactive" in worker.queues for worker in beside),
            any(worker.processor == me.processor for worker in busy),
        )

    def _live_model(self, project_id: int) -> LiveModel:
        return self._live.setdefault(project_id, LiveModel(self._context, self._encoders, project_id))

    def _refit(self) -> bool:
        projects = stale_projects(self._context)
        for project_id in projects:
            if self._live_model(project_id).refit():
                self._needing_advice.add(project_id)
                self._refitted_at = time.monotonic()
        return bool(projects)

    def _prepare(self, image: Image | None, *, warm: bool = False) -> bool:
        """Says whether there was a claimed image to prepare."""
        if image is None:
            return False
        with self._claims.holding(image):
            self._claims.finish(image, self._preparer.prepare(image, warm=warm))
        # Only after the commit, or two workers that finish together would each leave this to the other.
        with self._context.database.read() as session:
            is_mine = self._may_keep(session, image.project_id)
            was_last = not has_unprepared(session, image.project_id, labelled=image.labelled)
        if is_mine:
            self._needing_advice.add(image.project_id)
        # A refit is also how another worker's live model hears that there are new images to rank.
        is_news = not is_mine or (image.labelled and not self._live_model(image.project_id).knows(image))
        if was_last and is_news:
            with self._context.database.write(shared=True) as session:
                ask_for_refit(session, image.project_id)
        return True

    def _may_keep(self, session: Session, project_id: int) -> bool:
        free = select(Project.id).where(Project.id == project_id, free_for(self._context.name))
        return session.scalar(free) is not None

    def _advise(self, *, hurried: bool) -> bool:
        """While images wait to be prepared, advice gets a tenth of its usual time, and doubts wait."""
        if self._advice is None and (self._needing_advice or (self._needing_doubts and not hurried)):
            live = self._live_model((self._needing_advice or self._needing_doubts).pop())
            (self._needing_doubts.add if hurried else self._needing_doubts.discard)(live.project_id)
            # With no classes, it was not fitted since this worker started.
            if not (live.classes or live.refit()):
                return True
            self._advice = chain(rank_images(live), () if hurried else doubt_labels(live))
        if self._advice is None:
            return False
        if time.monotonic() - self._refitted_at < QUIET_SECONDS:
            time.sleep(0 if hurried else 0.05)
            return True
        # Put back only if it neither ends nor fails.
        advice, self._advice = self._advice, None
        deadline = time.monotonic() + STEP_SECONDS / (10 if hurried else 1)
        for _ in advice:
            if time.monotonic() > deadline:
                self._advice = advice
                break
        return True


@lru_cache(1)
def _background(context: Context, _pairing: str | None) -> Background:
    """Made anew after a restore, when ids may stand for other rows."""
    return Background(context, toolkit(context).encoders(), _claims(context))


@cache
def _claims(context: Context) -> Claims:
    claims = Claims(context.database, context.settings)
    repeat(claims.renew, HEARTBEAT_SECONDS)
    return claims
