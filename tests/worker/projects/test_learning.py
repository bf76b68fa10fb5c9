"""The live model and its advice, through the real service."""

import numpy as np
import pytest

from tests.support import wait_for
from tests.support.datasets import class_map
from tests.support.orientations import ORIENTATIONS, stored_turned
from tests.support.scenes import boxed_project
from twoclicks import Box, Client, Labels, Mask, Scribble
from twoclicks_core.masks import Rle
from twoclicks_core.samples import CLASSES, scene

FIRST_USE_SECONDS = 600


@pytest.fixture
def client(service):
    with Client(service.url, service.token) as client:
        yield client


def upload(client, project, folder, picture):
    path = folder / f"new-{len(list(folder.iterdir()))}.png"
    picture.save(path)
    return client.upload(project.id, path).images[0]


def live(client, image, until=lambda reply: reply["ready"]):
    def ask():
        reply = client.request("GET", f"images/{image.id}/live")
        return reply if reply["fresh"] and until(reply) else None

    client.request("POST", f"images/{image.id}/open", json={"next": []})
    return wait_for(ask, FIRST_USE_SECONDS)


def believed(reply, class_id):
    """bool (600, 800)"""
    (pixels,) = (
        Mask.from_rle(Rle(**m["rle"])).to_array() for m in reply["masks"] if m["class_id"] == class_id
    )
    return pixels[np.ix_(np.arange(600) * len(pixels) // 600, np.arange(800) * pixels.shape[1] // 800)]


def test_a_few_strokes_teach_the_live_model_once_one_shows_the_background(client, tmp_path):
    sample, project = scene(3), client.create_project("Strokes", ["fruit"])
    image, fruit = upload(client, project, tmp_path, sample.image), project.class_id("fruit")

    def dots(class_id, where):
        points = np.argwhere(where)[:: where.sum() // 40, ::-1].tolist()
        return [Scribble(class_id=class_id, points=[point]) for point in points]

    labels = client.save_labels(image.id, Labels(scribbles=dots(fruit, sample.instances > 0)))
    assert "background stroke" in live(client, image, lambda reply: reply["hint"])["hint"]
    labels.scribbles += dots(None, sample.instances == 0)
    client.save_labels(image.id, labels)
    assert (believed(live(client, image), fruit) == (sample.instances > 0)).mean() > 0.92


def test_advice_suggests_boxes_ranks_images_and_doubts_a_wrong_class(client, tmp_path):
    project = boxed_project(client, tmp_path, seeds=range(10))
    mistaken = client.images(project.id)[4]
    labels = client.labels(mistaken.id)
    for box in labels.boxes:
        if box.class_id == project.class_id("banana"):
            box.class_id = project.class_id("apple")
    client.save_labels(mistaken.id, labels)
    repeat = upload(client, project, tmp_path, scene(0).image)
    new = upload(client, project, tmp_path, scene(70).image)

    def listed(**query):
        return client.request("GET", f"projects/{project.id}/images", params=query)["items"]

    doubted = wait_for(lambda: listed(doubtful=True), FIRST_USE_SECONDS)
    assert [(i["id"], i["doubt_note"]) for i in doubted] == [
        (mistaken.id, "Something labelled apple looks like banana.")
    ]
    wait_for(
        lambda: [image["id"] for image in listed(state="unlabelled", order="useful")] == [new.id, repeat.id]
    )

    suggestions = live(client, new)["suggestions"]
    name, box = scene(70).objects[0]
    errors = [
        np.abs(np.subtract(s["box"], box)).max()
        for s in suggestions
        if s["class_id"] == project.class_id(name)
    ]
    assert min(errors) < 30
    assert client.labels(new.id).boxes == []


def test_photos_in_every_orientation_train_one_model_and_get_its_masks(client, tmp_path):
    project = client.create_project("Turned", CLASSES)
    for orientation in ORIENTATIONS:
        sample, path = scene(orientation), tmp_path / f"{orientation}.jpg"
        path.write_bytes(stored_turned(sample.image, orientation))
        (image,) = client.upload(project.id, path).images
        boxes = [Box(class_id=project.class_id(name), box=box) for name, box in sample.objects]
        client.save_labels(image.id, Labels(boxes=boxes, done=True))
    model = client.wait(client.train(project.id).id, timeout=FIRST_USE_SECONDS)
    sample = scene(80)
    for orientation in ORIENTATIONS:
        prediction = client.predict(model.id, stored_turned(sample.image, orientation))
        assert (prediction.to_array() == class_map(sample)).mean() > 0.985
