"""The tasks, methods and presets on offer. Data only, so that the API, the commands and the page agree."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from twoclicks_core.errors import InputError
from twoclicks_core.labels import CLASS_KINDS, KINDS, Kind

BoxMasks = Literal["sam", "filled", "grabcut"]
Labeller = Literal["drawn", "spread", "graph-cut", "cam", "sec", "saliency", "dcsm", "easiness"]
Regulariser = Literal["potts", "dense-crf", "normalized-cut", "kernel-cut"]
Loss = Literal["overlap", "cross-entropy", "label-uncertainty"] | Regulariser
Generator = Literal["sam", "felzenszwalb", "grabcut", "selective-search", "grouped-regions", "consensus"]


@dataclass(frozen=True)
class Task:
    """What a task allows. Its first detector is its default."""

    description: str
    presets: tuple[str, ...]
    detectors: tuple[str, ...] = ()
    dense_crf: bool = False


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
    generator: Generator = "sam"
    """What finds the outline in a box or, for the task edges, the outlines in an image with no labels."""
    rounds: int = 0
    """For the task edges: how many students in turn learn from images with no labels. 0 needs labels."""
    sam_head: bool = False
    """For separate objects: whether SAM outlines the best of them at each prediction."""

    @property
    def class_kinds(self) -> tuple[Kind, ...]:
        return tuple(kind for kind in self.kinds if kind in CLASS_KINDS)


def _scribbles(name: str, description: str, loss: Loss, labeller: Labeller = "drawn") -> Method:
    return Method(name, description, ("scribbles",), labeller, loss)


def _outlines(name: str, description: str, generator: Generator) -> Method:
    return Method(name, description, ("boxes",), generator=generator)


def _by_name(*methods: Method) -> dict[str, Method]:
    return {method.name: method for method in methods}


DETECTORS = {
    "network": "A deeply supervised network over pretrained features.",
    "forest": "A structured edge forest over colour and gradients. Less accurate; edges need no download.",
}
PRESETS = {
    "fast": "Once the images are prepared, trains masks in seconds, and the rest in a minute or two.",
    "accurate": "Larger models that train for longer, and outlines guided by SAM. Several times slower.",
    "finetune": "Trains the larger encoder too. For a GPU: on a CPU it takes hours.",
}
TASKS = {
    "semantic": Task("A class for every pixel.", tuple(PRESETS), dense_crf=True),
    "boundary": Task(
        "The outlines of objects, all together and by class.", ("fast", "accurate"), tuple(DETECTORS)
    ),
    "edges": Task("Every visible boundary. It needs no labels.", ("fast", "accurate"), tuple(DETECTORS)),
    "instance": Task("A mask for each object, so that touching ones come apart.", ("fast", "accurate")),
    "detect": Task("A box around each object.", ("fast", "accurate")),
    "parts": Task("A mask for each part, and the object that it belongs to.", ("fast", "accurate")),
}
OBJECT_TASKS = ("instance", "detect", "parts")
"""Those that give a list of objects."""
_FULL_MASKS = Method("full-masks", "Learns from true masks alone.", ("masks",))
_DRAWN = Method("drawn-boundaries", "Learns from people's boundaries alone.", ("boundaries",))
_SAM_BOXES = Method("sam-boxes", "Turns each box into a mask with SAM 2.1.", ("boxes",))
_FILLED_BOXES = Method(
    "filled-boxes", "Takes each box as its mask: a baseline.", ("boxes",), box_masks="filled"
)
_GRABCUT = Method(
    "grabcut", "Cuts each box's mask out by colour: a baseline.", ("boxes",), box_masks="grabcut"
)
_OBJECTS = Method("auto", "Learns from boxes and true masks.", ("boxes", "masks"))
_SAM_HEAD = Method(
    "sam-head",
    "As auto, but SAM 2.1 draws the outlines with any preset. Several times slower to predict.",
    ("boxes", "masks"),
    sam_head=True,
)
_MASKED_OBJECTS = _by_name(_OBJECTS, _SAM_HEAD, _FULL_MASKS, _SAM_BOXES, _FILLED_BOXES, _GRABCUT)
METHODS = {
    "semantic": _by_name(
        Method("auto", "Learns from every kind of label at hand.", CLASS_KINDS, "spread"),
        _FULL_MASKS,
        _SAM_BOXES,
        _FILLED_BOXES,
        _GRABCUT,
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
    ),
    "boundary": _by_name(
        Method(
            "auto", "Learns from every label of an object, or else from people's boundaries.", KINDS, "spread"
        ),
        _FULL_MASKS,
        _DRAWN,
        _outlines("sam-boxes", "Outlines each box's object with SAM 2.1.", "sam"),
        _outlines("felzenszwalb", "Takes the segments that lie in a box (Khoreva et al.).", "felzenszwalb"),
        _outlines("grabcut", "Cuts each box's object out by colour (Khoreva et al.).", "grabcut"),
        _outlines(
            "selective-search", "Takes the regions that fit a box (Khoreva et al.).", "selective-search"
        ),
        _outlines(
            "grouped-regions", "The same with regions of several scales (Khoreva et al.).", "grouped-regions"
        ),
        _outlines(
            "consensus", "Keeps what GrabCut and both kinds of region agree on (Khoreva et al.).", "consensus"
        ),
    ),
    "edges": _by_name(
        Method(
            "auto",
            "Learns from people's boundaries, or else teaches itself.",
            ("boundaries", "masks"),
            rounds=1,
        ),
        _DRAWN,
        Method(
            "felzenszwalb",
            "Needs no labels: learns from Felzenszwalb's segments.",
            (),
            generator="felzenszwalb",
            rounds=1,
        ),
        Method(
            "self-taught",
            "The same, and then again from its own output (Khoreva et al.).",
            (),
            generator="felzenszwalb",
            rounds=2,
        ),
    ),
    "instance": _MASKED_OBJECTS,
    "detect": _by_name(_OBJECTS),
    "parts": _MASKED_OBJECTS,
}
"""By task, then by name."""


@dataclass(frozen=True)
class Recipe:
    task: str
    method: Method
    preset: str
    dense_crf: bool = False
    """Whether a DenseCRF refines the model's masks."""
    detector: str | None = None
    """Of boundaries, and so None for other tasks."""
    parents: Mapping[int, int] = field(default_factory=dict)
    """By the id of each class that is a part, that of the class that it is a part of."""

    @property
    def finds_boundaries(self) -> bool:
        """Only such a model can learn from images that have no labels."""
        return self.detector is not None


