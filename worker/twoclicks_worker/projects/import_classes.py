"""Which of a project's classes stands for each of a data set's."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal

from sqlalchemy.orm import Session

from twoclicks_core.class_parts import make_part
from twoclicks_core.errors import InputError
from twoclicks_core.label_store import map_classes, project_classes
from twoclicks_core.labels import Labels
from twoclicks_core.names import MAX_CLASSES, as_name, default_color, fold
from twoclicks_core.tables import LabelClass, Project

Choice = int | Literal["new", "skip"]


class ClassMap:
    """A class that is still to be made has a negative id, until `create` gives it a real one."""

    def __init__(
        self,
        names: Mapping[int, str],
        rows: Sequence[LabelClass],
        choices: Mapping[str, Choice],
        parents: Mapping[int, int] | None = None,
    ) -> None:
        """`names` and `parents` are the data set's, by id. `choices` is by those names."""
        if unknown := choices.keys() - set(names.values()):
            raise InputError(
                f"The data set has no class {min(unknown)!r}. Take the names in `classes` from its preview."
            )
        self.names, self._parents = names, parents or {}
        self._ids: dict[int, int] = {}
        self._new: dict[int, str] = {}
        self._had = len(rows)
        successors = {row.id: row.merged_into_id or row.id for row in rows}
        by_name = _ids_by_name(rows)
        for key, name in names.items():
            choice = choices.get(name, "new")
            if isinstance(choice, int):
                self._ids[key] = successors[choice]
            elif choice == "new":
                # A name that the project has is never made again, or a second run would add classes.
                self._ids[key] = by_name.setdefault(fold(as_name(name)), -key)
                if self._ids[key] == -key:
                    self._new[-key] = as_name(name)

    def existing_id(self, key: int) -> int | None:
        return class_id if (class_id := self._ids.get(key, 0)) > 0 else None

    def check_room(self) -> None:
        _check_room(self._had + len(self._new))

    def apply(self, labels: Labels) -> Labels:
        """In place. Done speaks only for the data set's classes that are taken."""

        def taken(class_ids: Sequence[int] | None) -> list[int]:
            return [key for key in (self._ids if class_ids is None else class_ids) if key in self._ids]

        outlined = labels.kinds != ("scribbles",)
        labels.boxes = [box for box in labels.boxes if box.class_id in self._ids]
        labels.masks = [mask for mask in labels.masks if mask.class_id in self._ids]
        labels.scribbles = [one for one in labels.scribbles if not one.class_id or one.class_id in self._ids]
        labels.tags = taken(labels.tags)
        # With all its objects skipped, an image has none of the other classes. Strokes prove no such thing.
        labels.done = labels.done and bool(labels.kinds or (outlined and self._ids))
        labels.done_class_ids = taken(labels.done_class_ids) if labels.done else None
        for region in labels.done_regions:
            region.class_ids = taken(region.class_ids)
        return map_classes(labels, self._ids)

    def create(self, session: Session, project_id: int) -> list[tuple[int, int]]:
        """Makes the missing classes, and the parts. Gives each negative id with the real one."""
        session.get_one(Project, project_id, with_for_update=True)
        rows = project_classes(session, project_id)
        by_name = _ids_by_name(rows)
        missing = [name for name in self._new.values() if fold(name) not in by_name]
        _check_room(len(rows) + len(missing))
        for index, name in enumerate(missing, len(rows)):
            session.add(LabelClass(project_id=project_id, name=name, color=default_color(index)))
        session.flush()
        rows = project_classes(session, project_id)
        by_name = _ids_by_name(rows)
        made = {key: by_name[fold(name)] for key, name in self._new.items()}
        self._ids = {key: made.get(class_id, class_id) for key, class_id in self._ids.items()}
        self._make_parts(rows)
        return list(made.items())

    def _make_parts(self, rows: Sequence[LabelClass]) -> None:
        """Where all that a class stands for is a part of one class, and the project says nothing else."""
        wholes = defaultdict(set)
        for key, class_id in self._ids.items():
            wholes[class_id].add(self._ids.get(self._parents.get(key, 0)))
        for row in rows:
            if len(wholes[row.id]) == 1 and not (row.part_of_id or row.merged_into_id):
                with suppress(InputError):
                    make_part(row, wholes[row.id].pop(), rows)


def _ids_by_name(rows: Sequence[LabelClass]) -> dict[str, int]:
    """A merged class's name leads to its successor, unless another class has taken that name."""
    merged_first = sorted(rows, key=lambda row: row.merged_into_id is None)
    return {fold(row.name): row.merged_into_id or row.id for row in merged_first}


def _check_room(count: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"The project would have {count} classes, and holds at most {MAX_CLASSES}. "
            "Skip some of the data set's, or map several to one."
        )
