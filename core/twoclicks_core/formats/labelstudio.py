"""Label Studio's JSON. Its coordinates are percentages of the upright image."""

import base64
import math
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import numpy as np
from pydantic_core import to_json

from twoclicks_core.errors import InputError
from twoclicks_core.formats import voc
from twoclicks_core.formats.documents import load_xml, numbers, xml_text
from twoclicks_core.formats.figures import Figures, corners, count_open_tags, ellipse, to_points, turned
from twoclicks_core.formats.image_folders import read_split_lists
from twoclicks_core.formats.index_png import check_mask_size
from twoclicks_core.formats.labelstudio_brush import decode_brush, encode_brush
from twoclicks_core.formats.labelstudio_tasks import Json, Task, read_tasks
from twoclicks_core.formats.reading import Reading, is_background
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.formats.tree import Tree
from twoclicks_core.formats.writing import Item, Writing
from twoclicks_core.images import open_image
from twoclicks_core.masks import Mask, Rle

_TASK = re.compile(rb'"(annotations|completions|predictions|data)"\s*:\s*[\[{]')
_FIELDS = re.compile(
    rb'"(from_name|was_cancelled|completed_by|file_upload|original_width|annotation_id)"\s*:'
)
_OF_MIN = re.compile(rb'"(annotation_id|(rectangle|polygon|brush|ellipse)labels)"\s*:')
_OURS = re.compile(rb'"data"\s*:\s*\{\s*"image"\s*:')
_GEOMETRY = {"x", "points", "rle", "imageDataURL", "vertices"}


def _is_export(tree: Tree, file: str) -> bool:
    text = tree.peek(file)
    full = _TASK.search(text) and _FIELDS.search(text)
    return bool(full or (text.startswith(b"[") and (_OF_MIN.search(text) or _OURS.search(text))))


def recognise(tree: Tree) -> bool:
    return any(_is_export(tree, file) for file in tree.samples(".json"))


def read(reading: Reading) -> None:
    read_split_lists(reading)
    tree = reading.tree
    configs = [file for file in tree.samples(".xml") if b"<View" in tree.peek(file)]
    for file in configs if len(configs) == 1 else ():
        with reading.record(file):
            for element in load_xml(tree, file).iter():
                name = element.get("alias") or element.get("value")
                if element.tag in ("Label", "Choice") and name and not is_background(name):
                    reading.class_id(name)
    for file in tree.files(".json"):
        if _is_export(tree, file):
            tasks = list(read_tasks(reading, file))
            sheets = reading.find(file, [task.image for task in tasks], [task.split for task in tasks])
            for task, sheet in zip(tasks, sheets, strict=True):
                if sheet:
                    with reading.record(file, task.title, sheet):
                        _read_task(reading, file, sheet, task)


def _read_task(reading: Reading, file: str, sheet: Sheet, task: Task) -> None:
    for result in task.results:
        sides = [result.get(key) or 0 for key in ("original_width", "original_height")]
        width, height = numbers(sides, "Its size")
        # Percentages hold for a scaled copy too.
        if not math.isclose(width * sheet.size[1], height * sheet.size[0], rel_tol=0.01):
            sheet.check_size(width, height)
    figures, earlier = Figures(reading, file, sheet), (len(sheet.boxes), len(sheet.masks))
    # A region's shape, its labels and its other answers may be several results with one id.
    regions = [(str(result["id"]), result.get("value")) for result in task.results if "id" in result]
    shapes = {key: value for key, value in regions if isinstance(value, dict) and _GEOMETRY & value.keys()}
    labelled = {key for key, value in regions if isinstance(value, dict) and _names(value)}
    for number, result in enumerate(task.results, 1):
        with figures.record(f"{task.title}, result {number}"):
            if result.get("type") == "relation":
                continue
            key, value = str(result.get("id")), result["value"]
            shape = value if _GEOMETRY & value.keys() else shapes.get(key)
            if shape is None:
                _read_answer(figures, value)
            elif names := _names(value):
                _read_region(figures, names, shape)
            elif key not in labelled:
                raise InputError("The region has no label. Give it one in Label Studio.")
    figures.finish()
    # Two exports of one project give the same objects.
    if any(earlier):
        sheet.drop_repeats(*earlier)


def _names(value: Json) -> Any:
    return next((names for key, names in value.items() if key.endswith("labels") and names), None)


def _read_answer(figures: Figures, value: Json) -> None:
    """What is said of the whole image."""
    if _names(value):
        raise InputError("It has a label but no shape. Export it again.")
    if "choices" not in value and "taxonomy" not in value:
        figures.skip("Answers other than regions and choices are not read.", lost=False)
    for choice in _listed(value.get("choices", value.get("taxonomy", []))):
        figures.tag(_listed(choice)[-1])


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


