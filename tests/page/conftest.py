"""A real browser on a real service. A test fails if its pages throw or log an error."""

import itertools
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from sqlalchemy import func, select

from tests.page.editor_support import encode
from tests.page.support import BROWSER_FLAGS, LAPTOP, PASSWORD, scene_bytes
from tests.support import require
from twoclicks_core import tables
from twoclicks_core.database import Database
from twoclicks_core.pseudo_labels import copy_easiness
from twoclicks_core.samples import CLASSES
from twoclicks_core.settings import Settings

AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
TIMEOUT = 20_000

_numbers = itertools.count(1)


@pytest.fixture(scope="package")
def browser():
    # The shell opens a page in a third of the time, as it draws no window around it.
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    require(chromium, "There is no chromium on the PATH.")
    expect.set_options(timeout=TIMEOUT)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


@pytest.fixture
def open_page(browser):
    """Opens a signed-out page, with cookies of its own, for the service at a URL."""
    errors = []

    def note(message):
        # The browser logs every refused request, and many tests ask for one.
        if message.type == "error" and "Failed to load resource" not in message.text:
            errors.append(message.text)

    with ExitStack() as contexts:

        def open_page(url, **options):
            context = contexts.enter_context(
                browser.new_context(**{"base_url": url, "viewport": LAPTOP} | options)
            )
            context.set_default_timeout(TIMEOUT)
            context.on("console", note)
            context.on(
                "weberror", lambda failure: errors.append(failure.error.stack or failure.error.message)
            )
            return context.new_page()

        yield open_page
    assert errors == []


@pytest.fixture(scope="session")
def api(service):
    """The REST API as the admin. Raises for a refusal."""
    hooks = {
        "response": [lambda response: response.is_error and response.read() and response.raise_for_status()]
    }
    headers = {"Authorization": f"Bearer {service.token}"}
    with httpx.Client(base_url=service.url, headers=headers, event_hooks=hooks, timeout=60) as client:
        yield client


@pytest.fixture(scope="session")
def admin(service, api):
    """The admin's user record. Their password is `PASSWORD`."""
    user = api.get("/api/auth/session").json()["user"]
    link = api.post(f"/api/users/{user['id']}/reset-link").json()["url"]
    httpx.post(link.replace("/#/join/", "/api/auth/links/"), json={"password": PASSWORD}).raise_for_status()
    return user


@pytest.fixture
def new_page(open_page, service, admin):
    """Opens a page that is signed in as the named user, or as the admin."""

    def new_page(name=None, **options):
        page = open_page(service.url, **options)
        assert page.request.post(
            "/api/auth/login", data={"name": name or admin["name"], "password": PASSWORD}
        ).ok
        return page

    return new_page


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def make_project(api):
    """Makes a project with `images` scenes, seeded from 0. Deletes it afterwards, to spare the workers."""
    made = []

    def make_project(classes=CLASSES, images=0, name=None):
        body = {"name": name or f"Project {next(_numbers)}", "classes": list(classes)}
        project = api.post("/api/projects", json=body).json()
        made.append(project["id"])
        files = [("files", (f"scene-{seed}.jpg", scene_bytes(seed))) for seed in range(images)]
        project["images"] = (
            api.post(f"/api/projects/{project['id']}/images", files=files).json() if files else []
        )
        return project

    yield make_project
    for project in api.get("/api/projects").json():
        if project["id"] in made:
            api.delete(f"/api/projects/{project['id']}")


@pytest.fixture
def give_pseudo_labels(service):
    """Stores a finished job's result, so that a test knows every pixel of it.

    Each image comes as (record, easiness, {class id: pixels}, unsure pixels), with bool arrays of its size.
    """

    def give(project, *images):
        options = {"task": "semantic", "method": "auto", "preset": "fast", "dense_crf": False}
        address = Settings(data=service.data).database_url
        with closing(Database(address)) as database, database.write() as session:
            job = tables.Job(project_id=project["id"], kind="pseudo_labels", state="done", options=options)
            session.add(job)
            session.flush()
            newest = session.scalar(select(func.max(tables.LabelRevision.id))) or 0
            run = tables.PseudoRun(
                project_id=project["id"], job_id=job.id, method="auto", preset="fast", revision_id=newest
            )
            session.add(run)
            session.flush()
            session.add_all(
                tables.PseudoLabel(
                    run_id=run.id,
                    image_id=image["id"],
                    easiness=easiness,
                    masks=[{"class_id": key, "rle": encode(pixels)} for key, pixels in masks.items()],
                    unsure=encode(unsure),
                )
                for image, easiness, masks, unsure in images
            )
            run.finished_at = tables.now()
        with closing(Database(address)) as database:
            copy_easiness(database, project["id"])

    return give


@pytest.fixture
def give_model(service):
    """Stores a model with no weights, and gives its id. The test answers for its predictions."""

    def give(project, task, **report):
        recipe = {"task": task, "method": "auto", "preset": "fast", "dense_crf": False}
        recipe["detector"] = "forest" if task in ("boundary", "edges") else None
        classes = [] if task == "edges" else project["classes"]
        address = Settings(data=service.data).database_url
        with closing(Database(address)) as database, database.write() as session:
            job = tables.Job(project_id=project["id"], kind="training", state="done", options=recipe)
            session.add(job)
            session.flush()
            model = tables.Model(
                project_id=project["id"],
                job_id=job.id,
                blob_key="models/none",
                classes=[{"id": one["id"], "name": one["name"]} for one in classes],
                report={"images": 1, "seconds": 1, "curves": {}, "scores": [], "threshold": 0.5} | report,
                **recipe,
            )
            session.add(model)
        return model.id

    return give


@pytest.fixture
def give_job(service, api):
    """Stores a job that has ended, and gives its record. With `file`, its download is the name in bytes."""

    def give(project, kind, options=None, *, error=None, file=None, **result):
        settings = Settings(data=service.data)
        with closing(Database(settings.database_url)) as database, database.write() as session:
            job = tables.Job(project_id=project["id"], kind=kind, options=options or {}, error=error)
            job.state, job.finished_at = "failed" if error else "done", tables.now()
            session.add(job)
            session.flush()
            if file:
                settings.blobs.put(key := f"downloads/{job.id}/file", file.encode())
                result["file"] = {"key": key, "name": file, "size": len(file)}
            job.result = None if error else result
        return api.get(f"/api/jobs/{job.id}").json()

    return give


@pytest.fixture
def add_member(api, open_page, service):
    """Invites a new user and gives a page that is signed in as them. `page.user` is their record."""

    def add_member(project, role, name=None):
        link = api.post(f"/api/projects/{project['id']}/invitations", json={"role": role}).json()["url"]
        page = open_page(service.url)
        account = {"name": name or f"{role}-{next(_numbers)}", "password": PASSWORD}
        page.user = page.request.post(link.replace("/#/join/", "/api/auth/links/"), data=account).json()
        return page

    return add_member


@pytest.fixture(scope="session")
def check_accessibility():
    """Fails on any serious or critical fault that axe-core finds on a page."""
    require(AXE.is_file(), "axe-core is not installed. Run `npm ci`.")

    def check(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text())
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then((found) => found.violations)")
        faults = [
            (violation["id"], node["html"], node["failureSummary"])
            for violation in violations
            if violation["impact"] in ("serious", "critical")
            for node in violation["nodes"]
        ]
        assert faults == [], page.url

    return check
