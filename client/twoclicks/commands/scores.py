"""`twoclicks evaluate`"""

from pathlib import Path

import numpy as np

from twoclicks.commands.score_table import print_scores
from twoclicks.commands.scored_files import check_predicted, masks_in, wanted_keys
from twoclicks.commands.terminal import Bars
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import Stems
from twoclicks_core.formats.index_png import read_indices
from twoclicks_core.formats.voc import read_classes
from twoclicks_core.names import fold
from twoclicks_core.recipes import OBJECT_TASKS, choose_recipe
from twoclicks_worker.pipeline.scoring import class_scores, confusion, iou_tally, mean_score


def evaluate(
    predictions: Path,
    truth: Path,
    task: str,
    split: str | None,
    thresholds: int = 99,
    tolerance: float | None = None,
    plot: Path | None = None,
    ignore_difficult: bool = False,
) -> None:
    choose_recipe(task)
    if task in ("semantic", *OBJECT_TASKS) and (tolerance is not None or plot):
        raise InputError("--tolerance and --plot are for boundaries. Add --task boundary or --task edges.")
    if task not in OBJECT_TASKS and ignore_difficult:
        raise InputError("--ignore-difficult is for objects. Add --task instance, detect or parts.")
    # Numba and SciPy take a second to load, which masks need not wait for.
    if task in OBJECT_TASKS:
        from twoclicks.commands.object_scores import evaluate_objects

        evaluate_objects(predictions, truth, task, split, ignore_difficult)
    elif task != "semantic":
        from twoclicks.commands.boundary_scores import evaluate_boundaries

        evaluate_boundaries(predictions, truth, task, split, thresholds, tolerance, plot)
    else:
        _evaluate_masks(predictions, truth, split)


def _evaluate_masks(predictions: Path, truth: Path, split: str | None) -> None:
    predicted_files, true_files = masks_in(predictions), masks_in(truth)
    predicted_names = read_classes(predictions)
    names = read_classes(truth) or read_classes(truth.parent) or predicted_names
    if names is None:
        raise InputError(f"There is no classes.txt. Put one in {truth}, with a name on each line.")
    # The two folders may number their classes differently, and the predictions may have more.
    indices = {fold(name): index for index, name in enumerate(names, 1)}
    predicted_names = predicted_names or names
    names = names + [name for name in predicted_names if fold(name) not in indices]
    indices = {fold(name): index for index, name in enumerate(names, 1)}
    # The last entry is for void, which is no answer and so counts as background.
    renumbered = np.array([0, *(indices[fold(name)] for name in predicted_names), 0])

    found = Stems(true_files).match(predicted_files)
    wanted = wanted_keys(truth, true_files, set(found), split)
    check_predicted(predictions, found, wanted)

    def count(key: str) -> np.ndarray:
        true = read_indices(true_files[key], None, len(names))
        predicted = read_indices(found[key], (true.shape[1], true.shape[0]), len(predicted_names))
        return confusion(true, renumbered[predicted], len(names) + 1)

    scores = class_scores(
        iou_tally(sum(Bars().map("Scoring", count, sorted(wanted)), np.zeros((), np.int64)))
    )
    rows = [*zip(["background", *names], scores, strict=True), ("mIoU", mean_score(scores))]
    print(f"IoU against the true masks of {len(wanted)} images")
    print_scores([(name, [score]) for name, score in rows])
