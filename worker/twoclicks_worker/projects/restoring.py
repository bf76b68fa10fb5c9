"""Turns an archive's records into rows, with this server's ids, in a project that is hidden until the end."""

import hashlib
import re
import uuid
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import insert, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from twoclicks_core import tables
from twoclicks_core.archives import records
from twoclicks_core.archives.reading import Archive, DamagedError, blaming
from twoclicks_core.blobs import FolderStore, image_key
from twoclicks_core.class_parts import make_part
from twoclicks_core.errors import InputError
from twoclicks_core.images import decode, upright_size
from twoclicks_core.label_store import class_uses, entry_columns, label_columns, map_classes, project_classes
from twoclicks_core.labels import Boundaries, Labels, clip_box
from twoclicks_core.names import MAX_CLASSES, fold
from twoclicks_core.pictures import LONG_SIDES
from twoclicks_core.pseudo_labels import copy_easiness
from twoclicks_worker.context import Context, RunningJob

Row = dict[str, Any]
_ROWS_AT_ONCE, _BYTES_AT_ONCE = 500, 4 * 2**20
_MARK = re.compile(r" \(archive( \d+)?\)$")
_NO_MEMBERS = "An archive has no members, and its authors cannot sign in. Invite people to the project."


class _Ids(dict[int, int]):
    """From the archive's ids to this server's."""

    def __init__(self, noun: str) -> None:
        self._noun = noun

    def __missing__(self, key: int) -> int:
        raise InputError(f"There is no {self._noun} {key} in the archive.")

    def optional(self, key: int | None) -> int | None:
        return None if key is None else self[key]


@dataclass(frozen=True, slots=True)
class _Image:
    size: tuple[int, int]
    latest_revision_id: int | None
    """The archive's."""
    done_at: datetime | None


