"""Which of a COCO file's categories are parts of others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from twoclicks_core.errors import InputError
from twoclicks_core.formats.reading import MALFORMED, Reading, is_background
from twoclicks_core.names import fold

Json = dict[str, Any]
_LOOKED_AT = 50
"""So many of a category's annotations tell whether it lies on another."""


def read_parts(
    reading: Reading,
    file: str,
    categories: Sequence[Json],
    names: Mapping[str, str],
    by_image: Mapping[str, Sequence[Json]],
) -> None:
    """`names` are those of the categories, by id.

    `part_of` is believed. A supercategory, or the "car" of PACO's "car:wheel", more often says what kind of
    thing a category is, so it counts only if the category's objects lie on that one's.
    """
    ids = {_plain(name): key for key, name in names.items() if name.strip() and not is_background(name)}
    stated, hinted = {}, {}
    for category in categories:
        key = str(category["id"])
        hints = category.get("supercategory"), names[key].rpartition(":")[0]
        if category.get("part_of") not in (None, ""):
            stated[key] = str(category["part_of"])
        elif wholes := [ids[hint] for hint in map(_plain, hints) if ids.get(hint, key) != key]:
            hinted[key] = wholes[0]
    for key, whole in (stated | _lying_on(hinted, by_image)).items():
        with reading.record(file, f"category {key}"):
            if whole not in names and _plain(whole) not in ids:
                raise InputError(f"No category has its part_of, {whole}. Give the id of its object's.")
            reading.add_part(file, reading.class_id(names[key]), reading.class_id(names.get(whole, whole)))


def _plain(name: object) -> str:
    """As classes are told apart."""
    return fold(" ".join(str(name or "").split()))


def _lying_on(hinted: Mapping[str, str], by_image: Mapping[str, Sequence[Json]]) -> dict[str, str]:
    """Those of `hinted` of which most annotations lie on one of the other category."""
    votes = defaultdict[str, list[bool]](list)
    for annotations in by_image.values() if hinted else ():
        by_category = defaultdict(list)
        for annotation in annotations:
            by_category[str(annotation.get("category_id"))].append(annotation.get("bbox"))
        for key in filter(hinted.__contains__, by_category):
            wholes = by_category.get(hinted[key], ())
            for box in by_category[key][: _LOOKED_AT - len(votes[key])]:
                votes[key].append(any(_lies_on(box, whole) for whole in wholes))
    return {key: whole for key, whole in hinted.items() if 2 * sum(votes[key]) > len(votes[key])}


def _lies_on(part: Any, whole: Any) -> bool:
    """Whether the one bbox is the smaller, and has its middle in the other. With none, the image must do."""
    if not (part and whole):
        return True
    try:
        (x, y, width, height), (left, top, across, down) = map(float, part), map(float, whole)
    except MALFORMED:
        return False
    inside = 0 <= x + width / 2 - left <= across and 0 <= y + height / 2 - top <= down
    return inside and width * height < across * down
