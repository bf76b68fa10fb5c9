"""`twoclicks convert`"""

from pathlib import Path

from tqdm import tqdm

from twoclicks.commands.sources import check_apart, check_out, output_sink, report_losses, report_skipped
from twoclicks_core.errors import InputError
from twoclicks_core.formats.datasets import open_dataset, read_dataset, write_dataset
from twoclicks_core.labels import KINDS


def convert(
    dataset: Path,
    out: Path,
    format: str,
    source_format: str | None,
    labels: str | None,
    split: str | None,
    skip_bad: bool,
    images: bool,
) -> None:
    names = [name for part in (labels or "").split(",") if (name := part.strip().lower())] or list(KINDS)
    if unknown := [name for name in names if name not in KINDS]:
        raise InputError(f"There are no labels of the kind {unknown[0]!r}. Give some of: {', '.join(KINDS)}.")
    kinds = [kind for kind in KINDS if kind in names]
    check_apart(out, dataset)
    with open_dataset(dataset) as root:
        data = read_dataset(
            root, kinds, split, hold_back=False, unlabelled=True, format=source_format, leave_out=out
        )
        report_skipped(data, skip_bad)
        check_out(out, data)
        examples = tqdm(data.examples, "Converting", unit=" images", delay=2, disable=None)
        sink = output_sink(out, dataset)
        report_losses(
            write_dataset(format, data.classes, examples, sink, images=images, parents=data.parents)
        )
    labelled = sum(example.is_labelled for example in data.examples)
    print(
        f"Wrote {len(data.examples)} images, {labelled} with labels, from {data.format} to {out} as {format}."
    )
