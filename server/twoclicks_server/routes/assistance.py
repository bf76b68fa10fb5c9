"""The models' help while labelling: masks from boxes and clicks, and what the live model believes."""

import threading
import time
from asyncio import sleep
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy import select

from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import merges
from twoclicks_core.labels import Prompt, Rectangle, clip_box, naming
from twoclicks_core.masks import Rle
from twoclicks_core.tables import Dismissal, Image, LabelClass, Project
from twoclicks_server.deps import DatabaseDep, MemberImage, WorkersDep
from twoclicks_server.routes.models import chosen_detector
from twoclicks_server.schemas import Id, Input, Output

router = APIRouter(prefix="/images/{image_id}", tags=["assistance"])

LIVE_WAIT_SECONDS = 3.0
_POLL_SECONDS = 0.05
MOST_WAITING = 96

# Each call that waits holds a thread, and saves need the rest.
_places = threading.BoundedSemaphore(MOST_WAITING)


class Prompts(Input):
    prompts: list[Prompt] = Field(max_length=256)


class Masks(Output):
    masks: list[Rle]


class ClassMask(Output):
    class_id: int
    rle: Rle


class ClassBox(Input):
    class_id: Id
    box: Rectangle


class Suggestion(Output):
    class_id: int
    box: Rectangle
    score: float
    detected: bool = Field(default=False, description="By the trained detector, and not by the live model.")


class Live(Output):
    """Its masks may be smaller than the image: scale them to it."""

    ready: bool = Field(description="There is a live model.")
    fresh: bool = Field(description="It has seen this image's last save.")
    hint: str | None = Field(description="What to add so that it can learn.")
    masks: list[ClassMask] = Field(default=[])
    unsure: Rle | None = None
    suggestions: list[Suggestion] = Field(default=[])
    dismissed: list[ClassBox]
    detector_id: int | None = Field(description="The trained model of objects that suggests boxes.")
    detecting: bool = Field(default=False, description="It is still looking: ask again for the suggestions.")


@router.post("/masks")
def make_masks(image: MemberImage, body: Prompts, workers: WorkersDep) -> Masks:
    """One mask for each prompt, at the size of the image. Nothing is saved."""
    for index, prompt in enumerate(body.prompts):
        with naming(f"prompts[{index}]"):
            prompt.fit(image.width, image.height)
    if not body.prompts:
        return Masks(masks=[])
    prompts = [prompt.model_dump(mode="json") for prompt in body.prompts]
    return Masks.model_validate(_call(workers, "prompt_masks", image_id=image.id, prompts=prompts))


@router.get("/live")
async def get_live(image: MemberImage, database: DatabaseDep, workers: WorkersDep) -> Live:
    """Waits up to three seconds for the live model to learn from this image's last save."""
    deadline = time.monotonic() + LIVE_WAIT_SECONDS
    while True:
        project = await run_in_threadpool(_read_project, database, image.project_id)
        fresh = project.live_revision_id >= (image.latest_revision_id or 0)
        if fresh or time.monotonic() >= deadline:
            break
        await sleep(_POLL_SECONDS)
    return await run_in_threadpool(_live, database, workers, project, image, fresh)


@router.post("/dismissed", status_code=204)
def dismiss_suggestion(image: MemberImage, body: ClassBox, database: DatabaseDep) -> None:
    """Remember a suggestion that was turned down. It is not a label."""
    box = clip_box(body.box, image.width, image.height)
    with database.write() as session:
        row = session.get(LabelClass, body.class_id)
        if row is None or row.project_id != image.project_id:
            raise InputError(f"The project has no class {body.class_id}. Use the id of one of its classes.")
        session.add(Dismissal(image_id=image.id, class_id=row.id, box=list(box)))


def _live(database: Database, workers: Workers, project: Project, image: Image, fresh: bool) -> Live:
    with database.read() as session:
        detector_id = chosen_detector(session, project.id)
    ready = project.live_key is not None
    belief = (
        _call(workers, "live", image_id=image.id, detector_id=detector_id) if ready or detector_id else {}
    )
    hint, dismissed = project.live_hint, _read_dismissed(database, image)
    return Live(ready=ready, fresh=fresh, hint=hint, dismissed=dismissed, detector_id=detector_id, **belief)


def _call(workers: Workers, name: str, **arguments: Any) -> dict[str, Any]:
    if not _places.acquire(blocking=False):
        raise HTTPException(
            429, "The workers are too busy to help. Try again in a moment.", {"Retry-After": "1"}
        )
    try:
        return workers.call(name, **arguments)
    finally:
        _places.release()


def _read_project(database: Database, project_id: int) -> Project:
    with database.read() as session:
        return session.get_one(Project, project_id)


def _read_dismissed(database: Database, image: Image) -> list[ClassBox]:
    with database.read() as session:
        rows = session.scalars(select(Dismissal).where(Dismissal.image_id == image.id)).all()
        merged = merges(session, image.project_id) if rows else {}
    return [
        ClassBox.model_validate({"class_id": merged.get(row.class_id, row.class_id), "box": row.box})
        for row in rows
    ]
