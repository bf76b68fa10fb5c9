"""How long the page's requests take in a large project."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.crew import Crew
from benchmarks.light_client import LightClient

TARGET_MS = 50
REPEATS = 5


def measure_browsing(crew: Crew, client: LightClient) -> None:
    """The middle of a list is its slowest page, as a page is sought from the nearer end."""
    project, slowest = f"/api/projects/{crew.project_id}", 0.0
    print(f"  {'Median ms':36}{'images':>8}{'first':>7}{'middle':>7}{'last':>7}{'neighbours':>11}")
    for query in _lists(crew):
        path = f"{project}/images?{query}"
        total = client.json("GET", path)["total"]
        paths = [f"{path}&offset={offset}" for offset in (0, total // 2, max(total - 100, 0))]
        middle = client.json("GET", paths[1])["items"] or client.json("GET", f"{project}/images")["items"]
        paths.append(f"/api/images/{middle[0]['id']}/neighbours?{query}")
        times = [_median_ms(partial(client.send, "GET", one)) for one in paths]
        slowest = max(slowest, *times)
        print(f"  {query:36}{total:8,}{times[0]:7.0f}{times[1]:7.0f}{times[2]:7.0f}{times[3]:11.0f}")
    for order in "useful", "name":
        taken = _median_ms(partial(_take_another, client, project, order, []))
        slowest = max(slowest, taken)
        print(f"  Next image, order {order}: {taken:.0f} ms")
    print(f"  Slowest of these: {slowest:.0f} ms (target {TARGET_MS})")
    others = ("", "/summary", "/pseudo-labels", "/dashboard", "/readiness")
    for path in "/api/status", "/api/projects", *(project + other for other in others):
        print(f"  {path}: {_median_ms(partial(client.send, 'GET', path), 3):.0f} ms")


def _lists(crew: Crew) -> Iterator[str]:
    yield from (f"order={order}" for order in ("name", "useful", "doubt", "hardest"))
    yield from (f"state={state}" for state in ("done", "unlabelled", "returned"))
    yield from (f"class_id={crew.class_ids[0]}", f"class_id={crew.class_ids[-1]}")
    yield from ("split=train", "split=val", f"person_id={crew.user_ids[0]}")
    yield from ("folder=survey", "folder=survey/camera-50", "name=.JPG", "name=01234")
    yield from ("doubtful=true", "pseudo_labelled=true", "deleted=true")
    yield f"state=done&class_id={crew.class_ids[0]}&split=train"
    yield from ("pseudo_labelled=true&order=hardest", "state=done&name=img&order=hardest")


def _take_another(client: LightClient, project: str, order: str, seen: list[int]) -> None:
    [image] = client.json("POST", f"{project}/queue/next", {"order": order, "exclude": seen})["images"]
    seen.append(image["id"])


def _median_ms(call: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
