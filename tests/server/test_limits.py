"""The limits, on a real server process that has little memory and time."""

import json
import os
import socket
import struct
import subprocess
import sys
import zlib
from contextlib import closing
from http.client import HTTPConnection

import httpx
import numpy as np
import pytest

from tests.server.support import ok, refused
from twoclicks_core.database import Database
from twoclicks_core.labels import MAX_RLE_LENGTH
from twoclicks_core.masks import Mask
from twoclicks_core.settings import Settings
from twoclicks_server.accounts import admin_token
from twoclicks_server.body_limits import MAX_JSON_BYTES, MAX_JSON_KEYS, MAX_JSON_VALUES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap on memory.")

MEMORY = 2**30
CPU_SECONDS = 60
SERVER = f"""
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY}, {MEMORY}))
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS}, {CPU_SECONDS}))
import uvicorn
from twoclicks_core.settings import Settings
from twoclicks_server.app import create_app
config = uvicorn.Config(create_app(Settings()), access_log=False)
uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
"""
WIDTH, HEIGHT = 12_000, 10_000
LABELS = "/api/images/1/labels"


def png(width, height, rows):
    """One bit a pixel, all black. `rows` is how many the file really holds."""
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(bytes((1 + (width + 7) // 8) * rows)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """A client of the server, whose image 1 is the largest allowed."""
    settings = Settings(data=tmp_path_factory.mktemp("capped"))
    with closing(Database(settings.database_url)) as database:
        database.migrate()
        headers = {"Authorization": f"Bearer {admin_token(database)}"}
    # Numerical libraries set memory aside for each core.
    environment = os.environ | settings.as_environment() | {"OMP_NUM_THREADS": "1"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-c", SERVER, str(listener.fileno())]
        server = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()])
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=120) as client:
            ok(client.post("/api/projects", json={"name": "Limits", "classes": ["cat"]}))
            assert upload(client, png(WIDTH, HEIGHT, HEIGHT))["width"] == WIDTH
            yield client
    finally:
        server.kill()
        server.wait()


def upload(api, content):
    return ok(api.post("/api/projects/1/images", files={"files": ("a.png", content)}))[0]


def save(api, field, value):
    """`value` is JSON text."""
    revision = ok(api.get("/api/images/1"))["revision"]
    body = f'{{"revision": {revision}, "{field}": {value}}}'
    return api.put(LABELS, content=body, headers={"Content-Type": "application/json"})


def repeated(item, count):
    return f"[{','.join([item] * count)}]"


def mask(counts):
    return json.dumps({"class_id": 1, "rle": {"size": [HEIGHT, WIDTH], "counts": counts}})


def strokes(point, points, count):
    return repeated(f'{{"class_id":1,"points":{repeated(point, points)}}}', count)


BOX = '{"class_id":1,"box":[1,1,9,9]}'
DOT = Mask(np.ones((1, 1), bool), 0, 0, (WIDTH, HEIGHT)).to_rle().counts
WIDE = json.dumps(dict.fromkeys(range(MAX_JSON_KEYS), 0))


@pytest.mark.parametrize(
    ("path", "limit"),
    [
        ("/api/auth/login", 16 * 2**10),
        ("/api/projects", 32 * 2**20),
        ("/api/projects/1/predict", 400 * 2**20),
        ("/api/projects/1/models", 400 * 2**20),
        ("/api/projects/1/images", 2 * 2**30),
        ("/api/projects/1/imports", 200 * 2**30),
    ],
)
def test_a_body_past_its_limit_is_refused_before_it_is_sent(api, path, limit):
    with closing(HTTPConnection(api.base_url.host, api.base_url.port, timeout=120)) as connection:
        connection.request("POST", path, headers={**api.headers, "Content-Length": limit + 1})
        assert connection.getresponse().status == 413


def test_a_body_of_no_stated_length_is_cut_off(api):
    chunks = (b" " * 2**20 for _ in range(33))
    assert "limit of 32 MB" in refused(api.put(LABELS, content=chunks), 413)


@pytest.mark.parametrize("size", [(WIDTH + 1, HEIGHT), (2**31 - 1, 2**31 - 1)])
def test_a_small_file_of_too_many_pixels_is_not_decoded(api, size):
    assert "120 megapixels" in upload(api, png(*size, rows=0))["error"]


PAST = {
    "deep": (lambda: ("boxes", "[" * 10**6 + "]" * 10**6), 422, "nested over"),
    "many values": (lambda: ("boxes", repeated("[]", 10**7)), 413, "values"),
    "many keys": (lambda: ("boxes", json.dumps(dict.fromkeys(range(10**5)))), 413, "keys"),
    "many wrong keys": (lambda: ("boxes", repeated(WIDE, 190)), 422, "boxes[0]"),
    "many wrong points": (lambda: ("scribbles", strokes("0", 20_000, 95)), 422, "scribbles[0]"),
    "a long number": (lambda: ("tags", f"[{'9' * 10**7}]"), 400, ""),
    "many boxes": (lambda: ("boxes", repeated(BOX, 10_001)), 422, "at most 10000"),
    "many masks": (lambda: ("masks", repeated(mask(DOT), 5001)), 422, "at most 5000"),
    "a long stroke": (lambda: ("scribbles", strokes("[1,1]", 20_001, 1)), 422, "at most 20000"),
    "many runs": (lambda: ("masks", f"[{mask('0' * (MAX_JSON_BYTES - 200))}]"), 422, "5,000,000 characters"),
    "a long run": (lambda: ("masks", f"[{mask('o' * (MAX_RLE_LENGTH - 1) + '1')}]"), 422, "do not add up"),
    "a huge mask": (lambda: ("masks", f"[{mask(DOT).replace(str(WIDTH), str(10**12))}]"), 422, "size"),
}
LARGEST = {
    "boxes": lambda: ("boxes", repeated(BOX, 10_000)),
    "masks": lambda: ("masks", repeated(mask(DOT), 5000)),
    "points": lambda: ("scribbles", strokes("[1,1]", 20_000, MAX_JSON_VALUES // 60_010)),
    # Runs of 25 pixels: from the fourth on, each is written as its difference from an earlier one.
    "runs": lambda: ("masks", f"[{mask('i0' * 3 + '0' * (WIDTH * HEIGHT // 25 - 3))}]"),
}


@pytest.mark.parametrize("name", PAST)
def test_labels_past_a_limit_are_refused(api, name):
    make, status, words = PAST[name]
    assert words in refused(save(api, *make()), status)


@pytest.mark.parametrize("name", LARGEST)
def test_the_largest_labels_are_saved(api, name):
    assert save(api, *LARGEST[name]()).status_code == 200
