"""Rectangles as found objects, true objects and labels, for scores that can be worked by hand."""

from pathlib import Path

from twoclicks_core.examples import Example
from twoclicks_core.labels import Labels, TrueMask
from twoclicks_worker.vision.geometry import filled_box
from twoclicks_worker.vision.objects.records import Found, TrueObject

SIZE = 200, 100


def strip(start, stop):
    """A box ten pixels high, so that IoUs can be read off its ends."""
    return start, 0, stop, 10


def found(index, box, score, parent=None):
    return Found(index, box, score, filled_box(box, SIZE), parent)


def true(index, box, **fields):
    return TrueObject(index, box, filled_box(box, SIZE), **fields)


def true_mask(class_id, box, **fields):
    return TrueMask(class_id=class_id, rle=filled_box(box, SIZE).to_rle(), **fields)


def labelled(*, mask_map=None, instance_map=None, **labels):
    labels = Labels(**{"done": True} | labels)
    return Example("a.png", Path("a.png"), SIZE, labels, mask_map=mask_map, instance_map=instance_map)
