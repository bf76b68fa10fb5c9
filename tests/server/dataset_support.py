"""Small data sets, and short ways to import and export them."""

import json
from io import BytesIO
from zipfile import ZipFile

import pytest

from tests.server.support import HEIGHT, WIDTH, ok, photo

laptop_only = pytest.mark.parametrize("installation", ["laptop"], indirect=True)
"""For a test that says nothing about the database or the store."""


def coco(boxes, classes=("Cat", "bird"), size=(WIDTH, HEIGHT)):
    """`boxes` has [(class name, [x, y, w, h])] by file name."""
    images = [
        {"id": number, "file_name": name, "width": size[0], "height": size[1]}
        for number, name in enumerate(boxes, 1)
    ]
    objects = [
        {"image_id": number, "category_id": classes.index(name) + 1, "bbox": box}
        for number, found in enumerate(boxes.values(), 1)
        for name, box in found
    ]
    return json.dumps(
        {
            "images": images,
            "annotations": [one | {"id": number} for number, one in enumerate(objects, 1)],
            "categories": [{"id": number, "name": name} for number, name in enumerate(classes, 1)],
        }
    ).encode()


def pets():
    """Files by name: two images to train on, of which one shows nothing, and one in val."""
    train = {"day/a.jpg": [("Cat", [4, 4, 16, 16]), ("bird", [30, 10, 8, 8])], "empty.jpg": []}
    return {
        "annotations/instances_train.json": coco(train),
        "annotations/instances_val.json": coco({"b.jpg": [("bird", [1, 2, 10, 20])]}),
        "train/day/a.jpg": photo(1),
        "train/empty.jpg": photo(2),
        "val/b.jpg": photo(3),
    }


def zipped(files):
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        for name, file in files.items():
            archive.writestr(name, file)
    return content.getvalue()


def stage(site, files):
    """The upload's route."""
    reply = site.admin.post(f"{site.project}/imports", files=[("files", file) for file in files.items()])
    return f"{site.project}/imports/{ok(reply)['id']}"


def start(site, files, action="run", **body):
    return ok(site.admin.post(f"{stage(site, files)}/{action}", json=body))


def result_of(site, job):
    job = site.work(job)
    assert job["state"] == "done", job["error"]
    return job["result"]


def bring(site, files, action="run", **body):
    return result_of(site, start(site, files, action, **body))


def take(site, format="coco", **body):
    """The export's result, and its zip."""
    job = ok(site.admin.post(f"{site.project}/exports", json={"format": format, **body}))
    return result_of(site, job), ZipFile(BytesIO(site.admin.get(f"/api/jobs/{job['id']}/download").content))


def keys(site, folder):
    """Those of the store's blobs in a folder."""
    return sorted(entry.key for entry in site.blobs.entries(folder))


def server_path(site):
    """What the paths of the server and of its worker start with."""
    return str(site.app.state.settings.data.parent)


def by_stem(site):
    """The project's image records."""
    items = ok(site.admin.get(f"{site.project}/images"))["items"]
    return {row["name"].rpartition("/")[2].partition(".")[0]: row for row in items}
