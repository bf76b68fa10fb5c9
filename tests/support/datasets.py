"""Generated scenes in the VOC layout."""

import cv2
import numpy as np
from PIL import Image

from twoclicks_core.masks import split_indices
from twoclicks_core.samples import CLASSES, Scene, scene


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
    return _write_samples(
        root, {split: {seed: scene(seed) for seed in seeds} for split, seeds in splits.items()}
    )


def write_close_ups(root, **splits):
    """The same with three small images for each seed, which differ in their classes and so have tags too."""
    samples = {
        split: {f"{seed}-{n}": close_up(seed, n) for seed in seeds for n in range(3)}
        for split, seeds in splits.items()
    }
    rows = [
        f"{split}/{stem}.jpg,{' '.join(sorted({name for name, _ in sample.objects}))}"
        for split in samples
        for stem, sample in samples[split].items()
    ]
    write(root / "tags.csv", "\n".join(["image,tags", *rows]))
    return _write_samples(root, samples)


def close_up(seed, number, size=(320, 240)):
    """The part of a scene around one of its objects."""
    whole = scene(seed)
    centre = np.reshape(whole.objects[number][1], (2, 2)).mean(0)
    left, top = (
        np.clip(centre - np.divide(size, 2), 0, np.subtract(whole.image.size, size)).astype(int).tolist()
    )
    part = whole.instances[top : top + size[1], left : left + size[0]]
    objects, instances = [], np.zeros_like(part)
    for index, mask in split_indices(part):
        objects.append((whole.objects[index - 1][0], mask.box))
        instances[part == index] = len(objects)
    return Scene(whole.image.crop((left, top, left + size[0], top + size[1])), objects, instances)


def _write_samples(root, splits):
    write(root / "classes.txt", "\n".join(["background", *CLASSES]))
    for split, samples in splits.items():
        write(root / f"ImageSets/Segmentation/{split}.txt", "\n".join(f"{split}/{stem}" for stem in samples))
        for stem, sample in samples.items():
            classes = class_map(sample)
            core = cv2.morphologyEx(classes, cv2.MORPH_GRADIENT, np.ones((21, 21), np.uint8)) == 0
            on_a_line = (np.arange(len(classes)) % 40 < 3)[:, None]
            write(root / f"JPEGImages/{split}/{stem}.jpg", sample.image)
            write(root / f"Annotations/{split}/{stem}.xml", annotation(sample.objects))
            write(root / f"SegmentationClass/{split}/{stem}.png", classes)
            write(root / f"Scribbles/{split}/{stem}.png", np.where(core & on_a_line, classes, np.uint8(255)))
    return root
