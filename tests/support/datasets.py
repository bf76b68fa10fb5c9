"""Generated scenes in the VOC layout."""

import cv2
import numpy as np
from PIL import Image

from twoclicks_core.samples import CLASSES, scene


def class_map(sample):
    return np.array([0, *(CLASSES.index(name) + 1 for name, _ in sample.objects)], np.uint8)[sample.instances]


def annotation(objects):
    """`objects` are (name, box), with boxes along pixel edges."""
    elements = (
        f"<object><name>{name}</name><bndbox><xmin>{x0 + 1}</xmin><ymin>{y0 + 1}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, (x0, y0, x1, y1) in objects
    )
    return f"<annotation>{''.join(elements)}</annotation>"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_bytes(content.encode())
    else:
        (Image.fromarray(content) if isinstance(content, np.ndarray) else content).save(path)


def write_scenes(root, **splits):
    """Each keyword is a split and its seeds. Every image has boxes, a true mask and scribbles."""
    write(root / "classes.txt", "\n".join(["background", *CLASSES]))
    for split, seeds in splits.items():
        write(root / f"ImageSets/Segmentation/{split}.txt", "\n".join(f"{split}/{seed}" for seed in seeds))
        for seed in seeds:
            sample = scene(seed)
            classes = class_map(sample)
            core = cv2.morphologyEx(classes, cv2.MORPH_GRADIENT, np.ones((21, 21), np.uint8)) == 0
            on_a_line = (np.arange(len(classes)) % 40 < 3)[:, None]
            write(root / f"JPEGImages/{split}/{seed}.jpg", sample.image)
            write(root / f"Annotations/{split}/{seed}.xml", annotation(sample.objects))
            write(root / f"SegmentationClass/{split}/{seed}.png", classes)
            write(root / f"Scribbles/{split}/{seed}.png", np.where(core & on_a_line, classes, np.uint8(255)))
    return root
