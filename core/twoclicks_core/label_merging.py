"""How imported labels join those that an image has."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.formats.conversion import overlaps
from twoclicks_core.formats.polygons import bounds
from twoclicks_core.labels import Box, Kind, Labels, Rectangle, TrueMask, flags_of

_OBJECT_KINDS = {"boxes", "masks", "tags"}
"""Those for which done says that a class is absent."""
_WITHIN = 0.5
"""A box and a mask of one class may be one object if this share of the smaller's box lies in the other's."""
_RENAMED = 0.75
"""So may two of different classes, if their boxes have this IoU."""


def differences(current: Labels, new: Labels, *, says_flags: bool = False) -> list[str]:
    """What `merge` would take from `current`, in words. Empty if it would only add."""
    if _is_nothing_here(current):
        return ['the mark "nothing here"'] if new.class_kinds else []
    if _is_nothing_here(new):
        return [*current.class_kinds]
    changes = _changes(current, _with_unsaid(new, current, says_flags))
    changed: list[str] = [kind for kind in changes if getattr(current, kind)]
    if not changed and current.classes_done and not merge(current, new, says_flags=says_flags).done:
        return ['the mark "done"']
    return changed


def merge(current: Labels, new: Labels, *, says_flags: bool = False) -> Labels:
    """`current` with each kind that `new` carries in place of its own. Itself, if that changes nothing.

    A new mask takes the place of its object's box too, and a new box that of its object's mask.
    In both, `done_class_ids` is spelled out. `says_flags` is that of the format that `new` comes from.
    """
    if current.is_empty:
        return new
    if _is_nothing_here(new):
        if _is_nothing_here(current):
            return current
        merged = new.model_copy(deep=True)
        merged.add_boundaries(current.boundaries, *_size_of_boundaries(current))
        return current if current.kinds == ("boundaries",) and current.done_regions else merged
    new = _with_unsaid(new, current, says_flags)
    if not (changed := _changes(current, new)):
        return current
    if new.kinds == ("boundaries",):
        merged = current.model_copy(update={"done_regions": [*current.done_regions]})
        if current.boundaries:
            merged.boundaries = new.boundaries
        else:
            merged.boundaries = []
            merged.add_boundaries(new.boundaries, *_size_of_boundaries(new))
        return merged

    merged = current.model_copy(update={str(kind): labels for kind, labels in changed.items()})
    # One flag speaks for every kind, so it is set only as far as each side has said so of its own.
    kept = _OBJECT_KINDS.intersection(merged.kinds).difference(new.kinds)
    speakers = [current] * bool(kept) + [new] * bool(_OBJECT_KINDS.intersection(new.kinds) or not kept)
    merged.done = all(labels.done for labels in speakers)
    promises = [set(labels.done_class_ids or ()) for labels in speakers]
    merged.done_class_ids = sorted(set.intersection(*promises)) if merged.done else None
    # A rectangle was done for the boxes and masks that were in it.
    replaced = any(getattr(current, kind) for kind in changed if kind in ("boxes", "masks"))
    regions = [] if replaced else current.done_regions
    merged.done_regions = [*regions, *(region for region in new.done_regions if region not in regions)]
    return merged


def _with_unsaid(new: Labels, current: Labels, says_flags: bool) -> Labels:
    return _with_unsplit(new if says_flags else with_flags(new, current), current)


def _with_unsplit(new: Labels, current: Labels) -> Labels:
    """No format says unsplit. If the masks come again, none of them split or joined, each stays as it was."""
    classes = np.array([mask.class_id for mask in current.masks])
    regrouped = sorted(classes.tolist()) != sorted(mask.class_id for mask in new.masks)
    if regrouped or not any(mask.unsplit for mask in (*current.masks, *new.masks)):
        return new
    boxes, masks = np.array([bounds(mask.rle) for mask in current.masks], np.float64), []
    for mask in new.masks:
        fits = overlaps(boxes, bounds(mask.rle))[0] * (classes == mask.class_id)
        old = current.masks[int(fits.argmax())] if fits.max() >= _RENAMED else mask
        masks.append(mask.model_copy(update={"unsplit": old.unsplit}))
    return new.model_copy(update={"masks": masks})


def with_flags(new: Labels, current: Labels, least_iou: float = _RENAMED) -> Labels:
    """Most formats cannot say crowd or difficult, so an object that comes again keeps those flags."""
    flagged = [old for old in _objects(current) if old.crowd or old.difficult]
    if not (flagged and (objects := _objects(new))):
        return new
    boxes = np.array([_box_of(one) for one in objects], np.float64)
    classes = np.array([one.class_id for one in objects])
    for old in flagged:
        fits = overlaps(boxes, _box_of(old))[0] * (classes == old.class_id)
        # Of two that fit equally, the one that has the flags already.
        best = max(np.flatnonzero(fits == fits.max()), key=lambda n: flags_of(objects[n]) == flags_of(old))
        if fits[best] >= least_iou:
            objects[best] = objects[best].model_copy(update=flags_of(objects[best], old))
    return new.model_copy(update={"boxes": objects[: len(new.boxes)], "masks": objects[len(new.boxes) :]})


def _objects(labels: Labels) -> list[Box | TrueMask]:
    return [*labels.boxes, *labels.masks]


def _box_of(one: Box | TrueMask) -> Rectangle:
    return one.box if isinstance(one, Box) else bounds(one.rle)


def _changes(current: Labels, new: Labels) -> dict[Kind, object]:
    """What `current` comes to hold of each kind that changes."""
    changes: dict[Kind, object] = {
        kind: getattr(new, kind) for kind in new.kinds if _content(current, kind) != _content(new, kind)
    }
    if "masks" in changes and current.boxes and not new.boxes:
        changes["boxes"] = list(compress(current.boxes, ~_same_objects(current, new)[0]))
    elif "boxes" in changes and current.masks and not new.masks:
        changes["masks"] = list(compress(current.masks, ~_same_objects(new, current)[1]))
    return {kind: labels for kind, labels in changes.items() if labels != getattr(current, kind)}


def _same_objects(boxed: Labels, masked: Labels) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which boxes of the first, and which masks of the second, may show an object of the other.

    Not in pairs, as one mask may hold all the objects of a class.
    """
    boxes = np.array([box.box for box in boxed.boxes], np.float64)
    classes = np.array([box.class_id for box in boxed.boxes])
    of_boxes, of_masks = np.zeros(len(boxes), bool), np.zeros(len(masked.masks), bool)
    for index, mask in enumerate(masked.masks):
        iou, within = overlaps(boxes, bounds(mask.rle))
        same = np.where(classes == mask.class_id, within >= _WITHIN, iou >= _RENAMED)
        of_boxes |= same
        of_masks[index] = same.any()
    return of_boxes, of_masks


def _content(labels: Labels, kind: Kind) -> object:
    return set(labels.tags) if kind == "tags" else getattr(labels, kind)


def _is_nothing_here(labels: Labels) -> bool:
    return labels.done and not labels.kinds


def _size_of_boundaries(labels: Labels) -> tuple[int, int]:
    height, width = labels.boundaries[0].rle.size if labels.boundaries else (0, 0)
    return width, height
