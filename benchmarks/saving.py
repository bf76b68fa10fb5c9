"""How many saves a second one server takes, against an empty route that makes one commit."""

import itertools
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psutil

from benchmarks.crew import Crew
from benchmarks.large_project import drawing
from benchmarks.light_client import LightClient
from tests.support import wait_for
from tests.support.servers import free_port
from tests.support.service import Service

CLIENTS = (1, 8)
ROUNDS = 3
SECONDS = 2
BOXES = 10


class Annotator:
    """Draws an image's boxes as the editor saves them: one more each time, and then done."""

    def __init__(self, client: LightClient, crew: Crew, image_ids: Sequence[int]) -> None:
        self._client, self._revisions = client, dict.fromkeys(image_ids, 0)
        whole = drawing(random.Random(image_ids[0]), crew.class_ids, BOXES)
        steps = [whole.model_copy(update={"boxes": whole.boxes[: count + 1]}) for count in range(BOXES)]
        steps[-1].done = True
        bodies = [step.model_dump_json().encode() for step in steps]
        self._work = itertools.cycle([(image_id, body) for image_id in image_ids for body in bodies])

    def save(self) -> None:
        image_id, body = next(self._work)
        revision = b'{"revision":%d,' % self._revisions[image_id]
        self._client.send("PUT", f"/api/images/{image_id}/labels?seconds=2", revision + body[1:])
        self._revisions[image_id] += 1


@dataclass(frozen=True)
class Round:
    requests: int
    rate: float
    cpu_ms: float
    """The server's, for each request."""


def measure_saving(service: Service, crew: Crew, image_ids: Sequence[int]) -> int:
    """`image_ids` have never been saved. Gives the number of saves."""
    most, saves = max(CLIENTS), 0
    with _empty_route(service.settings.database_url) as (url, empty_pid):
        clients = [LightClient(service.url, token) for token in crew.tokens[:most]]
        savers = [Annotator(client, crew, image_ids[n::most]).save for n, client in enumerate(clients)]
        clients += [LightClient(url) for _ in range(most)]
        committers = [partial(client.send, "PUT", "/commit") for client in clients[most:]]
        for count in CLIENTS:
            # They take turns, so that a change in the machine's speed falls on both.
            rounds = [
                (_round(savers[:count], service.process.pid), _round(committers[:count], empty_pid))
                for _ in range(ROUNDS)
            ]
            saves += sum(ours.requests for ours, _ in rounds)
            ours, empty = (_median(side) for side in zip(*rounds, strict=True))
            print(
                f"  {count} at a time: {ours.rate:.0f} saves a second, with {ours.cpu_ms:.2f} ms of the "
                f"server's CPU each; empty route {empty.rate:.0f} and {empty.cpu_ms:.2f} ms; "
                f"ratio {ours.rate / empty.rate:.2f} (target 0.5)"
            )
        for client in clients:
            client.close()
    return saves


def _round(calls: Sequence[Callable[[], object]], server_pid: int) -> Round:
    def repeat(call: Callable[[], object]) -> int:
        count = 0
        while time.perf_counter() < start + SECONDS:
            call()
            count += 1
        return count

    server = psutil.Process(server_pid)
    used, start = sum(server.cpu_times()[:2]), time.perf_counter()
    with ThreadPoolExecutor(len(calls)) as pool:
        requests = sum(pool.map(repeat, calls))
    seconds, used = time.perf_counter() - start, sum(server.cpu_times()[:2]) - used
    return Round(requests, requests / seconds, 1000 * used / requests)


def _median(rounds: Sequence[Round]) -> Round:
    rate = statistics.median_low(one.rate for one in rounds)
    return next(one for one in rounds if one.rate == rate)


@contextmanager
def _empty_route(database_url: str) -> Iterator[tuple[str, int]]:
    port = free_port()
    url, command = f"http://127.0.0.1:{port}", [sys.executable, "-m", "benchmarks.empty_route", str(port)]

    def answers() -> bytes | None:
        with suppress(ConnectionError), closing(LightClient(url)) as client:
            return client.send("PUT", "/commit")
        return None

    with subprocess.Popen(command, env=os.environ | {"TWOCLICKS_DATABASE_URL": database_url}) as process:
        try:
            wait_for(answers)
            yield url, process.pid
        finally:
            process.terminate()
