"""`twoclicks train` and `twoclicks predict`"""

from pathlib import Path

from twoclicks.commands.terminal import Bars, check_apart, kinds_to_read, open_encoders
from twoclicks_core.blobs import atomic_write
from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import find_files
from twoclicks_core.formats.index_png import write_indices
from twoclicks_core.formats.voc import read_voc, write_classes
from twoclicks_core.images import SUFFIXES
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline import training
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.pipeline.photo import Photo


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
) -> None:
    recipe = choose_recipe(task, method, preset, dense_crf)
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file, such as {out / 'model.safetensors'}.")
    data = read_voc(dataset, kinds_to_read(labels, recipe.method), split, hold_back=True)
    progress = Bars()
    encoders, checkpoint = open_encoders(progress), out.with_name(f"{out.name}.checkpoint")
    # Opened first, so that a place that cannot be written costs no training.
    with atomic_write(out) as file:
        trained = training.train(encoders, data.examples, data.classes, recipe, progress, seed, checkpoint)
        file.write(trained.model.to_bytes())
    checkpoint.unlink(missing_ok=True)
    print(f"Wrote a model trained on {trained.images} images to {out}.")


def predict(model: Path, images: Path, out: Path) -> None:
    check_apart(out, images.parent if images.is_file() else images)
    files = {images.stem: images} if images.is_file() else find_files(images, SUFFIXES, leave_out=out)
    if not files:
        raise InputError(f"There is no image at {images}. Give an image or a folder of them.")
    progress = Bars()
    encoders = open_encoders(progress)
    loaded = Model.load(model, encoders.networks.device)
    write_classes(out, loaded.info.classes.values())

    def write(name: str) -> bool:
        try:
            indices = loaded.predict(encoders, Photo(files[name]), keep=False)
        except InputError as error:
            progress.log(f"{files[name]}: {error}")
            return False
        write_indices(out / f"{name}.png", indices, len(loaded.info.classes))
        return True

    written = sum(progress.map("Predicting", write, list(files)))
    print(f"Wrote {written} predictions to {out}.")
    if written < len(files):
        raise InputError(f"{len(files) - written} of the images could not be read; each is named above.")
