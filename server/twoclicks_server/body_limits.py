"""How large a request's body may be, and what its JSON may hold."""

import re

import numpy as np
from fastapi import HTTPException

from twoclicks_core.images import MAX_BYTES

MAX_AUTH_BYTES = 16 * 2**10
MAX_JSON_BYTES = 32 * 2**20
MAX_UPLOAD_BYTES = 2 * 2**30
MAX_DATASET_BYTES = 200 * 2**30
MAX_JSON_VALUES = 2_000_000
MAX_JSON_DEPTH = 32
MAX_JSON_KEYS = 10_000

PREDICT = re.compile(r"/api/(models|projects)/\d+/predict")
_UPLOAD = re.compile(r"/api/projects/\d+/(images|boundaries)")
_DATASET = re.compile(r"/api/(archives|projects/\d+/(imports|imports/\w+/files)|models/\d+/batches/files)")
_MODEL = re.compile(r"/api/projects/\d+/models")

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}:,'))
_HIGH, _LOW = rb"\\u[dD][89abAB]..", rb"\\u[dD][c-fC-F].."
_NOT_TEXT = re.compile(rb"\\u0000|%b(?!%b)|%b(?<!%b%b)" % (_HIGH, _LOW, _LOW, _HIGH, _LOW))


def check_size(path: str, size: int) -> None:
    if size <= MAX_AUTH_BYTES:
        return
    limit, advice = _limit(path)
    if size > limit:
        stated = f"{limit // 2**20} MB" if limit >= 2**20 else f"{limit // 2**10} kB"
        raise HTTPException(413, f"The request is over the limit of {stated}. {advice}")


def check_json(body: bytes) -> None:
    """Before it is parsed, as three bytes of JSON can become a hundred in memory."""
    try:
        is_utf8 = "\0" not in body.decode()  # Python's parser would also take UTF-16, which has NULs.
    except UnicodeDecodeError:
        is_utf8 = False
    if not is_utf8:
        raise HTTPException(422, "The body is not valid JSON. Send it as UTF-8.")
    # Now every backslash begins an escape, and every quotation mark begins or ends a string.
    plain = body.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    if found := _NOT_TEXT.search(plain):
        raise HTTPException(
            422,
            f"The body has {found[0].decode(errors='replace')} at byte {found.start()}. "
            "Text cannot hold a NUL or half of a surrogate pair: leave it out.",
        )
    _check_structure(plain.translate(None, _NOT_STRUCTURE))


def _limit(path: str) -> tuple[int, str]:
    """Bytes, and what to do about a body that has more."""
    if path.startswith("/api/auth/"):
        return MAX_AUTH_BYTES, "Send only a name and a password."
    if _UPLOAD.fullmatch(path):
        return MAX_UPLOAD_BYTES, "Send fewer files at a time."
    if _DATASET.fullmatch(path):
        return MAX_DATASET_BYTES, "Split the data set, or add it from a folder on the server."
    if _MODEL.fullmatch(path):
        return MAX_BYTES, "Send a file that twoclicks wrote."
    if PREDICT.fullmatch(path):
        return MAX_BYTES, "Scale the image down or save it as JPEG."
    return MAX_JSON_BYTES, "Send less at a time."


def _check_structure(punctuation: bytes) -> None:
    codes = np.frombuffer(punctuation, np.uint8)
    is_quote = codes == ord('"')
    marks = codes[~(np.logical_xor.accumulate(is_quote) | is_quote)].tobytes()
    # A value has at most two brackets, a colon and a comma.
    if sum(map(marks.count, b",[{")) > MAX_JSON_VALUES or len(marks) > 4 * MAX_JSON_VALUES:
        raise HTTPException(413, f"The body has over {MAX_JSON_VALUES:,} values. Send less at a time.")
    keys = [0]
    for mark in marks.replace(b",", b"").decode():
        if mark == ":":
            keys[-1] += 1
            if keys[-1] > MAX_JSON_KEYS:
                raise HTTPException(413, f"An object has over {MAX_JSON_KEYS:,} keys. Send less at a time.")
        elif mark in "[{":
            keys.append(0)
            if len(keys) > MAX_JSON_DEPTH + 1:
                raise HTTPException(422, f"The body is nested over {MAX_JSON_DEPTH} deep. Check its form.")
        elif len(keys) > 1:
            keys.pop()
