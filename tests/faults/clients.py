"""What people do while the faults strike. Each method is one step, and raises OutageError if it is refused.

One thread takes each kind of step.
"""

import zipfile
from io import BytesIO
from itertools import count, cycle

import numpy as np
from PIL import Image

from tests.faults.api import OutageError

SIZE = (64, 48)
TRAINING_IMAGES = 4
IMAGES_AN_IMPORT = 8
JOBS_AT_ONCE = 2
QUICK_JOBS = ("export", "import")
"""Those that need no torch."""
ALL_JOBS = ("training", "import", "export", "pseudo_labels", "import", "predictions", "export")
_BOX = (16, 12, 44, 36)


def photo(seed):
    """A red block on noise."""
    pixels = np.random.default_rng(seed).integers(0, 100, (SIZE[1], SIZE[0], 3), np.uint8)
    pixels[_BOX[1] : _BOX[3], _BOX[0] : _BOX[2], 0] += 150
    file = BytesIO()
    Image.fromarray(pixels).save(file, "JPEG")
    return file.getvalue()


def strokes_in(labels):
    return [(stroke["points"], stroke["radius"]) for stroke in labels["scribbles"]]


class Clients:
    """Jobs read a project that never changes, so what each must give is known."""

    def __init__(self, api, ledger, job_kinds):
        self.api, self.ledger = api, ledger
        self.imports = {}
        """The names of the images in each staged data set, by its id."""
        self._job_kinds = cycle(job_kinds)
        self._numbers = count(1)
        self._unsent = None
        self._open_images = []
        self.training, self.labelling, self.importing = (
            api.post("/projects", json={"name": name, "classes": ["block"]})["id"]
            for name in ("Training", "Labelling", "Importing")
        )
        [block] = api.get(f"/projects/{self.training}")["classes"]
        for _ in range(TRAINING_IMAGES):
            image_id = self._send(self.training, self._new_file())
            labels = {"boxes": [{"class_id": block["id"], "box": _BOX}], "done": True}
            api.request("PUT", f"/images/{image_id}/labels", json=labels)
        self.upload()

    def upload(self, _random=None):
        # A file that was refused is sent again, and must not be taken for stored because a part of it is.
        self._unsent = self._unsent or self._new_file()
        self._open_images.append(self._send(self.labelling, self._unsent))
        self._unsent = None

    def save(self, random):
        image_id = random.choice(self._open_images[-5:])
        path, saves = f"/images/{image_id}/labels", self.ledger.saves[image_id]
        revision = self.api.get(path)["revision"]
        self.ledger.expect(
            not saves or revision >= saves[-1][0], f"Image {image_id} went back to {revision}."
        )
        # Strokes of background teach nothing, which leaves the processor to the jobs.
        radius = 1 + next(self._numbers) / 2**16
        strokes = [
            {"class_id": None, "points": [[random.randrange(SIZE[0]), row], [row, row]], "radius": radius}
            for row in range(1, 4)
        ]
        labels = {"revision": revision, "scribbles": strokes}
        self.ledger.sent_labels[image_id].append(strokes_in(labels))
        saved = self.api.request("PUT", path, json=labels).json()
        saves.append((saved["revision"], strokes_in(labels)))
        self.ledger.count("Acknowledged", "saves")

    def look(self, random):
        image_id, name = random.choice(list(self.ledger.images.items())[-20:])
        self.check_picture(image_id, name, random.choice(["original", "thumbnail", "preview", "full"]))

    def check_picture(self, image_id, name, size):
        content = self.api.fetch(path := f"/images/{image_id}/{size}")
        if size == "original":
            self.ledger.check_original(name, content)
        elif shape := self.ledger.check_file(path, "picture", content):
            self.ledger.expect(shape == SIZE, f"{path} has the size {shape}.")
        self.ledger.count("Files checked", "pictures")

    def predict(self, _random=None):
        if model_id := self._model_id():
            path = f"/models/{model_id}/predict?format=png"
            content = self.api.request("POST", path, files={"file": ("new.jpg", photo(0))}).content
            self.ledger.check_file(path, "picture", content)
            self.ledger.count("Acknowledged", "predictions")

    def download(self, random):
        if done := [job for job in list(self.ledger.jobs.values()) if job["state"] == "done"]:
            self.check_download(random.choice(done[-5:]))

    def check_download(self, job):
        if job["kind"] == "training":
            path = f"/models/{job['model_id']}/file"
            self.ledger.check_file(path, "model", self.api.fetch(path))
            self.ledger.count("Files checked", "models")
        elif job["kind"] in ("export", "predictions"):
            path = f"/jobs/{job['id']}/download"
            if names := self.ledger.check_file(path, "zip", self.api.fetch(path)):
                pictures = [name for name in names if name.endswith((".jpg", ".png"))]
                whole = len(pictures) == len(set(pictures)) == job["result"]["images"] == TRAINING_IMAGES
                self.ledger.expect(whole, f"{path} has {names}, and the result is {job['result']}.")
            self.ledger.count("Files checked", "zips")

    def keep_jobs_going(self, _random=None):
        self.watch_jobs()
        if len(self.ledger.unfinished_jobs()) < JOBS_AT_ONCE:
            self.start_job(next(self._job_kinds))

    def watch_jobs(self):
        """The lists also have the jobs whose start went unanswered."""
        for project_id in self.training, self.importing:
            for job in reversed(self.api.get(f"/projects/{project_id}/jobs")):
                self.ledger.saw_job(job)

    def start_job(self, kind):
        project = f"/projects/{self.training}"
        match kind:
            case "export":
                job = self.api.post(f"{project}/exports", json={"format": "coco"})
            case "import":
                job = self._start_import()
            case "pseudo_labels":
                job = self.api.post(f"{project}/pseudo-labels", json={})
            case "predictions" if model_id := self._model_id():
                job = self.api.post(f"/models/{model_id}/batches", json={})
            case _:
                job = self.api.post(f"{project}/trainings", json={})
        new = self.ledger.expect(job["id"] not in self.ledger.jobs, f"The id {job['id']} went to two jobs.")
        if new:
            self.ledger.saw_job(job)
        self.ledger.count("Acknowledged", "jobs")
        return job["id"]

    def _start_import(self):
        names, packed = [self._new_file() for _ in range(IMAGES_AN_IMPORT)], BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name in names:
                archive.writestr(name, self.ledger.sent_files[name])
            archive.writestr("tags.csv", "image,tags\n" + "".join(f"{name},block\n" for name in names))
        path = f"/projects/{self.importing}/imports"
        import_id = self.api.post(path, files={"files": ("blocks.zip", packed.getvalue())})["id"]
        self.imports[import_id] = names
        return self.api.post(f"{path}/{import_id}/run", json={})

    def _model_id(self):
        return max((job["model_id"] or 0 for job in list(self.ledger.jobs.values())), default=0)

    def _new_file(self):
        number = next(self._numbers)
        self.ledger.sent_files[f"{number}.jpg"] = photo(number)
        return f"{number}.jpg"

    def _send(self, project_id, name):
        files = {"files": (name, self.ledger.sent_files[name])}
        [entry] = self.api.post(f"/projects/{project_id}/images", files=files)
        if "error" in entry:
            self.ledger.check_reason(f"The refusal of {name}", entry["error"])
            raise OutageError(entry["error"])
        self.ledger.saw_upload(entry["id"], name)
        self.ledger.count("Acknowledged", "uploads")
        return entry["id"]
