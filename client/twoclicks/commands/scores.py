"""`twoclicks evaluate`"""

from pathlib import Path

import numpy as np

from twoclicks.commands.terminal import Bars
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import Stems, child, find_files
from twoclicks_core.formats.index_png import read_indices
from twoclicks_core.formats.voc import read_classes, read_list, read_split, split_files
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.scoring import class_scores, confusion, iou_tally, mean_score


def evaluate(predictions: Path, truth: Path, task: str, split: str | None) -> None:
    choose_recipe(task)
    predicted_files, true_files = _masks_in(predictions), _masks_in(truth)
    predicted_names = read_classes(predictions)
    names = read_classes(truth) or read_classes(truth.parent) or predicted_names
    if names is None:
        raise InputError(f"There is no classes.txt. Put one in {truth}, with a name on each line.")
    # The two folders may number their classes differently, and the predictions may have more.
    indices = {name.casefold(): index for index, name in enumerate(names, 1)}
    predicted_names = predicted_names or names
    names = names + [name for name in predicted_names if name.casefold() not in indices]
    indices = {name.casefold(): index for index, name in enumerate(names, 1)}
    # The last entry is for void, which is no answer and so counts as background.
    renumbered = np.array([0, *(indices[name.casefold()] for name in predicted_names), 0])

    found = Stems(true_files).match(predicted_files)
    wanted = _wanted(truth, true_files, set(found), split)
    if missing := sorted(wanted - set(found)):
        raise InputError(
            f"{predictions} has no prediction for {len(missing)} of {len(wanted)} images, "
            f"such as {missing[0]}. Predict them too, or name a split with --split."
        )

    def count(key: str) -> np.ndarray:
        true = read_indices(true_files[key], None, len(names))
        predicted = read_indices(found[key], (true.shape[1], true.shape[0]), len(predicted_names))
        return confusion(true, renumbered[predicted], len(names) + 1)

    scores = class_scores(
        iou_tally(sum(Bars().map("Scoring", count, sorted(wanted)), np.zeros((), np.int64)))
    )
    rows = [*zip(["background", *names], scores, strict=True), ("mIoU", mean_score(scores))]
    width = max(len(name) for name, _ in rows)
    print(f"IoU against the true masks of {len(wanted)} images")
    for name, score in rows:
        print(f"{name:<{width}}  {'-' if score is None else f'{100 * score:.2f}':>6}")


def _masks_in(folder: Path) -> dict[str, Path]:
    inner = child(folder, "SegmentationClass")
    files = find_files(inner if inner.is_dir() else folder, {".png"})
    if not files:
        raise InputError(f"{folder} has no PNG masks. Give a folder of them, or one with SegmentationClass.")
    return files


def _wanted(truth: Path, true_files: dict[str, Path], predicted: set[str], split: str | None) -> set[str]:
    """The named split; else a split that the predictions match exactly; else every true mask."""
    stems = Stems(true_files)
    if split:
        return read_split(truth, split, stems)
    splits = (set(read_list(paths[0], stems).values()) for paths in split_files(truth).values())
    return predicted if predicted and any(predicted == listed for listed in splits) else set(true_files)
