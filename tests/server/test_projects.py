from tests.server.support import ok
from twoclicks_core import samples
from twoclicks_core.tables import Image, Worker, now


def test_a_project_counts_its_images(site):
    first, second, third = site.add_images(*"abc")
    site.save(third, done=True)
    ok(site.admin.delete(f"/api/images/{first}"))
    [project] = ok(site.member("Ada").get("/api/projects"))
    facts = [project[key] for key in ("role", "image_count", "done_count", "cover_image_id")]
    assert facts == ["annotator", 2, 1, second]


def test_a_deleted_project_comes_back_whole(site):
    ada, image_id = site.member("Ada"), site.add_image()
    labels = site.save(image_id, boxes=[site.box()])
    job = ok(site.admin.post(f"{site.project}/trainings", json={}))
    before = ok(site.admin.get(site.project))
    ok(site.admin.delete(site.project))
    assert ok(site.admin.get("/api/projects")) == ok(ada.get("/api/projects?deleted=true")) == []
    assert [project["name"] for project in ok(site.admin.get("/api/projects?deleted=true"))] == ["Pets"]
    assert ok(site.admin.post(f"{site.project}/restore")) == before
    assert site.labels(image_id) == labels
    assert ok(ada.get(f"/api/jobs/{job['id']}"))["state"] == "cancelled"


def test_the_sample_project_can_be_trained_at_once(site):
    project = ok(site.admin.post("/api/projects/sample"))
    path = f"/api/projects/{project['id']}"
    assert [row["name"] for row in project["classes"]] == list(samples.CLASSES)
    images = ok(site.admin.get(f"{path}/images"))["items"]
    assert [image["state"] for image in images] == ["done"] * 10 + ["unlabelled"] * 6
    assert {key for image in images for key in image["class_ids"]} == {
        row["id"] for row in project["classes"]
    }
    assert site.admin.post(f"{path}/trainings", json={"task": "semantic"}).status_code == 202


def test_the_summary_says_how_long_preparing_will_take(site):
    ready, broken, *_ = site.add_images("a/b/1", "a/b/2", "a b/3", "4", "5", "6")
    site.change(Image, ready, prepared=True)
    site.change(Image, broken, prepared=True, prepare_error="Out of memory")
    assert ok(site.admin.get(f"{site.project}/summary"))["seconds_left"] is None
    with site.database.write() as session:
        session.add(Worker(name="background", queues=["background"], rate=2))
    summary = ok(site.admin.get(f"{site.project}/summary"))
    assert [summary[key] for key in ("images", "prepared", "preparing", "seconds_left")] == [6, 2, 4, 2]
    assert summary["folders"] == ["a", "a/b", "a b"]


def test_the_dashboard_shows_progress_balance_and_time(site):
    ada = site.member("Ada")
    first, second, third = site.add_images(*"abc")
    site.save(first, by=ada, seconds=4, boxes=[site.box()])
    site.save(first, by=ada, seconds=6, boxes=[site.box()] * 2, done=True)
    site.save(second, by=ada, seconds=20, done=True)
    site.save(third, seconds=5, boxes=[site.box()])
    board = ok(ada.get(f"{site.project}/dashboard"))
    assert {state: count for state, count in board["states"].items() if count} == {"done": 2, "started": 1}
    assert [(row["images"], row["boxes"]) for row in board["classes"]] == [(2, 3), (0, 0)]
    people = [(row["name"], row["images_done"], row["seconds"]) for row in board["people"]]
    assert people == [("Ada", 2, 30), ("admin", 0, 5)]
    assert sum(day["done"] for day in board["days"]) == 2
    assert board["days"][-1]["day"] <= now().date().isoformat()
    assert board["median_seconds"] == 15
