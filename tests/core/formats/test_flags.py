"""Crowds and difficult objects stay what they are."""

import numpy as np
import pytest
from pycocotools.coco import COCO

from tests.support.datasets import write
from tests.support.formats import SIZE, block, coco, photos, read
from twoclicks_core.corrected_labels import Corrected
from twoclicks_core.examples import Example
from twoclicks_core.formats.catalog import FORMATS, WRITABLE
from twoclicks_core.formats.conversion import as_labels, outlined
from twoclicks_core.formats.datasets import write_dataset
from twoclicks_core.formats.sinks import FolderSink
from twoclicks_core.label_merging import differences, merge
from twoclicks_core.labels import Box, Labels, TrueMask
from twoclicks_core.masks import Mask

CORNERS = [(x, 2, x + 5, 12) for x in range(0, 36, 6)]
FLAGS = [{}, {"crowd": True}, {"difficult": True}]


def box(place, **flags):
    return Box(class_id=1, box=CORNERS[place], **flags)


def mask(place, **flags):
    return TrueMask(class_id=1, rle=Mask.from_array(block(*CORNERS[place])).to_rle(), **flags)


def flags_in(labels):
    return [(one.crowd, one.difficult) for one in (*labels.boxes, *labels.masks)]


@pytest.fixture
def export(tmp_path):
    def run(format, labels):
        photos(tmp_path, "a.jpg")
        example = Example("a.jpg", tmp_path / "a.jpg", SIZE, labels)
        return write_dataset(format, {1: "cat"}, [example], FolderSink(tmp_path / "out"), images=True)

    return run


@pytest.mark.parametrize("format", WRITABLE)
def test_a_format_keeps_flags_or_says_that_it_does_not(export, tmp_path, format):
    boxes = [box(place, **flags) for place, flags in enumerate(FLAGS)]
    labels = Labels(boxes=boxes, masks=[mask(n, **flags) for n, flags in enumerate(FLAGS, 3)], done=True)
    lost = [note for note in export(format, labels) if "crowds or difficult" in note]
    if FORMATS[format].says_flags:
        assert not lost
        assert flags_in(as_labels(read(tmp_path / "out").examples[0], [1])) == flags_in(labels)
    else:
        assert lost[0].endswith(": 4.")


def test_pycocotools_sees_our_crowds(export, tmp_path):
    export("coco", Labels(masks=[mask(0), mask(1, crowd=True)]))
    assert COCO(tmp_path / "out/annotations/instances_default.json").getAnnIds(iscrowd=True) == [2]


def test_an_object_with_a_box_and_a_mask_has_the_flags_of_both(tmp_path):
    labels = Labels(boxes=[box(0, difficult=True)], masks=[mask(0, crowd=True)])
    example = Example("a.jpg", tmp_path, SIZE, labels)
    assert flags_in(as_labels(example, [1])) == [(True, True)]
    assert [(shape.crowd, shape.difficult) for shape in outlined(example, [1]).shapes] == [(True, True)]
    assert flags_in(labels) == [(False, True), (True, False)]


@pytest.mark.parametrize(("attributes", "crowd"), [({"occluded": False}, False), ({}, True)])
def test_cvat_s_rle_is_no_crowd_and_a_file_of_crowds_is_pointed_out(tmp_path, attributes, crowd):
    annotation = {"segmentation": mask(0).rle.model_dump(), "iscrowd": 1, "attributes": attributes}
    photos(tmp_path, "a.jpg")
    write(tmp_path / "labels.json", coco({"a.jpg": [annotation]}))
    dataset = read(tmp_path)
    assert (dataset.examples[0].labels.masks[0].crowd, len(dataset.skipped), dataset.faults) == (
        crowd,
        crowd,
        [],
    )


def test_an_object_that_is_imported_again_keeps_its_flags():
    current = Labels(boxes=[box(0), box(0, crowd=True), box(1, difficult=True)])
    assert (differences(current, current), merge(current, current)) == ([], current)
    assert flags_in(merge(current, Labels(boxes=[box(1), box(2)]))) == [(False, True), (False, False)]
    assert merge(Labels(boxes=[box(0, crowd=True)]), Labels(masks=[mask(0)])).masks == [mask(0, crowd=True)]
    assert differences(Labels(boxes=[box(0, crowd=True)]), Labels(boxes=[box(0)])) == []


def test_a_corrected_pseudo_label_keeps_flags_and_a_crowd_s_box_is_not_background():
    drawn = Labels(boxes=[box(0), box(1, crowd=True), box(2, difficult=True)], masks=[mask(3, crowd=True)])
    indices = sum(block(*CORNERS[place]) for place in (0, 2, 3)).astype(np.uint16)
    corrected = Corrected(None, indices, [1], drawn, [mask(0).rle, mask(2).rle], False)
    labels = corrected.as_labels()
    assert labels.boxes == [box(1, crowd=True)]
    assert labels.masks == [mask(3, crowd=True), mask(0), mask(2, difficult=True)]
    np.testing.assert_array_equal(corrected.as_map() == 65535, block(*CORNERS[1]))


@pytest.mark.parametrize("format", WRITABLE)
def test_an_unsplit_mask_is_exported_as_any_other(export, tmp_path, format):
    def written(unsplit):
        rle = Mask.from_array(block(*CORNERS[0]) | block(*CORNERS[2])).to_rle()
        notes = export(format, Labels(masks=[TrueMask(class_id=1, rle=rle, unsplit=unsplit)], done=True))
        folder = (tmp_path / "out").rename(tmp_path / str(unsplit))
        return notes, {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    assert written(True) == written(False)


def test_a_mask_stays_unsplit_until_an_import_splits_its_image():
    plain, unsplit = Labels(masks=[mask(0)]), Labels(masks=[mask(0, unsplit=True)])
    assert merge(unsplit, plain, says_flags=True) == unsplit
    assert differences(unsplit, plain) == differences(plain, unsplit) == []
    assert merge(unsplit, Labels(masks=[mask(0), mask(1)])).masks == [mask(0), mask(1)]
