"""Every route, for every kind of caller."""

import re

import pytest
from fastapi.routing import iter_route_contexts

from tests.server.support import PASSWORD, ground_truth, ok, photo, refused
from tests.server.transfer_support import ARCHIVE, MODEL_FILE
from tests.server.world import checkpoint, fill
from twoclicks_core.tables import Image, User

PROJECT, IMAGE, MODEL = "/api/projects/{project_id}", "/api/images/{image_id}", "/api/models/{model_id}"
IMPORT = f"{PROJECT}/imports/{{import_id}}"
FILE = {"files": {"file": ("new.jpg", photo(1))}}
FILES = {"files": {"files": ("new.jpg", photo(1))}}
LADDER = ["stranger", "outsider", "annotator", "reviewer", "admin", "server admin"]
"""An outsider is the admin of another project."""

ROUTES = {
    "GET /api/auth/session": ("stranger", None),
    "POST /api/auth/login": ("stranger", {"name": "bystander", "password": PASSWORD}),
    "POST /api/auth/logout": ("stranger", None),
    "GET /api/auth/links/{secret}": ("stranger", None),
    "POST /api/auth/links/{secret}": ("stranger", {"name": "newcomer", "password": PASSWORD}),
    "POST /api/auth/sso": ("stranger", {}),
    "GET /api/auth/sso/callback": ("stranger", None),
    "GET /api/me": ("outsider", None),
    "POST /api/me/sso": ("outsider", {"current": PASSWORD}),
    "DELETE /api/me/sso": ("outsider", None),
    "POST /api/me/password": ("outsider", {"current": PASSWORD, "new": "another one"}),
    "GET /api/tokens": ("outsider", None),
    "POST /api/tokens": ("outsider", {"name": "script"}),
    "DELETE /api/tokens/{token_id}": ("outsider", None),
    "GET /api/status": ("outsider", None),
    "GET /api/recipes": ("outsider", None),
    "GET /api/projects": ("outsider", None),
    "GET /api/users": ("server admin", None),
    "PATCH /api/users/{user_id}": ("server admin", {"shut_out": True}),
    "POST /api/users/{user_id}/reset-link": ("server admin", None),
    "GET /api/audit": ("server admin", None),
    "GET /api/audit.csv": ("server admin", None),
    f"GET {PROJECT}/audit": ("admin", None),
    f"GET {PROJECT}/audit.csv": ("admin", None),
    "GET /api/webhooks": ("server admin", None),
    "POST /api/webhooks": ("server admin", {"url": "https://hooks.test/other"}),
    "DELETE /api/webhooks/{webhook_id}": ("server admin", None),
    "POST /api/webhooks/{webhook_id}/test": ("server admin", None),
    "GET /api/webhooks/{webhook_id}/deliveries": ("server admin", None),
    "GET /api/system": ("server admin", None),
    "POST /api/projects": ("server admin", {"name": "New"}),
    "POST /api/projects/sample": ("server admin", None),
    f"GET {PROJECT}": ("annotator", None),
    f"PATCH {PROJECT}": ("admin", {"name": "Renamed"}),
    f"DELETE {PROJECT}": ("admin", None),
    f"POST {PROJECT}/restore": ("admin", None),
    f"GET {PROJECT}/summary": ("annotator", None),
    f"GET {PROJECT}/dashboard": ("annotator", None),
    f"POST {PROJECT}/classes": ("annotator", {"name": "bird"}),
    "PATCH /api/classes/{class_id}": ("reviewer", {"name": "kitten"}),
    "POST /api/classes/{class_id}/merge": ("reviewer", {"into": 2}),
    f"GET {PROJECT}/members": ("annotator", None),
    f"PUT {PROJECT}/members/{{user_id}}": ("admin", {"role": "reviewer"}),
    f"DELETE {PROJECT}/members/{{user_id}}": ("admin", None),
    f"GET {PROJECT}/invitations": ("admin", None),
    f"POST {PROJECT}/invitations": ("admin", {"role": "annotator"}),
    "DELETE /api/invitations/{invitation_id}": ("admin", None),
    f"POST {PROJECT}/images": ("reviewer", FILES),
    f"POST {PROJECT}/boundaries": ("reviewer", {"files": {"files": ("a.mat", ground_truth(1))}}),
    f"POST {PROJECT}/images/known": ("reviewer", {"files": []}),
    f"GET {PROJECT}/images": ("annotator", None),
    f"POST {PROJECT}/images/bulk": ("annotator", {"image_ids": [1], "action": "tag", "class_id": 1}),
    f"POST {PROJECT}/mark-done": ("reviewer", None),
    f"POST {PROJECT}/queue/next": ("annotator", {}),
    f"GET {IMAGE}": ("annotator", None),
    f"DELETE {IMAGE}": ("reviewer", None),
    f"POST {IMAGE}/restore": ("reviewer", None),
    f"GET {IMAGE}/neighbours": ("annotator", None),
    f"GET {IMAGE}/thumbnail": ("annotator", None),
    f"GET {IMAGE}/preview": ("annotator", None),
    f"GET {IMAGE}/full": ("annotator", None),
    f"GET {IMAGE}/tiles/{{level}}/{{column}}/{{row}}": ("annotator", None),
    f"GET {IMAGE}/original": ("annotator", None),
    f"GET {IMAGE}/labels": ("annotator", None),
    f"PUT {IMAGE}/labels": ("annotator", {"revision": 1, "tags": [1]}),
    f"GET {IMAGE}/history": ("annotator", None),
    f"POST {IMAGE}/history": ("annotator", {"tags": [1]}),
    f"GET {IMAGE}/history/{{entry_id}}": ("annotator", None),
    f"POST {IMAGE}/open": ("annotator", {}),
    f"POST {IMAGE}/release": ("annotator", None),
    f"POST {IMAGE}/skip": ("annotator", None),
    f"POST {IMAGE}/masks": ("annotator", {"prompts": [{"box": [1, 1, 9, 9]}]}),
    f"GET {IMAGE}/live": ("annotator", None),
    f"POST {IMAGE}/dismissed": ("annotator", {"class_id": 1, "box": [1, 1, 9, 9]}),
    f"POST {IMAGE}/review": ("reviewer", {"verdict": "accept", "revision": 1}),
    f"GET {IMAGE}/comments": ("annotator", None),
    f"POST {IMAGE}/comments": ("annotator", {"x": 1, "y": 1, "text": "Here"}),
    "PATCH /api/comments/{comment_id}": ("annotator", {"resolved": True}),
    f"POST {PROJECT}/trainings": ("admin", {"task": "semantic"}),
    f"GET {PROJECT}/readiness": ("annotator", None),
    f"POST {PROJECT}/pseudo-labels": ("admin", {"method": "sam-boxes"}),
    f"GET {PROJECT}/pseudo-labels": ("annotator", None),
    f"GET {PROJECT}/pseudo-labels/export": ("annotator", None),
    f"GET {IMAGE}/pseudo-label": ("annotator", None),
    f"GET {IMAGE}/pseudo-label/preview": ("annotator", None),
    f"GET {PROJECT}/jobs": ("annotator", None),
    "GET /api/jobs/{job_id}": ("annotator", None),
    "GET /api/jobs/{job_id}/log": ("annotator", None),
    "POST /api/jobs/{job_id}/cancel": ("admin", None),
    f"GET {PROJECT}/models": ("annotator", None),
    f"GET {MODEL}": ("annotator", None),
    f"POST {MODEL}/promote": ("admin", None),
    f"POST {PROJECT}/rollback": ("admin", {"task": "semantic"}),
    f"POST {MODEL}/predict": ("annotator", FILE),
    f"POST {PROJECT}/predict": ("annotator", FILE),
    f"GET {MODEL}/predictions/{{image_id}}": ("annotator", None),
    f"GET {MODEL}/marks/{{image_id}}": ("annotator", None),
    f"POST {MODEL}/batches": ("reviewer", {}),
    f"POST {MODEL}/batches/files": ("reviewer", FILES),
    "GET /api/formats": ("outsider", None),
    f"GET {PROJECT}/imports": ("reviewer", None),
    f"POST {PROJECT}/imports": ("reviewer", FILES),
    f"POST {IMPORT}/files": ("reviewer", FILES),
    f"POST {IMPORT}/preview": ("reviewer", {}),
    f"POST {IMPORT}/run": ("reviewer", {}),
    f"DELETE {IMPORT}": ("reviewer", None),
    f"POST {PROJECT}/exports": ("reviewer", {"format": "voc"}),
    "GET /api/jobs/{job_id}/download": ("admin", None),
    f"POST {PROJECT}/archive": ("admin", None),
    "POST /api/archives": ("server admin", {"files": {"file": ("pets.zip", ARCHIVE)}}),
    f"GET {MODEL}/file": ("admin", None),
    f"POST {PROJECT}/models": ("admin", {"files": {"file": ("model.safetensors", MODEL_FILE)}}),
    f"POST {MODEL}/onnx": ("admin", None),
}
"""The least caller that may use each route, and a body that it takes."""


