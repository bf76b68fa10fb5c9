"""Trains the detector on generated discs."""

from dataclasses import replace

import pytest
import torch
from torchvision.ops import box_iou

from tests.support.discs import CLASSES, colour_encoders, discs
from twoclicks_core.errors import InputError
from twoclicks_core.labels import Labels
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.model_file import encode_model, prefixed
from twoclicks_worker.pipeline.objects import training
from twoclicks_worker.pipeline.tasks import load_model, train
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.objects import crops
from twoclicks_worker.vision.progress import Progress


def fit(folder, examples, steps, classes=CLASSES, seed=0):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "STEPS", (steps, steps))
        patch.setattr(crops, "BATCH_CELLS", 512)
        return train(colour_encoders(folder), examples, classes, choose_recipe("detect"), Progress(), seed)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discs")
    examples = [discs(folder, seed) for seed in range(8)]
    # Were their red discs taken for background, these would outvote the others.
    for seed in range(8, 20):
        example = discs(folder, seed)
        green = [box for box in example.labels.boxes if box.class_id == 3]
        examples.append(replace(example, labels=Labels(boxes=green, done=True, done_class_ids=[3])))
    return fit(folder, examples, 90, CLASSES | {9: "never drawn"}).model


def predict(model, example, folder, **options):
    return model.predict(colour_encoders(folder), photo_of(example), **options)


def assert_finds_each_once(model, example, folder):
    found, boxes = predict(model, example, folder, least=model.info.threshold), example.labels.boxes
    overlaps = box_iou(torch.tensor([one.box for one in found]), torch.tensor([box.box for box in boxes]))
    same = torch.tensor([[list(CLASSES)[one.index - 1] == box.class_id for box in boxes] for one in found])
    assert (((overlaps > 0.5) & same).sum(0) == 1).float().mean() > 0.93
    assert len(found) == pytest.approx(len(boxes), rel=0.08)


def test_touching_objects_come_apart(model, tmp_path):
    assert_finds_each_once(model, discs(tmp_path, 100, filled=1), tmp_path)


def test_hundreds_of_objects_across_tiles_are_counted_once(model, tmp_path):
    example = discs(tmp_path, 101, (1568, 1344), filled=1)
    assert len(example.labels.boxes) > 300
    zoomed = replace(model, info=model.info.model_copy(update={"scale": Scale(zoom=1)}))
    assert_finds_each_once(zoomed, example, tmp_path)


def test_an_empty_image_has_no_objects(model, tmp_path):
    assert predict(model, discs(tmp_path, 102, filled=0), tmp_path) == []


def test_a_file_predicts_the_same_best_first_and_no_untaught_class(model, tmp_path):
    (tmp_path / "model").write_bytes(model.to_bytes())
    example = discs(tmp_path, 103, (336, 224))
    found = predict(load_model(tmp_path / "model", "cpu"), example, tmp_path)
    assert found == predict(model, example, tmp_path)
    scores = [one.score for one in found]
    assert scores == sorted(scores, reverse=True)
    assert {one.index for one in found} == {1, 2}
    assert all(0 <= x0 < x1 <= 336 and 0 <= y0 < y1 <= 224 for x0, y0, x1, y1 in (one.box for one in found))


@pytest.mark.parametrize(
    ("info", "tensors"),
    [
        ({"classes": {1: "alone"}}, {}),
        ({"parents": {7: 99}}, {}),
        ({"parents": {7: 3, 3: 9}}, {}),
        ({"threshold": 2}, {}),
        ({}, {"reach": torch.tensor(torch.nan)}),
        ({}, {"mean": torch.zeros(5)}),
    ],
)
def test_a_file_that_does_not_fit_together_is_refused(model, tmp_path, info, tensors):
    weights = prefixed("detector.", model.detector.state_dict() | tensors)
    (tmp_path / "model").write_bytes(encode_model(model.info.model_copy(update=info), weights))
    with pytest.raises(InputError, match="not a model"):
        load_model(tmp_path / "model", "cpu")


def test_a_seed_repeats_a_training_on_few_images_of_many_classes(tmp_path):
    examples = [discs(tmp_path, 0), discs(tmp_path, 1, filled=0)]
    classes = CLASSES | {key: f"class {key}" for key in range(10, 108)}
    first, again, other = (fit(tmp_path, examples, 4, classes, seed).model for seed in (1, 1, 2))
    assert first.to_bytes() == again.to_bytes()
    assert not torch.equal(first.detector.stem.weight, other.detector.stem.weight)


def test_left_and_right_are_never_mirrored(model, tmp_path):
    assert model.detector.mirrors
    assert not fit(tmp_path, [discs(tmp_path, 0)], 1, {7: "leftHand", 3: "foot"}).model.detector.mirrors
    for names in ["Right door"], ["leye", "reye"], ["lung_L"]:
        assert training.tells_sides_apart(names)
    assert not training.tells_sides_apart(["traffic light", "bright spot", "lion", "car"])
