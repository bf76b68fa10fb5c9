"""Reads everything back once the faults are over, and holds it against the ledger."""

from tests.faults.clients import TRAINING_IMAGES, strokes_in

PAGE = 1000


def audit(clients):
    api, ledger = clients.api, clients.ledger
    for job_id in list(ledger.jobs):
        ledger.saw_job(api.get(f"/jobs/{job_id}"))
    projects = clients.training, clients.labelling, clients.importing
    training, labelled, imported = (_images(api, project_id) for project_id in projects)
    _check_images(clients, training + labelled + imported)
    for image in labelled:
        _check_history(clients, image["id"])
    _check_imports(clients, imported)
    _check_results(clients)


def _images(api, project_id):
    images = []
    while page := api.get(f"/projects/{project_id}/images", offset=len(images), limit=PAGE)["items"]:
        images += page
    return images


def _check_images(clients, images):
    """Those whose upload went unanswered too: what is listed must be whole."""
    ledger, names = clients.ledger, {image["id"]: image["name"] for image in images}
    for image_id, name in ledger.images.items():
        ledger.expect(names.get(image_id) == name, f"The acknowledged image {name} is lost.")
    ledger.expect(len(set(names.values())) == len(images), "An image is listed twice.")
    for image in images:
        problem = image["prepare_error"]
        ledger.expect(not problem, f"The sound image {image['name']} was given up on: {problem}")
        for size in "original", "thumbnail":
            clients.check_picture(image["id"], image["name"], size)


def _check_history(clients, image_id):
    api, path = clients.api, f"/images/{image_id}"
    history = [
        (entry["revision"], strokes_in(api.get(f"{path}/history/{entry['id']}")))
        for entry in reversed(api.get(f"{path}/history"))
    ]
    current = api.get(f"{path}/labels")
    clients.ledger.check_labels(image_id, history, (current["revision"], strokes_in(current)))


def _check_imports(clients, images):
    """Each is there whole and once, or not at all."""
    ledger, by_name = clients.ledger, {image["name"]: image for image in images}
    for job in ledger.jobs.values():
        if job["kind"] == "import":
            names = clients.imports[job["options"]["import_id"]]
            found = [by_name.pop(name) for name in names if name in by_name]
            once = all((image["revision"], image["label_count"]) == (1, 1) for image in found)
            expected = len(names) if job["state"] == "done" else 0
            right = len(found) == expected or "Part of the import" in (job["error"] or "")
            ledger.expect(once and right, f"The import {job} left {found}.")
    ledger.expect(not by_name, f"No job imported {list(by_name)}.")


def _check_results(clients):
    api, ledger, project = clients.api, clients.ledger, f"/projects/{clients.training}"
    done = [job for job in ledger.jobs.values() if job["state"] == "done"]
    for job in done:
        clients.check_download(job)
    models = sorted(model["id"] for model in api.get(f"{project}/models"))
    trained = sorted(job["model_id"] for job in done if job["kind"] == "training")
    ledger.expect(models == trained, f"The trainings that are done made {trained}, but there are {models}.")
    makers = [job["id"] for job in done if job["kind"] == "pseudo_labels"]
    made = api.get(f"{project}/pseudo-labels")
    whole = made["job_id"] in makers and made["images"] == TRAINING_IMAGES if makers else not made["images"]
    ledger.expect(whole, f"The jobs {makers} are done, and the pseudo-labels are {made}.")
