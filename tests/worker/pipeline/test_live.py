import numpy as np
import pytest

from tests.support.datasets import class_map
from twoclicks_core.blobs import FolderStore
from twoclicks_core.examples import Example
from twoclicks_core.labels import Boundaries, Box, Labels
from twoclicks_core.masks import Mask
from twoclicks_core.samples import CLASSES, scene
from twoclicks_core.settings import Settings
from twoclicks_worker.pipeline.beliefs import believe
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.live import fit_live, live_samples
from twoclicks_worker.vision.networks import Networks
from twoclicks_worker.vision.progress import Progress


@pytest.mark.parametrize("boxed", [1, 2])
def test_the_first_boxes_give_no_halos_and_no_class_that_nobody_drew(tmp_path, boxed):
    sample, classes = scene(0), dict(enumerate(CLASSES, 1))
    sample.image.save(tmp_path / "a.png")
    labels = Labels(
        boxes=[Box(class_id=CLASSES.index(name) + 1, box=box) for name, box in sample.objects[:boxed]]
    )
    example = Example("a.png", tmp_path / "a.png", sample.image.size, labels)
    encoders = Encoders(Networks(Settings(), Progress()), FolderStore(tmp_path))
    model = fit_live([live_samples(encoders, example, list(classes))], classes, "cpu")
    predicted = model.predict(encoders, photo_of(example))
    assert set(np.unique(predicted)) == {0, *labels.class_ids}
    assert predicted[class_map(sample) == 0].astype(bool).mean() < 0.02
    suggestions = believe(encoders, model, photo_of(example), labels).suggestions
    assert {suggestion.class_id for suggestion in suggestions} <= labels.class_ids

    # Done on boundaries alone says nothing of classes.
    drawn = [Boundaries(rle=Mask.from_array(sample.instances == 1).to_rle())]
    unlabelled, outlined, empty = (
        believe(encoders, model, photo_of(example), state).suggestions
        for state in (Labels(), Labels(boundaries=drawn, done=True), Labels(done=True))
    )
    assert outlined == unlabelled != empty == []
