"""How many of a project's images are still to be prepared.

Unlabelled ones are prepared only while they fit in part of the cache. More would push out the features and
box masks of the labelled ones, which every training reads.
"""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.selection import in_project
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Image
from twoclicks_core.tables.workers import UNPREPARED

UNLABELLED_SHARE = 0.5
FEATURE_BYTES = 2 * 384 * 32**2
"""Of a square image, which has the most."""


@dataclass(frozen=True)
class Backlog:
    labelled: int
    unlabelled: int
    beyond_cache: int
    """Those of the unlabelled that wait until someone opens them, or labels others."""

    @property
    def images(self) -> int:
        return self.labelled + self.unlabelled

    @property
    def due(self) -> int:
        return self.images - self.beyond_cache


def backlog(session: Session, project_id: int, settings: Settings) -> Backlog:
    unprepared = select(func.count()).where(Image.project_id == project_id, UNPREPARED)
    labelled, unlabelled = (
        session.execute(unprepared.where(Image.labelled == kind)).scalar_one() for kind in (True, False)
    )
    if not unlabelled:
        return Backlog(labelled, 0, 0)
    wanting = session.execute(select(func.count()).where(in_project(project_id), ~Image.labelled))
    excess = wanting.scalar_one() - int(UNLABELLED_SHARE * settings.cache_gb * 10**9 / FEATURE_BYTES)
    return Backlog(labelled, unlabelled, min(max(excess, 0), unlabelled))
