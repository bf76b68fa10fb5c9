"""Predictions in other forms, and of many images at once."""

import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import httpx

from twoclicks.client.connection import Connection, FilePath, given, sendable
from twoclicks.client.records import ImageState, Job
from twoclicks.client.result_records import ObjectPolygonPrediction, PolygonPrediction
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import walk
from twoclicks_core.images import SUFFIXES
from twoclicks_core.reply_forms import BatchFormat


class Results(Connection):
    """`photo` is an image file's path or content. `threshold` is for objects and boundaries."""

    def predict_polygons(
        self, model_id: int, photo: FilePath | bytes, *, threshold: float | None = None
    ) -> PolygonPrediction | ObjectPolygonPrediction:
        """The outlines and holes of each class that a semantic model finds, or of each object."""
        fields = self._predict(f"models/{model_id:d}", photo, format="polygons", threshold=threshold).json()
        return (ObjectPolygonPrediction if "objects" in fields else PolygonPrediction)(**fields)

    def predict_png(self, model_id: int, photo: FilePath | bytes, *, threshold: float | None = None) -> bytes:
        """The file that `twoclicks predict --format png` writes."""
        return self._predict(f"models/{model_id:d}", photo, format="png", threshold=threshold).content

    def predict_overlay(
        self,
        model_id: int,
        photo: FilePath | bytes,
        *,
        threshold: float | None = None,
        class_id: int | None = None,
    ) -> bytes:
        """A JPEG of the prediction over the photo, in the project's colours."""
        owner = f"models/{model_id:d}"
        return self._predict(owner, photo, format="overlay", threshold=threshold, class_id=class_id).content

    def predict_project(
        self,
        model_id: int,
        format: BatchFormat | None = None,
        *,
        states: Sequence[ImageState] | None = None,
        splits: Sequence[str | None] | None = None,
        threshold: float | None = None,
    ) -> Job:
        """Start a job that predicts the images of the model's project. See `wait_for_job` and `download`.

        The format is by default png, or coco for objects.
        """
        body = {"format": format, "states": states, "splits": splits, "threshold": threshold}
        return Job(**self.request("POST", f"models/{model_id:d}/batches", json=body))

    def predict_files(
        self,
        model_id: int,
        path: FilePath,
        format: BatchFormat | None = None,
        *,
        threshold: float | None = None,
    ) -> Job:
        """The same for a folder, a zip or one image, which the server does not keep."""
        path, query = Path(path), given(format=format, threshold=threshold)
        if not path.exists():
            raise InputError(f"There is no file or folder {path}. Check the path.")
        with tempfile.TemporaryFile() if path.is_dir() else path.open("rb") as file:
            if path.is_dir():
                _pack(path, file)
            files = {"files": ("images.zip" if path.is_dir() else sendable(path.name), file)}
            return Job(
                **self.request("POST", f"models/{model_id:d}/batches/files", files=files, params=query)
            )

    def _predict(self, owner: str, photo: FilePath | bytes, **query: str | float | None) -> httpx.Response:
        content = photo if isinstance(photo, bytes) else Path(photo).read_bytes()
        with self._send("POST", f"{owner}/predict", files={"file": content}, params=given(**query)) as reply:
            reply.read()
            return reply


def _pack(folder: Path, file: IO[bytes]) -> None:
    """A request holds only 1,000 files, so a folder goes as a zip."""
    paths = list(walk(folder, SUFFIXES))
    if not paths:
        raise InputError(f"There is no image in {folder}. Check the path.")
    with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
        for path in paths:
            name = sendable(path.relative_to(folder).as_posix())
            try:
                archive.write(path, name)
            except FileNotFoundError, PermissionError:
                # Sent empty, it is named among the job's skipped images and costs no other.
                archive.writestr(name, b"")
