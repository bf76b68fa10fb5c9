import pytest

from tests.server.support import HEIGHT, WIDTH, ok, refused, ring
from twoclicks_core.errors import UnavailableError
from twoclicks_core.tables import Project
from twoclicks_server.routes import assistance


def masks(site, *prompts):
    return site.admin.post(f"/api/images/{site.add_image()}/masks", json={"prompts": prompts})


def test_prompts_reach_the_worker_clipped_and_nothing_is_saved(site):
    click = {"x": 3, "y": 4, "positive": True}
    assert ok(masks(site, {"box": [-9, -9, 99, 99]}, {"clicks": [click]})) == {"masks": [ring(), ring()]}
    prompts = [{"box": [0, 0, WIDTH, HEIGHT], "clicks": []}, {"box": None, "clicks": [click]}]
    assert site.workers.sent[-1] == ("prompt_masks", {"image_id": 1, "prompts": prompts})
    assert site.labels(1)["revision"] == 0


@pytest.mark.parametrize(("prompt", "words"), [({}, "empty"), ({"box": [99, 0, 100, 5]}, "outside")])
def test_a_bad_prompt_is_named(site, prompt, words):
    detail = refused(masks(site, {"box": [0, 0, 5, 5]}, prompt), 422)
    assert detail.startswith("prompts[1]")
    assert words in detail


def test_the_workers_reason_is_passed_on(site):
    def downloading(*_):
        raise UnavailableError("Downloading SAM 2.1: 43%")

    site.workers.on_call = downloading
    assert refused(masks(site, {"box": [0, 0, 5, 5]}), 503) == "Downloading SAM 2.1: 43%"


def test_no_transaction_is_open_while_a_worker_is_awaited(site):
    site.change(Project, site.project_id, live_key="live")
    in_use = []
    site.workers.on_call = lambda *_: in_use.append(site.database.engine.pool.checkedout())
    ok(masks(site, {"box": [0, 0, 5, 5]}))
    ok(site.admin.get("/api/images/1/live"))
    ok(site.admin.get(f"/api/models/{site.add_model()}/predictions/1"))
    assert in_use == [0, 0, 0]


def test_without_a_live_model_there_is_a_hint(site):
    site.change(Project, site.project_id, live_hint="Paint some background.")
    live = ok(site.admin.get(f"/api/images/{site.add_image()}/live"))
    assert [live[key] for key in ("ready", "hint", "masks")] == [False, "Paint some background.", []]


def test_live_waits_for_the_model_to_see_the_last_save(site, monkeypatch):
    image_id = site.add_image()
    site.save(image_id, boxes=[site.box()])
    site.change(Project, site.project_id, live_key="live")
    with monkeypatch.context() as patch:
        patch.setattr(assistance, "LIVE_WAIT_SECONDS", 0)
        stale = ok(site.admin.get(f"/api/images/{image_id}/live"))
    assert (stale["ready"], stale["fresh"]) == (True, False)

    async def refit_meanwhile(_seconds):
        site.change(Project, site.project_id, live_revision_id=1)

    monkeypatch.setattr(assistance, "sleep", refit_meanwhile)
    monkeypatch.setattr(assistance, "LIVE_WAIT_SECONDS", 60)
    live = ok(site.admin.get(f"/api/images/{image_id}/live"))
    assert (live["fresh"], live["unsure"], len(live["suggestions"])) == (True, ring(), 1)


def test_a_dismissal_is_remembered_and_is_no_label(site):
    path = f"/api/images/{site.add_image()}"
    ok(site.admin.post(f"{path}/dismissed", json=site.box(site.dog)))
    refused(site.admin.post(f"{path}/dismissed", json=site.box(77)), 422)
    ok(site.admin.post(f"/api/classes/{site.dog}/merge", json={"into": site.cat}))
    assert ok(site.admin.get(f"{path}/live"))["dismissed"] == [site.box(site.cat)]
    assert ok(site.admin.get(path))["state"] == "unlabelled"
