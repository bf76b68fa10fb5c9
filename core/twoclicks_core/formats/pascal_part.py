"""Reads PASCAL-Part: a .mat file for each image, with a mask for each object and for each of its parts."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from twoclicks_core.formats.image_folders import arrange
from twoclicks_core.formats.matlab import check_size, first_variable, read_variables
from twoclicks_core.formats.reading import Reading
from twoclicks_core.formats.tree import Tree
from twoclicks_core.masks import Mask, Rle

_EXPECTED = "a file as PASCAL-Part has them: anno, with objects that each have a class, a mask and parts"
_VOC_NAMES = {"table": "diningtable"}
_ABBREVIATIONS = (
    re.compile(r"([lr])([fb])?(u|l)?(arm|ear|ebrow|eye|foot|hand|ho|horn|leg|pa|wing)"),
    re.compile(r"([hc])?(front|back|left|right|roof)(side|mirror)"),
    re.compile(r"([fb])(wheel|liplate)"),
)
_WORDS = {
    "l": "left",
    "r": "right",
    "f": "front",
    "b": "back",
    "u": "upper",
    "h": "head",
    "c": "coach",
    "ebrow": "eyebrow",
    "ho": "hoof",
    "pa": "paw",
    "liplate": "licence plate",
}


class _Region(NamedTuple):
    whole: str
    part: str
    """Empty for the object itself."""
    rle: Rle


def _folders(tree: Tree) -> set[str]:
    """All their .mat files are read, so that a damaged one is reported."""
    ours = (file for file in tree.samples(".mat") if first_variable(tree.peek(file)) == "anno")
    return {file.rpartition("/")[0] for file in ours}


def recognise(tree: Tree) -> bool:
    return bool(_folders(tree))


def read(reading: Reading) -> None:
    tree, folders = reading.tree, _folders(reading.tree)
    arrange(reading, "jpegimages")
    files = [file for file in tree.files(".mat") if file.rpartition("/")[0] in folders]
    found = []
    for file, sheet in reading.pair(files) if "masks" in reading.kinds else ():
        with reading.record(file, "", sheet):
            found.append((file, sheet, _read_regions(tree.path(file), sheet.size)))
    # The set lists its classes nowhere. Sorted, each object comes before its parts.
    class_ids: dict[tuple[str, str], int] = {}
    for whole, part in sorted({region[:2] for _, _, regions in found for region in regions}):
        class_ids[whole, part] = reading.class_id(f"{whole} {part}")
        if part:
            reading.add_part(files[0], class_ids[whole, part], reading.class_id(whole))
    for file, sheet, regions in found:
        with reading.record(file, "", sheet):
            for whole, part, rle in regions:
                sheet.add_object(class_ids[whole, part], None, rle.model_copy)
            sheet.complete("masks")


def _read_regions(path: Path, size: tuple[int, int]) -> list[_Region]:
    """Each object, followed by its parts. The set has some empty masks, which are no regions."""
    regions = []
    with read_variables(path, _EXPECTED) as variables:
        for one in _structs(variables["anno"]["objects"].item()):
            whole = _VOC_NAMES.get(name := _text(one["class"]), name)
            parts = ((_spell_out(_text(part["part_name"])), part["mask"]) for part in _structs(one["parts"]))
            for part, pixels in ("", one["mask"]), *parts:
                if not isinstance(pixels, np.ndarray) or pixels.ndim != 2 or pixels.dtype.kind not in "buif":
                    raise ValueError
                if (inside := pixels > 0).any():
                    check_size(pixels, size)
                    regions.append(_Region(whole, part, Mask.from_array(inside).to_rle()))
    return regions


def _structs(array: Any) -> Any:
    """MATLAB saves an empty list as an empty matrix."""
    if array.size and not array.dtype.names:
        raise ValueError
    return array.ravel()


def _text(array: Any) -> str:
    if not (text := array.item().strip()) or not text.isprintable():
        raise ValueError
    return str(text)


def _spell_out(name: str) -> str:
    """Both wheel_1 and wheel_2 are "wheel", and lflleg is "left front lower leg"."""
    name = re.sub(r"(?<=.)_\d+$", "", name)
    for pattern in _ABBREVIATIONS:
        if match := pattern.fullmatch(name):
            first, *others = match.groups()
            # Only in front does l stand for left.
            words = [first, *("lower" if word == "l" else word for word in others)]
            return " ".join(_WORDS.get(word, word) for word in words if word)
    return name
