"""A project's annotators, each with a token."""

from dataclasses import dataclass

from twoclicks_core.database import Database
from twoclicks_core.label_store import project_classes
from twoclicks_core.tables import Membership, User
from twoclicks_server.accounts import issue_token

ANNOTATORS = 50


@dataclass(frozen=True)
class Crew:
    project_id: int
    class_ids: list[int]
    user_ids: list[int]
    tokens: list[str]


def hire(database: Database, project_id: int) -> Crew:
    users = [User(name=f"annotator {n}", folded_name=f"annotator {n}") for n in range(ANNOTATORS)]
    with database.write() as session:
        session.add_all(users)
        session.flush()
        session.add_all(
            Membership(project_id=project_id, user_id=user.id, role="annotator") for user in users
        )
        return Crew(
            project_id,
            [row.id for row in project_classes(session, project_id)],
            [user.id for user in users],
            [issue_token(session, user.id, "full")[1] for user in users],
        )
