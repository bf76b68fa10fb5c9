"""Generated images of touching discs, and an encoder that takes no time, for tests of the detector."""

import cv2
import numpy as np
from PIL import Image

from twoclicks_core.blobs import FolderStore
from twoclicks_core.examples import Example
from twoclicks_core.labels import Box, Labels
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.vision.geometry import PATCH

CLASSES = {7: "red", 3: "green"}
COLOURS = {7: (220, 50, 40), 3: (40, 200, 60)}
GROUND = 40
PLOT = 112
"""Pixels on the side of a square that holds one pair of discs."""


class ColourNetworks:
    """A token is its patch's colour, over and over."""

    device = "cpu"

    def identity(self, name):
        return "colours"

    def unload(self):
        pass

    def __getitem__(self, name):
        def encode(pixels):
            colours = cv2.resize(pixels, None, fx=1 / PATCH, fy=1 / PATCH, interpolation=cv2.INTER_AREA)
            return [np.tile(colours.reshape(-1, 3) / 32, 128)]

        return encode


def colour_encoders(folder):
    return Encoders(ColourNetworks(), FolderStore(folder / "cache"))


def save_example(path, pixels, labels):
    Image.fromarray(pixels).save(path, compress_level=1)
    return Example(path.name, path, pixels.shape[1::-1], labels)


def discs(folder, seed, size=(448, 448), filled=0.8):
    """An example that is done. The discs of a pair have the same class, and overlap a little."""
    random, boxes = np.random.default_rng(seed), []
    pixels = np.full((*size[::-1], 3), GROUND, np.uint8)
    for plot in np.ndindex(size[0] // PLOT, size[1] // PLOT):
        if random.random() >= filled:
            continue
        key, radius = int(random.choice(list(CLASSES))), int(random.integers(16, 22))
        middle, angle = PLOT * (np.add(plot, 0.5)) + random.uniform(-10, 10, 2), random.uniform(0, np.pi)
        for way in -0.95, 0.95:
            x, y = (middle + way * radius * np.array([np.cos(angle), np.sin(angle)])).astype(int).tolist()
            cv2.circle(pixels, (x, y), radius, COLOURS[key], cv2.FILLED)
            boxes.append(Box(class_id=key, box=(x - radius, y - radius, x + radius + 1, y + radius + 1)))
    return save_example(folder / f"{seed}.png", pixels, Labels(boxes=boxes, done=True))
