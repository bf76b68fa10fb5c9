"""MATLAB's .mat files of versions 5 to 7, which may come from anyone.

SciPy trusts the sizes and types that a file declares, so they are checked here before it sees them.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from twoclicks_core.errors import InputError
from twoclicks_core.images import MAX_PIXELS

MAX_BYTES = 256 * 2**20
"""Of a file, before and after it is expanded."""
_MAX_ELEMENTS = 20_000
_MAX_DEPTH = 8
_HEADER = 128
_BYTE_ORDERS = {b"\x00\x01IM": "<", b"\x01\x00MI": ">"}
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _TEXT, _SPARSE, _LAST_NUMERIC = 1, 2, 4, 5, 15
_COMPLEX = 0x800


@contextmanager
def read_variables(file: Path | IO[bytes], expected: str) -> Iterator[dict[str, Any]]:
    """The variables by name. If the block fails to find its way in them, that is an InputError too.

    `expected` says what the file should be: "a groundTruth file of BSDS".
    """
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    if isinstance(file, Path):
        with file.open("rb") as opened:
            content = opened.read(MAX_BYTES + 1)
    else:
        content = file.read(MAX_BYTES + 1)
    wrong = ValueError, TypeError, LookupError, AttributeError, ArithmeticError
    try:
        variables = loadmat(BytesIO(_expand(content)), spmatrix=False)
    except (*wrong, OSError, MatReadError, struct.error, zlib.error) as error:
        raise InputError(
            f"The .mat file is cut off or damaged ({error}). Copy it again from the original."
        ) from None
    try:
        yield variables
    except wrong:
        raise InputError(f"The .mat file holds something else. Give {expected}.") from None


def first_variable(start: bytes) -> str | None:
    """Its name, from a file's first kilobytes. None if they are not those of a .mat file."""
    try:
        order, body = _BYTE_ORDERS[start[_HEADER - 4 : _HEADER]], start[_HEADER + 8 :]
        if struct.unpack_from(f"{order}I", start, _HEADER) == (_COMPRESSED,):
            body = zlib.decompressobj().decompress(body, 256)[8:]
        _flags, _dimensions, (_, name) = islice(_Walker(order).split(memoryview(body)), 3)
        return bytes(name).decode()
    except KeyError, ValueError, struct.error, zlib.error:
        return None


def check_size(labels: np.ndarray, size: tuple[int, int]) -> None:
    """That an array (h, w) from a file fits an image of `size` (width, height)."""
    if labels.shape != size[::-1]:
        raise InputError(
            f"The labels are {labels.shape[1]} x {labels.shape[0]} pixels, but should be "
            f"{size[0]} x {size[1]}. Save them at the size of their upright image."
        )


def _expand(content: bytes) -> bytes:
    """The same file, checked and with nothing compressed."""
    if content.startswith((b"MATLAB 7.3", b"\x89HDF")):
        raise InputError("The .mat file is of version 7.3 (HDF5). Save it again with save(..., '-v7').")
    order = _BYTE_ORDERS.get(content[_HEADER - 4 : _HEADER])
    if order is None or 0 in content[:4]:
        raise InputError("The file is not a .mat file that can be read. Save it with save(..., '-v7').")
    too_large = InputError(
        f"The .mat file holds more than {MAX_BYTES >> 20} MB. Scale its image down or cut it into tiles."
    )
    if len(content) > MAX_BYTES:
        raise too_large
    walker, room = _Walker(order), MAX_BYTES
    parts: list[bytes | memoryview] = [content[:_HEADER]]
    for kind, body in walker.split(memoryview(content)[_HEADER:]):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            kind, size = struct.unpack(f"{order}II", stream.decompress(body, 8))
            if size > room:
                raise too_large
            body = memoryview(stream.decompress(stream.unconsumed_tail, size + 1))
            if len(body) != size or not stream.eof:
                raise ValueError("a variable is not as long as it says")
        if kind != _MATRIX:
            raise ValueError("a variable is not an array")
        room -= len(body)
        walker.check_array(body, 0)
        parts += struct.pack(f"{order}II", kind, len(body)), body
    return b"".join(parts)


class _Walker:
    """Goes through a file's tagged elements, and raises ValueError where they do not add up."""

    def __init__(self, byte_order: str) -> None:
        self._order = byte_order
        self._elements = 0

    def split(self, content: memoryview) -> Iterator[tuple[int, memoryview]]:
        """The type and body of each element."""
        while content:
            self._elements += 1
            if self._elements > _MAX_ELEMENTS:
                raise InputError("The .mat file holds thousands of arrays. Save one image's labels in it.")
            kind, size = struct.unpack_from(f"{self._order}II", content)
            start, end = 8, 8 + size + (0 if kind == _COMPRESSED else -size % 8)
            if kind >> 16:  # Up to four bytes are kept in the tag itself.
                kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, 8
            if start + size > min(end, len(content)):
                raise ValueError("it ends too soon")
            yield kind, content[start : start + size]
            content = content[end:]

    def check_array(self, body: memoryview, depth: int) -> None:
        if not body and depth:
            return
        (_, flags), (_, dimensions), _, *parts = elements = list(self.split(body))
        (flag, _) = struct.unpack(f"{self._order}II", flags)
        shape = struct.unpack(f"{self._order}{min(len(dimensions) // 4, 32)}I", dimensions)
        form, count = flag & 0xFF, math.prod(shape)
        if max(count, *shape) > MAX_PIXELS:
            raise InputError(
                f"The .mat file has an array of {' x '.join(map(str, shape))}, over the limit of "
                f"{MAX_PIXELS // 10**6} megapixels. Scale its image down or cut it into tiles."
            )
        if form == _CELL:
            plain, nested = 0, count
        elif form == _STRUCT:
            (name_length,) = struct.unpack(f"{self._order}I", parts[0][1])
            plain, nested = 2, count * (len(parts[1][1]) // name_length)
        elif _TEXT <= form <= _LAST_NUMERIC:
            plain, nested = (3 if form == _SPARSE else 1) + bool(flag & _COMPLEX), 0
        else:
            raise InputError("The .mat file holds objects or functions. Save only arrays, cells and structs.")
        kinds = [_MATRIX if kind == _MATRIX else kind in _PLAIN_TYPES for kind, _ in elements]
        if (
            len(parts) != plain + nested
            or kinds != [True] * (3 + plain) + [_MATRIX] * nested
            or (form != _SPARSE and count > len(body))
            or depth > _MAX_DEPTH
        ):
            raise ValueError("an array is not what it says")
        for _, inner in parts[plain:]:
            self.check_array(inner, depth + 1)
