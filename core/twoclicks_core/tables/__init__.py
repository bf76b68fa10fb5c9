"""The database's tables. Times are aware UTC, and an id is never used twice."""

from twoclicks_core.tables.accounts import Link, SignInTry, Token, User
from twoclicks_core.tables.base import (
    Base,
    ImageState,
    JobKind,
    JobState,
    LinkKind,
    Numbered,
    Role,
    Scope,
    now,
)
from twoclicks_core.tables.image_indexes import QUEUED
from twoclicks_core.tables.jobs import (
    UNFINISHED,
    Job,
    JobHelper,
    JobLog,
    JobPart,
    Model,
    Promotion,
    PseudoLabel,
    PseudoRun,
)
from twoclicks_core.tables.oversight import AuditEvent, Webhook, WebhookDelivery
from twoclicks_core.tables.projects import (
    Comment,
    Dismissal,
    Image,
    ImageClass,
    LabelClass,
    LabelRevision,
    Membership,
    Project,
    UploadedFile,
)
from twoclicks_core.tables.upkeep import Chore, Pairing
from twoclicks_core.tables.workers import Worker

__all__ = [
    "QUEUED",
    "UNFINISHED",
    "AuditEvent",
    "Base",
    "Chore",
    "Comment",
    "Dismissal",
    "Image",
    "ImageClass",
    "ImageState",
    "Job",
    "JobHelper",
    "JobKind",
    "JobLog",
    "JobPart",
    "JobState",
    "LabelClass",
    "LabelRevision",
    "Link",
    "LinkKind",
    "Membership",
    "Model",
    "Numbered",
    "Pairing",
    "Project",
    "Promotion",
    "PseudoLabel",
    "PseudoRun",
    "Role",
    "Scope",
    "SignInTry",
    "Token",
    "UploadedFile",
    "User",
    "Webhook",
    "WebhookDelivery",
    "Worker",
    "now",
]
