"""Generated photos of fruit on a wooden table, with exact labels: the sample project, and data for tests."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from twoclicks_core.labels import Rectangle

Field = NDArray[np.floating[Any]]
"""(h, w), or (h, w, 3) for RGB from 0 to 1."""

WIDTH, HEIGHT = 800, 600
STALK = (0.3, 0.2, 0.09)


@dataclass(frozen=True)
class Scene:
    image: Image.Image
    """RGB"""
    objects: list[tuple[str, Rectangle]]
    """Each object's class and box."""
    instances: NDArray[np.uint8]
    """(height, width): k on the k-th object, counting from 1, and 0 on the table."""


@dataclass(frozen=True)
class _Fruit:
    depth_squared: Field
    """The square of the surface's height over the fruit's middle plane. Negative outside the fruit."""
    skin: Field
    gloss: float


def scene(seed: int) -> Scene:
    """Three to six pieces of fruit, with at least one of each class. The same seed gives the same scene."""
    random = np.random.default_rng(seed)
    pixels = _table(random)
    instances = np.zeros((HEIGHT, WIDTH), np.uint8)
    light = np.array([random.uniform(-0.6, 0.6), random.uniform(-0.6, -0.3), 0.7], np.float32)
    light /= np.linalg.norm(light)
    objects: list[tuple[str, Rectangle]] = []
    for name in ["banana", "pear", "apple", *random.choice(CLASSES, random.integers(0, 4)).tolist()]:
        if box := _add_fruit(name, pixels, instances, len(objects) + 1, light, random):
            objects.append((name, box))
    return Scene(Image.fromarray((pixels.clip(0, 1) * 255).astype(np.uint8)), objects, instances)


def _table(random: np.random.Generator) -> Field:
    shape = HEIGHT, WIDTH
    y, x = np.indices(shape, np.float32)
    plank, across = np.divmod((y + x * random.uniform(-0.12, 0.12) + 200) / random.uniform(130, 190), 1)
    plank_number = plank.astype(np.intp)
    rings = np.sin(across * 38 + plank * 11 + 7 * _noise(random, shape, (9, 4)))
    shade = random.uniform(0.92, 1.06, 10).astype(np.float32)[plank_number]
    shade += (
        0.025 * rings + 0.05 * _noise(random, shape, (300, 14)) + 0.02 * _noise(random, shape, (300, 200))
    )
    shade *= 1 - 0.55 * np.exp(-np.minimum(np.minimum(across, 1 - across) * 110, 20))
    shade *= 1.06 - 0.45 * ((x / WIDTH - 0.5) ** 2 + (y / HEIGHT - 0.4) ** 2)
    woods = [(0.8, 0.65, 0.47), (0.52, 0.37, 0.26), (0.85, 0.8, 0.72), (0.45, 0.52, 0.56), (0.68, 0.5, 0.34)]
    return np.asarray(shade[..., None] * np.array(woods[random.integers(len(woods))], np.float32))


def _add_fruit(
    name: str,
    pixels: Field,
    instances: NDArray[np.uint8],
    number: int,
    light: Field,
    random: np.random.Generator,
) -> Rectangle | None:
    """Paint one fruit where there is room for it, and return its box."""
    make, usual_size = _FRUITS[name]
    size = usual_size * random.uniform(0.85, 1.15)
    side = 2 * round(1.2 * size + 24)
    y, x = (np.indices((side, side), np.float32) - side / 2) / size
    turn = random.uniform(-1, 1) * (np.pi if name == "banana" else 1.1)
    cos, sin = float(np.cos(turn)), float(np.sin(turn))
    fruit = make(x * cos + y * sin, y * cos - x * sin, random)

    # The distance to the outline in pixels, to first order, gives a smooth edge.
    down, right = np.gradient(fruit.depth_squared * size**2)
    cover = (fruit.depth_squared * size**2 / (np.hypot(down, right) + 1e-3) + 0.5).clip(0, 1)
    inside = cover >= 0.5
    for _ in range(60):
        top, left = int(random.integers(HEIGHT - side)), int(random.integers(WIDTH - side))
        window = slice(top, top + side), slice(left, left + side)
        if not instances[window][inside].any():
            break
    else:
        return None

    depth = np.sqrt(fruit.depth_squared.clip(0)) * size
    normal = np.stack([-right, -down, 2 * depth + 1e-3], axis=-1)
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
    halfway = light + np.array([0, 0, 1], np.float32)
    facing = (normal @ (halfway / np.linalg.norm(halfway))).clip(0.1)
    lit = 0.3 + 0.15 * normal[..., 2] + 0.62 * (normal @ light).clip(0)
    colour = fruit.skin * lit[..., None] + (fruit.gloss * (facing**70 + 0.25 * facing**9))[..., None]

    outline = Image.fromarray((cover * 255).astype(np.uint8))
    for blur, reach, strength in (9, 26, 0.45), (3, 7, 0.35):
        moved = outline.rotate(0, translate=(round(-reach * light[0]), round(-reach * light[1])))
        shadow = np.asarray(moved.filter(ImageFilter.GaussianBlur(blur)), np.float32) / 255
        pixels[window] *= 1 - strength * shadow[..., None]
    pixels[window] += cover[..., None] * (colour - pixels[window])
    instances[window][inside] = number
    rows, columns = np.flatnonzero(inside.any(axis=1)) + top, np.flatnonzero(inside.any(axis=0)) + left
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


