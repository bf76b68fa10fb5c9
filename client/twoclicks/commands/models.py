"""`twoclicks train`"""

from dataclasses import replace
from pathlib import Path

from twoclicks.commands.sources import report_skipped
from twoclicks.commands.terminal import Bars, kinds_to_read, open_encoders
from twoclicks_core.blobs import atomic_write
from twoclicks_core.errors import InputError
from twoclicks_core.formats.datasets import open_dataset, read_dataset
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline import tasks


def train(
    dataset: Path,
    out: Path,
    task: str,
    method: str | None,
    preset: str | None,
    dense_crf: bool,
    labels: str | None,
    split: str | None,
    seed: int,
    detector: str | None,
    source_format: str | None = None,
    skip_bad: bool = False,
) -> None:
    recipe = choose_recipe(task, method, preset, dense_crf, detector)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as {out / 'model.safetensors'}.")
    kinds = kinds_to_read(labels, recipe.method)
    with open_dataset(dataset) as root:
        unlabelled = recipe.finds_boundaries
        data = read_dataset(root, kinds, split, hold_back=True, unlabelled=unlabelled, format=source_format)
        report_skipped(data, skip_bad)
        recipe, progress = replace(recipe, parents=data.parents), Bars()
        encoders, checkpoint = open_encoders(progress), out.with_name(f"{out.name}.checkpoint")
        # Opened first, so that a place that cannot be written costs no training.
        with atomic_write(out) as file:
            trained = tasks.train(encoders, data.examples, data.classes, recipe, progress, seed, checkpoint)
            file.write(trained.model.to_bytes())
    checkpoint.unlink(missing_ok=True)
    print(f"Wrote a model trained on {trained.images} images to {out}.")
