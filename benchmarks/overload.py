"""More predictions than the workers can serve: `python -m benchmarks.overload [--clients N] [--seconds N]`.

Floods a real service with 12-megapixel photos while one annotator asks for box masks. The clients ignore
Retry-After. The weights should be downloaded already, and `TWOCLICKS_*` settings are passed on.
"""

import argparse
import itertools
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path

import httpx
import numpy as np
import psutil

from tests.support.scenes import boxed_project
from tests.support.service import Service
from twoclicks import Client
from twoclicks_core.samples import scene

SIZE = (4000, 3000)
ROWS = 8
PAUSE_SECONDS = 0.5
"""Between one client's requests, so that the flood itself does not take the workers' cores."""

Times = defaultdict[str, list[float]]


def memory(service: Service) -> tuple[float, float]:
    """The PSS in MB of the server, and of its workers."""
    sizes = []
    for process in psutil.Process(service.process.pid), *service.descendants():
        with suppress(psutil.Error):
            sizes.append(process.memory_full_info().pss / 1e6)
    return sizes[0], sum(sizes[1:])


def outcome(response: httpx.Response, success: str) -> str:
    if response.is_success:
        return success
    return "refused" if response.status_code in (429, 503) and "Retry-After" in response.headers else "failed"


def spread(seconds: list[float]) -> str:
    """The median and the 95th percentile, in ms."""
    return "{:.0f} / {:.0f}".format(*1000 * np.percentile(seconds, [50, 95])) if seconds else "-"


def flood(service: Service, model_id: int, image_id: int, clients: int, seconds: float) -> None:
    file = BytesIO()
    scene(50).image.resize(SIZE).save(file, "JPEG", quality=94)
    photo, corners = file.getvalue(), itertools.count()
    times: Times = defaultdict(list)
    finished = threading.Event()
    http = httpx.Client(
        base_url=f"{service.url}/api/",
        headers={"Authorization": f"Bearer {service.token}"},
        timeout=180,
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
    )

    def predict() -> str:
        return outcome(http.post(f"models/{model_id}/predict", files={"file": ("a.jpg", photo)}), "accepted")

    def mask() -> str:
        box = [10 + next(corners) / 10, 10, 300, 300]  # A new box, so that no mask is cached.
        response = http.post(f"images/{image_id}/masks", json={"prompts": [{"box": box}]})
        return "mask" if response.is_success else "failed"

    def keep_asking(ask: Callable[[], str]) -> None:
        while not finished.wait(PAUSE_SECONDS):
            started = time.perf_counter()
            kind = ask()
            times[kind].append(time.perf_counter() - started)

    print(f"Warming up: {predict()}, {mask()}. A photo has {len(photo) / 1e6:.1f} MB.")
    print("Before: server {:.0f} MB, workers {:.0f} MB".format(*memory(service)))
    row = "{:>7} {:>8} {:>7} {:>6} {:>14} {:>11} {:>11} {:>9} {:>10}".format
    print("Times are the median / 95th percentile in ms, and memory is PSS.")
    print(
        row(
            *[
                "seconds",
                "accepted",
                "refused",
                "failed",
                "answer",
                "refusal",
                "mask",
                "server_MB",
                "workers_MB",
            ]
        )
    )
    with closing(http), ThreadPoolExecutor(clients + 1) as pool:
        askers = [pool.submit(keep_asking, ask) for ask in [mask, *[predict] * clients]]
        try:
            for number in range(1, ROWS + 1):
                time.sleep(seconds / ROWS)
                last, times = times, defaultdict(list)
                counts = (len(last[kind]) for kind in ("accepted", "refused", "failed"))
                spreads = (spread(last[kind]) for kind in ("accepted", "refused", "mask"))
                print(row(round(number * seconds / ROWS), *counts, *spreads, *map(round, memory(service))))
        finally:
            finished.set()
    for asker in askers:
        asker.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=64, help="default: %(default)s")
    parser.add_argument("--seconds", type=float, default=80, help="default: %(default)s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder)).start()
        try:
            with Client(service.url, service.token) as client:
                project = boxed_project(client, Path(folder), seeds=range(2))
                model = client.wait(client.train(project.id).id)
                image = client.images(project.id)[0]
            flood(service, model.id, image.id, arguments.clients, arguments.seconds)
        finally:
            service.stop()


if __name__ == "__main__":
    main()
