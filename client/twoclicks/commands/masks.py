"""`twoclicks masks`"""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from twoclicks.commands.sources import check_apart, check_out, output_sink, report_losses, report_skipped
from twoclicks.commands.terminal import Bars, kinds_to_read, open_encoders
from twoclicks_core.examples import Example
from twoclicks_core.formats.conversion import outlined
from twoclicks_core.formats.datasets import open_dataset, read_dataset, write_dataset
from twoclicks_core.formats.index_png import write_indices
from twoclicks_core.labels import Labels
from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.pseudo_labels import PseudoLabel, pseudo_label


def masks(
    dataset: Path,
    out: Path,
    format: str,
    method: str | None,
    preset: str | None,
    dense_crf: bool,
    labels: str | None,
    split: str | None,
    source_format: str | None = None,
    skip_bad: bool = False,
    images: bool = True,
) -> None:
    recipe = choose_recipe(method=method, preset=preset, dense_crf=dense_crf)
    kinds = kinds_to_read(labels, recipe.method)
    if labels is None and recipe.method.name == "auto":
        # A true mask would only be copied.
        kinds = tuple(kind for kind in kinds if kind != "masks")
    check_apart(out, dataset)
    with open_dataset(dataset) as root, tempfile.TemporaryDirectory(prefix="twoclicks-") as scratch:
        data = read_dataset(root, kinds, split, hold_back=False, format=source_format, leave_out=out)
        report_skipped(data, skip_bad)
        check_out(out, data)
        progress = Bars()
        made = pseudo_label(open_encoders(progress), data.examples, data.classes, recipe, progress)
        boxed = any(example.labels.boxes for example in data.examples)
        unfinished = {example.name for example in data.examples if _is_unfinished(example, data.classes)}
        examples = _with_maps(made, len(data.classes), boxed, Path(scratch), unfinished)
        sink = output_sink(out, dataset)
        report_losses(
            write_dataset(
                format,
                data.classes,
                examples,
                sink,
                images=images,
                unfinished=unfinished,
                parents=data.parents,
            )
        )
    print(f"Wrote the masks of {len(data.examples)} images to {out}, as {format}.")


def _is_unfinished(example: Example, classes: dict[int, str]) -> bool:
    """Whether it may show objects that its mask will lack. Scribbles never claim to show all."""
    if example.mask_map:
        return not outlined(example, list(classes)).done
    labels = example.labels
    return not labels.done and bool(labels.boxes or labels.masks or labels.tags)


def _with_maps(
    made: Iterable[tuple[Example, PseudoLabel]],
    classes: int,
    boxed: bool,
    scratch: Path,
    unfinished: set[str],
) -> Iterator[Example]:
    """Each one's maps last until the next is asked for."""
    for example, label in made:
        mask_map, instance_map = scratch / "classes.png", scratch / "objects.png" if boxed else None
        write_indices(mask_map, label.indices, classes)
        if instance_map:
            write_indices(instance_map, label.instances, len(example.labels.boxes))
        labels = Labels(
            boxes=example.labels.boxes, tags=example.labels.tags, done=example.name not in unfinished
        )
        yield replace(example, labels=labels, mask_map=mask_map, instance_map=instance_map, scribble_map=None)
