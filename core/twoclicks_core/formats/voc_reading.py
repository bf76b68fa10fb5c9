"""Reads PASCAL VOC: in its own folders, split by split as Roboflow has it, or as XML beside the images."""

import re
from collections.abc import Iterable
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.formats import sbd, voc
from twoclicks_core.formats.bsds_reading import read_people
from twoclicks_core.formats.conversion import Rest, Shape, split_maps
from twoclicks_core.formats.documents import load_lines, load_xml, numbers
from twoclicks_core.formats.flags import is_set, read_flags
from twoclicks_core.formats.image_folders import arrange
from twoclicks_core.formats.index_png import (
    INDEX_MODES,
    VOC_COLOURS,
    VOID,
    VOID_COLOUR,
    check_mask_size,
    colour_indices,
    read_indices,
)
from twoclicks_core.formats.mask_legends import read_legend
from twoclicks_core.formats.polygons import fill
from twoclicks_core.formats.reading import MALFORMED, Reading, is_background
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.formats.tags_csv import read_into
from twoclicks_core.formats.tree import Tree
from twoclicks_core.images import open_image
from twoclicks_core.labels import Flags, Rectangle, flags_of
from twoclicks_core.masks import Rle
from twoclicks_core.names import fold

Objects = list[tuple[int, str, Rectangle, list[str | None], Flags]]
"""Each one's number in its file, its class, its box, the coordinates of any polygon, and its flags."""
_CROWD = "attributes/attribute[name='crowd']/value"
"""VOC has no crowds. This is where CVAT puts an attribute that the format lacks."""
_ROOT = re.compile(rb"<annotation[\s>/]")


def recognise(tree: Tree) -> bool:
    if tree.folders_named(voc.CLASS_MAPS.lower()):
        return True
    # MIT's LabelMe has the same root, but no bndbox.
    texts = [
        text for file in tree.samples(".xml") if _ROOT.search(text := tree.peek(file).replace(b"\0", b""))
    ]
    if any(b"<bndbox" in text or b"<object" not in text for text in texts):
        return True
    if tree.folders_named(voc.SCRIBBLES.lower()) and not tree.files(".json", ".xml"):
        return True
    has_labels = tree.named("tags.csv") or _files_in(tree, "Annotations", ".xml")
    return bool(tree.folders_named("jpegimages") and has_labels)


def read(reading: Reading) -> None:
    tree, kinds = reading.tree, reading.kinds
    arrange(reading, "jpegimages")
    polygons = "masks" in kinds and not tree.folders_named(voc.CLASS_MAPS.lower())
    objects = _read_annotations(reading) if "boxes" in kinds or polygons else []
    used = {fold(name): name for _, _, found in objects for _, name, _, _, _ in found}
    tags = _read_tags(reading, used.values()) if "tags" in kinds else {}
    used |= {fold(name): name for found in tags.values() for name in found}
    masks = _pair_maps(reading, voc.CLASS_MAPS) if "masks" in kinds else []
    scribbles = _pair_maps(reading, voc.SCRIBBLES) if "scribbles" in kinds else []
    legend = _read_classes(reading, used, has_maps=bool(masks or scribbles))

    for file, sheet, found in objects:
        for number, name, box, points, flags in found:
            try:
                mask = partial(_fill, points, sheet.size) if points and polygons else None
                sheet.add_object(reading.class_id(name), box, mask, **flags)
            except InputError as error:
                reading.refuse(file, f"object {number}", error, sheet)
        sheet.complete("boxes")
    for sheet, names in tags.items():
        with reading.record("tags.csv", f"image {sheet.file!r}", sheet):
            for name in names:
                sheet.add_tag(reading.class_id(name))
            sheet.complete("tags")
    for file, sheet in scribbles:
        with reading.record(file):
            if not _has_indices(tree, file, sheet):
                raise InputError("The file holds colours, not indices. Save it as a palette or grey PNG.")
            sheet.scribble_map = tree.path(file)
    instances = {sheet: file for file, sheet in _pair_maps(reading, voc.INSTANCES)} if masks else {}
    for file, sheet in masks:
        _read_masks(reading, sheet, file, instances.get(sheet), legend)
    read_people(reading)


