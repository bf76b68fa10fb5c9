"""Metrics that are read at each scrape. All but the disks' are the same on every server."""

import shutil
from collections.abc import Iterable, Mapping
from itertools import product
from pathlib import Path
from typing import get_args

from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from twoclicks_core.backlog import backlog
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Job, JobKind, JobState, Project, WebhookDelivery, Worker, now
from twoclicks_core.webhooks import TEST
from twoclicks_core.workers import QUEUES, SILENCE


def gauge(name: str, text: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"twoclicks_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def of_database(database: Database, settings: Settings) -> list[Metric]:
    with database.read() as session:
        return [_workers(session), *_jobs(session), _unprepared(session, settings), _deliveries(session)]


def of_broker(workers: Workers) -> list[Metric]:
    return [gauge("queue_length", "Messages that no worker has taken.", "queue", workers.waiting())]


def of_disks(settings: Settings) -> list[Metric]:
    folders = {"data": settings.data, "storage": Path(settings.storage).expanduser()}
    disks = {name: shutil.disk_usage(folder) for name, folder in folders.items() if folder.is_dir()}
    return [
        gauge("disk_free_bytes", "Room left.", "folder", {name: one.free for name, one in disks.items()}),
        gauge("disk_size_bytes", "Room in all.", "folder", {name: one.total for name, one in disks.items()}),
    ]


def _workers(session: Session) -> Metric:
    alive = session.scalars(select(Worker.queues).where(Worker.seen_at > now() - SILENCE)).all()
    counts = {queue: sum(queue in queues for queues in alive) for queue in QUEUES}
    return gauge("workers", "Workers that are alive.", "queue", counts)


def _jobs(session: Session) -> Iterable[Metric]:
    rows = session.execute(select(Job.kind, Job.state, func.count()).group_by(Job.kind, Job.state))
    counts = {(kind, state): count for kind, state, count in rows}
    jobs = GaugeMetricFamily("twoclicks_jobs", "Jobs of all projects.", labels=["kind", "state"])
    for labels in product(get_args(JobKind), get_args(JobState)):
        jobs.add_metric(labels, counts.get(labels, 0))
    oldest = session.scalar(select(func.min(Job.created_at)).where(Job.state == "queued"))
    age = (now() - oldest).total_seconds() if oldest else 0
    return jobs, GaugeMetricFamily("twoclicks_oldest_queued_job_seconds", "Its age, or 0 with none.", age)


def _unprepared(session: Session, settings: Settings) -> Metric:
    project_ids = session.scalars(select(Project.id).where(Project.deleted_at.is_(None))).all()
    count = sum(backlog(session, project_id, settings).due for project_id in project_ids)
    return GaugeMetricFamily("twoclicks_unprepared_images", "Images that wait to be prepared.", count)


def _deliveries(session: Session) -> Metric:
    failed = select(func.count(WebhookDelivery.due_at), func.count()).where(
        ~WebhookDelivery.delivered, WebhookDelivery.outcome.is_not(None), WebhookDelivery.type != TEST
    )
    retrying, total = session.execute(failed).one()
    counts = {"retrying": retrying, "given_up": total - retrying}
    return gauge("failed_webhook_deliveries", "Messages whose last try failed.", "state", counts)
