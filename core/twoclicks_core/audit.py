"""The audit trail: who did what, when and from where."""

import socket
from dataclasses import asdict, dataclass
from typing import Literal

from sqlalchemy.orm import Session

from twoclicks_core.database import Database
from twoclicks_core.tables import AuditEvent

Action = Literal[
    "sign_in",
    "sign_in_failed",
    "sign_out",
    "password",
    "token",
    "user",
    "member",
    "invitation",
    "project",
    "class",
    "images",
    "import",
    "export",
    "download",
    "job",
    "model",
    "webhook",
    "backup",
    "restore",
]


@dataclass(frozen=True)
class Actor:
    address: str
    user_id: int | None = None
    user_name: str | None = None
    request_id: str | None = None


def add_event(
    session: Session, actor: Actor, action: Action, text: str, project_id: int | None = None
) -> None:
    """`text` is a sentence with no subject, such as "Removed Ann from the project." It holds no secret."""
    session.add(AuditEvent(action=action, text=text, project_id=project_id, **asdict(actor)))


def record_command(database: Database, action: Action, text: str) -> None:
    with database.write() as session:
        add_event(session, Actor(f"a command on {socket.gethostname()}"), action, text)