def _read_region(figures: Figures, names: Any, value: Json) -> None:
    name, *others = _listed(names)
    if others:
        figures.skip(f"An object has one class, so only {name!r} is read of its labels.", lost=False)
    across, down = (side / 100 for side in figures.size)
    (degrees,) = numbers([value.get("rotation") or 0], "Its rotation")
    if "rle" in value:
        figures.area(
            name,
            lambda: decode_brush(bytes(map(int, numbers(value["rle"], "Its rle"))), figures.size).to_rle(),
        )
    elif "imageDataURL" in value:
        figures.area(name, lambda: _decode_bitmask(value["imageDataURL"], figures.size))
    elif "points" in value:
        figures.polygon(name, [(x * across, y * down) for x, y in to_points(value["points"])])
    elif "radiusX" in value:
        x, y, width, height = numbers([value[key] for key in ("x", "y", "radiusX", "radiusY")])
        figures.polygon(name, ellipse((x * across, y * down), (width * across, height * down), degrees))
    elif "height" in value or "rectanglelabels" in value:
        x, y, width, height = numbers([value[key] for key in ("x", "y", "width", "height")])
        # It turns about its first corner, in pixels: percentages would shear it on an oblong image.
        points = corners((x * across, y * down, (x + width) * across, (y + height) * down))
        figures.box(name, turned(points, degrees, points[0]))
    elif "x" in value:
        figures.skip("Key points are not read.", lost=False)
    else:
        figures.skip("A vector is not read. Draw a box or a polygon.", lost=True)


def _decode_bitmask(address: str, size: tuple[int, int]) -> Rle:
    with open_image(base64.b64decode(address.partition(",")[2])) as image:
        check_mask_size(image, size)
        pixels = image.convert("RGBA").getchannel("A") if image.has_transparency_data else image.convert("L")
    return Mask.from_array(np.asarray(pixels) > 0).to_rle()


def write(writing: Writing) -> None:
    tasks = writing.spool()
    items = writing.items({"boxes", "masks", "tags", "splits"}, split_folders=True)
    for number, item in enumerate(items, 1):
        writing.put_image(f"images/{item.split_stem}", item)
        count_open_tags(writing, item)
        # As Label Studio serves a folder, given LABEL_STUDIO_LOCAL_FILES_DOCUMENT_ROOT.
        data = {"image": "/data/local-files/?d=" + quote(f"images/{item.split_stem}{item.suffix}")}
        results = list(_results(writing, item))
        task = {
            "id": number,
            "data": data | ({"split": item.split} if item.split else {}),
            "annotations": [{"result": results, "was_cancelled": False}] if results or item.complete else [],
        }
        tasks.write((b",\n" if number > 1 else b"") + to_json(task))
    writing.put_parts("tasks.json", b"[\n", tasks, b"\n]\n")
    writing.sink.put("label_config.xml", _config(writing).encode())
    writing.sink.put("classes.txt", voc.encode_classes(writing.classes.values()))


def _results(writing: Writing, item: Item) -> Iterator[Json]:
    width, height = item.size
    image = {"to_name": "image", "original_width": width, "original_height": height, "image_rotation": 0}
    for number, (class_id, (x0, y0, x1, y1), rle, *_) in enumerate(item.shapes, 1):
        value: Json
        if rle:
            control, kind = "mask", "brushlabels"
            value = {"format": "rle", "rle": encode_brush(Mask.from_rle(rle))}
        else:
            control, kind = "box", "rectanglelabels"
            value = {"x": 100 * x0 / width, "y": 100 * y0 / height, "rotation": 0}
            value |= {"width": 100 * (x1 - x0) / width, "height": 100 * (y1 - y0) / height}
        value[kind] = [writing.classes[class_id]]
        yield {"id": f"object{number}", "from_name": control, "type": kind, **image, "value": value}
    if item.tags:
        value = {"choices": [writing.classes[tag] for tag in item.tags]}
        yield {"id": "tags", "from_name": "tags", "type": "choices", "to_name": "image", "value": value}


def _config(writing: Writing) -> str:
    """The labelling interface that the tasks need."""

    def control(tag: str, attributes: str, option: str) -> str:
        options = "".join(f'    <{option} value="{xml_text(name)}"/>\n' for name in writing.classes.values())
        return f'  <{tag} {attributes} toName="image">\n{options}  </{tag}>\n'

    return (
        '<View>\n  <Image name="image" value="$image" zoom="true"/>\n'
        + control("RectangleLabels", 'name="box"', "Label")
        + control("BrushLabels", 'name="mask"', "Label")
        + control("Choices", 'name="tags" choice="multiple"', "Choice")
        + "</View>\n"
    )
