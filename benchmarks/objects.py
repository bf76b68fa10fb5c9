"""Models of separate objects, through the commands: `python -m benchmarks.objects [ROW...]`.

It keeps their files in a temporary folder. The row speed needs the model of voc-boxes-fast.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks import peers
from benchmarks.common import DATA, subset, twoclicks
from twoclicks_core.settings import load_settings

OUT = Path(tempfile.gettempdir()) / "twoclicks-objects"
TIMED_IMAGES = 40
_LABELS = {
    "voc-boxes": ("voc2007", "instance", "boxes"),
    "nuclei-boxes": ("nuclei", "instance", "boxes"),
    "cars-masks": ("car_parts", "parts", "masks"),
    "cars-boxes": ("car_parts", "parts", "boxes"),
}
ROWS = {
    f"{name}-{preset}": (*row, preset) for name, row in _LABELS.items() for preset in ("fast", "accurate")
}


def new_images(dataset: str, count: int | None = None) -> Path:
    if dataset == "car_parts":
        return DATA / dataset / "test" / "JPEGImages"
    folder = OUT / f"{dataset}-{count or 'all'}"
    return (folder if folder.exists() else subset(DATA / dataset, "test", folder, count)) / "JPEGImages"


def quality(name: str) -> None:
    dataset, task, labels, preset = ROWS[name]
    model, cache = OUT / f"{name}.safetensors", load_settings().cache
    options = "--task", task, "--labels", labels, "--preset", preset
    seconds, _ = twoclicks("train", DATA / dataset, *options, "--out", model, cache=cache)
    twoclicks("predict", model, new_images(dataset), "--out", OUT / name, cache=cache)
    _, scores = twoclicks(
        "evaluate", OUT / name, DATA / dataset, "--task", task, "--split", "test", cache=cache
    )
    print(f"== {name}, trained in {seconds:.0f} s\n{scores}", flush=True)


def speed() -> None:
    """Whole commands on images that are not cached, with the peer timed before and after."""
    model, images = OUT / "voc-boxes-fast.safetensors", new_images("voc2007", TIMED_IMAGES)
    with tempfile.TemporaryDirectory() as scratch:
        out, cache = Path(scratch, "out"), Path(scratch, "cache")
        before = peers.mask_rcnn_forward_seconds()
        one, _ = twoclicks("predict", model, min(images.iterdir()), "--out", out, cache=cache)
        whole, _ = twoclicks("predict", model, images, "--out", out, cache=cache)
        peer = (before + peers.mask_rcnn_forward_seconds()) / 2
    each = (whole - one) / (TIMED_IMAGES - 1)
    print(
        f"{1000 * each:.0f} ms an image, Mask R-CNN {1000 * peer:.0f} ms, {peer / each:.1f}x; "
        f"the start takes {one:.1f} s"
    )


def main() -> None:
    OUT.mkdir(exist_ok=True)
    for name in sys.argv[1:] or [*ROWS, "speed"]:
        if name == "speed":
            speed()
        else:
            quality(name)


if __name__ == "__main__":
    main()
