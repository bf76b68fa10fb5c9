import json
import zipfile
from io import BytesIO

import PIL.Image
import pytest
from sqlalchemy import func, select

from tests.server.support import PASSWORD, ok, photo, refused, ring
from tests.server.transfer_support import finish, manifest, untrained, upload_model, zipped
from twoclicks_core import tables
from twoclicks_core.archives.records import LEFT_OUT, RECORDS
from twoclicks_worker.pipeline.tasks import load_model
from twoclicks_worker.projects.leftovers import remove_leftovers
from twoclicks_worker.projects.restoring import Restoration


def test_every_table_and_column_is_held_or_left_out():
    held = {f"{kind.table.__tablename__}.{field}" for kind in RECORDS for field in kind.model_fields}
    left_out = {name for names in LEFT_OUT.values() for name in names.split()}
    columns = {
        table.name if table.name in left_out else f"{table.name}.{column.name}"
        for table in tables.Base.metadata.tables.values()
        for column in table.columns
    }
    assert columns == held | left_out, "Add it to a record in archives/records.py, or to LEFT_OUT."
    assert not held & left_out


@pytest.fixture
def files(site):
    """The archive of a project with something of everything, by file."""
    ana, bird = (
        site.member("Ana"),
        ok(site.admin.post(f"{site.project}/classes", json={"name": "bird"}))["id"],
    )
    first, second, gone = site.add_images("a/一.jpg", "b.jpg", "gone.jpg")
    site.upload(
        ("pages.tif", photo(format="TIFF", save_all=True, append_images=[PIL.Image.new("RGB", (9, 7))]))
    )
    site.save(first, by=ana, seconds=4, boxes=[site.box(bird)], tags=[site.dog])
    strokes = [{"class_id": key, "points": [[3, 4]]} for key in (None, site.dog)]
    labels = {
        "scribbles": strokes,
        "masks": [{"class_id": bird, "rle": ring(), "crowd": True, "unsplit": True}],
        "boundaries": [{"rle": ring()}],
    }
    site.save(first, by=ana, **labels, boxes=[site.box()], done=True, done_regions=[{"box": [0, 0, 9, 9]}])
    ok(ana.post(f"/api/images/{first}/history", json={"revision": 1, "tags": [site.cat]}))
    ok(site.admin.post(f"/api/images/{first}/review", json={"verdict": "accept", "revision": 2}))
    ok(ana.post(f"/api/images/{first}/comments", json={"x": 1, "y": 2, "text": "Look\nhere"}))
    ok(ana.post(f"/api/images/{first}/dismissed", json={"class_id": site.dog, "box": [1, 1, 9, 9]}))
    site.add_pseudo_labels({first: (0.5, {bird: ring()}), second: (0.2, {site.dog: ring()})})
    site.save(second, tags=[site.dog])
    site.change(tables.Image, second, split="val", held_out=True, assignee_id=ana.user_id)
    ok(site.admin.delete(f"/api/images/{gone}"))
    for _ in range(2):
        model_id = finish(site, upload_model(site, untrained("semantic", {1: "dog", 2: "bird"})))["model_id"]
        ok(site.admin.post(f"/api/models/{model_id}/promote"))
    score = {"metric": "IoU", "mean": 0.5, "classes": [{"class_id": bird, "score": None, "ap": 1}]}
    score["worst"] = [{"image_id": second, "score": 0.1}]
    site.change(
        tables.Model, model_id, report={"images": 2, "curves": {"Fit": [[1, 0.5]]}, "scores": [score]}
    )
    ok(site.admin.post(f"/api/classes/{bird}/merge", json={"into": site.cat}))
    ok(site.admin.patch(f"/api/classes/{site.cat}", json={"part_of": site.dog}))
    site.add_images("other.jpg", project_id=site.add_project("Other")["id"])

    job = finish(site, site.admin.post(f"{site.project}/archive"))
    assert job["result"] | {"file": None} == {"images": 4, "models": 2, "file": None}
    with zipfile.ZipFile(BytesIO(site.admin.get(f"/api/jobs/{job['id']}/download").content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def restore(site, content):
    return site.admin.post("/api/archives", files={"file": content})


def everything(site, project_id):
    """What the API says of a project, with names in the places of ids."""

    def get(path, **query):
        reply = site.admin.get(f"/api/{path}", params=query)
        return reply.json() if reply.is_success else reply.status_code

    project = get(f"projects/{project_id}")
    images = [
        row for gone in (False, True) for row in get(f"projects/{project_id}/images", deleted=gone)["items"]
    ]
    people = get(f"projects/{project_id}/dashboard")["people"]
    found = [
        project,
        images,
        get(f"projects/{project_id}/models"),
        get(f"projects/{project_id}/pseudo-labels"),
    ]
    for image in (f"images/{row['id']}" for row in images):
        found += [get(f"{image}/{part}") for part in ("labels", "history", "comments", "pseudo-label")]
        found += [get(f"{image}/history/{entry['id']}") for entry in get(f"{image}/history")]
        found.append(site.admin.get(f"/api/{image}/original").content)
    classes, pictures = ({row["id"]: row["name"] for row in rows} for rows in (project["classes"], images))
    names = dict.fromkeys(
        ["class_id", "class_ids", "done_class_ids", "tags", "merged_into_id", "part_of"], classes
    )
    names |= dict.fromkeys(["image_id", "cover_image_id"], pictures)
    names["labelled_by_id"] = {row["user_id"]: row["name"].removesuffix(" (archive)") for row in people}

    def plain(value, key=None):
        if isinstance(value, dict):
            unlike = "id", "project_id", "job_id", "assignee_id"
            return {name: plain(part, name) for name, part in value.items() if name not in unlike}
        if isinstance(value, list):
            return [plain(part, key) for part in value]
        if key == "user_name":
            return value.removesuffix(" (archive)")
        return names[key][value] if key in names and value is not None else value

    return plain(found)


def counts(site):
    with site.database.read() as session:
        every = tables.Base.metadata.tables
        return {
            name: session.scalar(select(func.count()).select_from(table)) for name, table in every.items()
        }


def test_a_project_comes_back_whole_under_other_ids(site, files):
    before = everything(site, site.project_id)
    assert sum(name.startswith("images/") for name in files) == 5
    site.blobs.delete_folder("")
    job = finish(site, restore(site, zipped(files)))
    assert (job["error"], job["result"]["images"]) == (None, 4)
    assert everything(site, job["project_id"]) == before

    project = ok(site.admin.get(f"/api/projects/{job['project_id']}"))
    cat, dog, bird = (row["id"] for row in project["classes"])
    assert cat != site.cat
    with site.database.read() as session:
        model = session.scalars(select(tables.Model).where(tables.Model.project_id == project["id"])).first()
        assert session.get_one(tables.Job, model.job_id).model_id == model.id
        assert session.scalars(select(tables.Dismissal.class_id)).all() == [site.dog, dog]
    assert load_model(site.blobs.file(model.blob_key), "cpu").info.classes == {dog: "dog", bird: "bird"}
    assert [row["id"] for row in model.classes] == [dog, bird]


def test_an_archive_lets_nobody_in(site, files):
    with site.database.read() as session:
        secrets = [*session.scalars(select(tables.Token.digest)), "argon2"]
    assert not any(secret.encode() in content for secret in secrets for content in files.values())
    users = ok(site.admin.get("/api/users"))
    project = f"/api/projects/{finish(site, restore(site, zipped(files)))['project_id']}"
    people = {row["name"]: row["user_id"] for row in ok(site.admin.get(f"{project}/dashboard"))["people"]}
    assert "Ana" not in people
    assert ok(site.admin.get("/api/users")) == users
    refused(site.admin.post(f"/api/users/{people['Ana (archive)']}/reset-link"), 404)
    refused(site.admin.put(f"{project}/members/{people['Ana (archive)']}", json={"role": "admin"}), 404)
    refused(site.client().post("/api/auth/login", json={"name": "Ana (archive)", "password": PASSWORD}), 401)
    refused(site.signed_in("Ana").get(project), 404)


def test_a_newer_version_or_another_file_is_refused_untouched(site):
    before = counts(site)
    assert "version 2" in refused(restore(site, zipped({"archive.json": manifest(2)})), 422)
    whole = zipped({"archive.json": manifest()})
    for content in b"text", whole[:-30], whole[9:], zipped({"a.jpg": photo()}):
        assert "not a project archive" in refused(restore(site, content), 422)
    assert "leads outside" in refused(restore(site, zipped({"archive.json": manifest(), "../a": ""})), 422)
    assert counts(site) == before
    assert not site.blobs.children("uploads")


def damaged_copies(files):
    """Each with what its error must name."""

    def changed(table, **fields):
        first, *rest = files[f"{table}.jsonl"].splitlines(keepends=True)
        line = json.dumps(json.loads(first) | fields).encode() + b"\n"
        return zipped(files | {f"{table}.jsonl": b"".join([line, *rest])})

    image = next(name for name in files if name.startswith("images/"))
    short = {"size": [48, 64], "counts": "5"}
    yield zipped({name: files[name] for name in files if name != image}), f"{image}: The file is missing"
    yield zipped(files | {image: photo()}), "bytes have changed"
    yield zipped(files).replace(b"Look", b"Lock"), "comments.jsonl: It cannot be unpacked"
    yield changed("users", is_admin=True), "users.jsonl, line 1, is_admin"
    yield changed("images", digest="../../twoclicks.db"), "images.jsonl, line 1, digest"
    yield changed("images", width=5), "64 x 48"
    yield changed("classes", merged_into_id=1), "merged"
    # The class of another project on this server.
    yield changed("label_revisions", labels={"tags": [4]}), "line 1: tags: The project has no class 4"
    yield zipped(files | {"label_revisions.jsonl": b""}), "labels of image 1 are missing"
    yield changed("comments", x=float("nan")), "comments.jsonl, line 1, x"
    yield zipped(files | {"models/1.safetensors": b"text"}), "models/1.safetensors: The file is not a model"
    yield changed("pseudo_labels", unsure=short), "pseudo_labels.jsonl, line 1"


def test_a_damaged_or_cancelled_restore_leaves_nothing(site, files, monkeypatch):
    site.blobs.delete_folder("")
    before, projects = counts(site), ok(site.admin.get("/api/projects"))

    def check_hidden(job):
        assert ok(site.admin.get("/api/projects")) == projects
        assert ok(site.admin.get("/api/projects", params={"deleted": True})) == []
        refused(site.admin.get(f"/api/projects/{job['project_id']}"), 404)
        refused(site.admin.post(f"/api/projects/{job['project_id']}/restore"), 404)

    for content, cause in damaged_copies(files):
        job = finish(site, restore(site, content))
        assert cause in job["error"]
    check_hidden(job)

    def cancel(self):
        check_hidden(queued.json())
        ok(site.admin.post(f"/api/jobs/{queued.json()['id']}/cancel"))
        publish(self)

    publish, queued = Restoration._publish, restore(site, zipped(files))
    monkeypatch.setattr(Restoration, "_publish", cancel)
    check_hidden(job := finish(site, queued))
    assert job["state"] == "cancelled"
    remove_leftovers(site.context)
    grown = {name for name, count in counts(site).items() if count != before[name]}
    assert grown == {"projects", "memberships", "jobs", "job_logs", "audit_events"}
    assert not list(site.blobs.entries(""))


def test_an_interrupted_restore_starts_again(site, files, monkeypatch):
    queued = restore(site, zipped(files))
    with monkeypatch.context() as patch:
        patch.setattr(Restoration, "_publish", lambda self: None)
        finish(site, queued)
    site.change(tables.Job, queued.json()["id"], state="queued")
    assert everything(site, finish(site, queued)["project_id"]) == everything(site, site.project_id)
