"""A labelled image as training takes it, whether it came from a data set or from a project."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from twoclicks_core.blobs import Blob
from twoclicks_core.labels import KINDS, Kind, Labels, Rectangle


class Verdict(NamedTuple):
    """What a model says of an object that it found."""

    score: float
    parent: int | None
    """For a part, where its object is in the same list."""


@dataclass(frozen=True)
class Example:
    name: str
    """With its folders: "a/b.jpg"."""
    path: Path | Blob
    """To read it, ask `blobs.on_disk`."""
    size: tuple[int, int]
    """(width, height) of the upright image"""
    labels: Labels
    digest: str | None = None
    mask_map: Path | None = None
    """An index PNG of true classes."""
    scribble_map: Path | None = None
    """An index PNG of scribbled classes."""
    instance_map: Path | None = None
    """An index PNG of the objects in `mask_map`."""
    split: str | None = None
    """Such as train, val or test, in lower case."""
    mask_boxes: Mapping[int, Rectangle] = field(default_factory=dict)
    """The box that a data set gives beside a mask, by the mask's index. Only writers read it."""
    lost_void: bool = False
    """Whether its masks came from a file with void pixels, which they cannot hold."""
    verdicts: Sequence[Verdict] = ()
    """If a model made its boxes or its masks, one for each. Only writers read them."""

    @property
    def is_labelled(self) -> bool:
        labels = self.labels
        return bool(labels.kinds or labels.done or labels.done_regions or self.mask_map or self.scribble_map)

    @property
    def has_masks(self) -> bool:
        return bool(self.mask_map or self.labels.masks)

    @property
    def locates(self) -> bool:
        """Whether its labels give any pixel a class. Tags and boundaries do not."""
        labels = self.labels
        drawn = labels.boxes or labels.masks or labels.scribbles or labels.done_regions
        return bool(drawn or (labels.done and not labels.kinds) or self.mask_map or self.scribble_map)

    @property
    def bare_tags(self) -> set[int]:
        """Its tags of classes that are not drawn on it."""
        drawn = self.labels.model_copy(update={"tags": []}).class_ids
        return set() if self.mask_map else set(self.labels.tags) - drawn

    @property
    def has_unplaced_classes(self) -> bool:
        """Whether it has tags or strokes that its boxes and masks do not account for."""
        labels = self.labels
        placed = {box.class_id for box in labels.boxes} | {mask.class_id for mask in labels.masks}
        scribbled = self.scribble_map or labels.scribbles
        outlined = {"boxes", "masks"} & set(labels.complete_kinds)
        return not self.mask_map and bool(labels.class_ids - placed or (scribbled and not outlined))

    @property
    def is_open(self) -> bool:
        """Whether it may hold objects that have no box or mask."""
        outlined = self.mask_map or {"boxes", "masks"} & set(self.labels.complete_kinds)
        return self.has_unplaced_classes or not outlined

    def only(self, kinds: tuple[Kind, ...]) -> Self | None:
        """The example with its other kinds of label left out, or None if that leaves nothing."""
        dropped = [kind for kind in self.labels.kinds if kind not in kinds]
        labels = self.labels.model_copy(update={kind: [] for kind in KINDS if kind not in kinds})
        # Short of some objects an image is not complete, and short of all labels it is not "nothing here".
        if "boxes" in dropped or "masks" in dropped or (dropped and not labels.kinds):
            labels.done = False
            if dropped != ["boundaries"]:
                labels.done_regions = []
        mask_map = self.mask_map if "masks" in kinds else None
        scribble_map = self.scribble_map if "scribbles" in kinds else None
        instance_map = self.instance_map if mask_map else None
        kept = replace(
            self, labels=labels, mask_map=mask_map, scribble_map=scribble_map, instance_map=instance_map
        )
        return kept if kept.is_labelled else None


def share_out(examples: Sequence[Example], most: int) -> list[Example]:
    """Up to `most` of them, in order. The classes take turns to choose, so a rare one keeps its images."""
    seen: Counter[int | None] = Counter()
    turns = []
    for example in examples:
        shown: list[int | None] = [*example.labels.class_ids] or [None]
        turns.append(min(seen[class_id] for class_id in shown))
        seen.update(shown)
    return [examples[index] for index in sorted(sorted(range(len(turns)), key=turns.__getitem__)[:most])]
