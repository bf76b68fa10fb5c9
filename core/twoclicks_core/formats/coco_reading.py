"""Reads COCO JSON: boxes, polygons, RLE and panoptic PNGs."""

import re
from collections import defaultdict
from functools import partial
from typing import Any

from pycocotools import mask as coco_mask

from twoclicks_core.errors import InputError
from twoclicks_core.formats.coco_parts import read_parts
from twoclicks_core.formats.documents import load_json, numbers
from twoclicks_core.formats.flags import is_set
from twoclicks_core.formats.image_folders import read_split_lists
from twoclicks_core.formats.index_png import check_mask_size, packed_colours
from twoclicks_core.formats.polygons import fill
from twoclicks_core.formats.reading import MALFORMED, Reading, is_background
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.formats.tree import Tree
from twoclicks_core.images import open_image
from twoclicks_core.labels import Flags, Rectangle
from twoclicks_core.masks import Mask, Rle

_SIGNS = re.compile(rb'"(categories|annotations|images)"\s*:\s*\[\s*[]{]')
_FIELDS = re.compile(rb'"(file_name|category_id|image_id)"')
_CROWDS = (
    "are crowds, from which no separate objects are learnt. "
    "If each is one object, as with tools that mark all RLE so, set their iscrowd to 0."
)
Json = dict[str, Any]


def is_coco(tree: Tree, file: str) -> bool:
    text = tree.peek(file)
    return text.startswith(b"{") and bool(_SIGNS.search(text) and _FIELDS.search(text))


def recognise(tree: Tree) -> bool:
    return any(is_coco(tree, file) for file in tree.samples(".json"))


def read(reading: Reading) -> None:
    files = []
    for file in reading.tree.files(".json"):
        if is_coco(reading.tree, file):
            files.append(file)
        elif not reading.tree.peek(file).startswith((b"{", b"[")):
            reading.refuse(file, "", "It is empty, or is not JSON in UTF-8. Export it again.")
    # A panoptic file's PNGs are in the folder of its name.
    maps = tuple(f"{file[:-5]}/" for file in files if "panoptic" in file.lower())
    for image in [image for image in reading.images if image.startswith(maps)]:
        del reading.images[image]
    read_split_lists(reading)
    # COCO's own files for key points and panoptic masks repeat the objects of its instances.
    for file in files:
        instances = re.sub("person_keypoints_|panoptic_", "instances_", file)
        if instances != file and instances in reading.tree:
            reading.skip(file, "", "The file of instances beside it is read in its place.")
        else:
            _read_file(reading, file)


def _read_file(reading: Reading, file: str) -> None:
    document = load_json(reading.tree, file)
    for key in "images", "categories", "annotations":
        if not isinstance(document.get(key, None if key == "images" else []), list):
            raise InputError(f"{file} has no list of {key}. Export it again as COCO.")
    annotations = document.get("annotations", [])
    if annotations and "categories" not in document:
        reading.skip(file, "", "It has no categories, so it holds no objects.")
        return
    classes = _read_classes(reading, file, document.get("categories", []))
    entries = _read_images(reading, file, document["images"])
    by_image = defaultdict(list)
    for number, annotation in enumerate(annotations, 1):
        key = str(annotation.get("image_id")) if isinstance(annotation, dict) else "None"
        if key in entries:
            by_image[key].append(annotation)
        else:
            cause = f"No image has its image_id, {key}. Add the image, or remove it."
            reading.refuse(file, _title(annotation, f"number {number}"), cause)
    read_parts(reading, file, document.get("categories", []), classes, by_image)
    split = info.get("split") if isinstance(info := document.get("info"), dict) else None
    names = [entry["file_name"] for entry in entries.values()]
    sheets = reading.find(file, names, [split] * len(names) if isinstance(split, str) else ())
    if "annotations" not in document or not reading.kinds & {"boxes", "masks"}:
        return
    marked = (one for found in by_image.values() for one in found if one.get("iscrowd"))
    if 2 * (crowds := sum(_flags(one)["crowd"] for one in marked)) > len(annotations):
        reading.skip(file, "", f"Most of its objects, {crowds:,} in all, {_CROWDS}")
    for (key, entry), sheet in zip(entries.items(), sheets, strict=True):
        if sheet:
            with reading.record(file, f"image {entry['file_name']!r}", sheet):
                sheet.check_size(*numbers([entry.get("width") or 0, entry.get("height") or 0], "Its size"))
                _read_objects(reading, file, sheet, by_image[key], classes)
                if entry.get("complete", True):
                    sheet.complete("boxes", "masks")


def _read_classes(reading: Reading, file: str, categories: list[Json]) -> dict[str, str]:
    """Their names by id. They join the data set's classes in the order of their ids."""
    try:
        ordered = sorted(categories, key=lambda category: str(category["id"]).rjust(20))
        names = {str(one["id"]): "" if one["name"] is None else str(one["name"]) for one in ordered}
        # Roboflow adds a category that only heads the others.
        heads = {category.get("supercategory") for category in ordered[1:]}
    except MALFORMED:
        raise InputError(f"{file}: Each of its categories needs an id and a name. Export it again.") from None
    if len(names) < len(categories):
        raise InputError(f"{file}: Two of its categories have the same id. Give each its own.")
    for key, name in names.items():
        if not is_background(name) and not (
            key == "0" and ordered[0].get("supercategory") == "none" and name in heads
        ):
            with reading.record(file, f"category {key}"):
                reading.class_id(name)
    return names


