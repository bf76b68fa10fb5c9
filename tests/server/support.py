"""A server in this process, and short ways to fill it."""

import base64
import itertools
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Barrier

import numpy as np
import PIL.Image
from fastapi.testclient import TestClient
from scipy.io import savemat
from sqlalchemy import func, select

from twoclicks_core import jobs
from twoclicks_core.errors import UserError
from twoclicks_core.masks import Mask
from twoclicks_core.pseudo_labels import copy_easiness
from twoclicks_core.tables import Job, LabelRevision, Membership, Model, PseudoLabel, PseudoRun, User, now
from twoclicks_server import accounts
from twoclicks_worker.context import Context, RunningJob
from twoclicks_worker.tasks import JOBS

URL = "http://labels.test:8000"
PASSWORD = "correct horse"
WIDTH, HEIGHT = 64, 48

_seeds = itertools.count()


def photo(seed=None, size=(WIDTH, HEIGHT), format="JPEG", **options):
    """Noise. Without a seed, unlike any other."""
    random = np.random.default_rng(1000 + next(_seeds) if seed is None else seed)
    file = BytesIO()
    PIL.Image.fromarray(random.integers(0, 256, (*size[::-1], 3), np.uint8)).save(file, format, **options)
    return file.getvalue()


def ring(width=WIDTH, height=HEIGHT):
    pixels = np.zeros((height, width), bool)
    pixels[4:20, 6:30] = True
    pixels[8:12, 10:20] = False
    return Mask.from_array(pixels).to_rle().model_dump(mode="json")


def ground_truth(*rows, size=(WIDTH, HEIGHT)):
    """A .mat file as BSDS has them, in which each person drew one of these rows of pixels."""
    people = np.empty((1, len(rows)), object)
    for number, row in enumerate(rows):
        people[0, number] = {"Boundaries": np.zeros(size[::-1], np.uint8)}
        people[0, number]["Boundaries"][row] = 1
    file = BytesIO()
    savemat(file, {"groundTruth": people})
    return file.getvalue()


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refused(response, status):
    """The error's sentence."""
    assert response.status_code == status, response.text
    detail = response.json()["detail"]
    assert isinstance(detail, str)
    return detail


def at_once(*calls):
    """Run each call in a thread of its own, all starting together, and give their results in order."""
    barrier = Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (barrier.wait(), call())[1], calls))


class FakeWorkers:
    def __init__(self, *_):
        self.sent = []
        self.on_call = lambda name, kwargs: None

    def call(self, name, timeout=30, **kwargs):
        self.sent.append((name, kwargs))
        self.on_call(name, kwargs)
        if name == "prompt_masks":
            return {"masks": [ring() for _ in kwargs["prompts"]]}
        if name == "live":
            suggestion = {"class_id": 1, "box": [1, 2, 3, 4], "score": 0.9}
            return {"masks": [{"class_id": 1, "rle": ring()}], "unsure": ring(), "suggestions": [suggestion]}
        if name == "marks":
            return {"width": WIDTH, "height": HEIGHT, "source": "boxes", "positive": ring(), "ignore": ring()}
        if kwargs["format"] == "svg":
            return {"svg": "<svg/>"}
        if kwargs["format"] == "png":
            return {"png": base64.b64encode(photo(0, format="PNG")).decode()}
        mask = {"class_id": 1, "name": "cat", "area": 344}
        # It holds what the reply of any task does.
        lines = {"rle": ring(), "polylines": [[[6.5, 4.5], [29.5, 4.5]]], "confidence": 0.9}
        one = mask | {"id": 1, "score": 0.9, "box": [6, 4, 30, 20], "parent_id": None, "rle": ring()}
        found = {
            "masks": [mask | lines],
            "objects": [one | {"polygons": [{"outline": [[6, 4]], "holes": []}]}],
        }
        return {"width": WIDTH, "height": HEIGHT, "threshold": 0.4, **lines, **found}

    def notify(self, name, **kwargs):
        self.sent.append((name, kwargs))

    def wake_background(self):
        self.sent.append(("wake", {}))

    def start_job(self, job_id):
        self.sent.append(("job", {"job_id": job_id}))

    def waiting(self):
        return {"interactive": 0, "background": 1, "long": 0}

    def close(self):
        pass


