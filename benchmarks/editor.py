"""The editor's speed in a real browser, while images are being prepared: `python -m benchmarks.editor`.

Masks, the live overlay and the next image are timed on VOC photos; frame rates on a 12-megapixel image.
The weights should be downloaded already.
"""

import argparse
import shutil
import statistics
import tempfile
from collections import defaultdict
from io import BytesIO
from itertools import cycle
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import DATA
from benchmarks.peers import stock_sam_decoder_seconds
from tests.page.editor_support import Editor, disc, put_labels, upload
from tests.page.support import BROWSER_FLAGS, LAPTOP, PASSWORD
from tests.support import wait_for
from tests.support.service import Service
from twoclicks_core.blobs import on_disk
from twoclicks_core.examples import Example
from twoclicks_core.formats.datasets import Dataset, read_dataset
from twoclicks_core.labels import Box
from twoclicks_core.masks import Mask
from twoclicks_core.samples import CLASSES, scene

VOC = DATA / "voc2007"
PROBES = Path(__file__).with_name("editor_probes.js")
LARGE = (4000, 3000)
PATIENCE = 600
THINKING_MS = 400, 1600
"""What a fast annotator leaves between actions. It varies, so that they meet every stage of a live refit."""
REST_MS = 150
"""How long the pointer is still before a click, as when someone checks their aim."""

Record = dict[str, Any]
Point = tuple[float, float]


class Session:
    """A project of VOC photos, of which the first `labelled` have their boxes and are done."""

    def __init__(self, page: Page, api: httpx.Client, dataset: Dataset, labelled: int) -> None:
        self.page, self.api = page, api
        self.random = np.random.default_rng(0)
        project = api.post("/api/projects", json={"name": "VOC", "classes": list(dataset.classes.values())})
        self.project = project.json()
        self.class_ids = dict(
            zip(dataset.classes, (one["id"] for one in self.project["classes"]), strict=True)
        )
        self.class_names = dataset.classes
        photos = [(self._upload(example), example) for example in dataset.examples]
        for image, example in photos[:labelled]:
            boxes = [
                {"class_id": self.class_ids[box.class_id], "box": box.box} for box in example.labels.boxes
            ]
            put_labels(api, image, boxes=boxes, done=True)
        self.subjects = [
            (image, box)
            for image, example in photos[labelled:]
            for box in example.labels.boxes[:1]
            if min(box.box[2] - box.box[0], box.box[3] - box.box[1]) > 120
        ]
        wait_for(lambda: all(self.record(image)["prepared"] for image, _ in photos[:labelled]), PATIENCE)

    def _upload(self, example: Example) -> Record:
        files = {"files": (example.name, on_disk(example.path).read_bytes())}
        return dict(self.api.post(f"/api/projects/{self.project['id']}/images", files=files).json()[0])

    def record(self, image: Record) -> Record:
        return dict(self.api.get(f"/api/images/{image['id']}").json())

    def open_prepared(self, image: Record, box: Box) -> Editor:
        editor = Editor(self.page, image, stand_ins=False).open()
        wait_for(lambda: self.record(image)["prepared"], PATIENCE)
        self.api.post(f"/api/images/{image['id']}/masks", json={"prompts": [{"box": [0, 0, 9, 9]}]})
        editor.press("c")
        self.page.keyboard.type(f"{self.class_names[box.class_id]}\n")
        return editor

    def arm(self, probe: str, *arguments: object) -> None:
        self.page.wait_for_timeout(self.random.uniform(*THINKING_MS))
        self.page.evaluate(f"(values) => void probes.{probe}(...values)", list(arguments))

    def result(self) -> float:
        return float(self.page.evaluate("probes.result"))

    def report(self, what: str, values: list[float], unit: str, target: str) -> None:
        waiting = self.api.get(f"/api/projects/{self.project['id']}/summary").json()["preparing"]
        scaled = [value * 1000 if unit == "ms" else value for value in values]
        spread = f"{min(scaled):.0f} to {max(scaled):.0f}, n = {len(scaled)}"
        print(
            f"{what:40}{statistics.median(scaled):6.0f} {unit:4}({spread}); target {target}; "
            f"{waiting} images still being prepared",
            flush=True,
        )


