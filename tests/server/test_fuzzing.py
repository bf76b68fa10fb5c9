"""schemathesis on our own /openapi.json. For a longer run, set FUZZ_EXAMPLES and FUZZ_SEED."""

import os
import re
import traceback
import zlib

import hypothesis
import pytest
import requests
import schemathesis
from hypothesis import strategies as st
from schemathesis import GenerationMode

from tests.server.support import URL, ok
from tests.server.world import checkpoint, fill

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))
"""For each route that takes more than ids."""
SEED = int(os.environ.get("FUZZ_SEED", 0))
SENDS_A_WEBHOOK = re.compile(r"POST /api/webhooks/.+")


@pytest.fixture(scope="session")
def made():
    """Making up requests takes longer than answering them, so both installations get the same."""
    return {}


def make_up(operation, ids):
    real = {name: ids[name] for name in re.findall(r"{(\w+)}", operation.path) if name in ids}
    takes_more = bool(operation.query or operation.body)
    strategies = [operation.as_strategy(path_parameters=real)]
    if takes_more:
        strategies.append(operation.as_strategy(GenerationMode.NEGATIVE, path_parameters=real))
    if real:
        strategies.append(operation.as_strategy())
    prepared = []

    @hypothesis.seed(SEED + zlib.crc32(operation.label.encode()))
    @hypothesis.settings(
        max_examples=EXAMPLES if takes_more else EXAMPLES // 3,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
        database=None,
        deadline=None,
    )
    @hypothesis.given(st.one_of(strategies))
    def collect(case):
        prepared.append(requests.Request(**case.as_transport_kwargs(URL)).prepare())

    collect()
    return prepared


def add_polygons(workers):
    """The stand-in's masks have none."""
    call = workers.call

    def with_polygons(*arguments, **named):
        reply = call(*arguments, **named)
        if named.get("format") == "polygons":
            reply["masks"][0]["polygons"] = []
        return reply

    workers.call = with_polygons


def test_no_request_makes_the_server_fail(site, monkeypatch, made):
    fill(site, monkeypatch)
    add_polygons(site.workers)
    if not made:
        schema = schemathesis.openapi.from_dict(ok(site.admin.get("/openapi.json")))
        for operation in (result.ok() for result in schema.get_all_operations()):
            if not SENDS_A_WEBHOOK.fullmatch(operation.label):
                made[operation.label] = make_up(operation, site.ids)
    go_back, failures, served = checkpoint(site.database), {}, set()
    for route, prepared in made.items():
        for request in prepared:
            headers = {name: value for name, value in request.headers.items() if name == "Content-Type"}
            try:
                reply = site.admin.request(
                    request.method, request.url, content=request.body, headers=headers, follow_redirects=False
                )
                assert not reply.is_server_error, reply.text
            except Exception:
                failures[route] = f"{request.url} {request.body!r:.500}\n{traceback.format_exc()[-1500:]}"
            else:
                served.update([route] * reply.is_success)
        if not route.startswith("GET"):
            go_back()
    assert not failures, "\n\n".join(failures.values())
    assert len(served) > len(made) * 0.6, "Most requests should reach real rows."
