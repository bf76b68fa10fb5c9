"""One image of a data set, and the labels that a reader has found for it so far."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats.folder_names import HELD_BACK_SPLITS, path_split, split_name
from twoclicks_core.formats.headers import plain_jpeg_size
from twoclicks_core.formats.polygons import bounds
from twoclicks_core.images import upright_size
from twoclicks_core.labels import Boundaries, Kind, Labels, Rectangle, Scribble, TrueMask, clip_box
from twoclicks_core.masks import Rle

MAX_BOXES, MAX_MASKS, MAX_TAGS = 10_000, 5000, 1000
"""On one image, as `Labels` has them."""


class Sheet:
    def __init__(self, file: str, prefix: str, kinds: Collection[Kind], known: Example | None = None) -> None:
        self.file = file
        """Its path in the data set, or the name of a known image."""
        self.name: str | None = known.name if known else None
        """A reader may set it. By default it is `file` without the folders of the layout and the split."""
        self.known = known
        own = known.split if known else path_split(file.rpartition("/")[0])
        self.home_split = split_name(own) if own else None
        """That of its folder or, for a known image, the one that it is in already."""
        self.named_splits: list[str] = []
        """Those that lists or label files put it in. They overrule its folder."""
        self.size = known.size if known else (0, 0)
        """(width, height) of the upright image, once it is open."""
        self.boxes: list[dict[str, Any]] = []
        self.masks: list[TrueMask] = []
        self.mask_boxes: dict[int, Rectangle] = {}
        self.lost_void = False
        self.tags: list[int] = []
        self.scribbles: list[Scribble] = []
        self.boundaries: list[Boundaries] = []
        self.mask_map: Path | None = None
        """Index PNGs as `Example` has them. Their indices must be the data set's class ids."""
        self.instance_map: Path | None = None
        self.scribble_map: Path | None = None
        self.partial = False
        """Some of its labels were left out, so it cannot be done."""
        self.unread = 0
        """How many of its objects are of a kind that is not read."""
        self._prefix, self._kinds = prefix, kinds
        self._complete: tuple[Kind, ...] = ()

    @property
    def path(self) -> Path:
        return Path(self._prefix + self.file)

    @property
    def splits(self) -> list[str]:
        return self.named_splits or ([self.home_split] if self.home_split and not self.known else [])

    @property
    def split(self) -> str | None:
        """Of several, the one that keeps it out of training."""
        splits = self.splits
        if len(splits) > 1:
            return next((name for name in (*HELD_BACK_SPLITS, "train") if name in splits), splits[0])
        return splits[0] if splits else None

    def open(self) -> None:
        if not self.size[0]:
            self.size = plain_jpeg_size(self._prefix + self.file) or upright_size(self.path)

    def check_size(self, width: float | None, height: float | None) -> None:
        """Raises InputError if its labels were drawn at another size. 0 and None say nothing."""
        if width and height and (width, height) != self.size:
            turned = (height, width) == self.size
            raise InputError(
                f"The labels are for {width:g} x {height:g} pixels, but {self.file} is {self.size[0]} x "
                f"{self.size[1]}{' when upright' if turned else ''}. Give the image that was labelled"
                f"{', with no EXIF orientation' if turned else ''}, or correct the size."
            )

    def add_object(
        self,
        class_id: int,
        box: Rectangle | None = None,
        mask: Callable[[], Rle] | None = None,
        *,
        crowd: bool = False,
        difficult: bool = False,
        unsplit: bool = False,
    ) -> None:
        """One object: its mask if masks are read, else its box. Otherwise `mask` is never called.

        It must give a well-formed mask at the image's size. Raises InputError for an object that is empty.
        """
        if mask and "masks" in self._kinds:
            rle = mask()
            if bounds(rle)[2]:
                true = TrueMask(class_id=class_id, rle=rle, crowd=crowd, difficult=difficult, unsplit=unsplit)
                self._add_mask(true, box)
                return
            if box is None:
                raise InputError(
                    "The mask or polygon covers no pixel of the image. Draw it again, or remove it."
                )
        if box is None or "boxes" not in self._kinds:
            self.unread += 1
        elif len(self.boxes) < MAX_BOXES:
            # Pydantic would make a deep copy of the default clicks, in thrice the time.
            self.boxes.append({"class_id": class_id, "box": self._clipped(box), "clicks": ()})
            if crowd or difficult:
                self.boxes[-1].update(crowd=crowd, difficult=difficult)
        else:
            raise InputError(f"The image has over {MAX_BOXES:,} boxes. Cut it into tiles.")

    def _add_mask(self, mask: TrueMask, box: Rectangle | None) -> None:
        if len(self.masks) == MAX_MASKS:
            raise InputError(f"The image has over {MAX_MASKS:,} masks. Cut it into tiles.")
        if box and "boxes" in self._kinds and box[0] < box[2] and box[1] < box[3]:
            self.mask_boxes[len(self.masks)] = self._clipped(box)
        self.masks.append(mask)

    def _clipped(self, box: Rectangle) -> Rectangle:
        width, height = self.size
        inside = 0 <= box[0] < box[2] <= width and 0 <= box[1] < box[3] <= height
        return box if inside else clip_box(box, width, height)

    def drop_first_class(self) -> None:
        """Every class id goes down by one."""
        for box in self.boxes:
            box["class_id"] -= 1
        self.tags = [tag - 1 for tag in self.tags]
        self.masks = [mask.model_copy(update={"class_id": mask.class_id - 1}) for mask in self.masks]
        self.scribbles = [
            stroke.model_copy(update={"class_id": stroke.class_id and stroke.class_id - 1})
            for stroke in self.scribbles
        ]

    def drop_repeats(self, boxes: int, masks: int) -> None:
        """Removes the later objects that equal one of the first so many `boxes` and `masks`."""
        self.boxes[boxes:] = [box for box in self.boxes[boxes:] if box not in self.boxes[:boxes]]
        kept = [n for n, mask in enumerate(self.masks) if n < masks or mask not in self.masks[:masks]]
        self.mask_boxes = {
            new: self.mask_boxes[old] for new, old in enumerate(kept) if old in self.mask_boxes
        }
        self.masks = [self.masks[number] for number in kept]

    def add_tag(self, class_id: int) -> None:
        if "tags" in self._kinds and class_id not in self.tags:
            if len(self.tags) == MAX_TAGS:
                raise InputError(f"The image has over {MAX_TAGS:,} tags. Remove some.")
            self.tags.append(class_id)

    def complete(self, *kinds: Kind) -> None:
        """Its file lists all that it has of these kinds. If that is nothing, it means "nothing here"."""
        self._complete += tuple(filter(self._kinds.__contains__, kinds))

    @property
    def done(self) -> bool:
        """`done` speaks for every kind that an image has, so each of those must be complete."""
        complete = self._complete
        if not complete or self.partial or self.unread:
            return False
        if self.boxes or self.masks:
            # Where every object is outlined, the tags are known too.
            return "boxes" in complete or "masks" in complete
        if self.tags:
            return "tags" in complete
        if self.boundaries:
            return "boundaries" in complete
        # An empty list must not make background of what a map shows, or of all that strokes leave out.
        return not (self.mask_map or self.scribble_map or self.scribbles)

    @property
    def is_labelled(self) -> bool:
        drawn = self.boxes or self.masks or self.tags or self.boundaries or self.scribbles
        return bool(drawn or self.mask_map or self.scribble_map or self.done)

    def to_example(self, name: str, split: str | None) -> Example:
        drawn = {"boxes": self.boxes, "masks": self.masks, "tags": self.tags, "boundaries": self.boundaries}
        labels = Labels.model_validate(
            {**drawn, "scribbles": self.scribbles, "done_regions": [], "done": self.done}
        )
        return Example(
            name,
            self.known.path if self.known else self.path,
            self.size,
            labels,
            self.known.digest if self.known else None,
            self.mask_map,
            self.scribble_map,
            self.instance_map if self.mask_map else None,
            split,
            self.mask_boxes,
            self.lost_void,
        )