class Restoration:
    """Images and models wait in `waiting`, so that a restore that fails leaves none of them behind."""

    def __init__(self, context: Context, job: RunningJob, archive: Archive, waiting: FolderStore) -> None:
        self._context, self._job, self._archive, self._waiting = context, job, archive, waiting
        self._own = {"project_id": job.project_id}
        self._authors, self._classes, self._images = _Ids("user"), _Ids("class"), _Ids("image")
        self._revisions, self._jobs, self._models = _Ids("revision"), _Ids("job"), _Ids("model")
        self._runs = _Ids("run of pseudo-labels")
        self._names: Counter[str] = Counter()
        self._class_records: dict[int, records.LabelClass] = {}
        self._merges: dict[int, int] = {}
        self._about: dict[int, _Image] = {}
        self._with_labels: set[int] = set()
        self._tasks: dict[int, str] = {}
        self._files: set[str] = set()
        self._shown = 0

    def run(self) -> None:
        self._add(records.Author, self._author, self._authors)
        self._add(records.LabelClass, self._class, self._classes)
        self._merge_classes()
        self._make_parts()
        self._add(records.Image, self._image, self._images)
        self._add(records.Revision, self._revision, self._revisions, self._make_current)
        for key, image in self._about.items():
            if image.latest_revision_id is not None and key not in self._with_labels:
                raise DamagedError(records.Revision.file(), f"The labels of image {key} are missing.")
        self._add(records.Dismissal, self._dismissal)
        self._add(records.Comment, self._comment)
        self._add(records.Job, self._done_job, self._jobs)
        self._add(records.JobLog, lambda line: line.model_dump() | {"job_id": self._jobs[line.job_id]})
        self._add(records.Model, self._model, self._models, self._credit_jobs)
        self._add(records.Promotion, self._promotion)
        self._add(records.PseudoRun, self._run, self._runs)
        self._add(records.PseudoLabel, self._pseudo_label)
        self._publish()

    def _add[Kind: records.Record](
        self,
        kind: type[Kind],
        convert: Callable[[Kind], Row],
        ids: _Ids | None = None,
        then: Callable[[Session, Sequence[Kind]], None] | None = None,
    ) -> None:
        """`ids` learns the new rows' ids, and `then` runs in the transaction of each batch."""
        table: Any = kind.table.__table__
        for batch, rows in self._batches(kind, convert):
            try:
                with self._context.database.write() as session:
                    if ids is None:
                        session.execute(insert(table), rows)
                    else:
                        old = [row.pop("id") for row in rows]
                        query = insert(table).returning(table.c.id, sort_by_parameter_order=True)
                        ids.update(zip(old, session.scalars(query, rows), strict=True))
                    if then:
                        then(session, batch)
            except IntegrityError:
                raise DamagedError(kind.file(), "Two of its records are about the same thing.") from None

    def _batches[Kind: records.Record](
        self, kind: type[Kind], convert: Callable[[Kind], Row]
    ) -> Iterator[tuple[list[Kind], list[Row]]]:
        """Checked and converted outside of any transaction, as that is what takes the time."""
        batch, rows, size, last_id = [], [], 0, -1
        for place, length, record in self._archive.records(kind):
            self._job.report("Restoring", 0.95 * self._archive.progress)
            with blaming(place):
                if isinstance(record, records.Numbered):
                    # New ids must be in the same order: that of the classes, and of an image's history.
                    if record.id <= last_id:
                        raise InputError(f"Its id {record.id} does not rise above the one before.")
                    last_id = record.id
                rows.append(convert(record))
            batch.append(record)
            size += length
            if len(batch) >= _ROWS_AT_ONCE or size >= _BYTES_AT_ONCE:
                yield batch, rows
                batch, rows, size = [], [], 0
        if batch:
            yield batch, rows

    def _author(self, author: records.Author) -> Row:
        name = _MARK.sub("", author.name)
        self._names[fold(name)] += 1
        count = self._names[fold(name)]
        return {
            "id": author.id,
            "name": f"{name} (archive {count})" if count > 1 else f"{name} (archive)",
            # No name folds to capitals, so no one can sign in as this, and the real name stays free.
            "folded_name": f"AUTHOR {self._job.project_id} {author.id}",
            "restored_with": self._job.project_id,
        }

    def _class(self, one: records.LabelClass) -> Row:
        self._class_records[one.id] = one
        if len(self._class_records) > MAX_CLASSES:
            raise InputError(f"A project holds at most {MAX_CLASSES} classes.")
        return one.model_dump(exclude={"merged_into_id", "part_of_id"}) | self._own

    def _merge_classes(self) -> None:
        unmerged = {key: one for key, one in self._class_records.items() if one.merged_into_id is None}
        with blaming(records.LabelClass.file()), self._context.database.write() as session:
            for name, count in Counter(fold(one.name) for one in unmerged.values()).items():
                if count > 1:
                    raise InputError(f"Two classes have the name {name}.")
            for key, one in self._class_records.items():
                if one.merged_into_id is not None:
                    if one.merged_into_id not in unmerged:
                        raise InputError(f"Class {key} is merged into one that is missing or merged itself.")
                    row = session.get_one(tables.LabelClass, self._classes[key])
                    self._merges[row.id] = self._classes[one.merged_into_id]
                    row.merged_into_id, row.archived = self._merges[row.id], True

    def _make_parts(self) -> None:
        wholes = {self._classes[key]: one.part_of_id for key, one in self._class_records.items()}
        with blaming(records.LabelClass.file()), self._context.database.write() as session:
            rows = project_classes(session, self._job.project_id)
            for row in (row for row in rows if not row.merged_into_id):
                make_part(row, self._classes.optional(wholes[row.id]), rows)

    def _image(self, image: records.Image) -> Row:
        size = self._take_image(image.digest)
        if size != (image.width, image.height):
            raise InputError(f"{image.name} is {size[0]} x {size[1]} pixels, which the record does not say.")
        if image.original_digest and image_key(image.original_digest) not in self._files:
            self._take_image(image.original_digest)
        self._about[image.id] = _Image(size, image.latest_revision_id, image.done_at)
        self._shown += image.deleted_at is None
        author = {"labelled_by_id": self._authors.optional(image.labelled_by_id)}
        return image.model_dump(exclude={"latest_revision_id", "done_at"}) | self._own | author

    def _take_image(self, digest: str) -> tuple[int, int]:
        """Gives its size. Even if this server has the file, the archive must hold it too."""
        name, key = records.image_file(digest), image_key(digest)
        with self._archive.open_blob(name) as member:
            self._waiting.put(key, member, durable=False)
        self._files.add(key)
        with blaming(name), self._waiting.file(key).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != digest:
                raise InputError("Its bytes have changed.")
            decode(file, long_side=LONG_SIDES["thumbnail"])
            return upright_size(file)

    def _size(self, image_id: int) -> tuple[int, int]:
        if image_id not in self._about:
            raise InputError(f"There is no image {image_id} in the archive.")
        return self._about[image_id].size

    def _revision(self, entry: records.Revision) -> Row:
        entry.labels.fit(*self._size(entry.image_id), self._classes.keys())
        ids = {"image_id": self._images[entry.image_id], "user_id": self._authors.optional(entry.user_id)}
        labels = entry_columns(map_classes(entry.labels, self._classes))
        return entry.model_dump(exclude={"labels"}) | ids | labels

    def _make_current(self, session: Session, entries: Sequence[records.Revision]) -> None:
        images, uses = [], []
        for entry in entries:
            image, image_id = self._about[entry.image_id], self._images[entry.image_id]
            if image.latest_revision_id == entry.id:
                self._with_labels.add(entry.image_id)
                current = {"revision": entry.revision, "latest_revision_id": self._revisions[entry.id]}
                images.append({"id": image_id} | current | label_columns(entry.labels, image.done_at))
                uses += class_uses(image_id, map_classes(entry.labels, self._merges))
        if images:
            session.execute(update(tables.Image), images)
        if uses:
            session.execute(insert(tables.ImageClass), uses)

    def _dismissal(self, one: records.Dismissal) -> Row:
        box = list(clip_box(one.box, *self._size(one.image_id)))
        return {"image_id": self._images[one.image_id], "class_id": self._classes[one.class_id], "box": box}

    def _comment(self, one: records.Comment) -> Row:
        return one.model_dump() | {
            "image_id": self._images[one.image_id],
            "user_id": self._authors[one.user_id],
        }

    def _done_job(self, job: records.Job) -> Row:
        return (
            job.model_dump(exclude_unset=True) | self._own | {"state": "done", "phase": "Done", "progress": 1}
        )

    def _model(self, model: records.Model) -> Row:
        # Only an archive with models waits for torch.
        from twoclicks_worker.projects.foreign_models import ForeignModel

        name, key = records.model_file(model.id), f"models/{uuid.uuid4().hex}.safetensors"
        with self._archive.open_blob(name) as member:
            self._waiting.put("model", member, durable=False)
        with blaming(name):
            foreign = ForeignModel(self._waiting.file("model"))
            classes = {self._classes[class_id]: title for class_id, title in foreign.classes.items()}
        columns = foreign.store(self._waiting, key, classes)
        self._files.add(key)
        self._tasks[model.id] = columns["task"]
        for score in model.report.scores:
            for of_class in score.classes:
                of_class.class_id = self._classes[of_class.class_id]
            for of_image in score.worst:
                of_image.image_id = self._images[of_image.image_id]
        return model.model_dump() | self._own | columns | {"job_id": self._jobs[model.job_id]}

    def _credit_jobs(self, session: Session, models: Sequence[records.Model]) -> None:
        made = [{"id": self._jobs[model.job_id], "model_id": self._models[model.id]} for model in models]
        session.execute(update(tables.Job), made)

    def _promotion(self, one: records.Promotion) -> Row:
        return self._own | {"model_id": self._models[one.model_id], "task": self._tasks[one.model_id]}

    def _run(self, run: records.PseudoRun) -> Row:
        # The newest revision that it read may have been another project's.
        old = list(self._revisions)
        read = bisect_right(old, run.revision_id)
        newest = self._revisions[old[read - 1]] if read else 0
        return run.model_dump() | self._own | {"job_id": self._jobs[run.job_id], "revision_id": newest}

    def _pseudo_label(self, one: records.PseudoLabel) -> Row:
        size = self._size(one.image_id)
        for mask in one.masks:
            mask.class_id = self._classes[mask.class_id]
        for rle in (one.unsure, *one.objects, *(mask.rle for mask in one.masks)):
            Labels(boundaries=[Boundaries(rle=rle)]).fit(*size, set())
        ids = {"run_id": self._runs[one.run_id], "image_id": self._images[one.image_id]}
        return one.model_dump(mode="json") | ids

    def _publish(self) -> None:
        self._job.report(phase := "Putting the files in place", 0.95)  # A job that was cancelled stops here.
        for _ in self._context.blobs.take(self._waiting, list(self._files)):
            self._job.report(phase, 0.95)
        copy_easiness(self._context.database, self._job.project_id)

        def finish(session: Session) -> None:
            project = session.get_one(tables.Project, self._job.project_id)
            project.restoring, project.deleted_at = False, None
            result = {"images": self._shown, "models": len(self._models), "notes": [_NO_MEMBERS]}
            self._job.finish(session, None, result)

        self._job.commit(finish)
