"""results.json and objects.csv, which list the objects of many images. Nothing here needs torch."""

import json
from collections.abc import Iterator
from typing import IO, Any

from twoclicks_core.formats.sinks import Sink
from twoclicks_core.model_files import ModelHeader
from twoclicks_core.spreadsheets import Row, write_table

RESULTS, OBJECTS = "results.json", "objects.csv"
UNION = "object"
"""The name of an object that is only the union of its parts."""
_COLUMNS = "image", "id", "class", "score", "x0", "y0", "x1", "y1", "area", "parent_id"

Json = dict[str, Any]


class ObjectLists:
    """Each image's listing waits in `spool`, a scratch file, so memory does not grow with their number."""

    def __init__(self, model: ModelHeader, threshold: float | None, spool: IO[bytes]) -> None:
        self._model, self._spool = model, spool
        self._threshold = threshold or model.threshold
        self._indices = {None: 0} | {class_id: index for index, class_id in enumerate(model.classes, 1)}

    def add(self, name: str, listing: Json) -> None:
        self._spool.write(json.dumps([name, listing]).encode() + b"\n")

    def write_results(self, sink: Sink) -> None:
        info = {
            "description": "Predicted by twoclicks",
            "task": self._model.task,
            "threshold": self._threshold,
        }
        lists = {
            "categories": self._categories(),
            "images": self._images(),
            "annotations": self._annotations(),
        }
        with sink.open(RESULTS) as file:
            file.write(b'{"info": %b, "licenses": []' % json.dumps(info).encode())
            for key, records in lists.items():
                file.write(b',\n"%b": [' % key.encode())
                for place, record in enumerate(records):
                    file.write((b",\n" if place else b"\n") + json.dumps(record).encode())
                file.write(b"\n]")
            file.write(b"}\n")

    def write_table(self, sink: Sink) -> None:
        with sink.open(OBJECTS) as file:
            write_table(file, self._rows())

    def _listings(self) -> Iterator[tuple[str, Json]]:
        self._spool.seek(0)
        return map(json.loads, self._spool)

    def _categories(self) -> Iterator[Json]:
        model = self._model
        if model.task == "parts" and not model.parents:
            yield {"id": 0, "name": UNION}
        for class_id, name in model.classes.items():
            whole = {"part_of": self._indices[model.parents[class_id]]} if class_id in model.parents else {}
            yield {"id": self._indices[class_id], "name": name} | whole

    def _images(self) -> Iterator[Json]:
        for image_id, (name, listing) in enumerate(self._listings(), 1):
            yield {"id": image_id, "file_name": name, "width": listing["width"], "height": listing["height"]}

    def _annotations(self) -> Iterator[Json]:
        earlier = 0
        for image_id, (_, listing) in enumerate(self._listings(), 1):
            for one in listing["objects"]:
                x0, y0, x1, y1 = one["box"]
                yield {
                    "id": earlier + one["id"],
                    "image_id": image_id,
                    "category_id": self._indices[one["class_id"]],
                    "bbox": [x0, y0, round(x1 - x0, 2), round(y1 - y0, 2)],
                    "area": one["area"],
                    "iscrowd": 0,
                    "score": one["score"],
                    **({"segmentation": one["rle"]} if one["rle"] else {}),
                    **({"parent_id": earlier + one["parent_id"]} if one["parent_id"] else {}),
                }
            earlier += len(listing["objects"])

    def _rows(self) -> Iterator[Row]:
        yield _COLUMNS
        for name, listing in self._listings():
            for one in listing["objects"]:
                if one["score"] >= self._threshold:
                    score = round(one["score"], 4)
                    yield name, one["id"], one["name"], score, *one["box"], one["area"], one["parent_id"]
