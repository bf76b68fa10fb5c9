"""A project with something of every kind in it, for tests that go through all the routes."""

from tests.server.support import ok, ring
from twoclicks_core.tables import Base, Job, Model


def fill(site, monkeypatch):
    """One row of each kind in the project, each with id 1 unless `ids` says otherwise."""
    monkeypatch.setattr("twoclicks_server.routes.projects.SAMPLE_IMAGES", 1)
    monkeypatch.setattr("twoclicks_server.routes.assistance.LIVE_WAIT_SECONDS", 0)
    image_id = site.add_image()
    site.save(image_id, boxes=[site.box()], done=True)
    ok(site.admin.post(f"/api/images/{image_id}/comments", json={"x": 1, "y": 1, "text": "Look"}))
    for _ in range(2):
        ok(site.admin.post(f"/api/models/{site.add_model()}/promote"))
    site.change(Model, 1, task="boundary")
    site.add_pseudo_labels({image_id: (0.5, {site.cat: ring()})})
    invitation = ok(site.admin.post(f"{site.project}/invitations", json={"role": "annotator"}))
    site.blobs.put("models/none", b"model")
    site.change(Job, 1, result={"file": {"key": "models/none", "name": "file"}})
    monkeypatch.setattr("twoclicks_server.webhook_sending.send", _pretend_to_send)
    ok(site.admin.post("/api/webhooks", json={"url": "https://hooks.test/"}))
    site.ids = {
        **dict.fromkeys(["level", "column", "row"], 0),
        "import_id": ok(site.admin.post(f"{site.project}/imports"))["id"],
        **dict.fromkeys(["project_id", "image_id", "model_id", "job_id", "class_id", "comment_id"], 1),
        "entry_id": 1,
        "webhook_id": 1,
        "invitation_id": invitation["id"],
        "secret": invitation["url"].rpartition("/")[2],
        "user_id": site.member("bystander").user_id,
    }
    return site


def checkpoint(database):
    """Gives a function that puts every row back as it is now."""
    with database.engine.connect() as connection:
        saved = {
            table: connection.execute(table.select()).mappings().all()
            for table in Base.metadata.sorted_tables
        }

    def go_back():
        with database.write() as session:
            for table in reversed(saved):
                session.execute(table.delete())
            for table, rows in saved.items():
                if rows:
                    session.execute(table.insert(), [dict(row) for row in rows])

    return go_back


async def _pretend_to_send(*_):
    return True, "200 OK"
