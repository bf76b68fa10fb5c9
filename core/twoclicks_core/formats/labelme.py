"""labelme's JSON: a file for each image, which may hold the image too."""

import atexit
import base64
import math
import posixpath
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from pydantic_core import to_json

from twoclicks_core.errors import InputError
from twoclicks_core.formats import voc
from twoclicks_core.formats.documents import load_json, load_lines, numbers
from twoclicks_core.formats.figures import (
    IGNORED,
    Figures,
    Point,
    check_window,
    count_open_tags,
    ellipse,
    lines_of,
    placed,
    to_points,
)
from twoclicks_core.formats.finding import stem_of
from twoclicks_core.formats.flags import read_flags, set_names
from twoclicks_core.formats.folder_names import path_split
from twoclicks_core.formats.image_folders import read_split_lists
from twoclicks_core.formats.reading import Reading, is_background
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.formats.tree import Tree
from twoclicks_core.formats.writing import Item, Writing
from twoclicks_core.images import open_image
from twoclicks_core.labels import flags_of
from twoclicks_core.masks import Rle
from twoclicks_core.names import fold

Json = dict[str, Any]
_SHAPES = re.compile(rb'"shapes"\s*:')
_FIELDS = re.compile(rb'"(imagePath|imageData|imageHeight|shape_type)"\s*:')
_VERSION = "5.4.0"


def _is_labelme(tree: Tree, file: str) -> bool:
    text = tree.peek(file)
    return text.startswith(b"{") and bool(_SHAPES.search(text) and _FIELDS.search(text))


def _web_tool_file(tree: Tree) -> str | None:
    """One from MIT's LabelMe, which shares only the name."""
    for file in tree.samples(".xml"):
        if b"<imagesize>" in (text := tree.peek(file)) and b"<object>" in text and b"<bndbox" not in text:
            return file
    return None


def recognise(tree: Tree) -> bool:
    return any(_is_labelme(tree, file) for file in tree.samples(".json")) or bool(_web_tool_file(tree))


def read(reading: Reading) -> None:
    read_split_lists(reading)
    tree = reading.tree
    documents: dict[str, Json] = {}
    images = _Images(reading)
    for file in tree.files(".json"):
        # A file beside an image of its name may be too damaged to tell.
        if _is_labelme(tree, file) or file[:-5] in images.stems:
            with reading.record(file):
                document = load_json(tree, file)
                if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
                    raise InputError("It has no list of shapes. Save it again in labelme.")
                images.add(file, str(document.get("imagePath") or ""), document.pop("imageData", None))
                documents[file] = document
    if not documents and (web_file := _web_tool_file(tree)):
        raise InputError(
            f"{web_file} is XML from MIT's LabelMe, not JSON from the labelme program. "
            "Export the data set as COCO, CVAT or Pascal VOC."
        )
    for file in tree.named("labels.txt")[:1] + tree.named("flags.txt")[:1]:
        for name in load_lines(tree, file):
            if name != IGNORED and not is_background(name):
                reading.class_id(name)
    for file, sheet in images.pairs():
        with reading.record(file, "", sheet):
            _read_document(reading, file, sheet, documents.pop(file))


class _Images:
    """Finds each file's image: in the data set, among the known ones, or in the file itself."""

    def __init__(self, reading: Reading) -> None:
        self.stems = set(map(stem_of, reading.images))
        self._reading = reading
        self._names: dict[str, str] = {}
        self._embedded: list[tuple[str, Sheet]] = []
        self._namesakes = Counter(fold(posixpath.basename(file)) for file in reading.tree.files(".json"))

    def add(self, file: str, path: str, embedded: str | None) -> None:
        path = path.replace("\\", "/")
        stem, split = posixpath.basename(file)[:-5], path_split(posixpath.dirname(file))
        # Renaming both files leaves imagePath out of date.
        names = [path] if stem_of(posixpath.basename(path)) == stem else [stem, path]
        beside = file[:-5] in self.stems or _joined(file, path) in self._reading.images
        # An image of that name elsewhere may be that of another file.
        if embedded and not beside and self._namesakes[fold(posixpath.basename(file))] > 1:
            self._extract(file, embedded)
        elif name := next((name for name in names if self._reading.locate(name, file, split)), None):
            self._names[file] = name
        elif embedded:
            self._extract(file, embedded)
        else:
            self._names[file] = path or stem

    def pairs(self) -> list[tuple[str, Sheet]]:
        pairs = self._reading.pair(list(self._names), list(self._names.values()))
        self._reading.images |= {sheet.file: sheet for _, sheet in self._embedded}
        pairs += [(file, sheet) for file, sheet in self._embedded if self._reading.open(sheet)]
        return sorted(pairs, key=lambda pair: pair[0])

    @cached_property
    def _scratch(self) -> str:
        """The data set's own folder is not ours to write in, and its examples outlive the reading."""
        folder = tempfile.mkdtemp(prefix="twoclicks-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return f"{folder}/"

    def _extract(self, file: str, embedded: str) -> None:
        content = _from_base64(embedded, "imageData")
        with open_image(content) as image:
            kind = str(image.format).lower()
        suffix = {"jpeg": "jpg", "mpo": "jpg"}.get(kind, kind)
        sheet = Sheet(f"{file[:-5]}.{suffix}", self._scratch, self._reading.kinds)
        sheet.path.parent.mkdir(parents=True, exist_ok=True)
        sheet.path.write_bytes(content)
        self._embedded.append((file, sheet))


def _joined(file: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), path))


