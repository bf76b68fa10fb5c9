"""The rules by which a class is a part of another: one level, so never a cycle."""

from collections.abc import Sequence

from twoclicks_core.errors import InputError
from twoclicks_core.tables import LabelClass


def make_part(row: LabelClass, whole_id: int | None, classes: Sequence[LabelClass]) -> None:
    """`classes` are all those of its project. None frees it. Raises InputError, with nothing changed."""
    if whole_id not in (None, row.part_of_id):
        whole = next((other for other in classes if other.id == whole_id and not other.merged_into_id), None)
        if whole is None:
            raise InputError(f"The project has no class {whole_id}, or it is merged. Choose one that it has.")
        if whole is row:
            raise InputError(f"{row.name} cannot be a part of itself. Choose another class.")
        if whole.part_of_id:
            raise InputError(f"{whole.name} is a part itself, and a part has no parts. Choose its object.")
        if parts := _parts_of(row, classes):
            raise InputError(
                f"{row.name} has parts, such as {parts[0].name}, so it cannot be one. Free them first."
            )
    row.part_of_id = whole_id


def hand_over_parts(merged: LabelClass, heir: LabelClass, classes: Sequence[LabelClass]) -> None:
    """For a merge. The heir stays what it was, and gains the other's parts. Raises InputError."""
    parts = _parts_of(merged, classes)
    if parts and heir.part_of_id:
        raise InputError(
            f"{heir.name} is a part, so it cannot take over the parts of {merged.name}. Free it first."
        )
    for part in parts:
        part.part_of_id = heir.id
    merged.part_of_id = None


def _parts_of(row: LabelClass, classes: Sequence[LabelClass]) -> list[LabelClass]:
    return [other for other in classes if other.part_of_id is not None and other.part_of_id == row.id]