def time_masks(session: Session, runs: int, target: str) -> None:
    """With no rest, the pointer jumps to its place and clicks at once: the worst case."""
    seconds: dict[str, list[float]] = defaultdict(list)

    def time_click(what: str, editor: Editor, area: list[float], point: Point, rest_ms: int) -> None:
        session.arm("mask", area)
        if rest_ms:
            editor.page.mouse.move(*editor.on_screen(*point))
            editor.page.wait_for_timeout(rest_ms)
        editor.click(point)
        rest = f"{rest_ms} ms rest" if rest_ms else "no rest"
        seconds[f"{what} to mask on screen, {rest}"].append(session.result())
        editor.press("Control+z")

    for image, box in session.subjects[: (runs + 2) // 3]:
        editor = session.open_prepared(image, box)
        # The overlay is hidden so that only a mask changes pixels. Suggestions keep the live model at work.
        editor.press("w")
        x0, y0, x1, y1 = box.box
        middle = [*editor.on_screen(x0 + 25, y0 + 25), *editor.on_screen(x1 - 25, y1 - 25)]
        # Every prompt differs, or the editor would remember its mask.
        for shift, rest_ms in enumerate([REST_MS, 0] * 3):
            editor.press("r")
            editor.click((x0 + shift, y0))
            time_click("Box", editor, middle, (x1, y1), rest_ms)
            editor.press("s")
            time_click("Click", editor, middle, ((x0 + x1) / 2 + shift, (y0 + y1) / 2), rest_ms)
        editor.press("w")
    for what, values in seconds.items():
        session.report(what, values, "ms", target)


def time_overlay(session: Session, runs: int) -> None:
    seconds = []
    for image, box in session.subjects[-((runs + 2) // 3) :]:
        editor = session.open_prepared(image, box)
        editor.press("b")
        x, y = (box.box[0] + box.box[2]) / 2, (box.box[1] + box.box[3]) / 2
        for shift in -15, 0, 15:
            session.page.locator(".editor-note[data-state=current]").wait_for()
            session.arm("overlay")
            editor.drag((x - 25, y + shift), (x + 25, y + shift))
            seconds.append(session.result())
    session.report("Stroke to refreshed overlay", seconds, "ms", "2000 ms")


def time_next_image(session: Session, runs: int) -> None:
    editor = Editor(session.page, session.subjects[0][0], stand_ins=False).open()
    seconds = []
    for _ in range(runs):
        session.arm("nextImage")
        editor.press("ArrowRight")
        seconds.append(session.result())
    session.report("Next image on screen", seconds, "ms", "100 ms")


def time_frames(session: Session) -> None:
    project = session.api.post("/api/projects", json={"name": "Crowds", "classes": CLASSES}).json()
    class_ids = [one["id"] for one in project["classes"]]
    random = np.random.default_rng(0)
    corners = random.uniform(0, 1, (2000, 2)) * np.subtract(LARGE, 200)
    boxes = np.hstack([corners, corners + random.uniform(40, 200, corners.shape)]).tolist()
    blob = disc(150, 150, 150, (300, 300))
    places = random.integers(0, np.subtract(LARGE, 300), (200, 2)).tolist()
    rles = [Mask(blob, left, top, LARGE).to_rle().model_dump() for left, top in places]
    crowds = {"masks": [{"rle": rle} for rle in rles], "boxes": [{"box": box} for box in boxes]}
    for seed, (kind, shapes) in enumerate(crowds.items()):
        file = BytesIO()
        scene(seed).image.resize(LARGE).save(file, "JPEG")
        [image] = upload(session.api, project, file.getvalue())
        labels = [shape | {"class_id": class_id} for shape, class_id in zip(shapes, cycle(class_ids))]
        put_labels(session.api, image, **{kind: labels})
        editor = Editor(session.page, image, stand_ins=False).open()
        for gesture in "pan", "zoom":
            rates = []
            for _ in range(3):
                editor.press("Shift+Digit1")
                rates.append(session.page.evaluate("(gesture) => probes.frames(gesture, 1.5)", gesture))
            session.report(f"{gesture.capitalize()} with {len(shapes):,} {kind}", rates, "fps", "30 fps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", type=Path, default=VOC, help="a folder in the VOC layout")
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--labelled", type=int, default=40, help="how many are done before the timing starts")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    dataset = read_dataset(options.dataset, ["boxes"], None, hold_back=False)
    dataset = Dataset(dataset.classes, dataset.examples[: options.images])
    peer = (
        f"{1000 * stock_sam_decoder_seconds():.0f} ms (stock SAM's decoder, timed before the service starts)"
    )

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        service = Service(Path(scratch), TWOCLICKS_CACHE=f"{scratch}/cache").start()
        try:
            page = browser.new_page(base_url=service.url, viewport=LAPTOP)
            page.set_default_timeout(PATIENCE * 1000)
            page.add_init_script(path=PROBES)
            account = {"name": "admin", "password": PASSWORD}
            page.request.post(service.link.replace("/#/join/", "/api/auth/links/"), data=account)
            headers = {"Authorization": f"Bearer {service.token}"}
            with httpx.Client(base_url=service.url, headers=headers, timeout=PATIENCE) as api:
                session = Session(page, api, dataset, options.labelled)
                time_masks(session, options.runs, peer)
                time_overlay(session, options.runs)
                time_next_image(session, options.runs)
                time_frames(session)
        finally:
            service.stop()


if __name__ == "__main__":
    main()
