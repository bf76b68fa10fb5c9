"""`twoclicks masks`"""

from pathlib import Path, PurePosixPath

from twoclicks.commands.terminal import Bars, check_apart, kinds_to_read, open_encoders
from twoclicks_core.formats.voc import read_voc, write_classes, write_masks
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.pseudo_labels import pseudo_label


def masks(
    dataset: Path,
    out: Path,
    format: str,
    method: str | None,
    preset: str | None,
    dense_crf: bool,
    labels: str | None,
    split: str | None,
) -> None:
    recipe = choose_recipe(method=method, preset=preset, dense_crf=dense_crf)
    kinds = kinds_to_read(labels, recipe.method)
    if labels is None and recipe.method.name == "auto":
        # A true mask would only be copied.
        kinds = tuple(kind for kind in kinds if kind != "masks")
    check_apart(out, dataset)
    data = read_voc(dataset, kinds, split, hold_back=False)
    progress = Bars()
    write_classes(out, data.classes.values())
    boxed, count = any(example.labels.boxes for example in data.examples), 0
    for example, label in pseudo_label(
        open_encoders(progress), data.examples, data.classes, recipe, progress
    ):
        stem = str(PurePosixPath(example.name).with_suffix(""))
        write_masks(out, stem, label.indices, len(data.classes), label.instances if boxed else None)
        count += 1
    print(f"Wrote the masks of {count} images to {out}, as {format}.")
