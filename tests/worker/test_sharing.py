"""Several background workers on one database. They run in this process, with stand-ins for the networks."""

import errno
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import select, update
from sqlalchemy.exc import OperationalError

from twoclicks_core.backlog import FEATURE_BYTES, UNLABELLED_SHARE, backlog
from twoclicks_core.blobs import StoreUnavailableError
from twoclicks_core.database import Database
from twoclicks_core.errors import InputError, UnavailableError
from twoclicks_core.label_store import check_labels, project_classes, save_labels
from twoclicks_core.labels import Labels
from twoclicks_core.tables import Image, Job, LabelClass, Project, Worker, now
from twoclicks_core.upkeep.pairing import MARK_KEY, renew_pairing
from twoclicks_core.workers import SILENCE
from twoclicks_worker.context import Context
from twoclicks_worker.projects import claims, live_model, preparing
from twoclicks_worker.projects.background import Background
from twoclicks_worker.projects.claims import Claims
from twoclicks_worker.projects.live_model import LiveModel, stale_projects

IMAGES = 24


class Fleet:
    def __init__(self, settings):
        self.settings, self.database = settings, Database(settings.database_url)
        self.database.migrate()
        renew_pairing(self.database, settings.blobs)
        self.encoded, self.warmed, self.failure = [], [], None
        with self.database.write() as session:
            session.add(Project(name="Pets"))
            session.flush()
            session.add(LabelClass(project_id=1, name="cat", color="#000000"))
            for number in range(1, IMAGES + 1):
                session.add(
                    Image(project_id=1, name=f"{number}.jpg", digest=f"{number:04}", width=9, height=9)
                )
                session.flush()

    def encode(self, encoders, photo):
        if self.failure:
            raise self.failure
        self.encoded.append(int(photo.digest))

    def join(self, name, machine=None, queue="background"):
        place = {"processor": machine or name, "folder": machine or name}
        with self.database.write() as session:
            session.add(Worker(name=name, queues=[queue], **place))
        return Context(self.settings, self.database, name)

    def encoders(self, name=None):
        return SimpleNamespace(
            networks=SimpleNamespace(device="cpu"), warm=lambda _: self.warmed.append(name)
        )

    def background(self, name, machine=None):
        worker = Background(
            self.join(name, machine), self.encoders(name), Claims(self.database, self.settings)
        )
        worker._advise = lambda hurried: False
        return worker

    def change(self, table, *where, **values):
        with self.database.write() as session:
            session.execute(update(table).where(*where).values(**values))

    def get(self, column, *where):
        with self.database.read() as session:
            return session.scalars(select(column).where(*where)).all()

    def draw(self, image_id):
        with self.database.write() as session:
            image = session.get_one(Image, image_id)
            image.wanted_at = now()
            labels = Labels(boxes=[{"class_id": 1, "box": [1, 1, 5, 5]}])
            save_labels(
                session, image, check_labels(labels, image, project_classes(session, 1)), user_id=None
            )


@pytest.fixture
def fleet(installation, tmp_path, monkeypatch):
    fleet = Fleet(installation.settings(tmp_path))
    monkeypatch.setattr(preparing, "live_tokens", fleet.encode)
    monkeypatch.setattr(live_model, "live_samples", lambda _, example, __: fleet.encode(None, example))
    monkeypatch.setattr(live_model, "fit_live", lambda *_: SimpleNamespace(to_bytes=lambda: b"model"))
    yield fleet
    fleet.database.close()


def work(worker):
    while worker.step():
        pass


def test_each_image_goes_to_one_worker_and_a_dead_ones_to_another(fleet):
    abandoned = Claims(fleet.database, fleet.settings).take_next().id
    workers = [fleet.background(name) for name in "abcd"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, workers))
    assert sorted(fleet.encoded) == [n for n in range(1, IMAGES + 1) if n != abandoned]
    fleet.change(Image, Image.id == abandoned, preparing_until=now() - timedelta(seconds=1))
    work(workers[0])
    assert fleet.encoded[IMAGES - 1 :] == [abandoned]
    assert not fleet.get(Image.id, ~Image.prepared | Image.preparing_until.is_not(None))


