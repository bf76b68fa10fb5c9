import csv
from io import StringIO

import pytest
from fastapi.routing import iter_route_contexts

from tests.server.support import PASSWORD, ground_truth, ok, photo, refused, ring
from tests.server.transfer_support import ARCHIVE, MODEL_FILE
from tests.support.receiver import Receiver
from twoclicks_core.tables import Job
from twoclicks_server import audit
from twoclicks_server.audit import watching
from twoclicks_server.audit.rules import AUDITED
from twoclicks_server.routes import audit_trail

OTHER_WRITING_ROUTES = {
    "It records its own events": """
        log_in log_out use_link change_password connect_sso disconnect_sso shut_out_user
    """,
    "The image shows who did it": "save_labels keep_draft review_image add_comment resolve_comment",
    "It is part of labelling": "lease_next open_image release_image skip_image dismiss_suggestion",
    "No project or account changes": """
        start_sso make_masks predict predict_with_promoted find_known_files
        create_import add_import_files preview_import discard_import
    """,
}


def texts(site, path="/api/audit", **query):
    return [event["text"] for event in ok(site.admin.get(path, params=query))]


def test_every_writing_route_is_audited_or_has_a_reason(site):
    routes = [route for route in iter_route_contexts(site.app.routes) if route.methods]
    writing = {route.name for route in routes if route.methods - {"GET", "HEAD"}}
    assert writing - AUDITED.keys() == set(" ".join(OTHER_WRITING_ROUTES.values()).split())
    assert AUDITED.keys() <= {route.name for route in routes}


def test_each_rule_leaves_one_event_in_words(site, monkeypatch):
    monkeypatch.setattr("twoclicks_server.routes.projects.SAMPLE_IMAGES", 1)
    monkeypatch.setattr("twoclicks_server.routes.jobs.MAX_QUEUED", 20)
    routes = {route.name: route for route in iter_route_contexts(site.app.routes)}
    ids = dict.fromkeys(["project_id", "image_id", "model_id", "job_id", "class_id", "webhook_id"], 1)
    ids["user_id"], tried = site.member("Ann").user_id, set()

    def does(name, text, body=None, project_id=1, **options):
        [newest] = ok(site.admin.get("/api/audit?limit=1"))
        [method], path = routes[name].methods - {"HEAD"}, routes[name].path.format(**ids)
        response = site.admin.request(method, path, json=body, **options)
        assert response.is_success, response.text
        event, before = ok(site.admin.get("/api/audit?limit=2"))
        assert before == newest
        assert text in event["text"]
        assert (event["user_name"], event["project_id"]) == ("admin", project_id)
        assert (event["address"], event["request_id"]) == ("testclient", response.headers["x-request-id"])
        tried.add(name)
        return response

    does("upload_images", "Uploaded images.", files={"files": ("a.jpg", photo())})
    site.save(1, boxes=[site.box()])
    does("mark_labelled_images_done", "Marked all")
    site.add_model()
    site.add_pseudo_labels({1: (0.5, {site.cat: ring()})})
    site.blobs.put("models/none", b"model")
    site.change(Job, 1, result={"file": {"key": "models/none", "name": "file"}})
    ids["import_id"] = ok(site.admin.post(f"{site.project}/imports"))["id"]

    ids["token_id"] = does("create_token", "token robot (full)", {"name": "robot"}, None).json()["id"]
    does("revoke_token", "Revoked the API token robot.", project_id=None)
    does("create_reset_link", "reset link for Ann.", project_id=None)
    does("set_role", "Gave Ann the role reviewer.", {"role": "reviewer"})
    for text, body in {
        "Tagged 1 chosen image as dog.": {"action": "tag", "class_id": site.dog},
        "Took the tag dog off": {"action": "untag", "class_id": site.dog},
        "to Ann.": {"action": "assign", "user_id": ids["user_id"]},
        "to no one.": {"action": "assign"},
        "to the split train.": {"action": "split", "split": "train"},
        "Deleted 1 chosen image.": {"action": "delete"},
        "Restored 1": {"action": "restore"},
        "Marked 1": {"action": "done"},
    }.items():
        does("change_images", text, {"image_ids": [1, 1], **body})
    does("remove_member", "Removed Ann")
    ids["invitation_id"] = does("invite", "for the role admin.", {"role": "admin"}).json()["id"]
    does("revoke_invitation", f"Revoked invitation {ids['invitation_id']}.")
    does("create_project", "Made the project New.", {"name": "New"}, 2)
    does("create_sample_project", "sample", project_id=3)
    does("restore_archive", "from an archive", project_id=4, files={"file": ("a.zip", ARCHIVE)})
    does("rename_project", "Renamed the project Pets to Zoo.", {"name": " Zoo "})
    does("start_training", "a training (semantic, auto, ", {})
    does("start_pseudo_labels", "pseudo-labels (semantic, sam-boxes", {"method": "sam-boxes"})
    does("upload_boundaries", "boundaries", files={"files": ("a.mat", ground_truth(1))})
    does("run_import", "Started an import, as job ")
    does("start_export", "an export of labels in the format voc", {"format": "voc"})
    does("export_onnx", "ONNX copy of model 1")
    does("predict_project", "images with model 1", {})
    does("predict_files", "files with model 1", files={"files": ("a.jpg", photo())})
    does("upload_model", "uploaded model", files={"file": ("a.safetensors", MODEL_FILE)})
    does("download", "Downloaded the file of job 1 (training).")
    does("download_model", "Downloaded model 1.")
    does("export_pseudo_labels", "Downloaded the pseudo-labels.")
    does("get_original", "Downloaded original images.")
    ids["job_id"] = does("archive_project", "archive of the whole project").json()["id"]
    does("cancel_job", f"Cancelled job {ids['job_id']} (archive).")
    ok(site.admin.post(f"/api/models/{site.add_model()}/promote"))
    does("promote_model", "Promoted model 1.")
    does("roll_back", "Rolled back", {})
    does("create_class", "Added the class bird.", {"name": "bird"})
    does("update_class", "Renamed the class cat to lion.", {"name": "lion"})
    does("merge_class", "Merged the class lion into dog.", {"into": site.dog})
    does("delete_image", "Deleted the image a.jpg.")
    does("restore_image", "Restored the image a.jpg.")
    does("delete_project", "Deleted the project Zoo.")
    does("restore_project", "Restored the project Zoo.")
    with Receiver() as receiver:
        body = {"url": f"{receiver.url}/private", "project_id": 1}
        does("create_webhook", "to 127.0.0.1, for the project Zoo.", body, None)
        does("try_webhook", "Tested webhook 1", project_id=None)
        does("delete_webhook", "Deleted webhook 1, to 127.0.0.1.", project_id=None)
    does("export_project_audit_trail", "the project's audit trail")
    assert "private" not in does("export_audit_trail", "the audit trail", project_id=None).text
    assert tried == AUDITED.keys()


