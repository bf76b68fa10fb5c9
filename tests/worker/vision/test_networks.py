import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import torch

from tests.support.datasets import write_scenes
from tests.support.service import COMMAND
from twoclicks_core.samples import scene
from twoclicks_core.settings import Settings
from twoclicks_worker.vision.geometry import SAM_SIDE
from twoclicks_worker.vision.networks import WEIGHTS, Networks, TorchNetwork
from twoclicks_worker.vision.pretrained import Dinov2
from twoclicks_worker.vision.progress import Progress
from twoclicks_worker.vision.weights import DINOV2


@pytest.mark.parametrize("name", WEIGHTS)
def test_the_onnx_copy_agrees_with_torch_in_half_precision(name):
    settings = Settings(device="cpu")
    networks = Networks(settings, Progress())
    # Neither the image nor the shapes are those of the export.
    inputs = [np.array(scene(5).image.resize((126, 210) if "dinov2" in name else (SAM_SIDE, SAM_SIDE)))]
    if name == "sam-decoder":
        points = np.float32([[100, 100], [400, 420], [250, 260]])
        inputs = [*networks["sam-encoder"](*inputs), points, np.array([2, 3, 1])]
    outputs = networks[name](*inputs)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    reference = TorchNetwork(name, settings.weights / WEIGHTS[name].name, device)(*inputs)
    for ours, theirs in zip(outputs, reference, strict=True):
        assert ours.shape == theirs.shape
        assert np.vdot(ours, theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs) > 0.96


def test_our_forward_pass_of_dinov2_is_the_librarys():
    settings = Settings()
    module = Dinov2(DINOV2.fetch(settings.weights, Progress()))
    image = torch.tensor(np.array(scene(5).image.resize((126, 210))))
    with torch.no_grad():
        expected = module.model(module.normalise(image)).last_hidden_state[0, 1:]
        assert torch.allclose(module(image)[0], expected, atol=2e-3)


def test_weights_that_cannot_be_downloaded_name_the_folder_to_fill(tmp_path):
    class Refuses(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

        do_GET = do_HEAD  # noqa: N815

    dataset = write_scenes(tmp_path / "data", train=[0])
    with HTTPServer(("127.0.0.1", 0), Refuses) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "TWOCLICKS_WEIGHTS": str(tmp_path / "weights"),
        }
        command = [*COMMAND, "masks", dataset, "--out", tmp_path / "out"]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        hub.shutdown()
    assert result.returncode == 1
    assert "SAM 2.1 could not be downloaded" in result.stderr
    assert str(tmp_path / "weights" / "sam2.1-hiera-tiny") in result.stderr
    assert "Traceback" not in result.stderr
