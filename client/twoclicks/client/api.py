"""The client's methods, one for each thing that a program does."""

from collections.abc import Callable, Iterable, Sequence
from io import BytesIO
from itertools import batched
from pathlib import Path
from typing import Literal

import httpx
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from twoclicks.client.connection import FilePath, given
from twoclicks.client.datasets import Datasets
from twoclicks.client.oversight import Oversight
from twoclicks.client.records import (
    BoundaryPrediction,
    Image,
    ImageState,
    Job,
    LabelClass,
    Labels,
    LogLine,
    Marks,
    Model,
    ObjectPrediction,
    Prediction,
    Problem,
    Project,
    PseudoLabel,
    PseudoLabels,
    Upload,
)
from twoclicks.client.results import Results
from twoclicks.client.transfers import Transfers
from twoclicks.client.uploads import boundary_files, dataset_files, upload_files
from twoclicks_core.errors import InputError
from twoclicks_core.labels import Prompt
from twoclicks_core.masks import Mask, Rle

PAGE_SIZE = 1000
PROMPTS_A_REQUEST = 256


class Client(Datasets, Transfers, Results, Oversight):
    """Talks to one service. A refusal raises ApiError. Use it in a `with` block, or call `close`."""

    # Projects and classes

    def create_project(self, name: str, classes: Sequence[str] = ()) -> Project:
        return Project(**self.request("POST", "projects", json={"name": name, "classes": classes}))

    def projects(self) -> list[Project]:
        return [Project(**entry) for entry in self.request("GET", "projects")]

    def project(self, project_id: int) -> Project:
        return Project(**self.request("GET", f"projects/{project_id:d}"))

    def delete_project(self, project_id: int) -> None:
        """An admin can bring it back."""
        self.request("DELETE", f"projects/{project_id:d}")

    def add_class(
        self, project_id: int, name: str, color: str | None = None, *, part_of: int | None = None
    ) -> LabelClass:
        body = given(name=name, color=color, part_of=part_of)
        return LabelClass(**self.request("POST", f"projects/{project_id:d}/classes", json=body))

    def update_class(
        self,
        class_id: int,
        *,
        name: str | None = None,
        color: str | None = None,
        archived: bool | None = None,
    ) -> LabelClass:
        body = given(name=name, color=color, archived=archived)
        return LabelClass(**self.request("PATCH", f"classes/{class_id:d}", json=body))

    def set_part_of(self, class_id: int, whole_id: int | None) -> LabelClass:
        """Make a class a part of another or, with None, of none."""
        return LabelClass(**self.request("PATCH", f"classes/{class_id:d}", json={"part_of": whole_id}))

    def merge_class(self, class_id: int, into: int) -> LabelClass:
        return LabelClass(**self.request("POST", f"classes/{class_id:d}/merge", json={"into": into}))

    # Images

    def upload(
        self, project_id: int, *paths: FilePath, progress: Callable[[int, int], object] | None = None
    ) -> Upload:
        """Send files, and the images in folders. A bad file is reported and does not stop the others.

        A folder in the layout of BSDS gives its images, and then the people's boundaries in groundTruth.
        Calling it again resumes a broken upload. `progress` is given the files dealt with and their total.
        """
        return upload_files(self.request, project_id, map(Path, paths), dataset_files, progress)

    def upload_boundaries(
        self, project_id: int, *paths: FilePath, progress: Callable[[int, int], object] | None = None
    ) -> Upload:
        """Send BSDS groundTruth .mat files, and those in folders, for images that the project has."""
        return upload_files(self.request, project_id, map(Path, paths), boundary_files, progress)

    def images(
        self,
        project_id: int,
        *,
        state: ImageState | None = None,
        class_id: int | None = None,
        folder: str | None = None,
        name: str | None = None,
        split: str | None = None,
        pseudo_labelled: bool = False,
        order: Literal["name", "useful", "doubt", "hardest"] = "name",
    ) -> list[Image]:
        """All that match. `name` is any part of a name."""
        query = given(state=state, class_id=class_id, folder=folder, name=name, split=split)
        query |= {"pseudo_labelled": pseudo_labelled, "order": order, "limit": PAGE_SIZE}
        images: list[Image] = []
        while True:
            page = self.request(
                "GET", f"projects/{project_id:d}/images", params=query | {"offset": len(images)}
            )
            images += [Image(**entry) for entry in page["items"]]
            if len(images) >= page["total"]:
                return images

    def set_split(self, project_id: int, image_ids: Iterable[int], split: str | None) -> int:
        """Move images to a split, or out of any, and return how many moved."""
        body = {"action": "split", "image_ids": list(image_ids), "split": split}
        return int(self.request("POST", f"projects/{project_id:d}/images/bulk", json=body)["changed"])

    def delete_image(self, image_id: int) -> None:
        """A reviewer can bring it back."""
        self.request("DELETE", f"images/{image_id:d}")

    # Labels

    def labels(self, image_id: int) -> Labels:
        return Labels(**self.request("GET", f"images/{image_id:d}/labels"))

    def save_labels(self, image_id: int, labels: Labels) -> Labels:
        """Replace the image's labels, and return them as stored, with their new revision.

        Raises ConflictError unless `labels.revision` is the image's current one.
        """
        return Labels(
            **self.request("PUT", f"images/{image_id:d}/labels", json=labels.model_dump(mode="json"))
        )

    def tag(self, project_id: int, image_ids: Iterable[int], class_id: int) -> int:
        """Add one tag to many images, and return how many lacked it."""
        body = {"action": "tag", "image_ids": list(image_ids), "class_id": class_id}
        return int(self.request("POST", f"projects/{project_id:d}/images/bulk", json=body)["changed"])

    def masks(self, image_id: int, prompts: Sequence[Prompt]) -> list[Mask]:
        """The mask of the object that each prompt points at. Nothing is saved."""
        masks: list[Mask] = []
        for some in batched(prompts, PROMPTS_A_REQUEST, strict=False):
            batch = [prompt.model_dump(mode="json") for prompt in some]
            reply = self.request("POST", f"images/{image_id:d}/masks", json={"prompts": batch})
            masks += [Mask.from_rle(Rle(**rle)) for rle in reply["masks"]]
        return masks

    # Training

    def readiness(
        self, project_id: int, method: str | None = None, *, task: str = "semantic"
    ) -> list[Problem]:
        """Where the project's labels cannot teach the method. Empty if all is well."""
        reply = self.request(
            "GET", f"projects/{project_id:d}/readiness", params=given(task=task, method=method)
        )
        return [Problem(**entry) for entry in reply["problems"]]

    def train(
        self,
        project_id: int,
        task: str = "semantic",
        *,
        method: str | None = None,
        preset: str | None = None,
        dense_crf: bool = False,
        detector: str | None = None,
    ) -> Job:
        """Start a training and return at once. See `wait`."""
        body = given(task=task, method=method, preset=preset, dense_crf=dense_crf, detector=detector)
        return Job(**self.request("POST", f"projects/{project_id:d}/trainings", json=body))

    def job_log(self, job_id: int) -> list[LogLine]:
        return [LogLine(**entry) for entry in self.request("GET", f"jobs/{job_id:d}/log")]

    def cancel(self, job_id: int) -> Job:
        return Job(**self.request("POST", f"jobs/{job_id:d}/cancel"))

    def wait(
        self, job_id: int, *, progress: Callable[[Job], object] | None = None, timeout: float | None = None
    ) -> Model:
        """The model that a training makes. It waits and raises as `wait_for_job` does."""
        job = self.wait_for_job(job_id, progress=progress, timeout=timeout)
        if job.model_id is None:
            raise InputError(f"Job {job_id} is done, but is no training. Use wait_for_job for such a job.")
        return self.model(job.model_id)

    # Pseudo-labels

    def make_pseudo_labels(
        self,
        project_id: int,
        *,
        method: str | None = None,
        preset: str | None = None,
        dense_crf: bool = False,
    ) -> Job:
        """Start a job whose result replaces the project's pseudo-labels. See `wait_for_job`."""
        body = given(method=method, preset=preset, dense_crf=dense_crf)
        return Job(**self.request("POST", f"projects/{project_id:d}/pseudo-labels", json=body))

    def pseudo_labels(self, project_id: int) -> PseudoLabels:
        return PseudoLabels(**self.request("GET", f"projects/{project_id:d}/pseudo-labels"))

    def pseudo_label(self, image_id: int) -> PseudoLabel:
        """Raises ApiError with status 404 if the image has none."""
        return PseudoLabel(**self.request("GET", f"images/{image_id:d}/pseudo-label"))

    def export_pseudo_labels(self, project_id: int, path: FilePath) -> None:
        """Write them, with people's corrections, to a zip file. It appears only once it is whole."""
        self._save(f"projects/{project_id:d}/pseudo-labels/export", path)

    # Models

    def models(self, project_id: int) -> list[Model]:
        """Newest first."""
        return [Model(**entry) for entry in self.request("GET", f"projects/{project_id:d}/models")]

    def model(self, model_id: int) -> Model:
        return Model(**self.request("GET", f"models/{model_id:d}"))

    def promote(self, model_id: int) -> Model:
        """Make this the model that `predict_promoted` uses."""
        return Model(**self.request("POST", f"models/{model_id:d}/promote"))

    def roll_back(self, project_id: int, task: str = "semantic") -> Model:
        """Undo the last promotion, and return the model that is promoted now."""
        return Model(**self.request("POST", f"projects/{project_id:d}/rollback", json={"task": task}))

    def marks(self, model_id: int, image_id: int) -> Marks:
        """What the method of a boundary or edges model makes of the image's current labels."""
        return Marks(**self.request("GET", f"models/{model_id:d}/marks/{image_id:d}"))

    # Prediction. `photo` is an image file's path or content.

    def predict(
        self, model_id: int, photo: FilePath | bytes, *, threshold: float | None = None
    ) -> Prediction | BoundaryPrediction | ObjectPrediction:
        """The record is that of the model's task. `threshold` is for objects and boundaries."""
        return _prediction(self._predict(f"models/{model_id:d}", photo, threshold=threshold))

    def predict_promoted(
        self,
        project_id: int,
        photo: FilePath | bytes,
        task: str = "semantic",
        *,
        threshold: float | None = None,
    ) -> Prediction | BoundaryPrediction | ObjectPrediction:
        return _prediction(self._predict(f"projects/{project_id:d}", photo, task=task, threshold=threshold))

    def predict_strength(
        self, model_id: int, photo: FilePath | bytes, *, class_id: int | None = None
    ) -> NDArray[np.float32]:
        """float32 (height, width) from 0 to 1: the thinned strength of all boundaries, or of one class's."""
        reply = self._predict(f"models/{model_id:d}", photo, format="png", class_id=class_id)
        with PIL.Image.open(BytesIO(reply.content)) as picture:
            # Class indices come with a palette, or in 16 bits.
            if picture.mode != "L":
                raise InputError(f"Model {model_id} gives masks, which have no strength. Use predict.")
            return np.asarray(picture, np.float32) / np.float32(255)

    def predict_svg(
        self,
        model_id: int,
        photo: FilePath | bytes,
        *,
        threshold: float | None = None,
        class_id: int | None = None,
    ) -> str:
        """The polylines of all boundaries, or of one class's, as an SVG document."""
        owner = f"models/{model_id:d}"
        return self._predict(owner, photo, format="svg", threshold=threshold, class_id=class_id).text


def _prediction(reply: httpx.Response) -> Prediction | BoundaryPrediction | ObjectPrediction:
    fields = reply.json()
    if "objects" in fields:
        return ObjectPrediction(**fields)
    return Prediction(**fields) if fields["task"] == "semantic" else BoundaryPrediction(**fields)
