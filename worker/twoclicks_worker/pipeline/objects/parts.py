"""Gives each predicted part its object."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from twoclicks_worker.pipeline.objects.truth import part_owners, undrawn
from twoclicks_worker.vision.objects.overlaps import common_windows
from twoclicks_worker.vision.objects.records import Found, TrueObject
from twoclicks_worker.vision.objects.wholes import add_unions, link_parts

LEAST_HELD = 0.25
"""The share of a part that its object's mask must hold."""


def group_parts(
    found: Sequence[Found],
    class_ids: Sequence[int],
    parents: Mapping[int, int],
    threshold: float,
    drawn: Collection[int] = (),
) -> list[Found]:
    """Best first, with unions for the objects of classes whose ids are not `drawn` in the model's labels.

    What reaches the `threshold` does not depend on what does not, so a part that counts has an object that
    counts, or none.
    """
    owners, grouped = part_owners(class_ids, parents, parts=True), list(found)
    sure = [place for place, one in enumerate(found) if one.score >= threshold]
    weak = [place for place, one in enumerate(found) if one.score < threshold]

    def link(places: Sequence[int]) -> None:
        for place, linked in zip(places, link_parts(_plain(grouped, places), owners), strict=True):
            if linked.parent is not None:
                whole = places[linked.parent]
                part = grouped[place] if whole >= len(found) else _inside(grouped[place], grouped[whole])
                grouped[place] = replace(part, parent=whole) if part else grouped[place]

    link(sure)
    joined = add_unions(_plain(grouped, sure), undrawn(owners, class_ids, drawn))
    scores: list[list[float]] = [[] for _ in joined[len(sure) :]]
    for place, one in zip(sure, joined, strict=False):
        if one.parent is not None:
            grouped[place] = replace(grouped[place], parent=len(found) + one.parent - len(sure))
            scores[one.parent - len(sure)].append(grouped[place].score)
    for union, own in zip(joined[len(sure) :], scores, strict=True):
        # Many parts make an object likelier than one does.
        score = threshold + max(0, fmean(own) - threshold) * len(own) / (len(own) + 1)
        grouped.append(Found(union.index, union.box, score, union.mask))
    wholes = [place for place, one in enumerate(grouped) if one.index not in owners]
    for counted in True, False:
        orphans = [
            place for place in weak if grouped[place].index in owners and grouped[place].parent is None
        ]
        link(orphans + [place for place in wholes if (grouped[place].score >= threshold) == counted])
    return _by_score(grouped)


def _plain(found: Sequence[Found], places: Iterable[int]) -> list[TrueObject]:
    """As true objects, so that the same rules link predicted parts and labelled ones."""
    return [TrueObject(found[place].index, found[place].box, found[place].mask) for place in places]


def _inside(part: Found, whole: Found) -> Found | None:
    """The part cut to the object's mask, or None if too little of it is there."""
    assert part.mask
    assert whole.mask
    here, there = common_windows(part.mask, whole.mask)
    pixels = np.zeros_like(part.mask.pixels)
    pixels[here] = part.mask.pixels[here] & whole.mask.pixels[there]
    if np.count_nonzero(pixels) < LEAST_HELD * np.count_nonzero(part.mask.pixels):
        return None
    mask = replace(part.mask, pixels=pixels).cropped()
    return replace(part, box=mask.box, mask=mask)


def _by_score(found: Sequence[Found]) -> list[Found]:
    order = sorted(range(len(found)), key=lambda place: -found[place].score)
    moved: dict[int | None, int] = {old: new for new, old in enumerate(order)}
    return [replace(found[place], parent=moved.get(found[place].parent)) for place in order]