def test_what_is_refused_or_changes_nothing_or_repeats_leaves_no_event(site):
    ann, model_id = site.member("Ann"), site.add_model()
    ok(site.admin.post(f"/api/models/{model_id}/promote"))
    image_id = site.add_image()
    before = texts(site)
    refused(ann.delete(site.project), 403)
    refused(ann.get(f"/api/models/{model_id}/file"), 403)
    refused(site.admin.post(f"{site.project}/classes", json={"name": "cat"}), 409)
    refused(site.admin.delete("/api/projects/nine"), 422)
    ok(site.admin.post(f"/api/models/{model_id}/promote"))
    ok(site.admin.post("/api/jobs/1/cancel"))
    site.add_image()
    site.save(image_id, tags=[site.cat])
    assert texts(site) == before


def test_a_change_is_undone_if_its_event_cannot_be_stored(site, monkeypatch):
    monkeypatch.setattr(watching, "record", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        site.admin.delete(site.project)
    assert ok(site.admin.get(site.project))["deleted_at"] is None


def test_sign_ins_are_recorded_but_no_secret_and_only_so_many_failures(site, monkeypatch):
    monkeypatch.setattr(audit, "FAILURES_AN_HOUR", 2)
    site.member("Ann")
    for name in "ann", PASSWORD, "third":
        refused(site.client().post("/api/auth/login", json={"name": name, "password": "a wrong one"}), 401)
    site.signed_in("Ann")
    last, first = texts(site, action="sign_in_failed")
    assert first == "Failed to sign in as Ann."
    assert "may be left out" in last
    assert len(texts(site, action="sign_in", user="ANN")) == 1
    assert PASSWORD not in site.admin.get("/api/audit.csv").text


def test_a_projects_admin_pages_and_filters_its_events_alone(site, monkeypatch):
    monkeypatch.setattr(audit_trail, "MAX_PAGE", 2)
    ann, path = site.member("=Ann", "admin"), f"{site.project}/audit"
    site.add_project("Other")
    for name in "ant", "bee":
        ok(ann.post(f"{site.project}/classes", json={"name": name}))
    events = ok(ann.get(path))
    expected = ["Added the class bee.", "Added the class ant.", "Made the project Pets."]
    assert [event["text"] for event in events] == expected
    assert texts(site, path, before=events[0]["id"], limit=1) == expected[1:2]
    assert texts(site, path, since=events[1]["at"], until=events[0]["at"]) == expected[1:2]
    assert texts(site, path, user="admin") == texts(site, path, action="project") == expected[2:]
    assert "since" in refused(ann.get(path, params={"since": "0001-01-01T00:00+05:00"}), 422)

    rows = list(csv.DictReader(StringIO(ann.get(f"{path}.csv").content.decode("utf-8-sig"))))
    assert [row["text"] for row in rows] == ["Downloaded the project's audit trail.", *expected]
    assert all(row["id"].isdigit() for row in rows)
    assert rows[1]["user_name"] == "'=Ann"
