"""Writes COCO: a file in annotations/ for each split, and the images in images/."""

from dataclasses import dataclass
from typing import IO, Any

from pydantic_core import to_json

from twoclicks_core.formats.conversion import Shape
from twoclicks_core.formats.polygons import area
from twoclicks_core.formats.writing import Writing


@dataclass(frozen=True)
class _Lists:
    images: IO[bytes]
    annotations: IO[bytes]


def write(writing: Writing) -> None:
    splits: dict[str | None, _Lists] = {}
    count = 0
    items = writing.items(
        {"boxes", "masks", "splits", "unfinished", "flags", "parts", "scores"}, split_folders=True
    )
    for image_id, item in enumerate(items, 1):
        if item.split not in splits:
            splits[item.split] = _Lists(writing.spool(), writing.spool())
        writing.put_image(f"images/{item.split_stem}", item)
        entry = {"id": image_id, "file_name": item.name, "width": item.size[0], "height": item.size[1]}
        if not item.complete:
            entry["complete"] = False
            writing.lose(
                'Images that are not done. They have "complete": false, which other tools do not heed'
            )
        _append(splits[item.split].images, [entry])
        annotations = [_annotation(shape, count + n, image_id) for n, shape in enumerate(item.shapes, 1)]
        for annotation, (score, parent) in zip(annotations, item.example.verdicts, strict=False):
            annotation |= {"score": score} | ({} if parent is None else {"parent_id": count + parent + 1})
        _append(splits[item.split].annotations, annotations)
        count += len(annotations)
    categories = [_category(writing, class_id) for class_id in writing.classes]
    for split, lists in (splits or {None: _Lists(writing.spool(), writing.spool())}).items():
        info = {"description": "Exported by twoclicks"} | ({"split": split} if split else {})
        writing.put_parts(
            f"annotations/instances_{split or 'default'}.json",
            b'{"info":%b,"licenses":[],\n"images":[\n' % to_json(info),
            lists.images,
            b'\n],\n"annotations":[\n',
            lists.annotations,
            b'\n],\n"categories":%b}\n' % to_json(categories),
        )


def _category(writing: Writing, class_id: int) -> dict[str, Any]:
    category = {"id": class_id, "name": writing.classes[class_id], "supercategory": ""}
    if (whole := writing.parents.get(class_id)) is not None:
        category |= {"supercategory": writing.classes[whole], "part_of": whole}
    return category


def _append(spool: IO[bytes], records: list[dict[str, Any]]) -> None:
    if records:
        spool.write((b",\n" if spool.tell() else b"") + to_json(records)[1:-1])


def _annotation(shape: Shape, number: int, image_id: int) -> dict[str, Any]:
    class_id, (x0, y0, x1, y1), rle, crowd, difficult = shape
    width, height = round((x1 - x0) * 1e4) / 1e4, round((y1 - y0) * 1e4) / 1e4
    return {
        "id": number,
        "image_id": image_id,
        "category_id": class_id,
        "bbox": (x0, y0, width, height),
        "area": area(rle) if rle else width * height,
        # RLE keeps holes and pieces. It does not make an object a crowd.
        "segmentation": {"size": rle.size, "counts": rle.counts} if rle else (),
        "iscrowd": int(crowd),
        **({"attributes": {"difficult": True}} if difficult else {}),
    }
