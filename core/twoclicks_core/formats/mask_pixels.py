"""What the pixels of a mask file hold, however it was saved, and the objects in a map of classes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from twoclicks_core.errors import InputError
from twoclicks_core.formats.conversion import MOST_VOID, Rest, split_maps
from twoclicks_core.formats.index_png import INDEX_MODES, VOID, check_mask_size, packed_colours
from twoclicks_core.formats.reading import Reading
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.images import open_image

WHITE = 0xFFFFFF
GREY_STEP = 0x010101
_WIDEST_EDGE = 6
"""Pixels across the grey that smoothing or JPEG leaves between black and white."""
_MOST_COLOURS = 4096


@dataclass(frozen=True)
class Survey:
    kind: Literal["palette", "grey", "colour"]
    colours: dict[int, int]
    """The colour of each value that it has, as 0xRRGGBB. The highest index or grey, such as 255, is VOID."""
    is_index_file: bool
    """Whether `read_indices` gives the same values."""


def read_values(path: Path, size: tuple[int, int]) -> tuple[NDArray[np.int32], Survey]:
    """(h, w) of indices, greys or 0xRRGGBB. Greys that were saved as colours are greys again."""
    with open_image(path) as image:
        check_mask_size(image, size)
        lossy, palette = image.format in ("JPEG", "MPO"), _palette(image)
        plain = image.mode in INDEX_MODES and (image.mode != "P" or palette is not None) and image.mode != "1"
        if image.mode == "F":
            raise InputError("The mask holds fractions, not classes. Save it as a palette or grey PNG.")
        values = (
            np.asarray(image).astype(np.int32) if plain else _colours(image.convert("L") if lossy else image)
        )
        top = 65535 if image.mode.startswith("I") else 255
    if not plain:
        if (values != (values & 255) * GREY_STEP).any():
            return values, Survey("colour", {colour: colour for colour in _present(values)}, False)
        values &= 255
    if values.min() < 0 or values.max() > top:
        raise InputError("The mask has values outside 0 to 65535. Save it as a palette or grey PNG.")
    counts = np.bincount(values.ravel(), minlength=256)
    if palette is None and top == 255 and _is_blurred(values, counts, lossy):
        values, plain = np.where(values > 127, np.int32(255), np.int32(0)), False
        counts = np.bincount(values.ravel())
    present = np.flatnonzero(counts).tolist()
    values[values == top] = VOID
    shades = {value: palette[value] if palette else min(value, 255) * GREY_STEP for value in present}
    colours = {VOID if value == top else value: colour for value, colour in shades.items()}
    return values, Survey("palette" if palette else "grey", colours, plain)


def _palette(image: Image.Image) -> list[int] | None:
    """Its 256 colours. None if it only stores greys, or black and white in any order."""
    if image.mode != "P":
        return None
    content = bytes(image.getpalette() or ())
    colours = [int.from_bytes(content[start : start + 3]) for start in range(0, len(content), 3)]
    colours += [0] * (256 - len(colours))
    used = np.flatnonzero(image.histogram()).tolist()
    if all(colours[index] == index * GREY_STEP for index in used):
        return None
    two_tones = {*colours} == {0, WHITE} == {*colours[:2]} and used[-1] < 2
    return None if two_tones else colours


def _colours(image: Image.Image) -> NDArray[np.int32]:
    """What is transparent is black. Black drawn on that is white."""
    colours = packed_colours(image).astype(np.int32)
    if image.has_transparency_data:
        opaque = np.asarray(image.convert("RGBA").getchannel("A")) > 0
        colours[~opaque] = 0
        if not opaque.all() and not colours.any():
            colours[opaque] = WHITE
    return colours


def _present(colours: NDArray[np.int32]) -> list[int]:
    # Only the starts of runs are sorted, which in a mask are few.
    flat = colours.ravel()
    found: list[int] = np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist()
    if len(found) > _MOST_COLOURS:
        raise InputError(f"It has {len(found):,} colours, so it is no mask. Give each class one flat colour.")
    return found


def _is_blurred(values: NDArray[np.int32], counts: NDArray[np.intp], lossy: bool) -> bool:
    """Whether greys (h, w) are black and white with soft edges. `counts` are those of each grey."""
    if not lossy and min(np.count_nonzero(counts[1:64]), np.count_nonzero(counts[192:255])) < 2:
        return False
    between = ((values >= 32) & (values < 224)).astype(np.uint8)
    has_grey_areas = cv2.erode(between, np.ones((_WIDEST_EDGE + 1,) * 2, np.uint8)).any()
    if lossy and has_grey_areas:
        raise InputError("JPEG blurs a mask's classes, unless it is black and white. Save it as a PNG.")
    return not has_grey_areas


def add_map(
    reading: Reading, sheet: Sheet, classes: NDArray[np.int16], instances: NDArray[np.int16] | None = None
) -> None:
    """Both are (h, w): class ids or VOID, and objects' numbers. Without those, a class is one mask."""
    for shape in split_maps(classes, instances, [], list(reading.classes)):
        if shape.rle:
            sheet.add_object(shape.class_id, None, shape.rle.model_copy, unsplit=isinstance(shape, Rest))
    void = np.mean(classes == VOID)
    sheet.lost_void |= bool(void)
    if void <= MOST_VOID:
        sheet.complete("masks")
