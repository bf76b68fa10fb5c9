"""Two one-core workers against one: `python -m benchmarks.workers [--images N]`.

On real PostgreSQL, Redis and S3, with a cold cache. Each worker has its own core and its own data folder. A
job is timed from its queueing to its end, so with the start of its processes. The weights should be
downloaded already.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from sqlalchemy import func, select

from benchmarks.common import DATA, subset, twoclicks
from tests.support import wait_for
from tests.support.installations import Team, settings_from
from tests.support.servers import S3, PostgreSQL, Redis
from tests.support.service import WorkerProcess
from twoclicks_core import tables
from twoclicks_core.calls import Workers
from twoclicks_core.database import Database
from twoclicks_core.examples import Example
from twoclicks_core.formats.datasets import read_dataset
from twoclicks_core.intake import store_image
from twoclicks_core.label_store import check_labels, project_classes, save_labels
from twoclicks_core.upkeep.pairing import renew_pairing
from twoclicks_core.workers import alive_workers

TAUGHT = 4
"""Images for the model that predicts. Its speed does not depend on them."""
POLL_SECONDS = 0.2
START_SECONDS = 300


class Timing(NamedTuple):
    first: float
    """Seconds until the first image was done."""
    last: float


class Installation:
    """A new one, with one project and `count` workers."""

    def __init__(self, team: Team, folder: Path, count: int, classes: dict[int, str]) -> None:
        self._environment, self._folder, self._count = team.environment(), folder, count
        settings = settings_from(self._environment, data=folder / "server")
        self.blobs, self.database = settings.blobs, Database(settings.database_url)
        self.database.migrate()
        renew_pairing(self.database, self.blobs)  # Workers wait for this mark of a server's.
        self._broker = Workers(settings, self.database)
        with self.database.write() as session:
            session.add(tables.Project(name="Photos"))
            session.flush()
            session.add_all(
                tables.LabelClass(project_id=1, name=name, color="#000000") for name in classes.values()
            )

    def close(self) -> None:
        self._broker.close()
        self.database.close()

    def prepare(self, examples: Sequence[Example]) -> Timing:
        stored = [store_image(self.blobs, example.name, example.path) for example in examples]
        prepared = select(func.count()).where(tables.Image.prepared, tables.Image.prepare_error.is_(None))
        with self._workers("background"):
            with self.database.write() as session:
                session.add_all(tables.Image(project_id=1, **asdict(one)) for one in stored)
            self._broker.wake_background()
            return follow(lambda: self.database.first(prepared)[0] / len(stored))

    def label(self, examples: Sequence[Example]) -> Timing:
        with self.database.write() as session:
            classes = project_classes(session, 1)
            for image_id, example in enumerate(examples, 1):
                image = session.get_one(tables.Image, image_id)
                save_labels(session, image, check_labels(example.labels, image, classes), user_id=None)
        return self._run("pseudo_labels", {})

    def predict(self, model: Path, classes: dict[int, str]) -> Timing:
        self.blobs.put(key := "models/model.safetensors", model.read_bytes())
        names = [{"id": class_id, "name": name} for class_id, name in classes.items()]
        recipe = {"task": "semantic", "method": "auto", "preset": "fast"}
        with self.database.write() as session:
            session.add(
                tables.Model(project_id=1, job_id=1, blob_key=key, classes=names, report={}, **recipe)
            )
        chosen = {"threshold": None, "states": None, "splits": None}
        return self._run("predictions", {"model_id": 1, "format": "png", **chosen})

    def _run(self, kind: str, options: dict[str, Any]) -> Timing:
        def progress() -> float:
            row = self.database.first(select(tables.Job.__table__).filter_by(id=job.id))
            if row.error:
                raise SystemExit(row.error)
            return 1 if row.state == "done" else min(row.progress, 0.99)

        self.blobs.delete_folder("cache")
        with self._workers("long"):
            with self.database.write() as session:
                session.add(job := tables.Job(project_id=1, kind=kind, options=options))
            self._broker.start_job(job.id)
            timing = follow(progress)
        if failure := self.database.first(
            select(tables.JobLog.text).where(tables.JobLog.text.contains("stopped helping"))
        ):
            raise SystemExit(failure.text)
        return timing

    @contextmanager
    def _workers(self, queue: str) -> Iterator[None]:
        def are_ready() -> bool:
            with self.database.read() as session:
                # A background worker tells its device once it has what it needs.
                ready = [one for one in alive_workers(session) if one.device or queue == "long"]
            return sum(queue in one.queues for one in ready) == self._count

        options = "--queues", queue, "--threads", "1", "--device", "cpu"
        with ExitStack() as stack:
            for core in psutil.Process().cpu_affinity()[: self._count]:
                folder = Path(tempfile.mkdtemp(dir=self._folder))
                with on_core(core):
                    worker = WorkerProcess(folder, *options, **self._environment).launch()
                stack.callback(worker.stop)
                worker.wait_until_ready()
            wait_for(are_ready, START_SECONDS)
            yield


@contextmanager
def on_core(core: int) -> Iterator[None]:
    """A process that is started meanwhile stays on that core, with all its threads and children."""
    me = psutil.Process()
    cores = me.cpu_affinity()
    me.cpu_affinity([core])
    try:
        yield
    finally:
        me.cpu_affinity(cores)


def follow(progress: Callable[[], float]) -> Timing:
    start, first = time.perf_counter(), None
    while (share := progress()) < 1:
        if share and first is None:
            first = time.perf_counter() - start
        time.sleep(POLL_SECONDS)
    return Timing(first or 0, time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=60, help="up to 422")
    count = parser.parse_args().images
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        taught = subset(DATA / "voc2007", "train", scratch / "taught", TAUGHT)
        twoclicks("train", taught, "--out", model := scratch / "model.safetensors", cache=scratch / "cache")
        photos = subset(DATA / "voc2007", "train", scratch / "photos", count)
        data = read_dataset(photos, ["boxes"], None, hold_back=False)
        team = Team(*(stack.enter_context(closing(server())).start() for server in (PostgreSQL, Redis, S3)))
        os.environ.update(team.s3.environment)

        timings = {}
        for workers in 1, 2:
            with closing(Installation(team, scratch, workers, data.classes)) as site:
                timings[workers] = (
                    site.prepare(data.examples),
                    site.label(data.examples),
                    site.predict(model, data.classes),
                )
    show(len(data.examples), *timings.values())


def show(count: int, alone: Sequence[Timing], together: Sequence[Timing]) -> None:
    print(f"Images a second, on {count} photos\n")
    print("| Work | One worker | Two | Ratio | Ratio after the first image |\n|---|---|---|---|---|")
    for work, one, two in zip(("Preparing", "Pseudo-labels", "Prediction"), alone, together, strict=True):
        rates = " | ".join(f"{count / last:.2f} ({last:.1f} s)" for _, last in (one, two))
        under_way = (one.last - one.first) / (two.last - two.first)
        print(f"| {work} | {rates} | {one.last / two.last:.2f} | {under_way:.2f} |")


if __name__ == "__main__":
    main()
