"""The Python client, against a real service."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from twoclicks import (
    ApiError,
    Box,
    Click,
    Client,
    ConflictError,
    DoneRegion,
    Labels,
    Mask,
    Scribble,
    TrueMask,
)
from twoclicks.client import api, uploads
from twoclicks_core.errors import InputError


@pytest.fixture
def project(client):
    project = client.create_project("Pets", ["cat", "dog"])
    yield project
    client.delete_project(project.id)


@pytest.fixture
def photos(tmp_path):
    """A folder of five different images."""
    folder = tmp_path / "photos"
    for shade, name in enumerate(["a.png", "b.PNG", 'c "é" & #.png', "day 2/a.png", "day 2/b.png"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 30), shade).save(folder / name)
    return folder


@pytest.fixture
def image(client, project, photos):
    return client.upload(project.id, photos / "a.png").images[0]


def test_importing_the_package_leaves_the_client_and_torch_unloaded():
    check = "import sys, twoclicks.cli; assert 'pydantic' not in sys.modules; twoclicks.Client;"
    subprocess.run([sys.executable, "-c", check + "assert 'torch' not in sys.modules"], check=True)


def test_classes_are_added_changed_and_merged(client, project):
    puppy = client.add_class(project.id, "puppy", "#112233")
    client.merge_class(puppy.id, into=project.class_id("dog"))
    client.update_class(project.class_id("cat"), name="lynx")
    changed = client.project(project.id)
    assert changed in client.projects()
    assert changed.class_id("lynx") == project.class_id("cat")
    with pytest.raises(InputError, match=r"choose one of: lynx, dog\."):
        changed.class_id("puppy")


def test_a_folder_keeps_its_names_and_bad_files_cost_only_themselves(client, project, photos):
    (photos / "notes.txt").write_text("Not an image's suffix, so left out.")
    (photos / "._a.png").write_text("Hidden, so left out.")
    (photos / "broken.jpg").write_text("No image.")
    (photos / "gone.jpg").symlink_to("nowhere")
    (photos / "huge.tif").touch()
    os.truncate(photos / "huge.tif", uploads.MAX_BYTES + 1)
    upload = client.upload(project.id, photos)
    assert [image.name.removeprefix("photos/") for image in upload.images] == [
        *("a.png", "b.PNG", 'c "é" & #.png', "day 2/a.png", "day 2/b.png")
    ]
    errors = {rejected.name.removeprefix("photos/"): rejected.error for rejected in upload.rejected}
    assert errors.keys() == {"broken.jpg", "gone.jpg", "huge.tif"}
    assert "not an image" in errors["broken.jpg"]
    assert "cannot be read" in errors["gone.jpg"]
    assert "over the limit" in errors["huge.tif"]


def test_a_broken_upload_resumes(client, project, photos, monkeypatch):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(uploads, "BATCH_FILES", 2)
    with pytest.raises(KeyboardInterrupt):
        client.upload(project.id, photos, progress=interrupt)
    steps = []
    upload = client.upload(project.id, photos, progress=lambda *step: steps.append(step))
    assert (upload.skipped, len(upload.images)) == (["photos/a.png", "photos/b.PNG"], 3)
    assert steps == [(2, 5), (4, 5), (5, 5)]


def test_a_missing_path_is_refused_before_anything_is_sent(client, project, photos):
    with pytest.raises(InputError, match="no file or folder"):
        client.upload(project.id, photos, photos / "typo")
    assert client.images(project.id) == []


def test_images_are_listed_across_pages_filtered_tagged_and_deleted(client, project, photos, monkeypatch):
    monkeypatch.setattr(api, "PAGE_SIZE", 2)
    ids = [image.id for image in client.upload(project.id, photos).images]
    assert client.tag(project.id, ids[1:4], project.class_id("dog")) == 3
    client.delete_image(ids[2])

    def listed(**filters):
        return [ids.index(image.id) for image in client.images(project.id, **filters)]

    assert listed() == [0, 1, 3, 4]
    assert listed(class_id=project.class_id("dog")) == [1, 3]
    assert listed(folder="photos/day 2", state="unlabelled") == [4]


def test_every_kind_of_label_comes_back_as_saved(client, project, image):
    cat, dog = project.class_id("cat"), project.class_id("dog")
    ring = np.zeros((30, 40), bool)
    ring[5:20, 5:25] = True
    ring[10:15, 10:15] = False
    labels = Labels(
        boxes=[Box(class_id=cat, box=(1, 2, 20, 25), clicks=[Click(x=3, y=4, positive=False)])],
        scribbles=[
            Scribble(class_id=dog, points=[(1, 1), (9, 9)]),
            Scribble(class_id=None, points=[(30, 5)]),
        ],
        tags=[dog],
        masks=[TrueMask(class_id=cat, rle=Mask.from_array(ring).to_rle())],
        done_regions=[DoneRegion(box=(0, 0, 30, 30), class_ids=[cat])],
    )
    saved = client.save_labels(image.id, labels)
    assert saved == client.labels(image.id)
    assert saved.model_dump() == labels.model_dump() | {"revision": 1}
    assert np.array_equal(Mask.from_rle(saved.masks[0].rle).to_array(), ring)


def test_a_stale_save_raises_with_the_current_labels(client, project, image):
    saved = client.save_labels(image.id, Labels(tags=[project.class_id("cat")]))
    with pytest.raises(ConflictError) as conflict:
        client.save_labels(image.id, Labels(tags=[project.class_id("dog")]))
    assert conflict.value.current == saved == client.labels(image.id)


def test_a_refusal_carries_the_servers_message_and_status(service, client, project, image):
    with pytest.raises(ApiError, match="lies outside the 40 x 30 image") as refusal:
        client.save_labels(
            image.id, Labels(boxes=[Box(class_id=project.class_id("cat"), box=(50, 0, 60, 9))])
        )
    assert refusal.value.status == 422
    with pytest.raises(ApiError, match="No image has boxes"):
        client.train(project.id)
    with (
        Client(service.url, "wrong") as stranger,
        pytest.raises(ApiError, match="valid API token") as refusal,
    ):
        stranger.projects()
    assert refusal.value.status == 401
