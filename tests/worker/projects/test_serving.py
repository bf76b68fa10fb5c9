"""What the interactive worker fetches and keeps."""

import threading

import pytest

from tests.support import wait_for
from twoclicks_core.errors import UnavailableError
from twoclicks_worker.pipeline.model import Model
from twoclicks_worker.projects import loaded_models
from twoclicks_worker.projects.toolkit import Toolkit
from twoclicks_worker.vision.networks import EVERYDAY, Networks


def test_a_large_network_is_fetched_only_once_a_model_needs_it(context, monkeypatch):
    fetched, arrived = [], threading.Event()

    def install(_, name):
        fetched.append(name)
        assert name in EVERYDAY or arrived.wait(60)
        return "int8"

    monkeypatch.setattr(Networks, "_install", install)
    toolkit = Toolkit(context)
    assert toolkit.install()
    assert fetched == list(EVERYDAY)
    for _ in range(3):
        with pytest.raises(UnavailableError, match="being fetched"):
            toolkit.encoders("dinov2-base")
    arrived.set()
    wait_for(lambda: toolkit.encoders().networks.is_installed("dinov2-base"))
    assert fetched == [*EVERYDAY, "dinov2-base"]


@pytest.mark.parametrize(
    ("megabytes", "tuned", "loads"), [(1, False, "abc"), (400, False, "abca"), (1, True, "abca")]
)
def test_large_models_make_room_for_each_other(tmp_path, monkeypatch, megabytes, tuned, loads):
    loaded, model = [], Model(None, None, {"block": None} if tuned else {})
    monkeypatch.setattr(loaded_models, "load_model", lambda path, device: loaded.append(path.name) or model)
    for name in "ababca":
        with (tmp_path / name).open("wb") as file:
            file.truncate(megabytes * 10**6)
        loaded_models._load_model(tmp_path / name, "cpu")
    assert "".join(loaded) == loads
