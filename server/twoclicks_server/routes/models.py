"""Trained models, and which one a project's stable URL serves."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.recipes import OBJECT_TASKS
from twoclicks_core.tables import Model, Promotion
from twoclicks_server.deps import AdminModel, AdminProject, DatabaseDep, MemberModel, MemberProject
from twoclicks_server.schemas import Input, Output

router = APIRouter(tags=["models"])


class ModelClass(Output):
    id: int
    name: str
    index: int = Field(description="The class's value in a semantic PNG, and its id in results.json.")


class ModelOut(Output):
    id: int
    project_id: int
    number: int = Field(description="From 1, within the project.")
    task: str
    method: str
    preset: str
    dense_crf: bool
    detector: str | None = Field(description="For the tasks boundary and edges, and else null.")
    classes: list[ModelClass]
    report: dict[str, Any] = Field(description="Curves, and scores that say what they were measured against.")
    promoted: bool
    can_roll_back: bool = Field(description="It is promoted, and another model was before it.")
    created_at: datetime


class Rollback(Input):
    task: str = "semantic"


@router.get("/projects/{project_id}/models")
def list_models(project: MemberProject, database: DatabaseDep) -> list[ModelOut]:
    """Newest first."""
    with database.read() as session:
        models = session.scalars(select(Model).where(Model.project_id == project.id).order_by(Model.id))
        promoted = _promoted(session, project.id)
        return [_record(model, number, promoted) for number, model in enumerate(models, 1)][::-1]


@router.get("/models/{model_id}")
def get_model(model: MemberModel, database: DatabaseDep) -> ModelOut:
    with database.read() as session:
        return _describe(session, model)


@router.post("/models/{model_id}/promote")
def promote_model(model: AdminModel, database: DatabaseDep) -> ModelOut:
    """Serve this model at the project's stable URL for its task."""
    with database.write() as session:
        if model.id not in _promoted(session, model.project_id):
            session.add(Promotion(project_id=model.project_id, task=model.task, model_id=model.id))
        return _describe(session, model)


@router.post("/projects/{project_id}/rollback")
def roll_back(project: AdminProject, body: Rollback, database: DatabaseDep) -> ModelOut:
    """Undo the task's last promotion, and give the model that is served now."""
    with database.write() as session:
        promotions = latest_promotions(session, project.id, body.task)
        if len(promotions) < 2:
            raise HTTPException(409, "There is no earlier promoted model to go back to. Promote one instead.")
        session.delete(promotions[0])
        return _describe(session, session.get_one(Model, promotions[1].model_id))


def latest_promotions(session: Session, project_id: int, task: str) -> list[Promotion]:
    """The one in force and the one before it, as far as they exist."""
    query = select(Promotion).where(Promotion.project_id == project_id, Promotion.task == task)
    return list(session.scalars(query.order_by(Promotion.id.desc()).limit(2)))


def chosen_detector(session: Session, project_id: int) -> int | None:
    """The id of the project's model of objects that was promoted last, or else of its newest."""
    promoted = select(Promotion.model_id).where(
        Promotion.project_id == project_id, Promotion.task.in_(OBJECT_TASKS)
    )
    newest = select(func.max(Model.id)).where(Model.project_id == project_id, Model.task.in_(OBJECT_TASKS))
    last = promoted.order_by(Promotion.id.desc()).limit(1)
    return session.scalar(last) or session.scalar(newest)


def model_classes(model: Model) -> list[ModelClass]:
    return [
        ModelClass(id=row["id"], name=row["name"], index=index) for index, row in enumerate(model.classes, 1)
    ]


def model_number(session: Session, model: Model) -> int:
    earlier = select(func.count()).where(Model.project_id == model.project_id, Model.id <= model.id)
    return session.execute(earlier).scalar_one()


def _promoted(session: Session, project_id: int) -> dict[int, bool]:
    """From each promoted model's id to whether its task has an earlier promotion."""
    tasks = (
        select(func.max(Promotion.id).label("newest"), func.count().label("promotions"))
        .where(Promotion.project_id == project_id)
        .group_by(Promotion.task)
        .subquery()
    )
    query = select(Promotion.model_id, tasks.c.promotions).join(tasks, tasks.c.newest == Promotion.id)
    return {model_id: promotions > 1 for model_id, promotions in session.execute(query)}


def _describe(session: Session, model: Model) -> ModelOut:
    return _record(model, model_number(session, model), _promoted(session, model.project_id))


def _record(model: Model, number: int, promoted: dict[int, bool]) -> ModelOut:
    return ModelOut(
        id=model.id,
        project_id=model.project_id,
        number=number,
        task=model.task,
        method=model.method,
        preset=model.preset,
        dense_crf=model.dense_crf,
        detector=model.detector,
        classes=model_classes(model),
        report=model.report,
        promoted=model.id in promoted,
        can_roll_back=promoted.get(model.id, False),
        created_at=model.created_at,
    )
