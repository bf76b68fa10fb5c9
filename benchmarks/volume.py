"""A real volume of photos, through the real page: `python -m benchmarks.volume [--images N]`.

Drops a folder of 12-megapixel JPEGs, kills the service part-way, drops the folder again, and then labels and
trains while the rest are still being prepared. The weights should be downloaded already.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import peak_memory
from tests.page.editor_support import Editor
from tests.page.support import BROWSER_FLAGS, LAPTOP, PASSWORD, button, drop, visit
from tests.support import wait_for
from tests.support.service import Service
from twoclicks_core.samples import CLASSES, scene

SIZE = (4000, 3000)
SCENES = 12
LABELLED = 5
GRAIN = 3
"""Sensor noise in grey levels, which gives the files a camera's size."""
PATIENCE = 3600
THUMBNAILS_SHOWN = """() => {
    const tiles = [...document.querySelectorAll(".tile")].filter((tile) => {
        const { top, bottom } = tile.getBoundingClientRect();
        return bottom > 0 && top < innerHeight;
    });
    return tiles.length > 0 && tiles.every((tile) => tile.querySelector("img")?.naturalWidth);
}"""

Record = dict[str, Any]


def write_photos(folder: Path, count: int) -> None:
    """Encodes a few scenes once. A JPEG comment makes each file distinct, so no cached work is shared."""
    folder.mkdir()
    grain = np.random.default_rng(0).integers(-GRAIN, GRAIN + 1, (SIZE[1], SIZE[0], 1), np.int16)
    for seed in range(min(SCENES, count)):
        pixels = np.asarray(scene(seed).image.resize(SIZE, Image.Resampling.BICUBIC)) + grain
        file = BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=94, comment="#" * 8)
        for number in range(seed, count, SCENES):
            content = file.getvalue().replace(b"#" * 8, b"%08d" % number, 1)
            (folder / f"{number:05}.jpg").write_bytes(content)


def true_boxes(image: Record) -> list[tuple[int, list[float]]]:
    """(index of the class, [x0, y0, x1, y1] in the photo's pixels)"""
    source = scene(int(Path(image["name"]).stem) % SCENES)
    scale = np.tile(np.divide(SIZE, source.image.size), 2)
    return [(CLASSES.index(name), (scale * box).tolist()) for name, box in source.objects]


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - start:.2f} s", flush=True)


def summary(page: Page, project: Record) -> Record:
    return dict(page.request.get(f"/api/projects/{project['id']}/summary").json())


def wait_for_workers(page: Page) -> None:
    def ready() -> bool:
        status = page.request.get("/api/status").json()
        return all(status["workers_alive"].values()) and not status["note"]

    wait_for(ready, PATIENCE)


def upload(page: Page, service: Service, project: Record, folder: Path, count: int) -> None:
    visit(page, project)
    drop(page, page.locator(".drop-zone"), folder)
    while summary(page, project)["images"] < count // 5:
        page.wait_for_timeout(50 if count < 100 else 500)
    service.kill()
    page.goto("about:blank")
    service.start()
    wait_for_workers(page)
    arrived = summary(page, project)["images"]
    print(f"Killed the service and closed the page with {arrived:,} of {count:,} photos stored")

    visit(page, project)
    start = time.perf_counter()
    drop(page, page.locator(".tile-scroller"), folder)
    button(page, "Dismiss").wait_for()
    seconds, sent = time.perf_counter() - start, count - arrived
    megabytes = sent * (folder / "00000.jpg").stat().st_size / 1e6
    print(f"Dropped the folder again: {' '.join(page.locator('.upload-panel').inner_text().split())}")
    print(f"Upload: {seconds:.1f} s, {sent / seconds:.1f} photos and {megabytes / seconds:.0f} MB a second")
    assert summary(page, project)["images"] == count


def browse(page: Page) -> None:
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.clearBrowserCache")
    with timed("Grid, from loading the page to a screen of thumbnails"):
        page.reload()
        page.wait_for_function(THUMBNAILS_SHOWN)
    with timed("Grid, from a jump to its end to a screen of thumbnails"):
        page.locator(".tile-scroller").evaluate("(grid) => grid.scrollTo(0, grid.scrollHeight)")
        page.evaluate("new Promise(requestAnimationFrame)")
        page.wait_for_function(THUMBNAILS_SHOWN)


def draw_first_box(page: Page, image: Record) -> None:
    editor = Editor(page, image, stand_ins=False)
    _, (x0, y0, x1, y1) = true_boxes(image)[0]
    state = "prepared" if image["prepared"] else "unprepared"
    with timed(f"From opening a photo ({state}) to the mask of a box drawn at once"):
        with timed("From opening it to the editor"):
            editor.open()
        with page.expect_response(lambda reply: reply.url.endswith("/masks") and reply.ok):
            editor.click((x0, y0), (x1, y1))
    editor.saved()


def train(page: Page, project: Record, images: list[Record]) -> None:
    for image in images:
        boxes = [
            {"class_id": project["classes"][index]["id"], "box": box} for index, box in true_boxes(image)
        ]
        path = f"/api/images/{image['id']}/labels"
        labels = {"revision": page.request.get(path).json()["revision"], "boxes": boxes, "done": True}
        assert page.request.put(path, data=labels).ok
    visit(page, project)
    button(page, "Train").click()
    with timed(f"Train on {len(images)} photos that were just labelled"):
        button(page, "Start training").click()
        page.get_by_role("heading", name="Model 1").wait_for()
    left = summary(page, project)
    estimate = (
        "no estimate yet" if left["seconds_left"] is None else f"{left['seconds_left'] / 60:.0f} min left"
    )
    print(f"Still unprepared: {left['preparing']:,}, with {estimate}")


def measure(page: Page, service: Service, folder: Path, count: int) -> None:
    page.on("dialog", lambda dialog: dialog.accept())
    account = {"name": "admin", "password": PASSWORD}
    page.request.post(service.link.replace("/#/join/", "/api/auth/links/"), data=account)
    project = page.request.post("/api/projects", data={"name": "Volume", "classes": list(CLASSES)}).json()
    wait_for_workers(page)
    upload(page, service, project, folder, count)
    browse(page)
    # The last photos are the furthest from being prepared.
    last = page.request.get(f"/api/projects/{project['id']}/images?offset={count - LABELLED}").json()["items"]
    draw_first_box(page, last[-1])
    train(page, project, last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=3000, help="each takes about 5 MB of temporary disk")
    count = parser.parse_args().images
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch) / "photos"
        write_photos(folder, count)
        print(f"{count:,} photos, {sum(file.stat().st_size for file in folder.iterdir()) / 1e9:.2f} GB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=BROWSER_FLAGS)
        service = Service(Path(scratch)).start()
        try:
            page = browser.new_page(base_url=service.url, viewport=LAPTOP)
            page.set_default_timeout(PATIENCE * 1000)
            with peak_memory(service):
                measure(page, service, folder, count)
        finally:
            service.stop()


if __name__ == "__main__":
    main()
