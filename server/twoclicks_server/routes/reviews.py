"""A reviewer's verdict, and comments pinned to a spot."""

from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException
from pydantic import AliasPath, Field, StringConstraints
from sqlalchemy import select

from twoclicks_core.errors import InputError
from twoclicks_core.tables import Comment, User
from twoclicks_server.deps import CurrentUser, DatabaseDep, MemberComment, MemberImage, ReviewerImage, locked
from twoclicks_server.image_records import ImageOut, describe_image
from twoclicks_server.leases import release_lease
from twoclicks_server.schemas import Id, Input, Output

router = APIRouter(tags=["review"])


class Review(Input):
    verdict: Literal["accept", "return"]
    revision: Id = Field(description="The revision that the reviewer looked at.")


class CommentCreate(Input):
    x: float
    y: float
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class CommentUpdate(Input):
    resolved: bool


class CommentOut(Output):
    id: int
    x: float
    y: float
    text: str
    user_name: str = Field(validation_alias=AliasPath("user", "name"))
    created_at: datetime
    resolved: bool


@router.post("/images/{image_id}/review")
def review_image(image: ReviewerImage, body: Review, user: CurrentUser, database: DatabaseDep) -> ImageOut:
    """A returned image goes to the front of its assignee's queue, or else its labeller's."""
    with database.write() as session:
        image = locked(session, image)
        if body.revision != image.revision:
            raise HTTPException(409, "The labels changed after you looked at them. Look again, then decide.")
        if body.verdict == "accept" and image.done_at is None:
            raise InputError("The image is not done, so it cannot be accepted. Mark it done, or return it.")
        image.state = "accepted" if body.verdict == "accept" else "returned"
        release_lease(image, user.id)
        return describe_image(session, image)


@router.get("/images/{image_id}/comments")
def list_comments(image: MemberImage, database: DatabaseDep) -> list[CommentOut]:
    query = select(Comment).where(Comment.image_id == image.id).order_by(Comment.id)
    with database.read() as session:
        return [CommentOut.model_validate(comment) for comment in session.scalars(query)]


@router.post("/images/{image_id}/comments")
def add_comment(
    image: MemberImage, body: CommentCreate, user: CurrentUser, database: DatabaseDep
) -> CommentOut:
    """A spot past the image's edge is moved onto it."""
    x, y = min(max(body.x, 0), image.width), min(max(body.y, 0), image.height)
    with database.write() as session:
        comment = Comment(image_id=image.id, user=session.get_one(User, user.id), x=x, y=y, text=body.text)
        session.add(comment)
    return CommentOut.model_validate(comment)


@router.patch("/comments/{comment_id}")
def resolve_comment(comment: MemberComment, body: CommentUpdate, database: DatabaseDep) -> CommentOut:
    with database.write() as session:
        comment = locked(session, comment)
        comment.resolved = body.resolved
    return CommentOut.model_validate(comment)