def choose_recipe(
    task: str = "semantic",
    method: str | None = None,
    preset: str | None = None,
    dense_crf: bool = False,
    detector: str | None = None,
) -> Recipe:
    """Fill in the defaults. Raises InputError for a name that is not on offer."""
    method, preset = method or "auto", preset or "fast"
    for what, name, names in (
        ("task", task, TASKS),
        ("method", method, METHODS.get(task, {})),
        ("preset", preset, PRESETS),
        ("detector", detector or "network", DETECTORS),
    ):
        if name not in names:
            scope = f" for the task {task}" if what == "method" else ""
            raise InputError(f"There is no {what} {name!r}{scope}. Choose one of: {', '.join(names)}.")
    allowed = TASKS[task]
    if detector and detector not in allowed.detectors:
        raise InputError("A detector finds boundaries. Leave it out, or choose the task boundary or edges.")
    if dense_crf and not allowed.dense_crf:
        raise InputError(f"A DenseCRF refines masks, which the task {task} does not give. Leave it out.")
    if preset not in allowed.presets:
        raise InputError(f"The task {task} has no preset {preset}. Choose {' or '.join(allowed.presets)}.")
    detector = detector or next(iter(allowed.detectors), None)
    return Recipe(task, METHODS[task][method], preset, dense_crf, detector)