# Each fruit stands upright within about -1 to 1 in x and y, with y growing downwards.


def _apple(x: Field, y: Field, random: np.random.Generator) -> _Fruit:
    from_top = np.abs(np.arctan2(x, -y))
    dimples = 0.2 * np.exp(-((from_top / 0.3) ** 2)) + 0.08 * np.exp(-(((np.pi - from_top) / 0.25) ** 2))
    body = 0.85 - (x * (0.95 + 0.09 * y)) ** 2 - y**2 - 1.6 * dimples * y**2
    streaks = np.sin(23 * np.arctan2(x, y + 0.95) + 2 * _noise(random, x.shape, (9, 9)))
    blush = (
        0.15
        + 0.3 * _noise(random, x.shape, (4, 4))
        + 0.05 * streaks
        + 0.12 * _noise(random, x.shape, (70, 70))
    )
    skin = _mix((random.uniform(0.68, 0.82), 0.08, 0.1), (0.93, 0.66, 0.24), blush)
    return _with_stalk(_Fruit(body, skin, 0.5), x, y + 0.85)


def _pear(x: Field, y: Field, random: np.random.Generator) -> _Fruit:
    x = x - random.uniform(-0.12, 0.12) * y**2
    taper = 0.62 - 0.33 / (1 + np.exp(6.5 * (y + 0.12)))
    body = taper**2 * (1 - np.abs((y - 0.06) / 0.88) ** 3.2) - x**2
    freckles = (_noise(random, x.shape, (90, 90)) - 0.55).clip(0)
    russet = 0.2 + 0.25 * _noise(random, x.shape, (5, 5)) + 1.3 * freckles
    skin = _mix((random.uniform(0.56, 0.68), 0.76, 0.2), (0.7, 0.52, 0.2), russet)
    return _with_stalk(_Fruit(body, skin, 0.22), x, y + 0.9)


def _banana(x: Field, y: Field, random: np.random.Generator) -> _Fruit:
    bend = random.uniform(0.35, 0.55)
    across = (y + bend * (x**2 - 0.4)) / np.sqrt(1 + (2 * bend * x) ** 2)
    flesh = 0.19**2 * (1 - np.abs((x + 0.07) / 0.85) ** 3.5)
    stalk = 0.05**2 * (1 - np.abs((x - 0.8) / 0.18).clip(0, 3) ** 10)
    ridges = np.exp(-np.minimum(np.abs(np.abs(across) / np.sqrt(flesh.clip(1e-4)) - 0.42) * 16, 20))
    spots = (_noise(random, x.shape, (70, 70)) + 0.3 * _noise(random, x.shape, (6, 6)) - 0.85).clip(0)
    ends = (14 * (-0.85 - x)).clip(0) + (16 * (x - 0.9)).clip(0)
    peel = _mix((0.98, 0.82, 0.22), (0.6, 0.66, 0.18), 3 * (np.abs(x + 0.05) - 0.6))
    return _Fruit(
        np.maximum(flesh, stalk) - across**2, _mix(peel, STALK, 0.2 * ridges + 2 * spots + ends), 0.14
    )


def _with_stalk(fruit: _Fruit, x: Field, y: Field) -> _Fruit:
    """Add a short bent stalk whose middle is at (0, 0)."""
    stalk = 0.036**2 * (1 - np.abs(y / 0.2).clip(0, 3) ** 8) - (x - 0.8 * (y - 0.15) ** 2) ** 2
    skin = _mix(fruit.skin, STALK, (stalk > fruit.depth_squared).astype(np.float32))
    return _Fruit(np.maximum(fruit.depth_squared, stalk), skin, fruit.gloss)


def _mix(first: Field | tuple[float, ...], second: tuple[float, ...], share: Field) -> Field:
    start = np.asarray(first, np.float32)
    return np.asarray(start + share.clip(0, 1)[..., None] * (np.asarray(second, np.float32) - start))


def _noise(random: np.random.Generator, shape: tuple[int, ...], cells: tuple[int, int]) -> Field:
    """Smooth values from about -1 to 1, which vary over a grid of `cells` (rows, columns)."""
    coarse = Image.fromarray(random.uniform(-1, 1, cells).astype(np.float32))
    return np.asarray(coarse.resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


_FRUITS: dict[str, tuple[Callable[[Field, Field, np.random.Generator], _Fruit], float]] = {
    "apple": (_apple, 68),
    "banana": (_banana, 135),
    "pear": (_pear, 95),
}
"""How each is made, and its usual pixels to one unit."""
CLASSES = tuple(_FRUITS)
