"""From strokes to exported pseudo-labels through the Python client, with the real workers and weights."""

from zipfile import ZipFile

import numpy as np
import PIL.Image
import pytest

from tests.support import wait_for
from tests.support.datasets import class_map
from twoclicks import ApiError, Client, Labels, Scribble, TrueMask
from twoclicks_core.errors import InputError
from twoclicks_core.samples import CLASSES, scene

FIRST_USE_SECONDS = 600
SEEDS = range(3)


def dots(class_id, where):
    points = np.argwhere(where)[:: where.sum() // 30, ::-1].tolist()
    return [Scribble(class_id=class_id, points=[point]) for point in points]


def test_pseudo_labels_survive_a_kill_and_are_exported_with_corrections(start_service, tmp_path):
    service = start_service()
    with Client(service.url, service.token) as client:
        project = client.create_project("Fruit", CLASSES)
        assert [problem.blocking for problem in client.readiness(project.id)] == [True]
        class_ids = [None, *map(project.class_id, CLASSES)]
        for seed in SEEDS:
            scene(seed).image.save(tmp_path / f"{seed}.png")
            [image], truth = (
                client.upload(project.id, tmp_path / f"{seed}.png").images,
                class_map(scene(seed)),
            )
            strokes = [dot for index in np.unique(truth) for dot in dots(class_ids[index], truth == index)]
            client.save_labels(image.id, Labels(scribbles=strokes))
        assert client.readiness(project.id, "spread-scribbles") == []
        with pytest.raises(ApiError, match="no pseudo-labels"):
            client.export_pseudo_labels(project.id, tmp_path / "masks.zip")
        assert not (tmp_path / "masks.zip").exists()

        job = client.make_pseudo_labels(project.id)
        wait_for(lambda: client.job(job.id).progress > 0, FIRST_USE_SECONDS)
        service.kill()
        service.start()
        assert client.wait_for_job(job.id, timeout=FIRST_USE_SECONDS).kind == "pseudo_labels"
        assert any("interrupted" in line.text for line in client.job_log(job.id))
        with pytest.raises(InputError, match="no training"):
            client.wait(job.id)

        hardest = client.images(project.id, pseudo_labelled=True, order="hardest")
        easiness = [client.pseudo_label(image.id).easiness for image in hardest]
        assert [image.easiness for image in hardest] == easiness == sorted(easiness)
        assert [client.labels(image.id).revision for image in hardest] == [1] * len(SEEDS)

        kept = client.pseudo_label(image.id).masks[0]
        corrected = [TrueMask(class_id=kept.class_id, rle=kept.rle, origin="suggestion")]
        client.save_labels(image.id, Labels(revision=1, masks=corrected, done=True))
        made = client.pseudo_labels(project.id)
        assert (made.images, made.stale, made.job_id) == (len(SEEDS), 1, job.id)
        client.export_pseudo_labels(project.id, tmp_path / "masks.zip")

    with ZipFile(tmp_path / "masks.zip") as archive:
        assert archive.read("classes.txt").decode().split() == ["background", *CLASSES]
        *others, last = (np.array(PIL.Image.open(archive.open(f"SegmentationClass/{n}.png"))) for n in SEEDS)
    assert (last == kept.to_array() * class_ids.index(kept.class_id)).all()
    for seed, indices in enumerate(others):
        truth = class_map(scene(seed))
        assert (indices == truth)[(indices > 0) | (truth > 0)].mean() > 0.7
