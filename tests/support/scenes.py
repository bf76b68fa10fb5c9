"""Fills a project with generated scenes, through the Python client."""

from twoclicks import Box, Labels
from twoclicks_core.samples import CLASSES, scene


def boxed_project(client, folder, seeds):
    """A new project whose images, one for each seed, have all their boxes and are done."""
    project = client.create_project("Fruit", CLASSES)
    for seed in seeds:
        sample = scene(seed)
        sample.image.save(folder / f"{seed}.jpg", quality=92)
        (image,) = client.upload(project.id, folder / f"{seed}.jpg").images
        boxes = [Box(class_id=project.class_id(name), box=box) for name, box in sample.objects]
        client.save_labels(image.id, Labels(boxes=boxes, done=True))
    return project
