"""Binary masks: cropped to their object in memory, COCO run-length encoded in JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask
from pydantic import BaseModel, PositiveInt

from twoclicks_core.errors import InputError


class Rle(BaseModel):
    """COCO's compressed run-length encoding: column by column, starting with a run of zeros."""

    size: tuple[PositiveInt, PositiveInt]
    """(height, width)"""
    counts: str

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        """Of one or more well-formed masks of the same size."""
        merged = coco_mask.merge([part.model_dump(mode="json") for part in parts])
        return cls(size=parts[0].size, counts=merged["counts"].decode())

    def sample(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """bool (h, w): the mask at another `size` (w, h), without decoding it at its own."""
        rows, columns = (
            ((np.arange(new) + 0.5) * old / new).astype(np.int64)
            for new, old in zip(size[::-1], self.size, strict=True)
        )
        places = columns * self.size[0] + rows[:, None]
        return np.asarray(np.searchsorted(self.runs().cumsum(), places, side="right") % 2 == 1)

    def runs(self) -> NDArray[np.int64]:
        """The run lengths. Checked here, as pycocotools reads past the end of a malformed string."""
        codes = np.frombuffer(self.counts.encode(errors="surrogatepass"), np.uint8).astype(np.int64) - 48
        if not len(codes) or codes.min() < 0 or codes.max() > 63 or codes[-1] & 32:
            raise InputError("The mask's counts are not COCO RLE. Encode it with pycocotools.mask.encode.")
        # A number is a little-endian group of 5-bit digits: bit 5 says "more", the last bit 4 is the sign.
        ends = np.flatnonzero(codes & 32 == 0)
        starts = np.concatenate([[0], ends[:-1] + 1])
        digits = ends - starts + 1
        shifts = 5 * (np.arange(len(codes)) - np.repeat(starts, digits))
        runs: NDArray[np.int64] = np.add.reduceat((codes & 31) << shifts, starts)
        runs -= (codes[ends] >> 4 & 1) << 5 * digits
        # From the fourth on, a number is the difference from the run two places earlier.
        runs[1::2] = runs[1::2].cumsum()
        runs[2::2] = runs[2::2].cumsum()
        height, width = self.size
        if runs.min() < 0 or runs.max() > height * width or runs.sum() != height * width:
            raise InputError(
                f"The mask's runs do not add up to its {width} x {height} pixels. "
                "Encode it again, with size as [height, width]."
            )
        return runs


@dataclass(frozen=True)
class Mask:
    """`pixels` is bool (h, w), and starts at (`left`, `top`) of an image of `size` (width, height)."""

    pixels: NDArray[np.bool_]
    left: int
    top: int
    size: tuple[int, int]

    @classmethod
    def from_array(cls, pixels: NDArray[np.bool_]) -> Self:
        """`pixels` is (height, width) of the whole image."""
        return cls(pixels, 0, 0, (pixels.shape[1], pixels.shape[0])).cropped()

    @classmethod
    def from_rle(cls, rle: Rle) -> Self:
        height, width = rle.size
        edges = rle.runs().cumsum()
        edges = edges[: len(edges) // 2 * 2]
        if not len(edges) or edges[0] == edges[-1]:
            return cls(np.zeros((0, 0), bool), 0, 0, (width, height))
        left, right = int(edges[0] // height), int(-(-edges[-1] // height))
        runs = np.diff(edges, prepend=left * height, append=right * height)
        columns = np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(-1, height)
        return cls(columns.T, left, 0, (width, height)).cropped()

    def cropped(self) -> Self:
        """The same mask in the smallest window that holds it."""
        rows, columns = (np.flatnonzero(self.pixels.any(axis=axis)).tolist() for axis in (1, 0))
        if not rows:
            return replace(self, pixels=self.pixels[:0, :0])
        pixels = np.ascontiguousarray(self.pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1])
        return replace(self, pixels=pixels, left=self.left + columns[0], top=self.top + rows[0])

    @property
    def box(self) -> tuple[int, int, int, int]:
        """(x0, y0, x1, y1) of the window."""
        return self.left, self.top, self.left + self.pixels.shape[1], self.top + self.pixels.shape[0]

    @property
    def window(self) -> tuple[slice, slice]:
        """Indexes the rows and columns of the image that `pixels` covers."""
        x0, y0, x1, y1 = self.box
        return slice(y0, y1), slice(x0, x1)

    def to_array(self) -> NDArray[np.bool_]:
        """bool (height, width) of the whole image."""
        whole = np.zeros(self.size[::-1], bool)
        whole[self.window] = self.pixels
        return whole

    def to_rle(self) -> Rle:
        width, height = self.size
        padded = np.zeros((self.pixels.shape[1], self.pixels.shape[0] + 2), bool)
        padded[:, 1:-1] = self.pixels.T
        columns, rows = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), padded.shape[1] - 1)
        edges, repeats = np.unique((columns + self.left) * height + rows + self.top, return_counts=True)
        # A run that reaches the foot of a column and goes on at the head of the next is one run.
        edges = edges[(repeats == 1) & (edges < width * height)]
        runs = np.diff(edges, prepend=0, append=width * height)
        encoded = coco_mask.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)
        return Rle(size=(height, width), counts=encoded["counts"].decode())


def split_indices(indices: NDArray[np.uint16]) -> Iterator[tuple[int, Mask]]:
    """Each value but 0 that `indices` (height, width) holds, in order, with its pixels."""
    present = np.zeros(int(indices.max()) + 1, bool)
    present[indices] = True
    for index in np.flatnonzero(present).tolist():
        if index:
            yield index, Mask.from_array(indices == index)


def stacking_order(masks: Sequence[Mask]) -> list[int]:
    """Indices from the bottom up: a smaller object lies on top of a larger one."""
    return sorted(range(len(masks)), key=lambda index: -np.count_nonzero(masks[index].pixels))


def paint_objects(masks: Sequence[Mask], size: tuple[int, int]) -> NDArray[np.int32]:
    """(height, width) of their image, with k where the k-th mask lies on top and 0 where none does."""
    objects = np.zeros(size[::-1], np.int32)
    for number in stacking_order(masks):
        objects[masks[number].window][masks[number].pixels] = number + 1
    return objects