def _from_base64(text: str, field: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError, TypeError:
        raise InputError(f"Its {field} is not an image in base64. Save it again in labelme.") from None


def _read_document(reading: Reading, file: str, sheet: Sheet, document: Json) -> None:
    sheet.check_size(*numbers([document.get(key) or 0 for key in ("imageWidth", "imageHeight")], "Its size"))
    figures = Figures(reading, file, sheet)
    for name, ticked in (document.get("flags") or {}).items():
        with figures.record(f"flag {name!r}"):
            if ticked is True:
                figures.tag(name)
            elif ticked is not False:
                raise InputError("It is neither true nor false. Correct it.")
    for number, shape in enumerate(document["shapes"], 1):
        with figures.record(f"shape {number}"):
            _read_shape(figures, shape)
    figures.finish()


def _read_shape(figures: Figures, shape: Json) -> None:
    name, group, points = shape["label"], shape.get("group_id"), to_points(shape["points"])
    name = str(name) if type(name) is int else name
    figures.flags = read_flags((flags if isinstance(flags := shape.get("flags"), dict) else {}).get)
    match shape.get("shape_type") or "polygon":
        case "rectangle" | "oriented_rectangle" | "rotation":
            figures.box(name, points, group)
        case "polygon":
            figures.polygon(name, points, group)
        case "circle":
            radius = math.dist(*_two(points))
            figures.polygon(name, ellipse(points[0], (radius, radius)), group)
        case "mask":
            figures.area(name, lambda: _decode(shape["mask"], *_two(points), figures.size), group)
        case "line" | "linestrip":
            figures.line(name, points)
        case "point" | "points":
            figures.skip("Key points are not read.", lost=False)
        case other:
            figures.skip(f"A shape of the type {other!r} is not read. Draw a box or a polygon.", lost=True)


def _two(points: list[Point]) -> tuple[Point, Point]:
    if len(points) != 2:
        raise InputError(f"It has {len(points)} points, but its type has two. Draw it again, or remove it.")
    return points[0], points[1]


def _decode(png: str, first: Point, last: Point, size: tuple[int, int]) -> Rle:
    """The points are the mask's first and last pixel."""
    with open_image(_from_base64(png, "mask")) as image:
        check_window(*image.size, size)
        # A mask that was moved has points between pixels.
        if any(
            abs(end - start + 1 - side) > 1 for start, end, side in zip(first, last, image.size, strict=True)
        ):
            raise InputError(
                f"The mask is {image.width} x {image.height} pixels, which is not what its points span. "
                "Draw it again, or remove it."
            )
        pixels = np.asarray(image.convert("L")) > 0
    return placed(pixels, int(first[0]), int(first[1]), size)


def write(writing: Writing) -> None:
    for item in writing.items({"boxes", "masks", "tags", "scribbles", "splits", "flags"}, split_folders=True):
        writing.put_image(item.split_stem, item)
        count_open_tags(writing, item)
        shapes = list(_shapes(writing, item))
        shapes += [_shape(name, "linestrip", points) for name, points in lines_of(writing, item)]
        if shapes or item.tags or item.complete:
            document = {
                "version": _VERSION,
                "flags": {writing.classes[tag]: True for tag in item.tags},
                "shapes": shapes,
                "imagePath": posixpath.basename(item.name),
                "imageData": None,
                "imageHeight": item.size[1],
                "imageWidth": item.size[0],
            }
            writing.sink.put(f"{item.split_stem}.json", to_json(document))
    writing.sink.put("classes.txt", voc.encode_classes(writing.classes.values()))


def _shapes(writing: Writing, item: Item) -> Iterator[Json]:
    """Masks become polygons: those can be edited, and many tools pass over labelme's own masks."""
    for number, shape in enumerate(item.shapes, 1):
        name = writing.classes[shape.class_id]
        flags = {"flags": dict.fromkeys(set_names(flags_of(shape)), True)}
        if shape.rle:
            pieces = writing.polygons(shape.rle)
            for piece in pieces:
                yield _shape(name, "polygon", piece.tolist(), number if len(pieces) > 1 else None) | flags
        else:
            yield _shape(name, "rectangle", [shape.box[:2], shape.box[2:]]) | flags


def _shape(name: str, kind: str, points: list[Point], group: int | None = None) -> Json:
    return {
        "label": name,
        "points": points,
        "group_id": group,
        "description": "",
        "shape_type": kind,
        "flags": {},
    }
