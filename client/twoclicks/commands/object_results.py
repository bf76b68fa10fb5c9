"""Reads the objects that `twoclicks evaluate` scores: results.json, or a bare list of COCO results."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from twoclicks_core.errors import InputError
from twoclicks_core.formats.coco_reading import has_area, read_box, read_mask
from twoclicks_core.formats.documents import numbers
from twoclicks_core.formats.reading import MALFORMED
from twoclicks_core.labels import naming
from twoclicks_core.masks import Mask
from twoclicks_worker.vision.objects.records import Found

Json = dict[str, Any]
_FARTHEST = 1e9


class _Record(BaseModel):
    # Tools write an id as a number or as text, and not always the same way.
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


class ResultImage(_Record):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None


class Category(_Record):
    id: str
    name: str
    part_of: str | None = None


class _Info(_Record):
    threshold: float | None = None


class _Document(_Record):
    images: Annotated[list[ResultImage], Field(fail_fast=True)]
    categories: Annotated[list[Category], Field(fail_fast=True)]
    annotations: Annotated[list[Json], Field(fail_fast=True)]
    info: _Info | None = None


def results_file(predictions: Path) -> Path:
    """In a folder, it is results.json or else the only JSON file."""
    if predictions.is_file():
        return predictions
    files = list(predictions.glob("results.json")) or list(predictions.glob("*.json"))
    if len(files) != 1:
        raise InputError(
            f"There is no results.json at {predictions}. Give that file, or the folder that predict wrote."
        )
    return files[0]


class Results:
    """A mask stays encoded until its image is asked for."""

    def __init__(self, path: Path, true_document: Callable[[], Json]) -> None:
        self.path = path
        with naming(str(path)):
            document = _load(path, true_document)
        self.images = document.images
        self.categories = {category.id: category for category in document.categories}
        self.threshold = document.info.threshold if document.info else None
        self.lacks_masks = bool(document.annotations) and not any(
            one.get("segmentation") for one in document.annotations
        )
        self.lacks_parents = bool(document.annotations) and all(
            one.get("parent_id") is None for one in document.annotations
        )
        image_ids = {image.id for image in self.images}
        if len(image_ids) < len(self.images) or len(self.categories) < len(document.categories):
            raise InputError(f"{path}: Two of its images or categories have the same id. Give each its own.")
        self._by_image: defaultdict[str, list[tuple[int, Json]]] = defaultdict(list)
        for number, annotation in enumerate(document.annotations, 1):
            with self._naming(number, annotation):
                for field, known in ("image_id", image_ids), ("category_id", self.categories):
                    if str(annotation[field]) not in known:
                        raise InputError(
                            f"Its {field}, {annotation[field]!r}, is unknown. Correct it, or remove it."
                        )
                self._by_image[str(annotation["image_id"])].append((number, annotation))

    def objects(self, image: ResultImage, size: tuple[int, int], indices: Mapping[str, int]) -> list[Found]:
        """Those of the categories that have `indices`, in an image whose truth has this `size`."""
        if image.width and image.height and (image.width, image.height) != size:
            raise InputError(
                f"{self.path}: {image.file_name} is {image.width} x {image.height} pixels, but its truth is "
                f"{size[0]} x {size[1]}. Predict the image that was labelled."
            )
        annotations = self._by_image[image.id]
        ids = {str(one.get("id")) for _, one in annotations}
        kept = [(number, one) for number, one in annotations if str(one["category_id"]) in indices]
        places = {str(one["id"]): place for place, (_, one) in enumerate(kept) if one.get("id") is not None}
        found = []
        for number, annotation in kept:
            with self._naming(number, annotation):
                parent = annotation.get("parent_id")
                if parent is not None and str(parent) not in ids:
                    raise InputError(f"No annotation of its image has its parent_id, {parent!r}. Correct it.")
                one = _found(annotation, indices[str(annotation["category_id"])], size)
                found.append(replace(one, parent=places.get(str(parent))))
        return found

    @contextmanager
    def _naming(self, number: int, annotation: Json) -> Iterator[None]:
        with naming(f"{self.path}, annotation {annotation.get('id', f'number {number}')}"):
            try:
                yield
            except KeyError as error:
                raise InputError(f"It lacks {error}. Give it one.") from None
            except MALFORMED as error:
                raise InputError(f"It is not as COCO has it ({str(error)[:200]}). Write it again.") from None


def _load(path: Path, true_document: Callable[[], Json]) -> _Document:
    try:
        content = from_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except ValueError as error:
        raise InputError(f"It is not well-formed JSON in UTF-8 ({error}). Predict again.") from None
    if isinstance(content, list):
        # Such a list has no way to name an image with nothing in it, so it speaks for all of the truth's.
        content = true_document() | {"annotations": content, "info": None}
    try:
        return _Document.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])[1:]
        cause = f"{place} is wrong ({first['msg']})" if place else "It holds no objects"
        raise InputError(f"{cause}. Give what predict wrote, or a list of COCO results.") from None


def _found(annotation: Json, index: int, size: tuple[int, int]) -> Found:
    box, shape = read_box(annotation), annotation.get("segmentation")
    mask = Mask.from_rle(read_mask(shape, size)) if has_area(shape, box) else None
    if box is None:
        if mask is None:
            raise InputError("It has no bbox and no segmentation. Give it one, or remove it.")
        box = mask.box
    if box[2] < box[0] or box[3] < box[1] or max(map(abs, box)) > _FARTHEST:
        raise InputError(
            f"Its bbox, {annotation['bbox']}, is no box in pixels. Give it as [x, y, width, height]."
        )
    [score] = numbers([annotation["score"]], "Scores")
    return Found(index, box, score, mask)
