"""What the benchmarks share."""

import os
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.service import COMMAND, Service
from twoclicks_core.formats.folders import read_lines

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