@pytest.fixture
def world(site, monkeypatch):
    monkeypatch.setattr(site.app.state.settings, "oidc_issuer", "https://provider.test")
    monkeypatch.setattr("twoclicks_server.oidc.authorization_url", lambda *_: "https://provider.test")
    return fill(site, monkeypatch)


def caller(site, who):
    if who == "stranger":
        return site.client()
    if who == "outsider":
        return site.member(who, "admin", site.add_project("Other")["id"])
    client = site.member(f"the {who}", "admin" if who == "server admin" else who)
    if who == "server admin":
        site.change(User, client.user_id, is_admin=True)
    return client


def is_form(body):
    return isinstance(body, dict) and isinstance(body.get("files"), dict)


def send(site, client, route, **ids):
    method, path = route.split()
    body = ROUTES[route][1]
    if path.endswith("/onnx"):
        ids.setdefault("model_id", 2)  # the semantic one
    if "{token_id}" in path:
        ids.setdefault("token_id", client.post("/api/tokens", json={"name": "own"}).json().get("id", 1))
    return client.request(method, path.format(**site.ids | ids), **body if is_form(body) else {"json": body})


def test_the_table_has_every_route(site):
    paths = ok(site.client().get("/openapi.json"))["paths"]
    assert set(ROUTES) == {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    hidden = {route.path for route in iter_route_contexts(site.app.routes)} - set(paths)
    assert hidden == {"/", "/static", "/openapi.json", "/healthz", "/readyz", "/metrics"}


@pytest.mark.parametrize("who", LADDER)
def test_each_route_admits_just_those_it_should(world, who):
    client = caller(world, who)
    go_back, got, expected = checkpoint(world.database), {}, {}
    for route, (least, _) in ROUTES.items():
        response = send(world, client, route)
        got[route] = response.status_code if response.is_error else "allowed"
        if LADDER.index(who) >= LADDER.index(least):
            expected[route] = "allowed"
        elif who == "stranger":
            expected[route] = 401
        else:
            expected[route] = 404 if who == "outsider" and least != "server admin" else 403
        client.cookies.clear()
        if response.is_success and not route.startswith("GET"):
            go_back()
    assert got == expected


def test_a_prediction_token_only_predicts(world):
    token = ok(world.admin.post("/api/tokens", json={"name": "camera", "scope": "predict"}))["token"]
    client = world.client(token)
    private = [route for route in ROUTES if "/api/auth/" not in route]
    statuses = {route: send(world, client, route).status_code for route in private}
    assert statuses == {route: 200 if route.endswith("/predict") else 403 for route in private}
    assert ok(client.get("/api/auth/session"))["user"] is None


def test_a_prediction_token_reaches_only_its_owners_projects(world):
    token = ok(caller(world, "outsider").post("/api/tokens", json={"name": "x", "scope": "predict"}))["token"]
    refused(send(world, world.client(token), f"POST {MODEL}/predict"), 404)


def test_an_id_that_does_not_exist_is_404_and_an_absurd_one_422(world):
    for route in ROUTES:
        for name in re.findall(r"{(\w+_id)}", route):
            refused(send(world, world.admin, route, **{name: 999}), 404)
            refused(send(world, world.admin, route, **{name: 10**30}), 422)


def test_a_deleted_project_answers_only_to_restore_and_its_trail(world):
    ok(world.admin.delete(world.project))
    for route, (least, _) in ROUTES.items():
        is_spared = route == f"POST {PROJECT}/restore" or "/audit" in route
        if least in ("annotator", "reviewer", "admin") and not is_spared:
            assert "deleted" in refused(send(world, world.admin, route), 404)


@pytest.mark.parametrize("action", ["assign", "split", "delete", "restore"])
def test_some_bulk_actions_need_a_reviewer(world, action):
    body = {"image_ids": [1], "action": action}
    path = f"{world.project}/images/bulk"
    assert "reviewer" in refused(caller(world, "annotator").post(path, json=body), 403)
    ok(caller(world, "reviewer").post(path, json=body))


def test_ids_from_another_project_do_nothing(world):
    outsider = caller(world, "outsider")
    [theirs] = world.add_images("theirs.jpg", project_id=2)
    bulk = outsider.post("/api/projects/2/images/bulk", json={"image_ids": [1], "action": "delete"})
    assert ok(bulk) == {"changed": 0}
    ok(outsider.post(f"/api/images/{theirs}/open", json={"next": [1]}))
    refused(outsider.get(f"/api/images/{theirs}/history/1"), 404)
    refused(outsider.put(f"/api/images/{theirs}/labels", json={"tags": [world.cat]}), 422)
    refused(outsider.post("/api/classes/3/merge", json={"into": world.cat}), 422)
    refused(outsider.put(f"/api/projects/2/members/{world.ids['user_id']}", json={"role": "admin"}), 404)
    refused(outsider.delete("/api/tokens/1"), 404)
    refused(world.admin.get(f"/api/models/1/predictions/{theirs}"), 422)
    refused(world.admin.get(f"/api/models/1/marks/{theirs}"), 422)
    [entry] = ok(send(world, outsider, f"POST {PROJECT}/boundaries", project_id=2))
    assert "no image named a" in entry["error"]
    assert [project["name"] for project in ok(outsider.get("/api/projects"))] == ["Other"]
    with world.database.read() as session:
        image = session.get_one(Image, 1)
    assert (image.deleted_at, image.wanted_at) == (None, None)


def test_no_body_is_read_for_someone_who_may_not_send_it(world):
    outsider, read = caller(world, "outsider"), []

    def body(route):
        read.append(route)
        yield b"{}"

    for route, (least, example) in ROUTES.items():
        if example is not None and LADDER.index(least) > LADDER.index("outsider"):
            method, path = route.split()
            kind = "multipart/form-data; boundary=x" if is_form(example) else "application/json"
            reply = outsider.request(
                method, path.format(**world.ids), content=body(route), headers={"Content-Type": kind}
            )
            assert reply.status_code in (403, 404), route
    assert read == []
