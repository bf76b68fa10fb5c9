import pytest

from twoclicks_core.database import Database
from twoclicks_core.label_store import check_labels, project_classes, save_labels
from twoclicks_core.labels import Labels
from twoclicks_core.settings import Settings
from twoclicks_core.tables import Image, LabelClass, Project
from twoclicks_worker.context import Context


@pytest.fixture
def context(tmp_path):
    """A worker in this process. Project 1 has the classes 1 to 3, and 25 tagged images with no files."""
    settings = Settings(data=tmp_path / "data", weights=tmp_path / "weights", device="cpu")
    database = Database(settings.database_url)
    database.migrate()
    with database.write() as session:
        session.add(Project(name="Pets"))
        session.flush()
        session.add_all(
            LabelClass(project_id=1, name=name, color="#000000", archived=name == "old")
            for name in ("old", "cat", "dog")
        )
        for number in range(25):
            session.add(image := Image(project_id=1, name="a.jpg", digest=f"{number:04}", width=4, height=2))
            labels = check_labels(
                Labels(tags=[2 + number % 2], done=True), image, project_classes(session, 1)
            )
            save_labels(session, image, labels, user_id=None)
    yield Context(settings, database)
    database.close()