def test_opened_images_come_first_and_are_warmed_once_beside_each_interactive_worker(fleet):
    fleet.change(Image, Image.id == 20, wanted_at=now())
    fleet.change(Image, Image.id == 10, labelled=True)
    fleet.change(Image, Image.id == 1, deleted_at=now())
    for machine in "one", "two":
        fleet.join(f"interactive@{machine}", machine, "interactive")
    for worker in [
        fleet.background(*place) for place in zip("abcd", ["one", "one", "two", "three"], strict=True)
    ]:
        worker.step()
    assert (fleet.encoded, fleet.warmed) == ([20, 10, 2], ["a", "c"])


def test_unlabelled_images_leave_the_cache_room_for_labelled_and_opened_ones(fleet, monkeypatch):
    monkeypatch.setattr(claims, "RECOUNT_SECONDS", 0)
    fleet.settings.cache_gb = 3.5 * FEATURE_BYTES / UNLABELLED_SHARE / 10**9
    work(worker := fleet.background("a"))
    with fleet.database.read() as session:
        left = backlog(session, 1, fleet.settings)
    assert (fleet.encoded, left.images, left.due) == ([1, 2, 3], IMAGES - 3, 0)
    fleet.change(Image, Image.id.in_([1, 2, 10]), labelled=True)
    fleet.change(Image, Image.id == 20, wanted_at=now())
    work(worker)
    assert fleet.encoded[3:] == [20, 10, 4]


def test_a_job_pauses_only_the_workers_on_its_machine(fleet):
    fleet.join("long", "one", "long")
    with fleet.database.write() as session:
        session.add(Job(project_id=1, state="running", worker="long"))
    assert (fleet.background("a", "one").step(), fleet.background("b", "two").step()) == (False, True)
    assert fleet.encoded == [1]


def test_an_outage_is_never_blamed_on_an_image_or_a_live_model(fleet):
    worker, live = fleet.background("a"), LiveModel(fleet.join("b"), fleet.encoders(), 1)
    outages = [StoreUnavailableError("Away."), OperationalError("", {}, OSError()), OSError(errno.ENOSPC, "")]
    for fleet.failure in outages:
        with pytest.raises(type(fleet.failure)):
            worker.step()
    fleet.failure = InputError("The file is missing.")
    worker.step()
    fleet.settings.blobs.delete(MARK_KEY)
    with pytest.raises(UnavailableError, match="The store has gone"):
        worker.step()
    assert fleet.get(Image.prepare_error, Image.prepared) == ["The file is missing."]
    fleet.draw(20)
    for fleet.failure in (*outages, InputError("The file is missing.")):
        with pytest.raises((type(fleet.failure), UnavailableError)):
            live.refit()
    assert (fleet.get(Project.live_hint), stale_projects(live.context)) == ([None], [1])


def test_one_worker_keeps_a_live_model_until_it_dies(fleet):
    first, second = (LiveModel(fleet.join(name), fleet.encoders(), 1) for name in "ab")
    keys = []
    for image_id in range(1, 5):
        fleet.draw(image_id)
        assert first.refit()
        keys += fleet.get(Project.live_key)
    assert [fleet.settings.blobs.exists(key) for key in keys] == [False, False, True, True]
    fleet.draw(5)
    assert (stale_projects(first.context), stale_projects(second.context), second.refit()) == ([1], [], False)
    fleet.change(Worker, Worker.name == "a", seen_at=now() - SILENCE)
    assert (stale_projects(second.context), second.refit(), first.refit()) == ([1], True, False)
    assert fleet.get(Project.live_key)[0] not in keys


def test_the_keeper_of_a_live_model_hears_of_images_that_another_prepared(fleet):
    keeper = LiveModel(fleet.join("a"), fleet.encoders(), 1)
    fleet.draw(1)
    fleet.change(Image, Image.id == 1, prepared=True)
    keeper.refit()
    assert stale_projects(keeper.context) == []
    work(fleet.background("b"))
    assert stale_projects(keeper.context) == [1]
