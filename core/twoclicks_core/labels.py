"""What people draw on one image.

Coordinates are pixels of the upright image, measured along pixel edges: (0, 0) is the top left corner.
"""

from collections.abc import Iterable, Iterator, Sequence, Set
from contextlib import contextmanager
from typing import Annotated, Literal, Protocol, TypedDict

from pydantic import BaseModel, ConfigDict, Field

from twoclicks_core.errors import InputError
from twoclicks_core.masks import Rle

Rectangle = tuple[float, float, float, float]
"""(x0, y0, x1, y1)"""
Kind = Literal["boxes", "scribbles", "tags", "masks", "boundaries"]
CLASS_KINDS: tuple[Kind, ...] = ("boxes", "scribbles", "tags", "masks")
"""The kinds that speak of classes."""
KINDS: tuple[Kind, ...] = (*CLASS_KINDS, "boundaries")
Origin = Annotated[
    Literal["person", "suggestion", "prompt"],
    Field(
        description="Drawn by a person, or accepted from the model's suggestion or from a box or click.",
        exclude_if=lambda origin: origin == "person",
    ),
]
# Every list stops at its first wrong item, as a million errors would take gigabytes to describe.
ClassIds = Annotated[list[int], Field(fail_fast=True)]
Crowd = Annotated[
    bool,
    Field(description="It covers many objects that are not told apart.", exclude_if=lambda crowd: not crowd),
]
Difficult = Annotated[
    bool, Field(description="As PASCAL VOC marks an object.", exclude_if=lambda difficult: not difficult)
]
Unsplit = Annotated[
    bool,
    Field(
        description="It is a class's pixels from a map of classes, and so may be many objects, or none.",
        exclude_if=lambda unsplit: not unsplit,
    ),
]

MAX_PEOPLE = 32
"""How many people's boundaries one image can have."""
MAX_RLE_LENGTH = 5_000_000
"""Each character takes some 60 bytes while it is decoded."""
_MAX_STRAY = 100_000


class Flags(TypedDict):
    crowd: bool
    difficult: bool


class Flagged(Protocol):
    @property
    def crowd(self) -> bool: ...
    @property
    def difficult(self) -> bool: ...


def flags_of(*forms: Flagged) -> Flags:
    """Those of one object, which may have several forms, such as a box and a mask."""
    return Flags(crowd=any(form.crowd for form in forms), difficult=any(form.difficult for form in forms))


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Click(_Strict):
    """A point that is part of the object or, if not `positive`, is not."""

    x: float
    y: float
    positive: bool = True


class Prompt(_Strict):
    """What a mask is made from: a box, clicks, or both."""

    box: Rectangle | None = None
    clicks: list[Click] = Field(default=[], max_length=64, fail_fast=True)
    view: Rectangle | None = Field(
        default=None,
        exclude_if=lambda view: view is None,
        description="For clicks with no box: the part of the image to look at. By default, all of it.",
    )

    def fit(self, width: int, height: int) -> None:
        """Clip the box to the image, in place. Raises InputError if no mask can come of the prompt."""
        if self.view is not None:
            self.view = clip_box(self.view, width, height)
        if self.box is not None:
            self.box = clip_box(self.box, width, height)
        elif not self.clicks:
            raise InputError("The prompt is empty. Give it a box, clicks or both.")
        _check_near([(click.x, click.y) for click in self.clicks], width, height)


class Box(_Strict):
    class_id: int
    box: Rectangle
    clicks: list[Click] = Field(
        default=[], max_length=64, fail_fast=True, exclude_if=lambda clicks: not clicks
    )
    origin: Origin = "person"
    crowd: Crowd = False
    difficult: Difficult = False

    @property
    def prompt(self) -> Prompt:
        return Prompt(box=self.box, clicks=self.clicks)


class Scribble(_Strict):
    """A stroke with round ends. Strokes are painted in order; `class_id` null is background."""

    class_id: int | None
    points: list[tuple[float, float]] = Field(min_length=1, max_length=20_000, fail_fast=True)
    radius: float = Field(default=3, gt=0, le=2000)
    erase: bool = Field(default=False, exclude_if=lambda erase: not erase)
    """Takes away what earlier strokes painted, whatever their class."""


class TrueMask(_Strict):
    """An object's exact pixels, at the size of the image."""

    class_id: int
    rle: Rle
    origin: Origin = "person"
    crowd: Crowd = False
    difficult: Difficult = False
    unsplit: Unsplit = False


class Boundaries(_Strict):
    """All the boundaries that one person sees in the image, as thin lines with no class."""

    rle: Rle


class DoneRegion(_Strict):
    """A rectangle in which every object of these classes has a box or a mask."""

    box: Rectangle
    class_ids: ClassIds | None = None


