"""Training and using models of the tasks boundary and edges."""

from itertools import product

from tests.server.support import ok, photo, refused, ring
from twoclicks_core.errors import InputError
from twoclicks_core.recipes import choose_recipe
from twoclicks_core.tables import Model

FILE = {"file": ("new.jpg", photo(5))}


def routes(site, task):
    """A new model's id, and a call for each of the three routes that predict with it."""
    model_id, image_id = site.add_model(task), site.add_image()
    model = f"/api/models/{model_id}"
    ok(site.admin.post(f"{model}/promote"))
    return model_id, [
        lambda **query: site.admin.post(f"{model}/predict", files=FILE, params=query),
        lambda **query: site.admin.post(f"{site.project}/predict", files=FILE, params=query | {"task": task}),
        lambda **query: site.admin.get(f"{model}/predictions/{image_id}", params=query),
    ]


def test_recipes_offer_just_what_can_be_chosen(site):
    def accepted(*choice):
        try:
            return bool(choose_recipe(*choice))
        except InputError:
            return False

    recipes = ok(site.admin.get("/api/recipes"))
    methods, presets, detectors = (
        {entry["name"] for entry in recipes[key]} for key in ("methods", "presets", "detectors")
    )
    assert [len(task["detectors"]) for task in recipes["tasks"]] == [0, 2, 2, 0, 0, 0]
    for task in recipes["tasks"]:
        own = [method["name"] for method in recipes["methods"] if method["tasks"] == [task["name"]]]
        offered = product(own, task["presets"], {False, task["dense_crf"]}, [None, *task["detectors"]])
        every = product(methods, presets, [False, True], [None, *detectors])
        assert set(offered) == {choice for choice in every if accepted(task["name"], *choice)}


def test_a_project_with_no_classes_trains_edges_and_then_outlines(site):
    project_id = ok(site.admin.post("/api/projects", json={"name": "No classes"}))["id"]
    project = f"/api/projects/{project_id}"

    def train(task, **options):
        return site.admin.post(f"{project}/trainings", json={"task": task, **options})

    def blocking(task):
        return [one["blocking"] for one in ok(site.admin.get(f"{project}/readiness?task={task}"))["problems"]]

    assert "no images" in refused(train("edges"), 422)
    [image_id] = site.add_images("a.jpg", project_id=project_id)
    assert [blocking(task) for task in ("edges", "boundary", "semantic")] == [[False], [True], [True]]
    assert ok(train("edges"))["options"]["detector"] == "network"
    site.save(image_id, boundaries=[{"rle": ring()}])
    assert [blocking(task) for task in ("edges", "boundary", "semantic")] == [[], [], [True]]
    assert ok(train("boundary", detector="forest"))["options"]["detector"] == "forest"
    assert "network, forest" in refused(train("edges", detector="canny"), 422)
    assert "finds boundaries" in refused(train("semantic", detector="forest"), 422)


def test_every_route_gives_boundaries_in_every_format(site):
    model_id, calls = routes(site, "boundary")
    assert ok(site.admin.get(f"/api/models/{model_id}"))["detector"] == "forest"

    def asked():
        return [site.workers.sent[-1][1][key] for key in ("model_id", "format", "threshold", "class_id")]

    for predict in calls:
        reply = ok(predict())
        assert asked() == [model_id, "json", None, None]
        assert (reply["task"], reply["threshold"], reply["rle"]) == ("boundary", 0.4, ring())
        assert reply["polylines"] == reply["masks"][0]["polylines"] == [[[6.5, 4.5], [29.5, 4.5]]]
        assert predict(format="png", class_id=site.cat).headers["content-type"] == "image/png"
        assert asked() == [model_id, "png", None, site.cat]
        svg = predict(format="svg", threshold=1, class_id=site.dog)
        assert asked() == [model_id, "svg", 1, site.dog]
        assert (svg.text, svg.headers["content-type"]) == ("<svg/>", "image/svg+xml")
        assert {"default-src 'none'", "sandbox"} <= set(svg.headers["content-security-policy"].split("; "))


def test_options_that_a_model_cannot_honour_never_reach_a_worker(site):
    (_, semantic), (model_id, boundary) = routes(site, "semantic"), routes(site, "boundary")
    assert ok(semantic[0]()).keys() == {"model_id", "task", "width", "height", "classes", "masks"}
    site.workers.sent.clear()
    for predict, query in product(semantic, [{"format": "svg"}, {"threshold": 0.5}, {"class_id": site.cat}]):
        assert "is semantic" in refused(predict(**query), 422)
    for predict in boundary:
        for threshold in (0, 1.01, "nan"):
            assert "threshold" in refused(predict(threshold=threshold), 422)
        assert "no class 99" in refused(predict(format="png", class_id=99), 422)
        assert "format=png or svg" in refused(predict(class_id=site.cat), 422)
    site.change(Model, model_id, classes=[])
    assert "It has none" in refused(boundary[0](format="svg", class_id=site.cat), 422)
    assert site.workers.sent == []


def test_marks_are_for_boundary_models(site):
    image_id, semantic, edges = site.add_image(), site.add_model(), site.add_model("edges")
    assert "is semantic" in refused(site.admin.get(f"/api/models/{semantic}/marks/{image_id}"), 422)
    assert ok(site.admin.get(f"/api/models/{edges}/marks/{image_id}"))["positive"] == ring()
    assert site.workers.sent[-1] == ("marks", {"model_id": edges, "image_id": image_id})
