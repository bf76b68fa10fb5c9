"""`twoclicks evaluate` for the tasks instance, detect and parts."""

import math
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from twoclicks.commands.object_results import ResultImage, Results, results_file
from twoclicks.commands.object_truth import open_truth
from twoclicks.commands.score_table import print_scores
from twoclicks.commands.scored_files import check_predicted
from twoclicks.commands.terminal import Bars
from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats.datasets import Dataset
from twoclicks_core.formats.finding import Finder, closeness
from twoclicks_core.formats.sheets import Sheet
from twoclicks_core.labels import naming
from twoclicks_core.names import fold
from twoclicks_core.teachability import classes_with_objects
from twoclicks_worker.pipeline.objects.scoring import ObjectScoreboard, Scores


def evaluate_objects(
    predictions: Path, path: Path, task: str, split: str | None, ignore_difficult: bool
) -> None:
    file = results_file(predictions)
    with open_truth(path, split, file) as truth:
        data, results = truth.data, Results(file, truth.coco_document)
        indices = _match_classes(results, data, task)
        images = _match_images(results, data.examples)
        wanted = _wanted(data.examples, set(images), split)
        check_predicted(predictions, images, {example.name for example in wanted})
        parents = data.parents or _predicted_parents(results, indices)
        board = ObjectScoreboard(
            task,
            data.classes,
            parents,
            -math.inf if results.threshold is None else results.threshold,
            drawn=classes_with_objects(data.examples, data.classes) if task == "parts" and parents else (),
            ignore_difficult=ignore_difficult,
        )
        unfinished = []
        for number, example in enumerate(Bars().track("Scoring", wanted, len(wanted))):
            if not board.add(number, example, results.objects(images[example.name], example.size, indices)):
                unfinished.append(example.name)
    if unfinished:
        _note(f"Images that are not fully labelled are left out: {len(unfinished)}, such as {unfinished[0]}.")
    if not (boxes := board.box_scores()):
        raise InputError(
            f"No fully labelled image of {path} has an object to find. Give a data set or split that has."
        )

    names = {0: "object"} | data.classes
    if task != "detect":
        if results.lacks_masks:
            print("There are no scores of masks, as the predictions have only boxes.\n")
        elif masks := board.mask_scores():
            if board.mask_coverage:
                _note(board.mask_coverage)
            _print("Masks", masks, names, board)
            if task == "parts" and results.lacks_parents:
                print("There is no AP^r_part, as no predicted part has a parent_id.\n")
            elif parts := board.part_scores():
                _print("Objects with their parts", parts, names, board)
        else:
            print("There are no scores of masks, as the truth has only boxes.\n")
    _print("Boxes", boxes, names, board)
    print("COCO AP counts every detection, where COCO itself stops at 100 of a class in an image.")
    similar = board.kinship.meaning
    print(
        f"Similar classes are {similar}." if similar else "Nothing says which of these classes are similar."
    )


def _note(text: str) -> None:
    print(f"Note: {text}", file=sys.stderr)


def _match_classes(results: Results, data: Dataset, task: str) -> dict[str, int]:
    """The truth's index for each predicted category, by its id. They go by name."""
    true = {fold(name): index for index, name in data.classes.items()}
    indices, unknown = {}, []
    for key, category in results.categories.items():
        if task == "parts" and (key, category.name) == ("0", "object"):
            indices[key] = 0
        elif fold(category.name) in true:
            indices[key] = true[fold(category.name)]
        else:
            unknown.append(category.name)
    if unknown and not any(indices.values()):
        raise InputError(
            f"The truth has none of the predicted classes, such as {unknown[0]!r}. Name them alike in both."
        )
    if unknown:
        _note(f"Predicted classes that the truth lacks are left out: {', '.join(unknown)}.")
    return indices


def _predicted_parents(results: Results, indices: Mapping[str, int]) -> dict[int, int]:
    """For a truth whose format cannot say which classes are parts."""
    pairs = ((indices.get(key), indices.get(one.part_of or "")) for key, one in results.categories.items())
    return {part: whole for part, whole in pairs if part and whole}


def _match_images(results: Results, examples: Sequence[Example]) -> dict[str, ResultImage]:
    """By the name of the true image: as labels find theirs, by its path or else by its stem."""
    # The split tells test/1.jpg from train/1.jpg, where the truth has only one of them.
    names = {
        Sheet(f"{example.split}/{example.name}" if example.split else example.name, "", ()): example.name
        for example in examples
    }
    finder, rivals = Finder(names), defaultdict(list)
    for image in results.images:
        name = image.file_name.replace("\\", "/")
        with naming(f"{results.path}, image {name!r}"):
            if sheet := finder.find("", name, None):
                rivals[names[sheet]].append((closeness(sheet, "", name), image))
    matched = {}
    for name, fits in rivals.items():
        most = max(fit for fit, _ in fits)
        matched[name], *others = (image for fit, image in fits if fit == most)
        if others:
            raise InputError(
                f"{results.path}: {matched[name].file_name} and {others[0].file_name} fit the true image "
                f"{name} equally well. Predict only one of them."
            )
    return matched


def _wanted(examples: Sequence[Example], predicted: set[str], split: str | None) -> Sequence[Example]:
    """The named split; else a split that the predictions match exactly; else every true image."""
    chosen = [example for example in examples if example.name in predicted]
    splits = {example.split for example in chosen}
    whole = len(splits) == 1 and len(chosen) == sum(example.split in splits for example in examples)
    return chosen if whole and not split else examples


def _print(title: str, scores: Scores, names: Mapping[int, str], board: ObjectScoreboard) -> None:
    columns = scores.columns
    print(f"{title} against the truth of {len(scores.images)} images")
    rows: list[tuple[str, Sequence[float | None]]] = [
        (names[index], [column.by_index[index] for column in columns]) for index in columns[0].by_index
    ]
    if board.mean_of_parts(columns[0]) is not None:
        rows.append(("Mean of parts", [board.mean_of_parts(column) for column in columns]))
    rows.append(("Mean", [fmean(column.by_index.values()) for column in columns]))
    print_scores(rows, [column.name for column in columns])
    if scores.errors:
        counted = (
            f"that score {board.threshold:.2f} or more" if math.isfinite(board.threshold) else "of any score"
        )
        print(f"\nFalse {title.lower()} at IoU 0.5: how many {counted}, and the AP regained without any")
        print_scores([(f"{error.kind} ({error.count:,})", [error.regained]) for error in scores.errors])
    print()
