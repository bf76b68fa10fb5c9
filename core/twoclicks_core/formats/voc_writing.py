"""Writes PASCAL VOC, in the folders that `voc_reading` takes first."""

import math
from typing import IO

import numpy as np

from twoclicks_core.formats import voc
from twoclicks_core.formats.documents import xml_text
from twoclicks_core.formats.index_png import encode_indices
from twoclicks_core.formats.strokes import strokes_to_painting
from twoclicks_core.formats.tags_csv import TagTable
from twoclicks_core.formats.writing import Item, Writing

_HOLDS = {"boxes", "masks", "tags", "scribbles", "void", "splits", "flags"}
_CROWD = "    <attributes><attribute><name>crowd</name><value>True</value></attribute></attributes>\n"


def write(writing: Writing) -> None:
    names = {class_id: xml_text(name) for class_id, name in writing.classes.items()}
    lists: dict[str, IO[bytes]] = {}
    tags = TagTable(writing)
    empty: list[tuple[str, str | None, tuple[int, int]]] = []
    any_masks = False

    def list_in(folder: str, split: str | None, stem: str) -> None:
        if split:
            if (file := f"ImageSets/{folder}/{split}.txt") not in lists:
                lists[file] = writing.spool()
            lists[file].write(f"{stem}\n".encode())

    for item in writing.items(_HOLDS):
        writing.put_image(f"JPEGImages/{item.stem}", item)
        list_in("Main", item.split, item.stem)
        has_masks = bool(item.example.mask_map) or any(shape.rle for shape in item.shapes)
        nothing = item.complete and not item.shapes
        if item.objects or nothing:
            writing.sink.put(f"Annotations/{item.stem}.xml", _annotation(item, names, has_masks).encode())
        if has_masks:
            any_masks = True
            _write_masks(writing, item)
            list_in("Segmentation", item.split, item.stem)
        elif nothing:
            empty.append((item.stem, item.split, item.size))
        _write_scribbles(writing, item)
        if item.tags:
            tags.add(item.name, item.tags)
            if not item.shapes and not item.example.labels.done:
                writing.lose("Images whose tags are not done, which the format cannot say")
    # Only now is it known whether this is a data set of masks.
    for stem, split, size in empty if any_masks else ():
        for folder, highest in (voc.CLASS_MAPS, len(names)), (voc.INSTANCES, 0):
            writing.sink.put(f"{folder}/{stem}.png", encode_indices(np.zeros(size[::-1], np.uint16), highest))
        list_in("Segmentation", split, stem)
    for file, spool in lists.items():
        writing.put_parts(file, spool)
    tags.put()
    if names:
        writing.sink.put("classes.txt", voc.encode_classes(writing.classes.values()))


def _annotation(item: Item, names: dict[int, str], segmented: bool) -> str:
    objects = "".join(
        f"  <object>\n    <name>{names[class_id]}</name>\n    <pose>Unspecified</pose>\n"
        f"    <truncated>0</truncated>\n    <difficult>{difficult:d}</difficult>\n"
        f"    <bndbox>{_corners(*box)}</bndbox>\n{_CROWD * crowd}  </object>\n"
        for class_id, box, _, crowd, difficult in item.objects
    )
    return (
        f"<annotation>\n  <folder>JPEGImages</folder>\n  <filename>{xml_text(item.name)}</filename>\n"
        f"  <size><width>{item.size[0]}</width><height>{item.size[1]}</height><depth>3</depth></size>\n"
        f"  <segmented>{int(segmented)}</segmented>\n{objects}</annotation>\n"
    )


def _corners(x0: float, y0: float, x1: float, y1: float) -> str:
    """VOC counts whole pixels from 1, and includes the last."""
    left, top, right, bottom = round(x0) + 1, round(y0) + 1, round(x1), round(y1)
    if right < left:
        left = right = math.ceil(x1)
    if bottom < top:
        top = bottom = math.ceil(y1)
    return f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"


def _write_masks(writing: Writing, item: Item) -> None:
    classes, objects = writing.paint(item)
    writing.sink.put(f"{voc.CLASS_MAPS}/{item.stem}.png", encode_indices(classes, len(writing.classes)))
    # A map of classes alone does not say where one object ends and the next begins.
    if item.objects or item.example.instance_map:
        writing.sink.put(f"{voc.INSTANCES}/{item.stem}.png", encode_indices(objects, len(item.shapes)))


def _write_scribbles(writing: Writing, item: Item) -> None:
    name = f"{voc.SCRIBBLES}/{item.stem}.png"
    if item.example.scribble_map:
        writing.sink.put(name, item.example.scribble_map)
    elif strokes := item.example.labels.scribbles:
        painting = strokes_to_painting(strokes, list(writing.classes), item.size, item.size)
        writing.sink.put(name, encode_indices(painting.view(np.uint16), len(writing.classes)))
