"""Test mIoU from boxes and from true masks, through the commands: `python -m benchmarks.quality [SET...]`."""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import DATA, subset, twoclicks
from twoclicks_core.settings import Settings

SETS = {
    "voc2007": ("boxes", "masks"),
    "nuclei": ("boxes", "masks"),
    "streets": ("boxes", "masks"),
    "cracks": ("masks",),
}


def main() -> None:
    cache = Settings().cache
    for name in sys.argv[1:] or SETS:
        with tempfile.TemporaryDirectory() as scratch:
            model, predicted = Path(scratch, "model"), Path(scratch, "predicted")
            images = subset(DATA / name, "test", Path(scratch, "test")) / "JPEGImages"
            scores = {}
            for kind in SETS[name]:
                twoclicks(
                    "train", DATA / name, "--labels", kind, "--split", "train", "--out", model, cache=cache
                )
                twoclicks("predict", model, images, "--out", predicted, cache=cache)
                _, table = twoclicks("evaluate", predicted, DATA / name, "--split", "test", cache=cache)
                scores[kind] = float(table.split()[-1])
        for kind, score in scores.items():
            print(f"{name}, {kind}: mIoU {score:.1f}, a share of {score / scores['masks']:.1%}", flush=True)


if __name__ == "__main__":
    main()
