"""What every format's writer works with: images with safe names, their objects, and a count of losses."""

import posixpath
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.blobs import on_disk
from twoclicks_core.examples import Example
from twoclicks_core.formats.conversion import Rest, Shape, make_void, outlined
from twoclicks_core.formats.folder_names import folder_split, split_name
from twoclicks_core.formats.headers import plain_jpeg_size
from twoclicks_core.formats.index_png import VOID, read_indices
from twoclicks_core.formats.polygons import Ring, join, trace
from twoclicks_core.formats.sinks import Sink
from twoclicks_core.formats.zip_writing import UniqueStems, safe_name
from twoclicks_core.images import upright_file
from twoclicks_core.labels import naming
from twoclicks_core.masks import Mask, Rle, paint_objects


@dataclass(slots=True)
class Item:
    """One image to write."""

    example: Example
    stem: str
    """With its folders. It is safe as a path, and no other image has it."""
    suffix: str
    split: str | None
    """Safe as a folder's name."""
    shapes: list[Shape]
    tags: list[int]
    complete: bool
    """Whether `shapes` are all its objects. If not, an empty list must not be written as "nothing here"."""
    content: bytes | Path | None
    """Of the upright image, if images are written."""

    @property
    def name(self) -> str:
        return self.stem + self.suffix

    @property
    def size(self) -> tuple[int, int]:
        return self.example.size

    @property
    def objects(self) -> list[Shape]:
        """`shapes` without the last ones, which are only what a map of classes has left."""
        return [shape for shape in self.shapes if not isinstance(shape, Rest)]

    @property
    def split_stem(self) -> str:
        """`stem` in a folder for its split, if it has one."""
        return f"{self.split}/{self.stem}" if self.split else self.stem


