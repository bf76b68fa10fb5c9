"""Masks, training and prediction on `voc2007`, beside their peers: `python -m benchmarks.speed [PART...]`.

The parts are masks, training and service. The weights should be downloaded already.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import peers
from benchmarks.common import DATA, peak_memory, subset, twoclicks
from tests.support import wait_for
from tests.support.service import Service
from twoclicks import Client, Labels
from twoclicks_core.blobs import on_disk
from twoclicks_core.formats.datasets import read_dataset
from twoclicks_core.formats.index_png import VOID, read_indices
from twoclicks_core.images import decode
from twoclicks_core.label_store import map_classes

VOC = DATA / "voc2007"


def instance_ious(masks: Iterable[np.ndarray], stem: str) -> list[float]:
    truth = read_indices(VOC / "SegmentationObject" / f"{stem}.png", None, 254)
    pairs = ((mask & (truth != VOID), truth == number) for number, mask in enumerate(masks, 1))
    return [100 * (ours & true).sum() / max((ours | true).sum(), 1) for ours, true in pairs]


def masks(scratch: Path) -> None:
    dataset = subset(VOC, "test", scratch / "fifty", 50)
    seconds, _ = twoclicks("masks", dataset, "--out", scratch / "masks", cache=scratch / "cache")
    stock, stock_seconds, our_ious, stock_ious = peers.StockSam(), 0.0, [], []
    examples = read_dataset(dataset, ["boxes"], None, hold_back=False).examples
    stock.masks(decode(on_disk(examples[0].path)), [(0, 0, 9, 9)])
    for example in examples:
        boxes, stem = [box.box for box in example.labels.boxes], on_disk(example.path).stem
        start = time.perf_counter()
        found = stock.masks(decode(on_disk(example.path)), boxes)
        stock_seconds += time.perf_counter() - start
        stock_ious += instance_ious(found, stem)
        instances = read_indices(scratch / "masks" / "SegmentationObject" / f"{stem}.png", None, 254)
        our_ious += instance_ious((instances == k for k in range(1, len(boxes) + 1)), stem)
    print(f"masks: {seconds:.1f} s, stock SAM {stock_seconds:.1f} s, {stock_seconds / seconds:.1f}x")
    print(f"instance IoU: {np.mean(our_ious):.1f}, stock SAM {np.mean(stock_ious):.1f}")


def training(scratch: Path) -> None:
    images = len(read_dataset(VOC, ["boxes"], "train", hold_back=True).examples)
    epoch = images * peers.deeplab_training_seconds()
    runs = [(kind, "fast") for kind in ("masks", "boxes", "scribbles", "tags")] + [("boxes", "accurate")]
    for kind, preset in runs:
        options = "--labels", kind, "--preset", preset, "--out", scratch / "model"
        for state in "cold", "warm":
            seconds, _ = twoclicks("train", VOC, *options, cache=scratch / kind / preset)
            ratio = f"a DeepLab epoch {epoch:.0f} s, {epoch / seconds:.1f}x"
            print(f"training on {kind}, {preset}, {state} cache: {seconds:.1f} s, {ratio}", flush=True)


def service(scratch: Path) -> None:
    """Trains as soon as the labels are in, so that every worker is busy, and then predicts new photos."""
    dataset = read_dataset(VOC, ["boxes"], "train", hold_back=True)
    new = [
        on_disk(example.path).read_bytes()
        for example in read_dataset(VOC, ["boxes"], "test", hold_back=True).examples
    ]
    server = Service(scratch).start()
    try:
        with Client(server.url, server.token) as client:

            def median_seconds(photos: list[bytes]) -> float:
                times = []
                for photo in photos:
                    start = time.perf_counter()
                    client.predict(model.id, photo)
                    times.append(time.perf_counter() - start)
                return statistics.median(times)

            project = client.create_project("VOC", list(dataset.classes.values()))
            class_ids = {index: project.class_id(name) for index, name in dataset.classes.items()}
            with peak_memory(server):
                images = client.upload(
                    project.id, *(on_disk(example.path) for example in dataset.examples)
                ).images
                for image, example in zip(images, dataset.examples, strict=True):
                    client.save_labels(
                        image.id, Labels(boxes=map_classes(example.labels, class_ids).boxes, done=True)
                    )
                model = client.wait(client.train(project.id).id)
            wait_for(lambda: not client.request("GET", f"projects/{project.id}/summary")["preparing"], 600)
            time.sleep(15)  # for the background's advice
            forward, idle = peers.deeplab_forward_seconds(), median_seconds(new[:60])
            print(f"REST prediction: {idle:.3f} s, DeepLab {forward:.3f} s, {forward / idle:.1f}x")
            large = BytesIO()
            Image.open(BytesIO(new[1])).resize((4000, 3000)).save(large, "JPEG", quality=92)
            print(f"REST prediction of 12 megapixels: {1000 * median_seconds([large.getvalue()] * 5):.0f} ms")
            job = client.train(project.id)
            wait_for(lambda: client.job(job.id).phase.startswith("Learning"))
            print(f"REST prediction during a training: {1000 * median_seconds(new[60:90]):.0f} ms")
    finally:
        server.stop()


def main() -> None:
    parts = {part.__name__: part for part in (masks, training, service)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
