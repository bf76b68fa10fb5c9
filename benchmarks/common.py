"""What the benchmarks share."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from tests.support.service import COMMAND, Service
from twoclicks_core.examples import Example
from twoclicks_core.formats.folders import read_lines
from twoclicks_core.formats.index_png import read_indices
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.pipeline.labelling import photo_of
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.scoring import class_scores, confusion, iou_tally, mean_score
from twoclicks_worker.vision.progress import Progress

DATA = Path(__file__).parents[2] / "shared" / "data"


def twoclicks(*arguments: object, cache: Path) -> tuple[float, str]:
    """Run a whole command, and return its seconds and what it printed."""
    start = time.perf_counter()
    environment = os.environ | {"TWOCLICKS_CACHE": str(cache)}
    result = subprocess.run([*COMMAND, *map(str, arguments)], env=environment, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.perf_counter() - start, result.stdout


def subset(dataset: Path, split: str, folder: Path, count: int | None = None) -> Path:
    """Link the images and boxes of a split, or of its first `count`, into `folder`."""
    stems = set(read_lines(dataset / "ImageSets" / "Segmentation" / f"{split}.txt")[:count])
    for name in "JPEGImages", "Annotations":
        (folder / name).mkdir(parents=True)
        for path in (dataset / name).glob("*"):
            if path.stem in stems:
                (folder / name / path.name).symlink_to(path)
    (folder / "classes.txt").symlink_to(dataset / "classes.txt")
    return folder


def mean_iou(encoders: Encoders, model: Model, examples: Sequence[Example]) -> float:
    """In percent, as `twoclicks evaluate` gives it."""
    classes = len(model.info.classes)

    def count(example: Example) -> np.ndarray:
        truth = read_indices(example.mask_map, example.size, classes)
        return confusion(truth, model.predict(encoders, photo_of(example)), classes + 1)

    return 100 * mean_score(class_scores(iou_tally(sum(Progress().map("", count, examples)))))


@contextmanager
def peak_memory(service: Service) -> Iterator[None]:
    finished, samples = threading.Event(), [0]

    def sample() -> None:
        while not finished.wait(1):
            with suppress(psutil.Error):
                processes = [psutil.Process(service.process.pid), *service.descendants()]
                samples.append(sum(process.memory_full_info().pss for process in processes))

    threading.Thread(target=sample, daemon=True).start()
    yield
    finished.set()
    print(f"Peak PSS of all the service's processes: {max(samples) / 1e9:.2f} GB")
