"""Where labels cannot teach a method, and what to add. It reads no image, so it can run before training."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace

import numpy as np

from twoclicks_core.examples import Example
from twoclicks_core.formats.index_png import VOID, read_indices
from twoclicks_core.labels import Boundaries, Box, DoneRegion, Kind, Labels, Scribble, TrueMask
from twoclicks_core.masks import Rle
from twoclicks_core.recipes import OBJECT_TASKS, Method, Recipe

_NAMED = 5
"""A message names this many classes, and counts the rest."""


@dataclass(frozen=True)
class Problem:
    text: str
    blocking: bool
    """Nothing at all can be learnt. Otherwise it is a warning."""


_CLASSLESS = Problem(
    "No label shows an object, so the model learns from people's boundaries and has no classes. "
    "For outlines by class, label a few objects of each.",
    False,
)
_BOUNDARIES_UNREAD = Problem(
    "The model learns from the labels of objects, so people's boundaries are not read. "
    "To learn from those, choose the task edges or the method drawn-boundaries.",
    False,
)


def find_problems(examples: Iterable[Example], classes: dict[int, str], recipe: Recipe) -> list[Problem]:
    """`classes` has the names by id, in the order of the indices in the examples' PNG files.

    For the task edges, `examples` includes the images that have no labels.
    """
    examples, method = list(examples), recipe.method
    if recipe.task in OBJECT_TASKS:
        return _object_problems(examples, classes, recipe)
    drawn = "boundaries" in method.kinds and any(example.labels.boundaries for example in examples)
    if recipe.task == "edges":
        return [] if drawn else [*_self_teaching_problems(examples, method)]
    # Labels of objects teach outlines through a semantic model, so they must be fit for one.
    semantic = replace(method, kinds=method.class_kinds)
    usable = [kept for example in examples if semantic.kinds and (kept := example.only(semantic.kinds))]
    seen = _look(usable, classes)
    if seen.drawn or seen.tagged:
        return _class_problems(seen, usable, classes, semantic) + [_BOUNDARIES_UNREAD] * drawn
    if drawn:
        return [_CLASSLESS] if classes and semantic.kinds else []
    if not usable:
        return [_no_labels(method)]
    return [_no_objects(classes)]


def only_objects(example: Example, kinds: tuple[Kind, ...]) -> Example | None:
    """As `Example.only`. An image is not done while a class has a tag or a stroke on it but no object."""
    kept = example.only(kinds)
    if kept is None or not kept.labels.done or not example.has_unplaced_classes:
        return kept
    return replace(kept, labels=kept.labels.model_copy(update={"done": False})).only(kinds)


def classes_with_objects(examples: Iterable[Example], classes: dict[int, str]) -> set[int]:
    """The ids of those that have a single object of their own, as a box, a mask or a region of a map."""
    drawn = (kept for example in examples if (kept := example.only(("boxes", "masks"))))
    return _look([_without_crowds(example) for example in drawn], classes).drawn


def shows_objects(examples: Sequence[Example], classes: dict[int, str]) -> bool:
    seen = _look(examples, classes)
    return bool(seen.drawn or seen.tagged)


def _no_labels(method: Method) -> Problem:
    kinds = _join(method.kinds, "or")
    return Problem(f"No image has {kinds}, which the method {method.name} learns from. Add some.", True)


def _no_objects(classes: dict[int, str]) -> Problem:
    fix = "Label a few objects of each class." if classes else "Add a class, and label a few of its objects."
    return Problem(f"No label shows an object. {fix}", True)


def _unlabelled_classes(names: Sequence[str], method: Method) -> Iterator[Problem]:
    if names:
        them = "it" if len(names) == 1 else "them"
        text = f"Nothing is labelled {_join(names, 'or')}, so the model will not find {them}."
        yield Problem(f"{text} Add {_join(method.kinds, 'or')} of {them}.", False)


def _object_problems(examples: Sequence[Example], classes: dict[int, str], recipe: Recipe) -> list[Problem]:
    usable = [kept for example in examples if (kept := only_objects(example, recipe.method.kinds))]
    if not usable:
        return [_no_labels(recipe.method)]
    drawn = classes_with_objects(usable, classes)
    if not drawn:
        return [_no_objects(classes)]
    # An object with no label of its own is made of its parts.
    wholes = {recipe.parents.get(key) for key in drawn} if recipe.task == "parts" else set()
    missing = [name for key, name in classes.items() if key not in drawn and key not in wholes]
    problems = [*_completeness_problems(usable, {key: classes[key] for key in classes if key in drawn})]
    problems += _unlabelled_classes(missing, recipe.method)
    if any(map(_has_only_regions, usable)):
        text = "Some masks give only a class for each pixel, so objects that touch there are learnt as one."
        problems.append(Problem(f"{text} Add boxes, or masks of single objects.", False))
    return problems


def _has_only_regions(example: Example) -> bool:
    mapped = example.mask_map or any(not mask.crowd for mask in example.labels.masks)
    return bool(mapped) and not (example.instance_map or example.labels.marks_objects)


def _without_crowds(example: Example) -> Example:
    labels = example.labels
    single = {kind: [one for one in getattr(labels, kind) if not one.crowd] for kind in ("boxes", "masks")}
    if labels.marks_objects:
        single["masks"] = [mask for mask in single["masks"] if not mask.unsplit]
    return replace(example, labels=labels.model_copy(update=single))


def _completeness_problems(usable: Sequence[Example], drawn: dict[int, str]) -> Iterator[Problem]:
    promises = [example.labels.done_class_ids for example in usable if not example.is_open]
    promises += [region.class_ids for example in usable for region in example.labels.done_regions]
    if None in promises:
        return
    promised = {key for promise in promises for key in promise or ()}
    if names := [name for key, name in drawn.items() if key not in promised]:
        if len(names) == len(drawn):
            text = "No image is marked as done, so nothing shows what is not an object."
        else:
            text = f"No image is marked as done for {_join(names, 'or')}, so expect false objects."
        fix = "Mark an image, or a region of one, as done once every object in it has a box or a mask."
        yield Problem(f"{text} {fix}", len(names) == len(drawn))


def _self_teaching_problems(examples: Sequence[Example], method: Method) -> Iterator[Problem]:
    if not method.rounds:
        yield _no_labels(method)
    elif not examples:
        yield Problem("There are no images to learn from. Add some: they need no labels.", True)
    elif "boundaries" in method.kinds:
        yield Problem(
            "No image has boundaries, so the model teaches itself from the images. "
            "For a more accurate one, add people's boundaries.",
            False,
        )


def _look(usable: Sequence[Example], classes: dict[int, str]) -> _Seen:
    seen = _Seen(list(classes))
    for number, example in enumerate(usable):
        seen.add_labels(number, example.labels)
    # Files are opened last, and only while they can change the answer.
    for example in usable:
        if seen.background and len(seen.drawn) == len(classes):
            break
        seen.add_painting(example)
    return seen


def _class_problems(
    seen: _Seen, usable: Sequence[Example], classes: dict[int, str], method: Method
) -> list[Problem]:
    problems = [*_tag_problems(seen, classes), *_background_problems(seen, method)]
    missing = [name for key, name in classes.items() if key not in seen.drawn and key not in seen.tagged]
    problems += _unlabelled_classes(missing, method)
    if method.loss == "label-uncertainty":
        problems += _uncertainty_problems(usable, method)
    return sorted(problems, key=lambda problem: not problem.blocking)


def summarise(labels: Labels) -> Labels:
    """Labels in which `find_problems` finds the same, but with no geometry and one shape for each class.

    Many images have equal summaries, and one of those is as good as all of them.
    """
    dot, pixel = (0, 0, 1, 1), Rle(size=(1, 1), counts="01")
    strokes = {(stroke.class_id, stroke.erase) for stroke in labels.scribbles}
    boxes = sorted({(box.class_id, box.crowd) for box in labels.boxes})
    masks = sorted({(mask.class_id, mask.crowd, mask.unsplit) for mask in labels.masks})
    regions = {str(region.class_ids): region.class_ids for region in labels.done_regions}
    return Labels(
        boxes=[Box(class_id=key, box=dot, crowd=crowd) for key, crowd in boxes],
        masks=[
            TrueMask(class_id=key, rle=pixel, crowd=crowd, unsplit=unsplit) for key, crowd, unsplit in masks
        ],
        scribbles=[
            Scribble(class_id=key, points=[(0, 0)], erase=erase) for key, erase in sorted(strokes, key=str)
        ],
        tags=sorted(labels.tags),
        boundaries=[Boundaries(rle=pixel)] if labels.boundaries else [],
        done=labels.done,
        done_class_ids=labels.done_class_ids,
        done_regions=[DoneRegion(box=dot, class_ids=regions[key]) for key in sorted(regions)],
    )


@dataclass
class _Seen:
    """What the labels show, of these classes only."""

    class_ids: list[int]
    drawn: set[int] = field(default_factory=set)
    tagged: dict[int, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The numbers of the images that have each tag."""
    ruled_out: set[int] = field(default_factory=set)
    """The classes that some image is known to lack."""
    background: bool = False
    boxes: bool = False
    any_done: bool = False

    def add_labels(self, number: int, labels: Labels) -> None:
        strokes = {stroke.class_id for stroke in labels.scribbles if not stroke.erase}
        boxed = {box.class_id for box in labels.boxes}.intersection(self.class_ids)
        shaped = {key for key in strokes if key is not None} | boxed | {m.class_id for m in labels.masks}
        self.drawn |= shaped.intersection(self.class_ids)
        self.boxes |= bool(boxed)
        for key in set(labels.tags).intersection(self.class_ids):
            self.tagged[key].append(number)
        complete = set(labels.complete_kinds) - {"scribbles"}
        if complete:
            self.any_done = True
            promised = self.class_ids if labels.done_class_ids is None else labels.done_class_ids
            self.ruled_out |= set(promised) - labels.class_ids
        self.background |= bool(complete - {"tags"} or labels.done_regions or None in strokes)

    def add_painting(self, example: Example) -> None:
        if path := example.mask_map or example.scribble_map:
            indices = read_indices(path, example.size, len(self.class_ids))
            present = np.flatnonzero(np.bincount(indices[indices != VOID])).tolist()
            painted = {self.class_ids[index - 1] for index in present if index}
            self.drawn |= painted
            self.background |= 0 in present
            if example.mask_map:
                self.ruled_out |= set(self.class_ids) - painted

    @property
    def only_tagged(self) -> list[int]:
        return [key for key in self.class_ids if key in self.tagged and key not in self.drawn]

    @property
    def contrasted(self) -> Set[int]:
        """The tags that can teach: each is on some image, and known not to be on another."""
        return self.tagged.keys() & self.ruled_out


