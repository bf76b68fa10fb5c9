"""Using models of the tasks instance, detect and parts."""

from tests.server.support import ok, photo, refused, ring

FILE = {"file": ("new.jpg", photo(5))}


def test_the_stable_url_gives_objects_in_the_forms_of_its_task(site):
    def predict(task, **query):
        return site.admin.post(f"{site.project}/predict", files=FILE, params=query | {"task": task})

    assert "serves no parts model" in refused(predict("parts"), 404)
    ids = {task: site.add_model(task) for task in ("instance", "detect", "parts")}
    for task, model_id in ids.items():
        ok(site.admin.post(f"/api/models/{model_id}/promote"))
        reply = ok(predict(task, threshold=0.2))
        assert site.workers.sent[-1][1]["threshold"] == 0.2
        assert reply.keys() == {"model_id", "task", "width", "height", "classes", "threshold", "objects"}
        assert (reply["model_id"], reply["task"], reply["objects"][0]["rle"]) == (model_id, task, ring())
    assert ok(predict("parts", format="polygons"))["objects"][0]["polygons"][0]["holes"] == []

    site.workers.sent.clear()
    for format in "png", "polygons":
        assert "gives only boxes" in refused(predict("detect", format=format), 422)
    assert "for boundaries" in refused(predict("instance", format="svg"), 422)
    assert "for boundaries" in refused(predict("instance", format="png", class_id=site.cat), 422)
    assert "format" in refused(predict("instance", format="coco"), 422)
    model = f"/api/models/{ids['instance']}"
    assert "Only a model of the task semantic" in refused(site.admin.post(f"{model}/onnx"), 422)
    assert "only boundaries" in refused(site.admin.get(f"{model}/marks/{site.add_image()}"), 422)
    assert not [name for name, _ in site.workers.sent if name != "wake"]


def test_many_images_give_results_json_or_a_data_set(site):
    site.add_image()
    detect, semantic = (f"/api/models/{site.add_model(task)}/batches" for task in ("detect", "semantic"))
    assert ok(site.admin.post(detect, json={}))["options"]["format"] == "coco"
    assert (
        ok(site.admin.post(f"{detect}/files", files={"files": FILE["file"]}))["options"]["format"] == "coco"
    )
    assert "is no score" in refused(site.admin.post(detect, json={"threshold": 2}), 422)
    assert "lists objects" in refused(site.admin.post(semantic, json={"format": "coco"}), 422)
    export = {"format": "coco", "source": "predictions", "model_id": site.add_model("parts")}
    ok(site.admin.post(f"{site.project}/exports", json=export))


def test_the_promoted_model_of_objects_or_else_the_newest_suggests_boxes(site):
    path = f"/api/images/{site.add_image()}/live"

    def detector():
        return ok(site.admin.get(path))["detector_id"]

    ok(site.admin.post(f"/api/models/{site.add_model()}/promote"))
    assert detector() is None
    first, second, third, _ = map(site.add_model, ("instance", "detect", "parts", "edges"))
    assert detector() == third == site.workers.sent[-1][1]["detector_id"]
    for model_id in second, first:
        ok(site.admin.post(f"/api/models/{model_id}/promote"))
        assert detector() == model_id
