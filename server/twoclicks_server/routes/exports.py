"""Taking a project's labels, pseudo-labels or predictions out as a data set."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field
from sqlalchemy import select

from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.formats.catalog import FORMATS, WRITABLE
from twoclicks_core.pseudo_labels import current_run
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.selection import chosen_images
from twoclicks_core.tables import Image, Model
from twoclicks_server.accounts import Caller
from twoclicks_server.deps import CurrentUser, DatabaseDep, ReviewerProject, WorkersDep, require_role, role_in
from twoclicks_server.image_records import Selection
from twoclicks_server.routes.jobs import JobOut, check_labels_teach, queue_job
from twoclicks_server.schemas import Id, Output

router = APIRouter(tags=["data sets"])

ReadFormat = Literal[*FORMATS]  # type: ignore[valid-type]
WrittenFormat = Literal[*WRITABLE]  # type: ignore[valid-type]


class FormatOut(Output):
    name: str
    description: str
    writable: bool


class Export(Selection):
    format: WrittenFormat
    source: Literal["labels", "pseudo_labels", "predictions"] = "labels"
    model_id: Id | None = Field(default=None, description="For predictions: a model of masks or objects.")
    refresh: bool = Field(
        default=False, description="For pseudo-labels: make them anew first. Needs an admin."
    )
    images: bool = Field(default=True, description="Whether the zip holds the images too.")


@router.get("/formats")
def list_formats() -> list[FormatOut]:
    """All can be imported."""
    return [FormatOut.model_validate(one) for one in FORMATS.values()]


@router.post("/projects/{project_id}/exports", status_code=202)
def start_export(
    project: ReviewerProject, body: Export, user: CurrentUser, database: DatabaseDep, workers: WorkersDep
) -> JobOut:
    """The job's result has a `file` to download, the number of `images`, and `notes` on what was left out."""
    check_export(database, project.id, body, user)
    with database.read() as session:
        chosen = select(Image.id).where(chosen_images(project.id, body.states, body.splits))
        if session.scalar(chosen.limit(1)) is None:
            raise InputError("No image is in these states and splits. Choose others, or add images.")
        if body.source == "pseudo_labels" and not body.refresh and current_run(session, project.id) is None:
            raise InputError("The project has no pseudo-labels yet. Generate them first, or set refresh.")
    if body.refresh:
        check_labels_teach(database, project.id, choose_recipe(), hold_back=False)
    return queue_job(database, workers, project.id, "export", body.model_dump())


def check_export(database: Database, project_id: int, export: Export, user: Caller) -> None:
    """What can be checked before the project has its images."""
    if export.refresh and export.source != "pseudo_labels":
        raise InputError("Only pseudo-labels can be refreshed. Set source to pseudo_labels.")
    if (export.source == "predictions") != (export.model_id is not None):
        raise InputError("Give model_id with the source predictions, and with no other.")
    with database.read() as session:
        if export.refresh:
            require_role(role_in(session, user, project_id), "admin")
        if export.model_id is not None:
            model = session.get(Model, export.model_id)
            if model is None or model.project_id != project_id:
                raise InputError(f"The project has no model {export.model_id}. Take an id from its models.")
            if choose_recipe(model.task).finds_boundaries:
                raise InputError(
                    f"Model {model.id} gives boundaries, which no data set holds. Predict a batch with it."
                )
