import pytest

from twoclicks_core.blobs import FolderStore
from twoclicks_core.settings import Settings
from twoclicks_worker.pipeline.encoders import Encoders
from twoclicks_worker.vision.networks import Networks
from twoclicks_worker.vision.progress import Progress


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return Encoders(Networks(Settings(), Progress()), FolderStore(tmp_path_factory.mktemp("cache")))