def _tag_problems(seen: _Seen, classes: dict[int, str]) -> Iterator[Problem]:
    blocking = not seen.drawn and not seen.contrasted
    if stuck := [classes[key] for key in seen.only_tagged if key not in seen.ruled_out]:
        yield Problem(_uncontrasted(stuck, seen.any_done), blocking)
    groups = defaultdict(list)
    for key in seen.only_tagged:
        if key in seen.ruled_out:
            groups[tuple(seen.tagged[key])].append(classes[key])
    if twins := [names for names in groups.values() if len(names) > 1]:
        others = f" Other groups like this: {len(twins) - 1}." if len(twins) > 1 else ""
        yield Problem(
            f"{_join(twins[0], 'and')} are always tagged together, so nothing tells them apart. "
            f"Tag an image that has only one of them, or draw a box or a stroke on each.{others}",
            False,
        )


def _uncontrasted(names: Sequence[str], any_done: bool) -> str:
    if not any_done:
        return (
            f"No image is marked as done, so no image is known to lack {_join(names, 'or')}. "
            "Mark each image as done once it has all its tags."
        )
    verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
    return (
        f"{_join(names, 'and')} {verb} tagged on every image that is done, so nothing shows where to look. "
        f"Mark some images without {them} as done, or draw a box or a stroke on {them}."
    )


