"""What an archive holds. A record's fields are columns of its table, with the ids of the first server.

A change that an older server could not read raises VERSION.
"""

from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from twoclicks_core import tables
from twoclicks_core.intake import clean_name
from twoclicks_core.labels import Labels, Rectangle
from twoclicks_core.masks import Rle
from twoclicks_core.names import Color, Name
from twoclicks_core.pseudo_labels import ClassMask

FORMAT = "twoclicks project"
VERSION = 1
MANIFEST = "archive.json"

Number = Annotated[int, Field(ge=0, lt=2**31)]
Time = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Words = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]


def image_file(digest: str) -> str:
    return f"images/{digest}"


def model_file(model_id: int) -> str:
    return f"models/{model_id}.safetensors"


class Record(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, from_attributes=True)
    table: ClassVar[type[tables.Base]]

    @classmethod
    def file(cls) -> str:
        return f"{cls.table.__tablename__}.jsonl"


class Numbered(Record):
    id: Number


class Project(Record):
    table = tables.Project
    name: Name
    created_at: Time


class Manifest(BaseModel):
    format: str = FORMAT
    version: int = VERSION
    project: Project


class Author(Numbered):
    table = tables.User
    name: Words


class LabelClass(Numbered):
    table = tables.LabelClass
    name: Name
    color: Color
    archived: bool
    merged_into_id: Number | None
    part_of_id: Annotated[Number | None, Field(exclude_if=lambda whole: whole is None)] = None


class Image(Numbered):
    table = tables.Image
    name: Annotated[str, Field(max_length=1000), AfterValidator(clean_name)]
    digest: Digest
    original_digest: Digest | None
    split: Words | None
    width: Number
    height: Number
    created_at: Time
    deleted_at: Time | None
    latest_revision_id: Number | None
    done_at: Time | None
    state: tables.ImageState
    labelled_by_id: Number | None
    held_out: bool


class Revision(Numbered):
    table = tables.LabelRevision
    image_id: Number
    revision: Number
    user_id: Number | None
    created_at: Time
    conflict: bool
    seconds: Annotated[float, Field(ge=0, lt=2**31)]
    labels: Labels


class Dismissal(Record):
    table = tables.Dismissal
    image_id: Number
    class_id: Number
    box: Rectangle


class Comment(Record):
    table = tables.Comment
    image_id: Number
    user_id: Number
    x: float
    y: float
    text: Annotated[str, Field(max_length=2000)]
    resolved: bool
    created_at: Time


class JobOptions(BaseModel):
    """Those that say what was made. The others name files of the first server."""

    task: Words | None = None
    method: Words | None = None
    preset: Words | None = None
    dense_crf: bool = False
    detector: Words | None = None


class Job(Numbered):
    """One that made a model or the pseudo-labels."""

    table = tables.Job
    kind: Annotated[
        Literal["training", "model_upload", "pseudo_labels"],
        # An export can make pseudo-labels too, but its file stays behind.
        BeforeValidator(lambda kind: "pseudo_labels" if kind == "export" else kind),
    ]
    options: JobOptions
    created_at: Time
    started_at: Time | None
    finished_at: Time | None


class JobLog(Record):
    table = tables.JobLog
    job_id: Number
    at: Time
    text: str


class _Open(BaseModel):
    """Only what holds an id, or what the page counts on, is spelled out."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class ClassScore(_Open):
    class_id: Number
    score: float | None


class ImageScore(_Open):
    image_id: Number
    score: float


class Score(_Open):
    metric: str
    classes: list[ClassScore]
    worst: list[ImageScore]


class Report(_Open):
    curves: dict[str, list[tuple[int, float]]]
    scores: list[Score]


class Model(Numbered):
    table = tables.Model
    job_id: Number
    report: Report
    created_at: Time


class Promotion(Record):
    table = tables.Promotion
    model_id: Number


class PseudoRun(Numbered):
    table = tables.PseudoRun
    job_id: Number
    method: Words
    preset: Words
    revision_id: Number
    finished_at: Time


class PseudoLabel(Record):
    table = tables.PseudoLabel
    run_id: Number
    image_id: Number
    easiness: Annotated[float, Field(ge=0, le=1)]
    masks: list[ClassMask]
    objects: list[Rle]
    unsure: Rle


RECORDS: tuple[type[Record], ...] = (
    *(Project, Author, LabelClass, Image, Revision, Dismissal, Comment),
    *(Job, JobLog, Model, Promotion, PseudoRun, PseudoLabel),
)

LEFT_OUT = {
    "It would let someone in": """
        tokens links memberships sign_in_tries users.sso_subject users.shut_out_at
        users.folded_name users.password_hash users.is_admin users.created_at users.restored_with
    """,
    "It is about this server, or its people's work in hand": """
        audit_events webhooks webhook_deliveries projects.live_worker images.preparing_until
        workers pairing chores uploaded_files projects.deleted_at projects.restoring
        images.assignee_id images.leased_by_id images.leased_until images.wanted_at
        jobs.seconds_left jobs.error jobs.result jobs.attempts jobs.heartbeat_at jobs.journal
        jobs.interruptions jobs.worker jobs.share job_parts job_helpers
    """,
    "The workers compute it again": """
        projects.live_key projects.live_revision_id projects.live_hint
        images.prepared images.prepare_error images.usefulness images.doubt images.doubt_note
    """,
    "A restore makes it from what is held": """
        projects.id classes.project_id images.project_id jobs.project_id models.project_id
        promotions.project_id pseudo_runs.project_id dismissals.id comments.id job_logs.id promotions.id
        image_classes images.sort_key images.revision images.labelled images.label_count images.boundary_count
        images.search_key images.folder images.class_bits
        images.awaiting_done images.label_summary images.easiness label_revisions.label_count
        label_revisions.done jobs.state jobs.phase jobs.progress jobs.model_id promotions.task
        models.task models.method models.preset models.dense_crf models.detector models.blob_key
        models.classes
    """,
}
"""The tables and columns that no record has, by reason. A test holds every new one to this choice."""
