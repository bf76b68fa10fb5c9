"""The tasks, methods and presets on offer. Data only, so that the API, the commands and the page agree."""

from dataclasses import dataclass
from typing import Literal

from twoclicks_core.errors import InputError
from twoclicks_core.labels import KINDS, Kind

BoxMasks = Literal["sam", "filled", "grabcut"]
Labeller = Literal["drawn", "spread", "graph-cut", "cam", "sec", "saliency", "dcsm", "easiness"]
Regulariser = Literal["potts", "dense-crf", "normalized-cut", "kernel-cut"]
Loss = Literal["overlap", "cross-entropy", "label-uncertainty"] | Regulariser


@dataclass(frozen=True)
class Method:
    name: str
    description: str
    kinds: tuple[Kind, ...]
    """The only kinds of label that the method reads."""
    labeller: Labeller = "drawn"
    """What says more of an image than its labels do."""
    loss: Loss = "overlap"
    box_masks: BoxMasks = "sam"
    tasks: tuple[str, ...] = ("semantic",)


def _scribbles(name: str, description: str, loss: Loss, labeller: Labeller = "drawn") -> Method:
    return Method(name, description, ("scribbles",), labeller, loss)


TASKS = {"semantic": "A class for every pixel."}
PRESETS = {
    "fast": "Trains in seconds once the images are prepared.",
    "accurate": "A larger encoder, with outlines snapped to SAM's masks. Several times slower.",
    "finetune": "Trains the larger encoder too. For a GPU: on a CPU it takes hours.",
}
METHODS = {
    method.name: method
    for method in (
        Method("auto", "Learns from every kind of label at hand.", KINDS, "spread"),
        Method("full-masks", "Learns from true masks alone.", ("masks",)),
        Method("sam-boxes", "Turns each box into a mask with SAM 2.1.", ("boxes",)),
        Method("filled-boxes", "Takes each box as its mask: a baseline.", ("boxes",), box_masks="filled"),
        Method("grabcut", "Cuts each box's mask out by colour: a baseline.", ("boxes",), box_masks="grabcut"),
        Method(
            "label-uncertainty",
            "Learns from a few true masks which parts of a box to doubt (Neven et al.).",
            ("boxes", "masks"),
            loss="label-uncertainty",
            box_masks="filled",
        ),
        _scribbles("spread-scribbles", "Spreads each stroke over its object.", "overlap", "spread"),
        _scribbles("partial-ce", "Learns from the pixels under strokes alone: a baseline.", "cross-entropy"),
        _scribbles("potts", "Adds a loss on neighbouring pixels that differ (Tang et al.).", "potts"),
        _scribbles("dense-crf", "Adds the DenseCRF loss (Tang et al.).", "dense-crf"),
        _scribbles("normalized-cut", "Adds the normalized-cut loss (Tang et al.).", "normalized-cut"),
        _scribbles("kernel-cut", "Adds the DenseCRF and normalized-cut losses (Tang et al.).", "kernel-cut"),
        _scribbles("graph-cut", "Learns from graph-cut proposals: a baseline.", "cross-entropy", "graph-cut"),
        Method("spread-tags", "Finds what the images with a tag have in common.", ("tags",), "spread"),
        Method("cam", "Learns from class activation maps: a baseline.", ("tags",), "cam"),
        Method("sec", "Seed, expand and constrain (Kolesnikov and Lampert).", ("tags",), "sec"),
        Method("saliency", "Learns from gradient saliency maps: a baseline.", ("tags",), "saliency"),
        Method("dcsm", "Distinct class-specific saliency maps (Shimoda and Yanai).", ("tags",), "dcsm"),
        Method("easiness", "The same on easy images, augmenting the easiest.", ("tags",), "easiness"),
    )
}


@dataclass(frozen=True)
class Recipe:
    task: str
    method: Method
    preset: str
    dense_crf: bool = False
    """Whether a DenseCRF refines the model's masks."""


def choose_recipe(
    task: str = "semantic", method: str | None = None, preset: str | None = None, dense_crf: bool = False
) -> Recipe:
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
    return Recipe(task, METHODS[method], preset, dense_crf)
