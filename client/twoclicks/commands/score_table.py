"""Scores as `twoclicks evaluate` prints them."""

from collections.abc import Sequence
from itertools import zip_longest


def print_scores(rows: Sequence[tuple[str, Sequence[float | None]]], headings: Sequence[str] = ()) -> None:
    """Each row is a name and its scores from 0 to 1, which are shown in percent."""
    lines = [
        (name, ["-" if score is None else f"{100 * score:.2f}" for score in scores]) for name, scores in rows
    ]
    width = max(len(name) for name, _ in rows)
    for name, texts in [("", list(headings)), *lines] if headings else lines:
        cells = (text.rjust(max(6, len(above))) for text, above in zip_longest(texts, headings, fillvalue=""))
        print(f"{name:<{width}}", *cells, sep="  ")
