"""What a model makes of a new photo or of one of the project's images."""

import base64
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Response
from pydantic import Field
from starlette.datastructures import UploadFile

from twoclicks_core.blobs import BlobStore
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError
from twoclicks_core.images import upright_size
from twoclicks_core.masks import Rle
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.reply_forms import Form, check_form
from twoclicks_core.tables import Model
from twoclicks_core.workers import alive_names
from twoclicks_server.deps import BlobsDep, DatabaseDep, MemberImage, MemberModel, MemberProject, WorkersDep
from twoclicks_server.forms import TAKES_FILE, file_after
from twoclicks_server.overload import Place, place_after
from twoclicks_server.prediction_records import Prediction, prediction_record
from twoclicks_server.received_files import received
from twoclicks_server.routes.models import latest_promotions, model_classes
from twoclicks_server.schemas import Output

router = APIRouter(tags=["prediction"])

TIMEOUT_SECONDS = 120
THRESHOLD = "The least score of an object, or strength of a boundary. By default, the model's own."

# An SVG that is opened by itself is a document of this origin, and may hold the names of classes.
_NO_SCRIPT = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox"}
_PICTURES = {"png": "image/png", "overlay": "image/jpeg"}


@dataclass
class Wanted:
    format: Annotated[
        Form,
        Query(
            description="json has COCO RLE. A PNG holds each pixel's class index, the id of its object, "
            "or the strength of its boundary. An overlay is a JPEG to look at. polygons is for masks, and "
            "svg for boundaries."
        ),
    ] = "json"
    threshold: Annotated[
        float | None,
        Query(gt=0, le=1, description=THRESHOLD),
    ] = None
    class_id: Annotated[int | None, Query(description="For a picture: this class's boundaries alone.")] = None


WantedDep = Annotated[Wanted, Depends()]


@dataclass
class Turn:
    """The right to one call to the workers. A request that cannot have it is refused with its body unread."""

    place: Place
    database: Database
    workers: Workers

    def call(self, name: str, **arguments: object) -> dict[str, Any]:
        with self.database.read() as session:
            count = len(alive_names(session, "interactive"))
        with self.place.calling(count):
            return self.workers.call(name, TIMEOUT_SECONDS, **arguments)


def _turn_after(guard: Any) -> Any:
    async def get(
        place: Annotated[Place, place_after(guard)], database: DatabaseDep, workers: WorkersDep
    ) -> Turn:
        return Turn(place, database, workers)

    return Depends(get)


ModelTurn = Annotated[Turn, _turn_after(MemberModel)]
ProjectTurn = Annotated[Turn, _turn_after(MemberProject)]


class Marks(Output):
    """Pixels in neither mask are taught as no boundary."""

    width: int
    height: int
    source: str = Field(description="What they came from, in words.")
    positive: Rle
    ignore: Rle


_ANY_FORMAT: dict[str, Any] = {
    "response_model": Prediction,
    "responses": {200: {"content": {"image/png": {}, "image/jpeg": {}, "image/svg+xml": {}}}},
}


@router.post("/models/{model_id}/predict", openapi_extra=TAKES_FILE, **_ANY_FORMAT)
def predict(
    model: MemberModel,
    file: Annotated[UploadFile, file_after(ModelTurn, kept=False)],
    wanted: WantedDep,
    blobs: BlobsDep,
    turn: ModelTurn,
) -> Prediction | Response:
    """The photo is not kept."""
    return _predict_upload(turn, blobs, model, wanted, file)


@router.post("/projects/{project_id}/predict", openapi_extra=TAKES_FILE, **_ANY_FORMAT)
def predict_with_promoted(
    project: MemberProject,
    file: Annotated[UploadFile, file_after(ProjectTurn, kept=False)],
    wanted: WantedDep,
    database: DatabaseDep,
    blobs: BlobsDep,
    turn: ProjectTurn,
    task: str = "semantic",
) -> Prediction | Response:
    """The project's stable URL: whichever model is promoted for the task."""
    with database.read() as session:
        promotions = latest_promotions(session, project.id, choose_recipe(task).task)
        if not promotions:
            raise HTTPException(
                404,
                f"The project serves no {task} model yet. "
                "Promote one on its Models page, or name another task with ?task=.",
            )
        model = session.get_one(Model, promotions[0].model_id)
    return _predict_upload(turn, blobs, model, wanted, file)


@router.get("/models/{model_id}/predictions/{image_id}", **_ANY_FORMAT)
def predict_stored_image(
    model: MemberModel, image: MemberImage, wanted: WantedDep, turn: ModelTurn
) -> Prediction | Response:
    if image.project_id != model.project_id:
        raise InputError("The image belongs to another project than the model. Send it as a file instead.")
    _check_wanted(model, wanted)
    return _predict(turn, model, wanted, image_id=image.id)


@router.get("/models/{model_id}/marks/{image_id}")
def get_marks(model: MemberModel, image: MemberImage, turn: ModelTurn) -> Marks:
    """The three-valued pseudo-label that the model's method makes of the image's current labels."""
    if image.project_id != model.project_id:
        raise InputError("The image belongs to another project than the model. Choose one of its own.")
    if not _finds_boundaries(model):
        raise InputError(
            f"The task of model {model.id} is {model.task}, and only boundaries are taught by marks. "
            "Choose a boundary or edges model, or read the image's pseudo-label."
        )
    return Marks.model_validate(turn.call("marks", model_id=model.id, image_id=image.id))


def _finds_boundaries(model: Model) -> bool:
    return choose_recipe(model.task).finds_boundaries


def _check_wanted(model: Model, wanted: Wanted) -> None:
    check_form(model.task, wanted.format, wanted.threshold)
    if wanted.class_id is None:
        return
    if not _finds_boundaries(model):
        raise InputError(
            f"class_id is for boundaries, and the task of model {model.id} is {model.task}. "
            "Leave it out, or use a boundary or edges model."
        )
    if all(row["id"] != wanted.class_id for row in model.classes):
        fix = "Use the id of one of its classes" if model.classes else "It has none: leave class_id out"
        raise InputError(f"Model {model.id} has no class {wanted.class_id}. {fix}.")
    if wanted.format == "json":
        raise InputError("The JSON reply holds every class. Leave class_id out, or add format=png or svg.")


def _predict_upload(
    turn: Turn, blobs: BlobStore, model: Model, wanted: Wanted, file: UploadFile
) -> Prediction | Response:
    _check_wanted(model, wanted)
    upright_size(file.file)  # Refuses a file that is no image without troubling a worker.
    with received(blobs, file.file, for_job=False) as key:
        return _predict(turn, model, wanted, upload_key=key)


def _predict(turn: Turn, model: Model, wanted: Wanted, **source: int | str) -> Prediction | Response:
    reply = turn.call("predict", model_id=model.id, **asdict(wanted), **source)
    headers = {"X-Model-Id": str(model.id)}
    if media_type := _PICTURES.get(wanted.format):
        return Response(base64.b64decode(reply[wanted.format]), media_type=media_type, headers=headers)
    if wanted.format == "svg":
        return Response(reply["svg"], media_type="image/svg+xml", headers=headers | _NO_SCRIPT)
    fields = reply | {"model_id": model.id, "task": model.task, "classes": model_classes(model)}
    return prediction_record(model.task, wanted.format).model_validate(fields)