def _read_images(reading: Reading, file: str, images: list[Json]) -> dict[str, Json]:
    entries: dict[str, Json] = {}
    for number, entry in enumerate(images, 1):
        if not isinstance(entry, dict) or "id" not in entry or not isinstance(entry.get("file_name"), str):
            reading.refuse(file, f"image number {number}", "It needs an id and a file_name. Export it again.")
        elif entries.setdefault(str(entry["id"]), entry) is not entry:
            raise InputError(f"{file}: Two of its images have the id {entry['id']}. Give each its own.")
    return entries


def _read_objects(
    reading: Reading, file: str, sheet: Sheet, annotations: list[Json], classes: dict[str, str]
) -> None:
    # Files such as all.json and train.json give the same objects.
    earlier = len(sheet.boxes), len(sheet.masks)
    for annotation in annotations:
        try:
            if "segments_info" in annotation:
                _read_panoptic(reading, file, sheet, annotation, classes)
                continue
            box, shape = read_box(annotation), annotation.get("segmentation")
            if not box and not shape:
                raise InputError("It has no bbox and no segmentation. Give it one, or remove it.")
            class_id = _class_id(reading, annotation, classes)
            mask = partial(read_mask, shape, sheet.size) if has_area(shape, box) else None
            sheet.add_object(class_id, box, mask, **_flags(annotation))
        except (InputError, *MALFORMED) as error:
            reading.refuse(file, f"{_title(annotation, 'with no id')} of {sheet.file}", error, sheet)
    if any(earlier):
        sheet.drop_repeats(*earlier)


def _title(annotation: Any, otherwise: str) -> str:
    return f"annotation {annotation.get('id', otherwise) if isinstance(annotation, dict) else otherwise}"


def _class_id(reading: Reading, annotation: Json, classes: dict[str, str]) -> int:
    if (name := classes.get(str(annotation["category_id"]))) is None:
        raise InputError(f"No category has its category_id, {annotation['category_id']}. Add one.")
    return reading.class_id(name)


def read_box(annotation: Json) -> Rectangle | None:
    if not (given := annotation.get("bbox")):
        return None
    if len(found := numbers(given, "Its bbox")) != 4:
        raise InputError(f"Its bbox has {len(found)} numbers. Give it as [x, y, width, height].")
    x, y, width, height = found
    return x, y, x + width, y + height


def _flags(annotation: Json) -> Flags:
    crowd, attributes = is_set(annotation.get("iscrowd")), annotation.get("attributes")
    if not isinstance(attributes, dict):
        return {"crowd": crowd, "difficult": False}
    # CVAT, which says of each object whether it is occluded, calls every mask in RLE a crowd.
    if "occluded" in attributes and isinstance(annotation.get("segmentation"), dict):
        crowd = is_set(attributes.get("crowd"))
    return {"crowd": crowd, "difficult": is_set(attributes.get("difficult"))}


def has_area(shape: Any, box: Rectangle | None) -> bool:
    """Tools fill the field of a mere box with [], [[]] or a point or two."""
    stubs = (
        box and isinstance(shape, list) and all(isinstance(part, list) and len(part) < 6 for part in shape)
    )
    return bool(shape) and not stubs


def read_mask(shape: Any, size: tuple[int, int]) -> Rle:
    if isinstance(shape, list):
        return fill(shape if isinstance(shape[0], list) else [shape], size)
    width, height = size
    if list(shape["size"]) != [height, width]:
        raise InputError(
            f"The mask's size is {shape['size']}, but the image's [height, width] is {[height, width]}. "
            "Encode it at the size of the upright image."
        )
    counts = shape["counts"]
    if isinstance(counts, list):
        if sum(counts) != width * height or not all(isinstance(run, int) and run >= 0 for run in counts):
            raise InputError(
                f"The RLE's runs add up to {sum(counts)}, not to the mask's {width} x {height} pixels, "
                "or are not whole numbers. Encode it again."
            )
        runs = {"size": [height, width], "counts": counts}
        counts = coco_mask.frPyObjects(runs, height, width)["counts"].decode()
    rle = Rle(size=(height, width), counts=counts)
    # pycocotools takes runs of no length for pixels.
    return rle if rle.runs()[1:].all() else Mask.from_rle(rle).to_rle()


def _read_panoptic(
    reading: Reading, file: str, sheet: Sheet, annotation: Json, classes: dict[str, str]
) -> None:
    name = f"{file[:-5]}/{annotation['file_name']}"
    if "masks" in reading.kinds:
        if name not in reading.tree:
            raise InputError(f"There is no file {name}. Add it.")
        with open_image(reading.tree.path(name)) as image:
            check_mask_size(image, sheet.size)
            # Red is the lowest byte of a segment's id.
            ids = packed_colours(image).byteswap() >> 8

    def pixels(number: int) -> Rle:
        """Called only if masks are read."""
        return Mask.from_array(ids == number).to_rle()

    for segment in annotation["segments_info"]:
        with reading.record(file, f"segment {segment['id']} of {sheet.file}", sheet):
            class_id, mask = _class_id(reading, segment, classes), partial(pixels, segment["id"])
            sheet.add_object(class_id, read_box(segment), mask, **_flags(segment))
