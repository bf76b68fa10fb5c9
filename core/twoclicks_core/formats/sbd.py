"""The Semantic Boundaries Dataset: img/, cls/ and inst/, with a list of each split beside them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twoclicks_core.errors import InputError
from twoclicks_core.formats.folders import child
from twoclicks_core.formats.matlab import check_size, read_variables
from twoclicks_core.labels import TrueMask, naming
from twoclicks_core.masks import split_indices

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable"),
    *("dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
"""Those of PASCAL VOC, from index 1. The set itself does not list them."""


def is_sbd(root: Path) -> bool:
    return any(child(root, "cls").rglob("*.mat"))


def read_segmentation(
    path: Path, size: tuple[int, int] | None = None, highest: int = 255
) -> NDArray[np.uint16]:
    """(h, w): class indices from a file of cls/, and k on the k-th object from one of inst/.

    It is checked against the image's `size` (width, height) and the `highest` index in use.
    """
    with _read_struct(path) as struct:
        indices = struct["Segmentation"].item()
        if not isinstance(indices, np.ndarray) or indices.ndim != 2 or not indices.min() >= 0:
            raise ValueError
        if size:
            check_size(indices, size)
        if indices.max() > highest:
            raise InputError(
                f"The file has the index {indices.max()}, but they end at {highest}. "
                "List every class in classes.txt, background first."
            )
        return np.ascontiguousarray(indices, np.uint16)


def read_outlines(path: Path) -> dict[int, NDArray[np.bool_]]:
    """The set's own outlines (h, w), by the index of each class or object that has any."""
    with _read_struct(path) as struct:
        outlines = {}
        for index, sparse in enumerate(struct["Boundaries"].item().ravel(), 1):
            sparse.check_format()
            if sparse.shape != struct["Segmentation"].item().shape:
                raise ValueError
            if sparse.count_nonzero():
                outlines[index] = sparse.astype(bool).toarray(order="C")
        return outlines


def read_masks(cls: Path, inst: Path | None, size: tuple[int, int], highest: int) -> list[TrueMask]:
    """A mask for each object, or with no `inst` for each class. Class ids are the file's indices."""
    classes = read_segmentation(cls, size, highest)
    masks = []
    for _, mask in split_indices(read_segmentation(inst, size) if inst else classes):
        if class_id := int(np.bincount(classes[mask.window][mask.pixels]).argmax()):
            masks.append(TrueMask(class_id=class_id, rle=mask.to_rle(), unsplit=not inst))
    return masks


@contextmanager
def _read_struct(path: Path) -> Iterator[Any]:
    with naming(str(path)), read_variables(path, "a file from SBD's cls/ or inst/") as variables:
        yield variables["GTcls" if "GTcls" in variables else "GTinst"]
