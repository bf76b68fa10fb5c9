"""The tasks, methods and presets on offer. Data only, so that the API, the commands and the page agree."""

from dataclasses import dataclass

from twoclicks_core.errors import InputError
from twoclicks_core.labels import KINDS, Kind


@dataclass(frozen=True)
class Method:
    name: str
    description: str
    tasks: tuple[str, ...]
    kinds: tuple[Kind, ...]
    """The only kinds of label that the method reads."""


TASKS = {"semantic": "A class for every pixel."}
PRESETS = {"fast": "Trains in seconds once the images are prepared."}
METHODS = {
    method.name: method
    for method in (
        Method("auto", "Learns from every kind of label at hand.", ("semantic",), KINDS),
        Method("sam-boxes", "Turns each box into a mask with SAM 2.1.", ("semantic",), ("boxes",)),
        Method("filled-boxes", "Takes each box as its object's mask: a baseline.", ("semantic",), ("boxes",)),
        Method("full-masks", "Learns from true masks alone.", ("semantic",), ("masks",)),
    )
}


@dataclass(frozen=True)
class Recipe:
    task: str
    method: Method
    preset: str


def choose_recipe(task: str = "semantic", method: str | None = None, preset: str | None = None) -> Recipe:
    """Fill in the defaults. Raises InputError for a name that is not on offer."""
    method, preset = method or "auto", preset or "fast"
    methods = [name for name, candidate in METHODS.items() if task in candidate.tasks]
    for what, name, names in (
        ("task", task, TASKS),
        ("method", method, methods),
        ("preset", preset, PRESETS),
    ):
        if name not in names:
            raise InputError(f"There is no {what} {name!r}. Choose one of: {', '.join(names)}.")
    return Recipe(task, METHODS[method], preset)