class Site:
    def __init__(self, app, portal):
        self.app, self.portal = app, portal
        self.database, self.blobs, self.workers = app.state.database, app.state.blobs, app.state.workers

    def set_up(self):
        self.admin = self.client(accounts.admin_token(self.database))
        self.admin.user_id = 1
        project = self.add_project()
        self.project_id = project["id"]
        self.project = f"/api/projects/{self.project_id}"
        self.cat, self.dog = (row["id"] for row in project["classes"])

    def client(self, token=None, **options):
        """A program with this token, or a browser that is not signed in."""
        headers = {"Authorization": f"Bearer {token}"} if token else {"Origin": URL}
        client = TestClient(self.app, URL, headers=headers, **options)
        client.portal = self.portal  # One event loop for all, as in a real server.
        return client

    def add_project(self, name="Pets"):
        return ok(self.admin.post("/api/projects", json={"name": name, "classes": ["cat", "dog"]}))

    def member(self, name, role="annotator", project_id=None):
        """A new user's client, with their id as `user_id`."""
        with self.database.write() as session:
            user = User(name=name, folded_name=name.lower(), password_hash=accounts.hash_password(PASSWORD))
            session.add(user)
            session.flush()
            session.add(Membership(project_id=project_id or self.project_id, user_id=user.id, role=role))
            client = self.client(accounts.issue_token(session, user.id, "full")[1])
        client.user_id = user.id
        return client

    def signed_in(self, name):
        browser = self.client()
        ok(browser.post("/api/auth/login", json={"name": name, "password": PASSWORD}))
        return browser

    def upload(self, *files, project_id=None, **data):
        """Each file is (name, bytes)."""
        path = f"/api/projects/{project_id or self.project_id}/images"
        return ok(self.admin.post(path, files=[("files", file) for file in files], data=data))

    def add_images(self, *names, project_id=None):
        return [row["id"] for row in self.upload(*((name, photo()) for name in names), project_id=project_id)]

    def add_image(self):
        return self.add_images("a.jpg")[0]

    def image(self, image_id):
        return ok(self.admin.get(f"/api/images/{image_id}"))

    def labels(self, image_id):
        return ok(self.admin.get(f"/api/images/{image_id}/labels"))

    def save(self, image_id, by=None, seconds=0, **labels):
        body = {"revision": self.image(image_id)["revision"], **labels}
        return ok((by or self.admin).put(f"/api/images/{image_id}/labels?seconds={seconds}", json=body))

    def box(self, class_id=None):
        return {"class_id": class_id or self.cat, "box": [4, 4, 20, 20]}

    def names(self, **query):
        return [row["name"] for row in ok(self.admin.get(f"{self.project}/images", params=query))["items"]]

    def change(self, table, row_id, **values):
        """Set columns as a worker, or the passing of time, would."""
        with self.database.write() as session:
            row = session.get_one(table, row_id)
            for name, value in values.items():
                setattr(row, name, value)

    @property
    def context(self):
        """That of a worker of this server. A team's shares no disk with it."""
        settings = self.app.state.settings
        if settings.storage.startswith("s3://"):
            settings = settings.model_copy(update={"data": settings.data / "worker"})
        return Context(settings, self.database)

    def work(self, job):
        """Run a queued job in this process, as a worker would, and give its record afterwards."""
        with self.database.write() as session:
            attempt = jobs.claim(session, job["id"])
        try:
            JOBS[job["kind"]](self.context, RunningJob(self.database, attempt))
        except jobs.JobLostError:
            pass
        except UserError as error:
            with self.database.write() as session:
                attempt.fail(session, str(error))
        return ok(self.admin.get(f"/api/jobs/{job['id']}"))

    def add_model(self, task="semantic"):
        with self.database.write() as session:
            job = Job(project_id=self.project_id, state="done")
            session.add(job)
            session.flush()
            model = Model(
                project_id=self.project_id,
                job_id=job.id,
                task=task,
                detector="forest" if task in ("boundary", "edges") else None,
                method="auto",
                preset="fast",
                blob_key="models/none",
                classes=[{"id": self.cat, "name": "cat"}, {"id": self.dog, "name": "dog"}],
                report={"images": 3},
            )
            session.add(model)
        return model.id

    def add_pseudo_labels(self, made, finished=True):
        """`made` has (easiness, RLE by class id) by image id. Gives the job's id."""
        with self.database.write() as session:
            job = Job(
                project_id=self.project_id, kind="pseudo_labels", state="done" if finished else "running"
            )
            session.add(job)
            session.flush()
            newest = session.scalar(select(func.max(LabelRevision.id)))
            run = PseudoRun(
                project_id=self.project_id, job_id=job.id, method="auto", preset="fast", revision_id=newest
            )
            session.add(run)
            session.flush()
            for image_id, (easiness, rles) in made.items():
                masks = [{"class_id": class_id, "rle": rle} for class_id, rle in rles.items()]
                session.add(
                    PseudoLabel(
                        run_id=run.id, image_id=image_id, easiness=easiness, masks=masks, unsure=ring()
                    )
                )
            run.finished_at = now() if finished else None
        copy_easiness(self.database, self.project_id)
        return job.id
