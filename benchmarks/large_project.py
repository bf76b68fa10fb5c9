"""Fills a project with rows, as months of a team's work would. No image file is stored."""

import hashlib
import random
from collections.abc import Sequence
from datetime import timedelta
from itertools import batched
from typing import Any

from sqlalchemy import func, insert, select

from twoclicks_core.database import Database
from twoclicks_core.label_store import class_uses, entry_columns, label_columns, project_classes
from twoclicks_core.labels import Box, Labels
from twoclicks_core.tables import Image, ImageClass, LabelRevision, now

SIZE = (800, 600)
LABELLED_SHARE = 0.8
"""The first in the order of names, so that the queue has the most to pass over."""
BOXES = (12, 13)
FOLDERS = 100
_DRAWINGS = 2000


def drawing(chance: random.Random, class_ids: Sequence[int], count: int) -> Labels:
    """Boxes of three classes, of which the project's first is in most images."""
    present = chance.choices(class_ids, [1 / rank for rank in range(1, len(class_ids) + 1)], k=3)
    corners = [(chance.randrange(400), chance.randrange(300)) for _ in range(count)]
    return Labels(
        boxes=[Box(class_id=chance.choice(present), box=(x, y, x + 200, y + 150)) for x, y in corners]
    )


def fill(database: Database, project_id: int, user_ids: Sequence[int], count: int) -> None:
    """With ten boxes an image on average. Call it while nothing else writes."""
    chance = random.Random(0)
    with database.write(patient=True) as session:
        class_ids = [row.id for row in project_classes(session, project_id)]
        drawings = [drawing(chance, class_ids, BOXES[number % 2]) for number in range(_DRAWINGS)]
        for labels in drawings:
            labels.done, labels.done_class_ids = True, class_ids
        columns = [(label_columns(one), entry_columns(one), class_uses(0, one)) for one in drawings]
        last_entry = session.scalar(select(func.max(LabelRevision.id))) or 0
        connection = session.connection()
        for numbers in batched(range(count), 5000, strict=False):
            images = [_unlabelled(chance, project_id, number, count) for number in numbers]
            labelled = [number for number in numbers if number < LABELLED_SHARE * count]
            for number, image in zip(labelled, images, strict=False):
                image |= columns[number % _DRAWINGS][0] | _finished(chance, user_ids)
                image["latest_revision_id"] = last_entry + 1 + number
            last_image = connection.scalar(select(func.max(Image.id))) or 0
            connection.execute(insert(Image), images)
            ids = connection.scalars(select(Image.id).where(Image.id > last_image).order_by(Image.id)).all()
            entries, uses = [], []
            for number, image, image_id in zip(labelled, images, ids, strict=False):
                _, entry, used = columns[number % _DRAWINGS]
                save = {"image_id": image_id, "revision": 1, "user_id": image["labelled_by_id"]}
                entries.append(entry | save | {"seconds": chance.uniform(5, 90)})
                uses += [use | {"image_id": image_id} for use in used]
            if entries:
                connection.execute(insert(LabelRevision), entries)
                connection.execute(insert(ImageClass), uses)


def _unlabelled(chance: random.Random, project_id: int, number: int, count: int) -> dict[str, Any]:
    return label_columns(Labels()) | {
        "project_id": project_id,
        "name": f"survey/camera-{number * FOLDERS // count}/IMG_{number:06}.jpg",
        "digest": hashlib.sha256(b"%d" % number).hexdigest(),
        "split": chance.choices(["train", "val", "test"], [8, 1, 1])[0],
        "width": SIZE[0],
        "height": SIZE[1],
        "state": "unlabelled",
        "revision": 0,
        "prepared": True,
        "usefulness": chance.random() if chance.random() < 0.075 else None,
        **dict.fromkeys(("latest_revision_id", "labelled_by_id", "easiness")),
    }


def _finished(chance: random.Random, user_ids: Sequence[int]) -> dict[str, Any]:
    return {
        "state": chance.choices(["done", "accepted"], [3, 1])[0],
        "revision": 1,
        "prepared": True,
        "labelled_by_id": chance.choice(user_ids),
        "done_at": now() - timedelta(days=chance.uniform(0, 90)),
        "doubt": chance.random() if chance.random() < 0.02 else None,
        "easiness": chance.random(),
    }