def _files_in(tree: Tree, folder: str, suffix: str) -> list[str]:
    """Those of the outermost folders of this name: deeper ones are another data set's, such as an output."""
    folders = tree.folders_named(folder.lower())
    depth = 0 if _has_own_folders(tree) or not folders else folders[0].count("/")
    return [file for name in folders if name.count("/") == depth for file in tree.files(suffix, under=name)]


def _has_own_folders(tree: Tree) -> bool:
    return any("/" not in folder for folder in tree.folders_named("jpegimages"))


def _pair_maps(reading: Reading, folder: str) -> list[tuple[str, Sheet]]:
    return reading.pair(_files_in(reading.tree, folder, ".png"))


def _read_annotations(reading: Reading) -> list[tuple[str, Sheet, Objects]]:
    tree = reading.tree
    files = _files_in(tree, "Annotations", ".xml")
    if not files and not (_has_own_folders(tree) and tree.folders_named("annotations")):
        files = [file for file in tree.files(".xml") if _may_be_voc(tree, file)]
    found = []
    for file, sheet in reading.pair(files, [_image_name(reading, file) for file in files]):
        with reading.record(file, "", sheet):
            root = load_xml(tree, file)
            if root.tag != "annotation":
                raise InputError(
                    f"{file} is not a VOC file, whose root is <annotation>. Export it as PASCAL VOC."
                )
            if (size := root.find("size")) is not None:
                sides = [(size.findtext(side) or "").strip() or 0 for side in ("width", "height")]
                sheet.check_size(*numbers(sides, "Its size"))
            found.append((file, sheet, _read_objects(reading, file, sheet, root)))
    return found


def _may_be_voc(tree: Tree, file: str) -> bool:
    """Whether an XML file is one of VOC's, or is too damaged to tell."""
    text = tree.peek(file).replace(b"\0", b"")
    return bool(_ROOT.search(text)) or b"<" not in text


def _image_name(reading: Reading, file: str) -> str:
    """The file's stem, as <filename> is often out of date. That counts only if the stem finds nothing."""
    stem = file.rpartition("/")[2][:-4]
    try:
        if not reading.locate(stem, file):
            named = (load_xml(reading.tree, file).findtext("filename") or "").strip()
            return named if named and reading.locate(named, file) else stem
    except InputError:
        return stem
    return stem


def _read_objects(reading: Reading, file: str, sheet: Sheet, root: Element) -> Objects:
    objects = []
    for number, element in enumerate(root.findall("object"), 1):
        try:
            name, box = element.findtext("name", "").strip(), element.find("bndbox")
            if not name or box is None:
                raise InputError("Give it a name, and a bndbox of four plain numbers.")
            sides = box.findtext("xmin"), box.findtext("ymin"), box.findtext("xmax"), box.findtext("ymax")
            x0, y0, x1, y1 = numbers(sides, "Its bndbox")
            # VOC counts pixels from 1, and includes the last.
            corners = x0 - 1, y0 - 1, x1, y1
            # Roboflow and supervision add <polygon><x1/><y1/><x2/>...
            polygon = element.find("polygon")
            points = [] if polygon is None else [part.text for part in polygon if part.tag[0] in "xy"]
            crowd = element.find("attributes") is not None and is_set(element.findtext(_CROWD))
            flags = Flags(crowd=crowd, difficult=is_set(element.findtext("difficult")))
            objects.append((number, name, corners, points, flags))
        except (InputError, *MALFORMED) as error:
            reading.refuse(file, f"object {number}", error, sheet)
    return objects


def _fill(points: list[str | None], size: tuple[int, int]) -> Rle:
    # These are pixels, counted from 1.
    return fill([np.subtract(numbers(points, "Its polygon's coordinates"), 0.5)], size)


