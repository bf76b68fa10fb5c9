"""CVAT's XML 1.1. Files for images and for video are read, and one for images is written."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np

from twoclicks_core.errors import InputError
from twoclicks_core.formats import voc
from twoclicks_core.formats.documents import load_xml, numbers, xml_text
from twoclicks_core.formats.figures import (
    BACKGROUND,
    Figures,
    check_window,
    corners,
    count_open_tags,
    ellipse,
    lines_of,
    placed,
    to_points,
    turned,
)
from twoclicks_core.formats.flags import read_flags, set_names
from twoclicks_core.formats.image_folders import read_split_lists
from twoclicks_core.formats.reading import Reading, is_background
from twoclicks_core.formats.tree import Tree
from twoclicks_core.formats.writing import Item, Writing
from twoclicks_core.labels import flags_of
from twoclicks_core.masks import Mask, Rle

_ROOT = re.compile(rb"<annotations[\s>]")
_SIGNS = re.compile(rb"<(version|meta|image|track)[\s>/]")
_CHECKBOX = (
    "<attribute><name>{}</name><mutable>False</mutable><input_type>checkbox</input_type>"
    "<default_value>false</default_value><values>false</values></attribute>"
)


@dataclass(frozen=True)
class _Frame:
    name: str
    subset: str
    size: tuple[str | None, str | None]
    shapes: list[Element] = field(default_factory=list)


def _is_cvat(tree: Tree, file: str) -> bool:
    text = tree.peek(file).replace(b"\0", b"")
    # One that is empty or damaged is then reported, and not taken for images with no labels.
    if file.rpartition("/")[2].lower() == "annotations.xml" and b"<annotation" not in text:
        return True
    return bool(_ROOT.search(text) and _SIGNS.search(text))


def recognise(tree: Tree) -> bool:
    return any(_is_cvat(tree, file) for file in tree.samples(".xml"))


def read(reading: Reading) -> None:
    read_split_lists(reading)
    for file in reading.tree.files(".xml"):
        if _is_cvat(reading.tree, file):
            _read_file(reading, file)


def _read_file(reading: Reading, file: str) -> None:
    root = load_xml(reading.tree, file)
    for number, label in enumerate(root.iterfind("meta//labels/label"), 1):
        # The points of a skeleton are listed as labels too.
        if not is_background(name := label.findtext("name", "")) and not label.findtext("parent"):
            with reading.record(file, f"label {number}"):
                reading.class_id(name)
    frames = [*_images(root), *_video_frames(reading, file, root)]
    # A project's images are in a folder for each subset, which their names leave out.
    folders = {folder.rpartition("/")[2] for folder in reading.tree.folders} - {""}
    names = [f"{frame.subset}/{frame.name}" if frame.subset in folders else frame.name for frame in frames]
    splits = [None if frame.subset.lower() == "default" else frame.subset for frame in frames]
    for frame, sheet in zip(frames, reading.find(file, names, splits), strict=True):
        if sheet:
            with reading.record(file, f"image {frame.name!r}", sheet):
                sheet.check_size(*numbers([side or 0 for side in frame.size], "Its size"))
                figures, earlier = Figures(reading, file, sheet), (len(sheet.boxes), len(sheet.masks))
                for number, element in enumerate(frame.shapes, 1):
                    with figures.record(f"shape {number} of {sheet.file}"):
                        _read_shape(figures, element)
                figures.finish()
                # Jobs that overlap give the same objects.
                if any(earlier):
                    sheet.drop_repeats(*earlier)


def _images(root: Element) -> Iterator[_Frame]:
    for image in root.iterfind("image"):
        size = image.get("width"), image.get("height")
        yield _Frame(image.get("name", ""), image.get("subset", "").strip(), size, list(image))


def _video_frames(reading: Reading, file: str, root: Element) -> Iterator[_Frame]:
    """Those on which a track shows. CVAT writes a shape for every frame between two key frames."""
    shapes = defaultdict(list)
    for number, track in enumerate(root.iterfind("track"), 1):
        with reading.record(file, f"track {track.get('id', number)}"):
            for element in track:
                if element.tag != "attribute" and element.get("outside") != "1":
                    element.attrib |= {key: track.get(key, "") for key in ("label", "group_id")}
                    shapes[track.get("subset", "").strip(), int(element.attrib["frame"])].append(element)
    sizes = {(size.findtext("width"), size.findtext("height")) for size in root.iter("original_size")}
    size = sizes.pop() if len(sizes) == 1 else (None, None)
    for (subset, frame), elements in shapes.items():
        yield _Frame(f"frame_{frame:06d}", subset, size, elements)


def _read_shape(figures: Figures, element: Element) -> None:
    def values(*keys: str) -> list[float]:
        return numbers([element.attrib[key] for key in keys])

    name, group = element.get("label", ""), (element.get("group_id") or "0").lstrip("0") or None
    layer, degrees = numbers(
        [element.get(key) or 0 for key in ("z_order", "rotation")], "Its z_order and rotation"
    )
    figures.flags = read_flags({one.get("name"): one.text for one in element}.get)
    match element.tag:
        case "box":
            x0, y0, x1, y1 = values("xtl", "ytl", "xbr", "ybr")
            middle = (x0 + x1) / 2, (y0 + y1) / 2
            figures.box(name, turned(corners((x0, y0, x1, y1)), degrees, middle), group, layer)
        case "ellipse":
            x, y, across, down = values("cx", "cy", "rx", "ry")
            figures.polygon(name, ellipse((x, y), (across, down), degrees), group, layer)
        case "mask":
            figures.area(name, lambda: _decode(element, figures.size), group, layer)
        case "polygon" | "polyline":
            points = to_points(
                pair.split(",") for pair in element.attrib["points"].split(";") if pair.strip()
            )
            if element.tag == "polygon":
                figures.polygon(name, points, group, layer)
            else:
                figures.line(name, points)
        case "tag":
            figures.tag(name)
        case "points" | "skeleton":
            figures.skip("Key points are not read.", lost=False)
        case other:
            figures.skip(f"A shape of the type {other!r} is not read. Draw a box or a polygon.", lost=True)


def _decode(element: Element, size: tuple[int, int]) -> Rle:
    """Its runs go row by row through a window of the image, and start with zeros."""
    left, top, width, height = map(
        int, numbers([element.attrib[key] for key in ("left", "top", "width", "height")])
    )
    check_window(width, height, size)
    runs = [int(run) for run in element.attrib["rle"].split(",")]
    if sum(runs) != width * height or min(runs) < 0:
        raise InputError(
            f"The RLE's runs add up to {sum(runs)}, not to the mask's {width} x {height} pixels, or one is "
            "negative. Export it again."
        )
    return placed(np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), left, top, size)


def write(writing: Writing) -> None:
    names = {class_id: xml_text(name) for class_id, name in writing.classes.items()}
    images, labels = writing.spool(), list(names.values())
    items = writing.items({"boxes", "masks", "tags", "scribbles", "splits", "flags"}, split_folders=True)
    count, flags = 0, set[str]()
    for item in items:
        writing.put_image(f"images/{item.split_stem}", item)
        count_open_tags(writing, item)
        shapes = list(_shapes(item, names))
        flags.update(set_names(flags_of(*item.shapes)))
        for name, points in lines_of(writing, item):
            if name == BACKGROUND and name not in labels:
                labels.append(name)
            path = ";".join(f"{x:.2f},{y:.2f}" for x, y in points)
            shapes.append(_shape("polyline", xml_text(name), f'points="{path}"'))
        if shapes or item.complete:
            subset = f' subset="{xml_text(item.split)}"' if item.split else ""
            images.write(
                f'  <image id="{count}" name="{xml_text(item.name)}"{subset} width="{item.size[0]}" '
                f'height="{item.size[1]}">\n{"".join(shapes)}  </image>\n'.encode()
            )
        count += 1
    attributes = "".join(map(_CHECKBOX.format, sorted(flags)))
    listed = "".join(
        f"        <label><name>{name}</name><type>any</type><attributes>{attributes}</attributes></label>\n"
        for name in labels
    )
    head = (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n  <meta>\n'
        f"    <task>\n      <name>twoclicks</name>\n      <size>{count}</size>\n"
        f"      <mode>annotation</mode>\n      <labels>\n{listed}      </labels>\n    </task>\n  </meta>\n"
    )
    writing.put_parts("annotations.xml", head.encode(), images, b"</annotations>\n")
    writing.sink.put("classes.txt", voc.encode_classes(writing.classes.values()))


def _shapes(item: Item, names: dict[int, str]) -> Iterator[str]:
    for shape in item.shapes:
        name, (x0, y0, x1, y1) = names[shape.class_id], shape.box
        ticks = "".join(f'<attribute name="{flag}">true</attribute>' for flag in set_names(flags_of(shape)))
        if shape.rle:
            yield _shape("mask", name, _encode(Mask.from_rle(shape.rle)), ticks)
        else:
            yield _shape("box", name, f'xtl="{x0:.2f}" ytl="{y0:.2f}" xbr="{x1:.2f}" ybr="{y1:.2f}"', ticks)
    for tag in item.tags:
        yield f'    <tag label="{names[tag]}" source="file"></tag>\n'


def _shape(tag: str, name: str, place: str, attributes: str = "") -> str:
    return f'    <{tag} label="{name}" source="file" occluded="0" {place} z_order="0">{attributes}</{tag}>\n'


def _encode(mask: Mask) -> str:
    height, width = mask.pixels.shape
    runs = Mask(mask.pixels.T, 0, 0, (height, width)).to_rle().runs().tolist()
    rle = ", ".join(map(str, runs))
    return f'rle="{rle}" left="{mask.left}" top="{mask.top}" width="{width}" height="{height}"'
