"""From boxes to predictions through the Python client, with the real workers and weights."""

from io import BytesIO

import numpy as np
import pytest

from tests.support import wait_for
from tests.support.scenes import boxed_project
from twoclicks import ApiError, Client, JobError, Prompt
from twoclicks_core.samples import CLASSES, scene

FIRST_USE_SECONDS = 600
"""The weights may have to be downloaded and converted."""


@pytest.fixture(scope="module")
def project(service, tmp_path_factory):
    with Client(service.url, service.token) as client:
        return boxed_project(client, tmp_path_factory.mktemp("scenes"), seeds=range(4))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def test_boxes_become_masks(client, project):
    image, sample = client.images(project.id)[0], scene(0)

    def masks_once_ready():
        try:
            return client.masks(image.id, [Prompt(box=box) for _, box in sample.objects])
        except ApiError as error:
            if error.status != 503 or "failed" in str(error):
                raise

    masks = wait_for(masks_once_ready, FIRST_USE_SECONDS)
    assert len(masks) == len(sample.objects)
    for number, mask in enumerate(masks, 1):
        assert iou(mask.to_array(), sample.instances == number) > 0.85


def test_a_trained_model_segments_a_new_photo_and_can_be_promoted(client, project, tmp_path):
    seen = []
    job = client.train(project.id)
    model = client.wait(job.id, progress=seen.append, timeout=FIRST_USE_SECONDS)
    assert (seen[-1].state, seen[-1].progress) == ("done", 1)
    assert client.job_log(job.id)
    assert client.models(project.id) == [model]

    sample, photo = scene(100), BytesIO()
    sample.image.save(photo, "PNG")
    prediction = client.predict(model.id, photo.getvalue())
    truth = np.array([0, *(CLASSES.index(name) + 1 for name, _ in sample.objects)])[sample.instances]
    assert [entry.name for entry in prediction.classes] == list(CLASSES)
    for entry in prediction.classes:
        assert iou(prediction.to_array() == entry.index, truth == entry.index) > 0.7
    assert [mask.to_array().sum() for mask in prediction.masks] == [mask.area for mask in prediction.masks]

    assert client.promote(model.id).promoted
    (tmp_path / "new.png").write_bytes(photo.getvalue())
    assert client.predict_promoted(project.id, tmp_path / "new.png") == prediction
    with pytest.raises(ApiError, match="no earlier promoted model"):
        client.roll_back(project.id)


def test_waiting_ends_with_a_timeout_or_a_cancel(client, project):
    job = client.train(project.id)
    with pytest.raises(TimeoutError):
        client.wait(job.id, timeout=0)
    assert client.cancel(job.id).state == "cancelled"
    with pytest.raises(JobError, match="was cancelled"):
        client.wait(job.id)