def _read_tags(reading: Reading, boxed: Iterable[str]) -> dict[Sheet, list[str]]:
    tree = reading.tree
    lists = tree.named("classes.txt")
    lines = load_lines(tree, lists[0]) if lists else []
    known = [name for number, name in enumerate(lines) if number or not is_background(name)] or boxed
    files = tree.named("tags.csv")
    return read_into(reading, files[0], known, closed=bool(lists)) if files else {}


def _read_classes(reading: Reading, used: dict[str, str], *, has_maps: bool) -> dict[int, int]:
    """Sets the classes. Gives the index of each colour, for masks that are not index files."""
    tree = reading.tree
    legend = read_legend(tree)
    lists = tree.named("classes.txt") or tree.named("class_names.txt")
    if lists and not (legend and legend.file == lists[0]):
        reading.set_classes(voc.class_names(lists[0], load_lines(tree, lists[0]), used), lists[0])
    elif legend:
        reading.set_classes([name for name, _ in legend.entries if not is_background(name)], legend.file)
    elif _is_stock(tree) and used.keys() <= set(sbd.CLASSES):
        reading.set_classes(sbd.CLASSES)
    elif has_maps:
        raise InputError(
            "The data set has no classes.txt to name its masks' indices. List them, background first."
        )
    else:
        reading.set_classes([])
        for name in sorted(used.values()):
            reading.class_id(name)
    if not legend:
        return VOC_COLOURS
    ids = {fold(name): index for index, name in reading.classes.items()}
    named = {colour: 0 if is_background(name) else ids.get(fold(name)) for name, colour in legend.entries}
    return {0: 0, VOID_COLOUR: VOID} | {colour: index for colour, index in named.items() if index is not None}


def _is_stock(tree: Tree) -> bool:
    """Whether it is the challenge's own data, which lists its 20 classes nowhere."""
    if re.fullmatch(r"VOC20\d\d", tree.root.name) or tree.named("aeroplane_train.txt", "aeroplane_test.txt"):
        return True
    return any(re.search(rb"<folder>VOC20\d\d<", tree.peek(file)) for file in tree.samples(".xml"))


def _has_indices(tree: Tree, file: str, sheet: Sheet) -> bool:
    with open_image(tree.path(file)) as image:
        check_mask_size(image, sheet.size)
        return image.mode in INDEX_MODES


def _read_masks(
    reading: Reading, sheet: Sheet, file: str, instances: str | None, legend: dict[int, int]
) -> None:
    """Index files stay on disk until they are needed. Those in colours become masks here."""
    tree, plain = reading.tree, {}
    for name in filter(None, (file, instances)):
        with reading.record(name):
            plain[name] = _has_indices(tree, name, sheet)
    if file not in plain:
        return
    instances = instances if instances in plain else None
    if all(plain.values()):
        sheet.mask_map, sheet.instance_map = tree.path(file), tree.path(instances) if instances else None
        return

    def load(name: str, colours: dict[int, int], highest: int) -> NDArray[np.int16]:
        if plain[name]:
            return read_indices(tree.path(name), sheet.size, highest)
        with open_image(tree.path(name)) as image:
            return colour_indices(image, colours)

    with reading.record(file, "", sheet):
        class_ids = list(reading.classes)
        known = {colour: index for colour, index in legend.items() if index <= len(class_ids)}
        classes = load(file, known, len(class_ids))
        objects = load(instances, VOC_COLOURS, np.iinfo(np.int16).max) if instances else None
        boxes = [Shape(box["class_id"], box["box"], **read_flags(box.get)) for box in sheet.boxes]
        sheet.boxes = []
        for shape in split_maps(classes, objects, boxes, class_ids):
            mask = shape.rle.model_copy if shape.rle else None
            sheet.add_object(
                shape.class_id, shape.box, mask, unsplit=isinstance(shape, Rest), **flags_of(shape)
            )
        sheet.complete("masks")