class Writing:
    def __init__(
        self,
        classes: dict[int, str],
        examples: Iterable[Example],
        sink: Sink,
        images: bool,
        stack: ExitStack,
        unfinished: Container[str],
        parents: Mapping[int, int],
    ) -> None:
        self.classes = {class_id: " ".join(name.split()) for class_id, name in classes.items()}
        self.indices = {class_id: index for index, class_id in enumerate(classes, 1)}
        """Each class's place in the list, from 1."""
        self.parents = parents
        self.sink = sink
        self._examples, self._images, self._stack = examples, images, stack
        self._unfinished = unfinished
        self._losses: Counter[str] = Counter()

    def items(self, holds: Collection[str], *, split_folders: bool = False) -> Iterator[Item]:
        """The images, one at a time. What they have that the format does not hold is counted as lost.

        `holds` has any of: boxes, masks, tags, scribbles, void, splits, unfinished, flags, parts, scores.
        With `split_folders` the writer gives each split a folder, so a stem does not start with that too.
        """
        class_ids, stems = list(self.classes), UniqueStems(self.sink.safe_name)
        renamed = None
        if "parts" not in holds:
            self.lose("Classes that are parts of another, which the format cannot say", len(self.parents))
        for number, example in enumerate(self._examples, 1):
            labels, name = example.labels, example.name
            split = safe_name(split_name(example.split)) or None if example.split else None
            if split and split_folders and "/" in name and folder_split(name.partition("/")[0]) == split:
                name = name.partition("/")[2]
            with naming(example.name):
                shapes, done, void = outlined(example, class_ids)
                content, suffix = _upright(on_disk(example.path)) if self._images else (None, "")
            done = done and example.name not in self._unfinished
            shapes = [shape for shape in shapes if shape.class_id in self.indices]
            tags = [tag for tag in labels.tags if tag in self.indices]
            # Done speaks only for the kinds that an image has, and for the classes that there were.
            complete = done and bool(shapes or example.mask_map or not (labels.kinds or example.scribble_map))
            if labels.done_class_ids is not None and not self.indices.keys() <= set(labels.done_class_ids):
                self.lose(
                    "Images that were done before a class was added, and may show it unlabelled", complete
                )
            folder = f"{split}/" if split and split_folders else ""
            stem = stems.claim(folder + name, number).removeprefix(folder)
            if stem != posixpath.splitext(name)[0]:
                renamed = renamed or f"{name!r} to {stem!r}"
                self.lose(f"Images that are renamed, as the name is taken or unsafe (the first: {renamed})")
            item = Item(example, stem, _suffix(name, suffix), split, shapes, tags, complete, content)
            self._count_losses(item, holds, void)
            yield item

    def _count_losses(self, item: Item, holds: Collection[str], void: bool) -> None:
        labels, shapes = item.example.labels, item.shapes
        if (labels.scribbles or item.example.scribble_map) and "scribbles" not in holds:
            self.lose("Images whose scribbles are left out, as the format has none")
        if labels.boundaries:
            self.lose("Images whose drawn boundaries are left out, as the format has none")
        if item.tags and "tags" not in holds:
            bare = set(item.tags) - {shape.class_id for shape in shapes}
            self.lose("Tags that are left out, as the format has none", len(bare))
        if "boxes" not in holds:
            self.lose(
                "Boxes that are left out, as the format has none", sum(not shape.rle for shape in shapes)
            )
        if "masks" not in holds:
            self.lose(
                "Masks that are left out, as the format has none", sum(bool(shape.rle) for shape in shapes)
            )
        elif void and "void" not in holds:
            self.lose("Images whose void pixels become background, as the format has no void")
        if "flags" not in holds:
            flagged = sum(shape.crowd or shape.difficult for shape in shapes)
            self.lose("Objects that are crowds or difficult, which the format cannot say", flagged)
        if "scores" not in holds:
            self.lose("Objects whose scores are left out, as only COCO has them", len(item.example.verdicts))
        if item.split and "splits" not in holds:
            self.lose("Images whose split is left out, as the format has none")
        if (shapes or item.example.mask_map) and not item.complete and "unfinished" not in holds:
            self.lose("Images that are not done, which the format cannot say: they may show more objects")

    def lose(self, what: str, count: int = 1) -> None:
        """`what` reads well before a colon and the count: "Tags that are left out"."""
        if count:
            self._losses[what] += count

    @property
    def notes(self) -> list[str]:
        return [f"{what}: {count:,}." for what, count in self._losses.items()]

    def put_image(self, stem: str, item: Item) -> None:
        """At this path and the item's suffix, if images are written."""
        if item.content is not None:
            self.sink.put(stem + item.suffix, item.content)

    def spool(self) -> IO[bytes]:
        """A scratch file for what grows while images are written, as a sink has one file open at a time."""
        return self._stack.enter_context(tempfile.TemporaryFile())

    def put_parts(self, name: str, *parts: bytes | IO[bytes]) -> None:
        """One file, from bytes and spools."""
        with self.sink.open(name) as file:
            for part in parts:
                if isinstance(part, bytes):
                    file.write(part)
                else:
                    part.seek(0)
                    shutil.copyfileobj(part, file)

    def polygons(self, rle: Rle, *, single: bool = False) -> list[Ring]:
        """A polygon for each piece of a mask, or a `single` one for all. They fill as exactly its pixels."""
        pieces = trace(Mask.from_rle(rle))
        if any(piece.holes for piece in pieces):
            self.lose("Masks with holes, which a polygon cannot have: a cut of no width leads to each hole")
        if single and len(pieces) > 1:
            self.lose("Masks in several pieces, which one polygon cannot have: lines of no width join them")
            return [join([ring for piece in pieces for ring in (piece.outline, *piece.holes)])]
        return [join([piece.outline, *piece.holes]) for piece in pieces]

    def paint(self, item: Item) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
        """Both (height, width): class indices, and k on the k-th object. Void is 65535, and 255 once encoded.

        As in the editor, a smaller mask lies on top. What else is in a box that has no mask is void.
        """
        example, shapes = item.example, item.shapes
        nothing = Mask(np.zeros((0, 0), bool), 0, 0, item.size)
        masks = [Mask.from_rle(shape.rle) if shape.rle else nothing for shape in item.objects]
        objects = paint_objects(masks, item.size).astype(np.uint16)
        if example.mask_map:
            classes = read_indices(example.mask_map, item.size, len(self.classes))
            make_void(classes, (shape.box for shape in shapes if shape.crowd and not shape.rle))
        else:
            classes = np.array([0, *(self.indices[shape.class_id] for shape in shapes)], np.int16)[objects]
            if sum(np.count_nonzero(mask.pixels) for mask in masks) > np.count_nonzero(objects):
                self.lose("Images whose masks overlap: a pixel has one class, that of the smaller object")
            make_void(classes, (shape.box for shape in shapes if not shape.rle))
        objects[classes == VOID] = np.iinfo(np.uint16).max
        return classes.view(np.uint16), objects


def _upright(path: Path) -> tuple[bytes | Path, str]:
    return (path, ".jpg") if plain_jpeg_size(path) else upright_file(path)


def _suffix(name: str, true: str) -> str:
    """The name's own ending, unless the file is of another type."""
    own = name[name.rfind(".") :] if "." in name.rpartition("/")[2] else ""
    spelling = {".jpeg": ".jpg", ".tiff": ".tif"}
    same = spelling.get(own.lower(), own.lower()) == spelling.get(true, true)
    return own if same else true or (own and f".{safe_name(own[1:])}")
