"""Fifty annotators who each save every two seconds, while a model trains on their project."""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.crew import ANNOTATORS, Crew, hire
from benchmarks.light_client import LightClient, RefusedError
from benchmarks.saving import BOXES, Annotator
from tests.support import wait_for
from tests.support.scenes import boxed_project
from tests.support.service import Service
from twoclicks import Client
from twoclicks_core.database import Database
from twoclicks_core.samples import scene

TRAINED_ON = 20
PAUSE_SECONDS = 2
TARGET_MS = 250


def measure_annotating(service: Service, database: Database, seconds: int) -> None:
    project_id, image_ids = _add_project(service)
    crew = hire(database, project_id)
    with closing(LightClient(service.url, service.token)) as admin, ThreadPoolExecutor(ANNOTATORS) as pool:
        job = _start_training(admin, project_id)
        end, trainings = time.perf_counter() + seconds, 1
        work = [pool.submit(_annotate, service.url, crew, n, image_ids[n], end) for n in range(ANNOTATORS)]
        while time.perf_counter() < end:
            time.sleep(0.5)
            record = admin.json("GET", job)
            assert record["state"] != "failed", record["error"]
            if record["state"] == "done":
                job, trainings = _start_training(admin, project_id), trainings + 1
        times = [one for future in work for one in future.result()[0]]
        errors = [one for future in work for one in future.result()[1]]
    half, most, worst = 1000 * np.percentile(times, [50, 95, 100])
    print(
        f"{ANNOTATORS} annotators, during {trainings} trainings: {len(times)} saves, {len(errors)} errors; "
        f"median {half:.0f} ms, 95% within {most:.0f} ms (target {TARGET_MS}), slowest {worst:.0f} ms"
    )
    for error in errors[:5]:
        print(f"  {error}")


def _add_project(service: Service) -> tuple[int, list[int]]:
    """Its id, and an unlabelled image for each annotator."""
    with tempfile.TemporaryDirectory() as scratch, Client(service.url, service.token) as client:
        project, folder = boxed_project(client, Path(scratch), range(TRAINED_ON)), Path(scratch, "new")
        folder.mkdir()
        for seed in range(TRAINED_ON, TRAINED_ON + ANNOTATORS):
            scene(seed).image.save(folder / f"{seed}.jpg", quality=92)
        return project.id, [image.id for image in client.upload(project.id, folder).images]


def _start_training(admin: LightClient, project_id: int) -> str:
    """The job's path, once it runs."""
    job = admin.json("POST", f"/api/projects/{project_id}/trainings", {"task": "semantic"})
    path = f"/api/jobs/{job['id']}"
    wait_for(lambda: admin.json("GET", path)["state"] != "queued")
    return path


def _annotate(url: str, crew: Crew, number: int, image_id: int, end: float) -> tuple[list[float], list[str]]:
    """The seconds of each save, counted from when it was due, and the errors."""
    times: list[float] = []
    errors: list[str] = []
    due = time.perf_counter() + random.Random(number).uniform(0, PAUSE_SECONDS)
    with closing(LightClient(url, crew.tokens[number])) as client:
        annotator = Annotator(client, crew, [image_id])
        while due < end:
            time.sleep(max(due - time.perf_counter(), 0))
            try:
                annotator.save()
                times.append(time.perf_counter() - due)
                # As the editor does between images. Spread out, so that not all do it at once.
                if (len(times) + number) % BOXES == 0:
                    client.send("POST", f"/api/projects/{crew.project_id}/queue/next", b"{}")
                    client.send("POST", f"/api/images/{image_id}/open", b"{}")
            except (RefusedError, OSError) as error:
                errors.append(str(error))
            due += PAUSE_SECONDS
    return times, errors
