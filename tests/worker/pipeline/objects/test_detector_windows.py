"""Windows and levels, around a stand-in for the network that finds every bright rectangle that it sees."""

import numpy as np
import pytest
import torch
from scipy import ndimage

from tests.support.discs import colour_encoders, save_example
from twoclicks_core.labels import Labels
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.model_file import encoder_name
from twoclicks_worker.pipeline.objects.model import ObjectInfo, ObjectModel
from twoclicks_worker.vision.geometry import PATCH, Scale
from twoclicks_worker.vision.objects import decoding


def bright_rectangles(detector, tokens, detail):
    assert max(tokens.shape[:2]) <= decoding.WINDOW
    found = ndimage.find_objects(ndimage.label(tokens[..., 0] > 4)[0])
    boxes = torch.tensor([[x.start, y.start, x.stop, y.stop] for y, x in found]).float().view(-1, 4)
    return decoding.Boxes(boxes, torch.full([len(found)], 0.9), torch.zeros(len(found), dtype=torch.long))


def test_objects_of_every_size_are_found_once_wherever_they_lie(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_find_in_window", bright_rectangles)
    small = [(x, y, x + 2, y + 1) for x in range(0, 127, 5) for y in range(96, 128, 3)]
    larger = [(0, 0, 24, 24), (28, 4, 56, 16), (60, 0, 124, 56), (8, 28, 48, 64), (62, 66, 82, 86)]
    pixels = np.zeros((128 * PATCH, 128 * PATCH, 3), np.uint8)
    for x0, y0, x1, y1 in PATCH * np.array(small + larger):
        pixels[y0:y1, x0:x1] = 255
    info = ObjectInfo(
        task="detect",
        method="auto",
        preset="fast",
        seed=0,
        classes={1: "block"},
        encoder=encoder_name("dinov2"),
        scale=Scale(zoom=1),
        longest=80,
        threshold=0.5,
    )
    photo = photo_of(save_example(tmp_path / "blocks.png", pixels, Labels()))
    found = ObjectModel(info, None).predict(colour_encoders(tmp_path), photo)
    boxes = np.array(sorted(one.box for one in found)) / PATCH
    assert boxes == pytest.approx(np.array(sorted(small + larger)), abs=0.01)
