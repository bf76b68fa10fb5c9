"""A completer that another worker loads is the one that was trained."""

from types import SimpleNamespace

import pytest
import torch

from twoclicks_core.recipes import choose_recipe
from twoclicks_worker.pipeline.completion import Completer
from twoclicks_worker.pipeline.model import Model, ModelInfo
from twoclicks_worker.vision.geometry import Scale
from twoclicks_worker.vision.head import Head
from twoclicks_worker.vision.label_uncertainty import Spread


@pytest.mark.parametrize("has_spread", [False, True])
def test_a_completer_is_whole_after_its_way_through_a_file(tmp_path, has_spread):
    encoders, method = SimpleNamespace(networks=SimpleNamespace(device="cpu")), choose_recipe().method
    info = ModelInfo(
        task="semantic", method="auto", preset="fast", seed=0, classes={7: "b", 2: "a"}, scale=Scale()
    )
    model, spread = Model(info, Head(3, 384)), Spread(384, 3) if has_spread else None
    (path := tmp_path / "completer").write_bytes(
        Completer(encoders, method, model, spread, {"a.jpg": 0.3}).to_bytes()
    )
    loaded = Completer.load(path, encoders, method)
    assert (loaded._class_ids, loaded._easiness, loaded._model.info) == ([7, 2], {"a.jpg": 0.3}, info)
    torch.testing.assert_close(loaded._model.tensors, model.tensors)
    torch.testing.assert_close(loaded._spread and loaded._spread.state_dict(), spread and spread.state_dict())