def _background_problems(seen: _Seen, method: Method) -> Iterator[Problem]:
    if seen.background or seen.contrasted or not seen.drawn:
        return
    fixes = ["draw a background stroke"] if "scribbles" in method.kinds else []
    if shapes := [kind for kind in method.kinds if kind in ("boxes", "masks")]:
        fixes.append(f"mark an image with {_join(shapes, 'or')} as done")
    fix = f"{', or '.join(fixes).capitalize()}."
    if seen.boxes and method.box_masks != "filled":
        text = "Only the corners of boxes show what the background looks like, so expect false objects."
        yield Problem(f"{text} {fix}", False)
    elif len(seen.drawn) > 1:
        text = "No label shows what the background looks like, so every pixel will get one of the classes."
        yield Problem(f"{text} {fix}", False)
    else:
        yield Problem(f"No label shows what the background looks like. {fix}", True)


def _uncertainty_problems(examples: Sequence[Example], method: Method) -> Iterator[Problem]:
    if not any(example.labels.masks or example.mask_map for example in examples):
        yield Problem(
            f"No image has true masks, from which {method.name} learns what to doubt in a box. "
            "Add them on about one image in five, or choose the method sam-boxes.",
            False,
        )
    if not any(example.labels.boxes for example in examples):
        yield Problem(
            f"No image has boxes, so {method.name} has nothing to doubt. "
            "Draw boxes on more images, or choose the method full-masks.",
            False,
        )


def _join(names: Sequence[str], word: str) -> str:
    if len(names) > _NAMED + 1:
        names = [*names[:_NAMED], f"{len(names) - _NAMED} more"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