class Labels(_Strict):
    boxes: list[Box] = Field(default=[], max_length=10_000, fail_fast=True)
    scribbles: list[Scribble] = Field(default=[], max_length=10_000, fail_fast=True)
    tags: ClassIds = Field(default=[], max_length=1000)
    masks: list[TrueMask] = Field(default=[], max_length=5000, fail_fast=True)
    boundaries: list[Boundaries] = Field(
        default=[], max_length=MAX_PEOPLE, fail_fast=True, exclude_if=lambda drawn: not drawn
    )
    done: bool = False
    """The kinds of label that the image has are complete. With no label at all: nothing here."""
    done_class_ids: ClassIds | None = None
    """The classes that `done` speaks for. Left out, it is every class that the project has at the save."""
    done_regions: list[DoneRegion] = Field(default=[], max_length=1000, fail_fast=True)

    @property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(kind for kind in KINDS if getattr(self, kind))

    @property
    def class_kinds(self) -> tuple[Kind, ...]:
        """Its kinds that speak of classes."""
        return tuple(kind for kind in self.kinds if kind in CLASS_KINDS)

    @property
    def classes_done(self) -> bool:
        """Whether `done` says anything of classes. On boundaries alone it does not."""
        return self.done and self.kinds != ("boundaries",)

    @property
    def complete_kinds(self) -> tuple[Kind, ...]:
        return (self.kinds or KINDS) if self.done else ()

    @property
    def class_ids(self) -> set[int]:
        """The classes known to be in the image: any label implies its class's tag."""
        strokes = {stroke.class_id for stroke in self.scribbles if not stroke.erase}
        objects = {box.class_id for box in self.boxes} | {mask.class_id for mask in self.masks}
        return objects | set(self.tags) | {class_id for class_id in strokes if class_id is not None}

    @property
    def marks_objects(self) -> bool:
        """Whether any box or mask is of an object, beside which a map's other pixels are only a surplus."""
        return bool(self.boxes) or not all(mask.unsplit for mask in self.masks)

    @property
    def count(self) -> int:
        return sum(len(getattr(self, kind)) for kind in KINDS)

    @property
    def is_empty(self) -> bool:
        """Whether they say nothing at all, not even "nothing here"."""
        return not (self.count or self.done or self.done_regions)

    def add_boundaries(self, people: Sequence[Boundaries], width: int, height: int) -> None:
        """In place, and without changing what the labels say of classes."""
        if people and self.done and not self.kinds and self.done_class_ids:
            # Done will speak only of the boundaries, so a rectangle says "nothing here" in its place.
            self.done_regions.append(DoneRegion(box=(0, 0, width, height), class_ids=self.done_class_ids))
        self.boundaries += people

    def fit(self, width: int, height: int, class_ids: Set[int]) -> None:
        """Clip boxes to the image, in place. Raises InputError, naming the record, for one that is wrong."""

        def check_classes(used: Iterable[int | None]) -> None:
            for class_id in used:
                if class_id is not None and class_id not in class_ids:
                    raise InputError(
                        f"The project has no class {class_id}. Use the id of one of its classes."
                    )

        for index, box in enumerate(self.boxes):
            with naming(f"boxes[{index}]"):
                check_classes([box.class_id])
                box.box = clip_box(box.box, width, height)
                _check_near([(click.x, click.y) for click in box.clicks], width, height)
        for index, stroke in enumerate(self.scribbles):
            with naming(f"scribbles[{index}]"):
                check_classes([stroke.class_id])
                _check_near(stroke.points, width, height)
        for index, mask in enumerate(self.masks):
            with naming(f"masks[{index}]"):
                check_classes([mask.class_id])
                _check_mask(mask.rle, width, height)
        for index, drawing in enumerate(self.boundaries):
            with naming(f"boundaries[{index}]"):
                _check_mask(drawing.rle, width, height)
        for index, region in enumerate(self.done_regions):
            with naming(f"done_regions[{index}]"):
                check_classes(region.class_ids or [])
                region.box = clip_box(region.box, width, height)
        with naming("tags"):
            check_classes(self.tags)
        with naming("done_class_ids"):
            check_classes(self.done_class_ids or [])


@contextmanager
def naming(record: str) -> Iterator[None]:
    """Start the text of any InputError with the record that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{record}: {error}") from None


def _check_near(points: list[tuple[float, float]], width: int, height: int) -> None:
    # A hand may stray past the edge, but painting needs coordinates of a sane size.
    if any(abs(x) > width + _MAX_STRAY or abs(y) > height + _MAX_STRAY for x, y in points):
        raise InputError(
            f"A point lies far outside the {width} x {height} image. Use pixels of the upright image."
        )


def _check_mask(rle: Rle, width: int, height: int) -> None:
    if rle.size != (height, width):
        raise InputError(
            f"The mask's size is {list(rle.size)}, but the image's [height, width] is {[height, width]}. "
            "Encode it at the size of the upright image."
        )
    if len(rle.counts) > MAX_RLE_LENGTH:
        raise InputError(
            f"The mask's counts have over {MAX_RLE_LENGTH:,} characters. Split it, or remove its specks."
        )
    rle.runs()


def clip_box(box: Rectangle, width: int, height: int) -> Rectangle:
    """The part of `box` that lies in the image. Raises InputError if there is none."""
    x0, y0, x1, y1 = box
    text = f"[{x0:g}, {y0:g}, {x1:g}, {y1:g}]"
    if x1 <= x0 or y1 <= y0:
        raise InputError(f"The box {text} is empty. Give it as [x0, y0, x1, y1], with x0 < x1 and y0 < y1.")
    if x0 >= width or y0 >= height or x1 <= 0 or y1 <= 0:
        raise InputError(
            f"The box {text} lies outside the {width} x {height} image. Use pixels of the upright image."
        )
    return max(x0, 0), max(y0, 0), min(x1, width), min(y1, height)
