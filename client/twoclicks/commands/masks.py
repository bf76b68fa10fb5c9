"""`twoclicks masks`"""

from pathlib import Path, PurePosixPath

from twoclicks.commands.terminal import Bars, check_apart, kinds_to_read, open_encoders
from twoclicks_core.errors import InputError
from twoclicks_core.examples import Example
from twoclicks_core.formats.voc import read_voc, write_classes, write_masks
from twoclicks_core.labels import naming
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.labelling import instance_map


def masks(
    dataset: Path,
    out: Path,
    format: str,
    method: str | None,
    preset: str | None,
    labels: str | None,
    split: str | None,
) -> None:
    recipe = choose_recipe(method=method, preset=preset)
    if "boxes" not in kinds_to_read(labels, recipe.method):
        raise InputError(
            "Masks are made from boxes. Leave out --labels and --method, or choose ones with boxes."
        )
    check_apart(out, dataset)
    data = read_voc(dataset, ["boxes"], split, hold_back=False)
    progress = Bars()
    encoders = open_encoders(progress)
    write_classes(out, data.classes.values())

    def write(example: Example) -> None:
        with naming(str(example.path)):
            instances = instance_map(encoders, example, recipe.method)
        classes = [box.class_id for box in example.labels.boxes]
        write_masks(
            out, str(PurePosixPath(example.name).with_suffix("")), instances, classes, len(data.classes)
        )

    count = sum(1 for _ in progress.map("Making masks", write, data.examples))
    print(f"Wrote the masks of {count} images to {out}, as {format}.")
